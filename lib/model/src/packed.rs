//! Stored rules as compressed text. A router must be able to compile any of its rules again, and
//! so holds them in a few dozen bytes each.

use std::{ops::Range, sync::Arc};

use serde_json::{from_str, to_vec};

use crate::{Bindings, Changes, Name, Revision, Stored};

/// Rules are compressed together up to this much text. Reading one takes all of its bundle.
const BUNDLE_BYTES: usize = 16 << 10;
const QUICKEST: i32 = 1;

#[derive(Clone, Debug)]
pub struct Packed {
    bundle: Arc<Bundle>,
    /// Two lines of JSON in the bundle's text: a [`Header`], and the resource.
    text: Range<u32>,
}

#[derive(Debug)]
struct Bundle {
    compressed: Box<[u8]>,
    length: usize,
}

/// A resource's id, its revision and its bindings.
type Header = (i64, Revision, Bindings);

/// Makes the [`Changes`] that put some resources, without holding all their rules unpacked.
#[derive(Default)]
pub struct Packer {
    others: Vec<Stored>,
    packed: Vec<Packed>,
    text: Vec<u8>,
    /// Of the rules in `text`.
    waiting: Vec<Range<u32>>,
}

impl Packer {
    pub fn push(&mut self, stored: Stored) {
        if stored.rule().is_none() {
            return self.others.push(stored);
        }
        let header: Header = (stored.id, stored.revision, stored.bindings);
        let lines = [to_vec(&header), to_vec(&stored.resource)];
        let text = lines.map(|it| it.expect("a rule is JSON")).join(&b'\n');
        // A large rule goes alone, so that no other keeps it in memory once it is replaced.
        if self.text.len() + text.len() > BUNDLE_BYTES {
            self.seal();
        }
        let start = self.text.len() as u32;
        self.text.extend(text);
        self.waiting.push(start..self.text.len() as u32);
    }

    pub fn finish(mut self) -> Changes {
        self.seal();
        self.others.sort_by_cached_key(|it| it.resource.key());
        Changes {
            put: self.others,
            rules: self.packed,
            ..Changes::default()
        }
    }

    fn seal(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let compressed = zstd::bulk::compress(&self.text, QUICKEST).expect("any bytes compress");
        let bundle = Arc::new(Bundle {
            compressed: compressed.as_slice().into(),
            length: self.text.len(),
        });
        self.packed.extend(self.waiting.drain(..).map(|text| {
            let bundle = bundle.clone();
            Packed { bundle, text }
        }));
        self.text.clear();
    }
}

impl Packed {
    /// Orders them so that unpacking opens each bundle once. A [`Packer`] gives them so.
    pub fn gather(rules: &mut [Self]) {
        rules.sort_unstable_by_key(|rule| (Arc::as_ptr(&rule.bundle), rule.text.start));
    }

    pub fn unpack(rules: &[Self]) -> impl Iterator<Item = (&Self, Stored)> {
        Self::unpack_holding(rules, String::new())
    }

    /// Leaves out most of those that do not refer to a resource of this name, which is much quicker.
    pub fn unpack_naming<'a>(
        rules: &'a [Self],
        name: &Name,
    ) -> impl Iterator<Item = (&'a Self, Stored)> + use<'a> {
        Self::unpack_holding(rules, format!("\"{name}\""))
    }

    fn unpack_holding(rules: &[Self], part: String) -> impl Iterator<Item = (&Self, Stored)> {
        let bundles = rules.chunk_by(|a, b| Arc::ptr_eq(&a.bundle, &b.bundle));
        bundles.flat_map(move |rules| {
            let text = rules[0].bundle.open();
            let texts = rules.iter().map(|it| (it, it.text_in(&text)));
            let wanted = texts.filter(|(_, text)| text.contains(&part));
            Vec::from_iter(wanted.map(|(rule, text)| (rule, read(text))))
        })
    }

    fn text_in<'a>(&self, bundle: &'a str) -> &'a str {
        &bundle[self.text.start as usize..self.text.end as usize]
    }
}

impl Bundle {
    fn open(&self) -> String {
        let text = zstd::bulk::decompress(&self.compressed, self.length);
        String::from_utf8(text.expect("we compressed it")).expect("JSON is text")
    }
}

fn read(text: &str) -> Stored {
    let (header, resource) = text.split_once('\n').unwrap_or_default();
    let (id, revision, bindings): Header =
        from_str(header).expect("bindings read back as they were written");
    Stored {
        id,
        revision,
        resource: from_str(resource).expect("a resource reads back as it was written"),
        bindings,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(id: i64) -> Stored {
        let padding = "é\n".repeat(if id % 97 == 0 { BUNDLE_BYTES } else { 1 });
        let rule = json!({
            "kind": "Rule",
            "team": "t",
            "name": format!("r{id}"),
            "source": format!("s{}", id % 10),
            "when": {"a": [padding]},
            "to": [{"destination": "d", "topic": "t.out"}],
        });
        Stored {
            id,
            ..Stored::offline(serde_json::from_value(rule).unwrap(), Bindings::default())
        }
    }

    #[test]
    fn rules_come_back_as_they_were_whichever_are_asked_for_and_in_any_order() {
        let packed = Changes::putting((0..500).map(rule)).rules;
        assert_eq!(Arc::strong_count(&packed[97].bundle), 1);
        assert!(
            Packed::unpack(&packed)
                .map(|it| it.1)
                .eq((0..500).map(rule))
        );

        let places = (0..200).map(|n| n * 37 % 500);
        let mut some = Vec::from_iter(places.clone().map(|id| packed[id as usize].clone()));
        assert!(
            Packed::unpack(&some)
                .map(|it| it.1)
                .eq(places.clone().map(rule))
        );

        Packed::gather(&mut some);
        let naming = Packed::unpack_naming(&some, &"s3".parse().unwrap());
        let naming = std::collections::BTreeSet::from_iter(naming.map(|it| it.1.id));
        assert_eq!(naming, places.filter(|id| id % 10 == 3).collect());
    }
}
