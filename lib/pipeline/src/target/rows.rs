//! A target on an endpoint: a table, an index, or a webhook, which has no place to choose.

use databus_model::{PlaceKind, Target};
use databus_rules::{Facts, Path, Template};

use super::{Grant, Rendered, RenderedFile, Setting, columns_read_fields, make, reads_fields};
use crate::Problem;

/// PostgreSQL cuts a longer name short, which could make it another team's.
const MAX_TABLE_NAME: usize = 63;
const MAX_INDEX_NAME: usize = 255;
const OWN_TABLES: &str = "databus_";

#[derive(Debug)]
pub struct RowTarget {
    pub written: Target,
    /// Among its lane's targets.
    place: u16,
    name: Template,
    time: Option<Path>,
    grant: Option<Grant>,
}

impl PartialEq for RowTarget {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl RowTarget {
    pub(super) fn new(setting: Setting) -> Result<Self, Problem> {
        let (written, grant) = (setting.written, setting.grant.as_ref());
        let field = written.kind().noun();
        let at_field = |message| Problem::new(field, message);
        if let Some(table) = &written.table {
            check_table(table, grant).map_err(at_field)?;
            // Progress is kept by table.
            let targets = setting.rule.to.iter();
            let same = targets.filter(|it| it.destination == written.destination);
            if same.take(setting.place).any(|it| it.table == written.table) {
                let message = "an earlier target has this table; write a second rule for it";
                return Err(at_field(message.to_owned()));
            }
        }
        let name = setting.template(field, written.place())?;
        if written.kind() == PlaceKind::Index {
            check_index_template(&name, grant).map_err(at_field)?;
        }
        Ok(Self {
            written: written.clone(),
            place: setting.place as u16,
            name,
            time: setting.time,
            grant: setting.grant,
        })
    }

    pub(super) fn reads_fields(&self) -> bool {
        reads_fields(&self.name, self.time.as_ref()) || columns_read_fields(&self.written)
    }

    pub(super) fn render(&self, facts: Facts, text: &mut String) -> Result<Rendered, String> {
        let facts = Facts {
            time: self.time.as_ref(),
            ..facts
        };
        let name = make("index", text, |out| self.name.render(&facts, out))?;
        if !self.name.is_fixed() {
            check_index(&text[name.clone()], self.grant.as_ref())?;
        }
        Ok(Rendered {
            file: Some(RenderedFile {
                target: self.place,
                name_end: name.end,
                time: None,
            }),
            topic: name,
            ..Rendered::default()
        })
    }
}

fn check_table(table: &str, grant: Option<&Grant>) -> Result<(), String> {
    if table.contains('{') {
        return Err("a table is named outright, not by a template; write a rule for each".into());
    }
    let is_legal = |part: &str| {
        let legal = |character: char| character.is_alphanumeric() || "_-".contains(character);
        (1..=MAX_TABLE_NAME).contains(&part.len()) && part.chars().all(legal)
    };
    if !table.splitn(2, '.').all(is_legal) {
        return Err(format!(
            "{table:?} is not a table: write NAME or SCHEMA.NAME, each of 1 to \
             {MAX_TABLE_NAME} bytes of letters, digits, _ and -"
        ));
    }
    let name = table.rsplit('.').next().unwrap_or(table);
    if name.starts_with(OWN_TABLES) {
        return Err(format!(
            "{name:?} starts with {OWN_TABLES:?}, which Databus keeps for its own tables"
        ));
    }
    grant.map_or(Ok(()), |grant| grant.check_table(table))
}

fn check_index_template(index: &Template, grant: Option<&Grant>) -> Result<(), String> {
    if index.is_fixed() {
        return check_index(index.start(), grant);
    }
    check_index(&index.example(), None)
        .map_err(|reason| format!("with its placeholders filled, {reason}"))?;
    grant.map_or(Ok(()), |grant| grant.check_start("index", index.start()))
}

/// Leaves out what the cluster would read as a list, a pattern, date math or an index of its own.
fn check_index(index: &str, grant: Option<&Grant>) -> Result<(), String> {
    let illegal = |character: char| {
        character.is_uppercase() || character.is_control() || r#"\/*?"<>| ,#:"#.contains(character)
    };
    if !(1..=MAX_INDEX_NAME).contains(&index.len())
        || index.starts_with(['-', '_', '+', '.'])
        || index.contains(illegal)
    {
        let shown = &index[..index.floor_char_boundary(MAX_INDEX_NAME)];
        return Err(format!(
            "{shown:?} is not an index: write 1 to {MAX_INDEX_NAME} bytes in lower case, without \
             spaces or any of \\/*?\"<>|,#: and not starting with any of -_+."
        ));
    }
    grant.map_or(Ok(()), |grant| grant.check("index", index))
}
