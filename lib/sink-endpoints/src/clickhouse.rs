//! ClickHouse: `INSERT` over HTTP, under a deduplication token.

mod binary;
mod seal;
mod settings;
mod types;

use std::collections::BTreeMap;

use async_trait::async_trait;
use databus_model::{Endpoint, Guarantee, Target};
use databus_sink::columns::Field;
use reqwest::{RequestBuilder, header::CONTENT_ENCODING};
use serde::{Deserialize, de::DeserializeOwned};

use self::{
    settings::{Settings, TOKEN},
    types::Layout,
};
use crate::{
    client::{Client, Fault, Input, Keeping, Request, Writer, Written},
    http::{Address, Http, first_line, retry_after},
    table::{Dialect, Filling, Mapping},
};

const VERSION: &str = "SELECT 'version' AS name, version() AS value";
const WINDOW: &str = "non_replicated_deduplication_window";
const REPLICATED_WINDOW: &str = "replicated_deduplication_window";
/// The codes of values that cannot be parsed, converted or computed with, and of constraints.
const REFUSALS: [u32; 19] = [
    6, 25, 26, 27, 38, 41, 69, 70, 72, 117, 131, 153, 349, 376, 395, 407, 469, 675, 676,
];
/// Refusals that share their code with other errors.
const REFUSING_WORDS: [&str; 3] = [
    "(at row ",
    "Unknown element",
    "Too many partitions for single",
];
/// Raised before anything is written: a read-only login, too many parts, and no privilege.
const DECLINED: [u32; 3] = [164, 252, 497];
/// Starts the message for rows whose table was altered since. Its code is that of a refusal.
const OTHER_TYPES: &str = "Type of '";
const WRONG_LOGIN: [u32; 4] = [192, 193, 194, 516];

#[derive(Clone)]
pub struct ClickHouse(Http);

struct Table {
    server: ClickHouse,
    mapping: Mapping,
    /// For each column that it fills.
    layouts: Vec<Layout>,
    /// What comes before the rows.
    header: Vec<u8>,
    shape: String,
    /// The query, and its settings.
    parameters: Vec<(&'static str, String)>,
    has_tokens: bool,
    deduplicates: bool,
    /// A resend repeats no rows in its materialized views either.
    spares_views: bool,
}

#[derive(Deserialize)]
struct Setting {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Definition {
    engine: String,
    engine_full: String,
    create_table_query: String,
}

#[derive(Deserialize)]
struct Described {
    name: String,
    r#type: String,
    default_type: String,
}

impl ClickHouse {
    pub fn new(endpoint: &Endpoint) -> Result<Self, String> {
        let mut endpoint = endpoint.clone();
        if endpoint.password.is_some() && !endpoint.url.contains('@') {
            endpoint.username.get_or_insert_with(|| "default".into());
        }
        let mut address = Address::parse(&endpoint)?;
        if let Some(database) = address.take_database() {
            (address.url.query_pairs_mut()).append_pair("database", &database);
        }
        Ok(Self(Http::new("ClickHouse", address)?))
    }

    fn post(&self, body: Vec<u8>) -> RequestBuilder {
        self.0.post(self.0.url.clone(), &[body.into()])
    }

    async fn run(&self, request: RequestBuilder) -> Result<String, Fault> {
        // Or an error could follow a status of 200.
        let request = request.query(&[("wait_end_of_query", 1)]);
        let response = self.0.send(request).await?;
        let (status, wait) = (response.status(), retry_after(&response));
        let text = self.0.text(response).await?;
        match exception(&text) {
            Some((code, _)) if is_of_a_view(&text) => Err(Fault::Partial(format!(
                "ClickHouse: a materialized view fails with code {code}; its log has the cause"
            ))),
            Some((code, _)) if WRONG_LOGIN.contains(&code) => Err(self.0.wrong_login()),
            Some((code, message)) if is_refusal(code, message, &text) => Err(Fault::Refused(
                format!("ClickHouse refuses the row: {message}"),
            )),
            Some((code, message)) => {
                let why = format!("ClickHouse: {}", self.0.quote(message));
                Err(
                    match DECLINED.contains(&code) || message.starts_with(OTHER_TYPES) {
                        true => Fault::Declined(why),
                        false => Fault::Trouble(why),
                    },
                )
            }
            None if status.is_success() => Ok(text),
            None => Err(self.0.failure(status, wait, &text)),
        }
    }

