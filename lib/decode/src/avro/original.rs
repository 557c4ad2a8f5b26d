//! The value that a step was given. It tells the branch of each union, which JSON does not.

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::{Field, Reader, Schema, TypeId};

/// What stood in one place of the value, as Avro, where that is known.
pub type Original<'a> = Option<&'a [u8]>;

impl Schema {
    /// Whether any union has more to choose from than one type and null.
    pub(super) fn has_choices(&self) -> bool {
        use super::Type::{Null, Union};
        let is_value = |branch: &&TypeId| !matches!(self[**branch], Null);
        let mut types = self.types.iter();
        types.any(|kind| matches!(kind, Union(all) if all.iter().filter(is_value).count() > 1))
    }

    pub(super) fn original_fields<'a>(&self, fields: &[Field], record: &'a [u8]) -> Vec<&'a [u8]> {
        let mut reader = Reader(record);
        let parts = fields.iter();
        Vec::from_iter(parts.map_while(|field| Some(self.part(field.kind, &mut reader)?.0)))
    }

    pub(super) fn original_members<'a>(
        &self,
        kind: TypeId,
        map: &'a [u8],
    ) -> Option<HashMap<&'a [u8], &'a [u8]>> {
        let (mut reader, mut members) = (Reader(map), HashMap::default());
        while let count @ 1.. = reader.block().ok()? {
            for _ in 0..count {
                members.insert(reader.bytes().ok()?, self.part(kind, &mut reader)?.0);
            }
        }
        Some(members)
    }

    /// One for each of `items`: by its place, or by its text if any were moved, added or removed.
    pub(super) fn original_items<'a>(
        &self,
        kind: TypeId,
        array: &'a [u8],
        items: &[&RawValue],
    ) -> Option<Vec<Original<'a>>> {
        let (mut reader, mut before) = (Reader(array), Vec::new());
        while let count @ 1.. = reader.block().ok()? {
            for _ in 0..count {
                before.push(self.part(kind, &mut reader)?);
            }
        }
        let mut by_text = HashMap::<&[u8], Original>::default();
        for (datum, json) in &before {
            let known = by_text.entry(json).or_insert(Some(datum));
            *known = known.filter(|known| known == datum);
        }
        let texts = items.iter().map(|item| item.get().as_bytes());
        let are_in_place = items.len() == before.len()
            && (texts.clone().zip(&before))
                .all(|(now, (_, then))| now == &then[..] || !by_text.contains_key(now));
        Some(match are_in_place {
            true => before.iter().map(|(datum, _)| Some(*datum)).collect(),
            false => texts.map(|text| *by_text.get(text)?).collect(),
        })
    }

    /// The next value, and its JSON.
    fn part<'a>(&self, kind: TypeId, reader: &mut Reader<'a>) -> Option<(&'a [u8], Vec<u8>)> {
        let (rest, mut json) = (reader.0, Vec::new());
        self.write_part(kind, reader, &mut json).ok()?;
        Some((&rest[..rest.len() - reader.0.len()], json))
    }
}
