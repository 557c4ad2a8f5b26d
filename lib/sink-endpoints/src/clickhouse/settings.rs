//! What a server's settings say that it can do, and those that an insert has to change.

use std::collections::BTreeMap;

pub const TOKEN: &str = "insert_deduplication_token";
/// Without it, the type `JSON` takes no text in a binary row.
const JSON_AS_TEXT: &str = "input_format_binary_read_json_as_string";
/// With it, a resend reaches just the materialized views that missed the batch.
const VIEWS_TOO: &str = "deduplicate_blocks_in_dependent_materialized_views";
/// Older servers would then take two views' rows for one table for repeats, and drop one's.
const VIEWS_SINCE: [u32; 2] = [24, 7];
/// These make an insert one block, stored before the answer, with no row left out or misread.
const NEEDED: [(&str, &str); 13] = [
    ("async_insert", "0"),
    ("insert_distributed_sync", "1"),
    ("insert_deduplicate", "1"),
    ("deduplicate_insert", "enable"),
    ("max_insert_block_size", "10000000"),
    ("min_insert_block_size_rows", "10000000"),
    ("min_insert_block_size_bytes", "1000000000"),
    ("input_format_allow_errors_num", "0"),
    ("input_format_allow_errors_ratio", "0"),
    ("input_format_with_names_use_header", "1"),
    ("input_format_with_types_use_header", "1"),
    (JSON_AS_TEXT, "1"),
    (VIEWS_TOO, "1"),
];

/// Those of [`Settings::names`] that a server has, and its `version`.
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    pub fn names() -> impl Iterator<Item = &'static str> {
        NEEDED.into_iter().map(|(name, _)| name).chain([TOKEN])
    }

    pub fn has_tokens(&self) -> bool {
        self.0.contains_key(TOKEN)
    }

    pub fn takes_json(&self) -> bool {
        self.0.contains_key(JSON_AS_TEXT)
    }

    pub fn deduplicates_views(&self) -> bool {
        let version = self.0.get("version").map_or("", String::as_str).split('.');
        version.flat_map(str::parse::<u32>).ge(VIEWS_SINCE)
    }

    /// Only those that the server has, and has otherwise: a login may be forbidden to set them.
    pub fn changes(&self) -> impl Iterator<Item = (&'static str, String)> {
        let is_due = |&(name, value): &(&str, &str)| {
            let differs = self.0.get(name).is_some_and(|it| it != value);
            differs && (name != VIEWS_TOO || self.deduplicates_views())
        };
        let changes = NEEDED.into_iter().filter(is_due);
        changes.map(|(name, value)| (name, value.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_deduplicate_only_where_each_has_a_token_of_its_own() {
        for (version, is_changed) in [
            ("22.2.2.1", false),
            ("24.6.10.1", false),
            ("24.7.1.2915", true),
            ("24.12.1.1614", true),
            ("25.3.2.39", true),
        ] {
            let current = [
                ("version", version),
                (VIEWS_TOO, "0"),
                ("async_insert", "0"),
            ];
            let settings = Settings(current.map(|(k, v)| (k.into(), v.into())).into());
            let expected = is_changed.then(|| (VIEWS_TOO, "1".to_owned()));
            assert!(settings.changes().eq(expected), "{version}");
        }
    }
}