    async fn select<T: DeserializeOwned>(&self, query: &str) -> Result<Vec<T>, Fault> {
        let query = format!("{query} FORMAT JSONEachRow");
        let text = self.run(self.post(query.into())).await?;
        let rows = text.lines().map(serde_json::from_str);
        rows.collect::<Result<_, _>>()
            .map_err(|it| self.0.foreign(it))
    }

    /// Those of the names that the system table has, and the `version`.
    async fn settings(
        &self,
        table: &str,
        names: &[&str],
    ) -> Result<BTreeMap<String, String>, Fault> {
        let names = Vec::from_iter(names.iter().copied().map(literal)).join(", ");
        let query = format!(
            "SELECT name, value FROM system.{table} WHERE name IN ({names}) UNION ALL {VERSION}"
        );
        let settings: Vec<Setting> = self.select(&query).await?;
        Ok(settings.into_iter().map(|it| (it.name, it.value)).collect())
    }

    async fn deduplicates(&self, definition: &Definition) -> Result<bool, Fault> {
        let window = definition.window();
        if let Some(deduplicates) = definition.deduplicates() {
            return Ok(deduplicates);
        }
        match self.settings("merge_tree_settings", &[window]).await {
            // A login that may only insert is not shown the server's defaults. Assume the usual.
            Err(Fault::Declined(why)) if why.contains("Not enough privileges") => {
                Ok(definition.is_replicated())
            }
            defaults => Ok(defaults?.get(window).is_some_and(|size| size != "0")),
        }
    }
}

#[async_trait]
impl Client for ClickHouse {
    async fn check(&self) -> Result<String, Fault> {
        let version = self.select::<Setting>(VERSION).await?.pop();
        let version = version.ok_or_else(|| self.0.foreign("it has no version"))?;
        Ok(format!("ClickHouse {} takes the login", version.value))
    }

    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        let (database, name) = match target.place().split_once('.') {
            Some((database, name)) => (literal(database), literal(name)),
            None => ("currentDatabase()".to_owned(), literal(target.place())),
        };
        let names = Vec::from_iter(Settings::names());
        let settings = Settings(self.settings("settings", &names).await?);
        let has_tokens = settings.has_tokens();
        let engine = match has_tokens {
            true => format!("\nENGINE = MergeTree ORDER BY tuple()\nSETTINGS {WINDOW} = 10000"),
            false => "\nENGINE = MergeTree ORDER BY tuple()".to_owned(),
        };
        let dialect = Dialect {
            quote: '`',
            declare: &|field: &Field| types::declare(field, has_tokens),
            ending: ["", &engine],
        };
        let query = format!(
            "SELECT engine, engine_full, create_table_query FROM system.tables \
             WHERE database = {database} AND name = {name}"
        );
        let Some(definition) = self.select::<Definition>(&query).await?.pop() else {
            return Err(dialect.misfit(target, "does not exist"));
        };
        let table = dialect.table(target);
        let columns: Vec<Described> = self.select(&format!("DESCRIBE TABLE {table}")).await?;
        let columns = Vec::from_iter(columns.into_iter().map(|column| {
            let filling = match &*column.default_type {
                "MATERIALIZED" | "ALIAS" => Filling::Computed,
                _ => Filling::Optional,
            };
            types::column(column.name, column.r#type, filling, settings.takes_json())
        }));
        let mapping = Mapping::new(target, &columns, &dialect)?;

        let names = dialect.names(mapping.names());
        let (format, header) = match has_tokens {
            true => (
                "RowBinaryWithNamesAndTypes",
                binary::header(&mapping.filled),
            ),
            false => ("RowBinary", Vec::new()),
        };
        let query = format!("INSERT INTO {table} ({names}) FORMAT {format}");
        let parameters = Vec::from_iter(settings.changes().chain([("query", query)]));
        let deduplicates = has_tokens && self.deduplicates(&definition).await?;
        Ok(Box::new(Table {
            server: self.clone(),
            deduplicates,
            spares_views: deduplicates
                && (definition.is_replicated() || settings.deduplicates_views()),
            shape: format!("{} {has_tokens}", definition.create_table_query),
            layouts: Vec::from_iter(mapping.filled.iter().map(|it| Layout::of(&it.declared))),
            header,
            mapping,
            parameters,
            has_tokens,
        }))
    }
}

#[async_trait]
impl Writer for Table {
    fn guarantee(&self) -> Guarantee {
        match self.deduplicates {
            true => Guarantee::ExactlyOnce,
            false => Guarantee::AtLeastOnce,
        }
    }

