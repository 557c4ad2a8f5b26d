//! What a layout accepts, what it is called, and which edits it allows.

use std::collections::HashSet;

use databus_model::Evolution;

use crate::{every_layout, layout, try_layout};

const A: &str = "{name: a, from: $.a, type: int64}";
const B: &str = "{name: b, from: $.b, type: int64}";

#[test]
fn a_mistake_names_its_field_and_the_way_out() {
    let delimited = |options| format!("format: text, text: {{{options}}}, columns: [{A}, {B}]");
    let cases = [
        ("compression: snappy".into(), "compression: Snappy has no"),
        ("format: orc".into(), "columns: this format needs"),
        ("text: {header: true}".into(), "text: these options need"),
        (
            "format: text, text: {header: true}".into(),
            "text: separator",
        ),
        (
            format!("format: text, columns: [{A}]"),
            "text.null_as: a null a",
        ),
        (
            format!("format: orc, columns: [{A}, {A}]"),
            "columns[1].name:",
        ),
        (delimited("line: x"), "text.line: a line comes from"),
        (delimited("separator: ''"), "text.separator: \"\" cannot"),
        (
            delimited(r"separator: '\t'"),
            r"text.separator: \t is read as",
        ),
        (
            delimited("separator: n, quoting: hive"),
            "text.separator: Hive",
        ),
        (
            delimited("separator: a, quoting: none, header: true"),
            "text.header",
        ),
        (delimited("null_as: 'a,b'"), "text.null_as: \"a,b\" would"),
    ];
    for (yaml, start) in cases {
        let message = try_layout(&yaml).err().unwrap();
        assert!(message.starts_with(start), "{yaml}: {message}");
    }
}

#[test]
fn only_text_shows_its_compression_in_the_extension() {
    let columns = format!("[{A}, {B}]");
    let mut extensions: Vec<_> = every_layout(&columns)
        .map(|(_, layout)| layout.extension().to_owned())
        .collect();
    extensions.dedup();
    assert_eq!(
        extensions.join(" "),
        ".jsonl .jsonl.gz .jsonl.zst .csv .csv.gz .csv.zst .avro .parquet .orc"
    );
}

#[test]
fn a_fingerprint_changes_with_the_files_and_not_with_the_spelling() {
    let mut seen = HashSet::new();
    for columns in [format!("[{A}, {B}]"), format!("[{B}, {A}]")] {
        for (name, layout) in every_layout(&columns) {
            assert!(seen.insert(layout.fingerprint()), "{name}");
        }
    }
    let by_default = layout(&format!("format: parquet, columns: [{A}, {B}]"));
    assert!(seen.contains(&by_default.fingerprint()));
}

#[test]
fn the_format_decides_whether_the_order_of_columns_matters() {
    let broken = |old: &str, new: &str, rule| {
        let problems = layout(new).check_evolution(&layout(old), rule);
        Vec::from_iter(problems.into_iter().map(|problem| problem.field))
    };
    let with =
        |format, columns: [&str; 2]| format!("format: {format}, columns: [{}]", columns.join(", "));
    for (format, matters) in [
        ("avro", 0),
        ("jsonl", 0),
        ("text", 1),
        ("parquet", 1),
        ("orc", 1),
    ] {
        let problems = broken(
            &with(format, [A, B]),
            &with(format, [B, A]),
            Evolution::Full,
        );
        assert_eq!(problems.len(), matters, "{format}");
    }
    let (text, orc) = (with("text", [A, B]), with("orc", [A, B]));
    assert_eq!(broken(&text, &orc, Evolution::Backward), ["format"]);
    assert!(broken(&text, &orc, Evolution::None).is_empty());
    let piped = format!("{text}, text: {{separator: '|'}}");
    assert_eq!(broken(&text, &piped, Evolution::Forward), ["text"]);
    assert!(
        broken(
            &text,
            &format!("{text}, compression: gzip"),
            Evolution::Full
        )
        .is_empty()
    );
}
