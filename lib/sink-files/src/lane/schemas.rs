//! Decides, once for each, whether a schema of an Avro source may join a target's files.

use std::sync::Arc;

use anyhow::Result;
use databus_decode::{Registered, avro::Schema};
use databus_model::Evolution;
use databus_store::FileSchema;

use super::convert::Target;
use crate::sink::Shared;

/// A schema that a target has not met yet.
#[derive(Clone)]
pub struct Newcomer {
    pub target: Arc<Target>,
    pub schema: Arc<Registered>,
}

impl Newcomer {
    /// Gives the target the layout of the schema's files, or the reason for its dead letters.
    pub async fn judge(&self, shared: &Shared) -> Result<()> {
        let (written, Registered { number, id, schema }) =
            (&self.target.paths.written, &*self.schema);
        let layout = &self.target.writing.layout;
        let table = format!(
            "{}/*{}",
            written.place().trim_end_matches('/'),
            layout.extension()
        );
        let own = FileSchema {
            number: *number,
            id: id.clone(),
            text: schema.text.clone(),
        };
        let judge = |known: &[_]| self.compare(known, written.evolution.unwrap_or_default());
        let verdict = shared
            .store
            .admit_file_schema(&shared.name, &table, &own, judge);
        let verdict = verdict.await?.map(|()| layout.with_schema(&self.schema));
        (self.target.schemas.lock()).insert(schema.fingerprint, verdict);
        Ok(())
    }

    /// With every version, since all stay in the same folders. Old events may come after new ones.
    fn compare(&self, known: &[FileSchema], evolution: Evolution) -> Result<(), String> {
        let (name, backward, forward) = match evolution {
            Evolution::None => return Ok(()),
            Evolution::Backward => ("backward", true, false),
            Evolution::Forward => ("forward", false, true),
            Evolution::Full => ("full", true, true),
        };
        let Registered { number, id, schema } = &*self.schema;
        for version in known {
            let is_older = number.is_none() || version.number <= *number;
            let parsed = Schema::parse(&version.text, &[])?;
            let (own, other) = ((id, schema), (&version.id, &parsed));
            let (old, new) = if is_older { (other, own) } else { (own, other) };
            let pairs = [
                backward.then_some((new, old)),
                forward.then_some((old, new)),
            ];
            for (reader, writer) in pairs.into_iter().flatten() {
                reader.1.reads(writer.1).map_err(|why| {
                    format!(
                        "schema {id} breaks {name} evolution: a table of schema {} cannot read \
                         files of schema {}, as {why}; write to a new path, or change `evolution`",
                        reader.0, writer.0
                    )
                })?;
            }
        }
        Ok(())
    }
}