    fn keeping(&self) -> Keeping {
        Keeping::InStore { token_first: false }
    }

    fn shape(&self) -> Option<&str> {
        Some(&self.shape)
    }

    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
        let mut layouts = self.layouts.iter();
        self.mapping.convert(
            input,
            #[inline(always)]
            |column, value| {
                let layout = layouts.next().expect("each column has one");
                binary::write(column, layout, value, out)
            },
        )
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, Fault> {
        let mut parameters = self.parameters.clone();
        parameters.extend(self.has_tokens.then(|| (TOKEN, request.token.to_owned())));
        let body = seal::sealed(&self.header, request.body);
        let insert = self.server.post(body).query(&parameters);
        let insert = insert.header(CONTENT_ENCODING, "gzip");
        match self.server.run(insert).await {
            Ok(text) if text.trim().is_empty() => Ok(Written::default()),
            Ok(text) => Err(self.server.0.foreign(first_line(text.trim()))),
            Err(Fault::Partial(why)) if self.spares_views => Err(Fault::Trouble(why)),
            Err(fault) => Err(fault),
        }
    }
}

impl Definition {
    fn is_replicated(&self) -> bool {
        self.engine.starts_with("Replicated") || self.engine.starts_with("Shared")
    }

    /// The setting that says how many inserts it remembers.
    fn window(&self) -> &'static str {
        match self.is_replicated() {
            true => REPLICATED_WINDOW,
            false => WINDOW,
        }
    }

    /// `None` if that is left to the server's defaults.
    fn deduplicates(&self) -> Option<bool> {
        if !self.engine.ends_with("MergeTree") {
            return Some(false);
        }
        let (_, settings) = self.engine_full.rsplit_once(" SETTINGS ")?;
        let mut sizes = settings.split(", ");
        let size = sizes.find_map(|it| it.strip_prefix(self.window())?.strip_prefix(" = "))?;
        Some(size.trim_matches('\'') != "0")
    }
}

/// Its code and the start of its message, if the answer is one.
fn exception(answer: &str) -> Option<(u32, &str)> {
    let line = first_line(answer);
    let (code, _) = line.strip_prefix("Code: ")?.split_once([',', '.'])?;
    let message = line.split_once("Exception: ").map_or(line, |(_, it)| it);
    Some((code.parse().ok()?, message.split(", e.what()").next()?))
}

fn is_refusal(code: u32, message: &str, answer: &str) -> bool {
    let has_words = REFUSING_WORDS.iter().any(|words| answer.contains(words));
    (REFUSALS.contains(&code) || has_words) && !message.starts_with(OTHER_TYPES)
}

/// The table itself may then have taken the rows. The words count only after any quoted value.
fn is_of_a_view(answer: &str) -> bool {
    let end = answer.rsplit(['\'', '"']).next().unwrap_or_default();
    end.contains("while pushing to view")
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_for_a_table_that_was_altered_meanwhile_are_not_to_blame() {
        for (words, is_of_a_row) in [
            (
                "Type of 'c' must be Int64, not Int32: (while reading header)",
                false,
            ),
            (
                "Cannot parse JSON object here: Type of 'c': (at row 1)",
                true,
            ),
        ] {
            let answer = format!("Code: 117. DB::Exception: {words}. (INCORRECT_DATA)");
            let (code, message) = exception(&answer).unwrap();
            assert_eq!(is_refusal(code, message, &answer), is_of_a_row, "{words}");
        }
    }

    #[test]
    fn a_table_deduplicates_by_the_window_of_its_own_engine() {
        let plain = "a = 1, non_replicated_deduplication_window = 9";
        let off = "replicated_deduplication_window = 0";
        let seconds = "replicated_deduplication_window_seconds = 0";
        for (engine, settings, deduplicates) in [
            ("MergeTree", plain, Some(true)),
            ("MergeTree", off, None),
            ("ReplicatedReplacingMergeTree", plain, None),
            ("SharedMergeTree", seconds, None),
            ("ReplicatedMergeTree", off, Some(false)),
            ("Distributed", plain, Some(false)),
        ] {
            let definition = Definition {
                engine: engine.into(),
                engine_full: format!("{engine} ORDER BY n SETTINGS {settings}"),
                create_table_query: String::new(),
            };
            assert_eq!(
                definition.deduplicates(),
                deduplicates,
                "{engine} {settings}"
            );
        }
    }
}
