//! Mistakes in a source's format and its options.

use std::collections::HashSet;

use databus_model::{Delimited, Format, Quoting, SchemaRegistry, Source};
use reqwest::Url;

const MAX_COLUMNS: usize = 10_000;

/// A field, and what is wrong with it.
type Finding = (String, String);

pub fn check_format(source: &Source) -> Result<(), Finding> {
    let format = source.format;
    let stray = |field, formats: &str| refuse(field, format!("this needs `format: {formats}`"));
    match (&source.schema_registry, format) {
        (Some(registry), Format::Avro | Format::Json) => check_registry(registry)?,
        (Some(_), _) => return stray("schema_registry", "avro"),
        (None, Format::Avro) => {
            let message = "Avro needs its schemas: add `schema_registry: { url: URL }`";
            return refuse("format", message);
        }
        (None, _) => {}
    }
    match (&source.delimited, format) {
        (Some(delimited), Format::Delimited) => check_delimited(delimited)?,
        (Some(_), _) => return stray("delimited", "delimited"),
        (None, Format::Delimited) => {
            let message = "name the columns: add `delimited: { columns: [{ name: NAME }] }`";
            return refuse("format", message);
        }
        (None, _) => {}
    }
    if source.framing.is_some() && !matches!(format, Format::Json | Format::Avro) {
        return stray("framing", "json");
    }
    match source.teams.iter().position(|grant| !grant.is_whole()) {
        Some(place) if format == Format::Raw => refuse(
            format!("teams[{place}]"),
            "a raw source has no fields, so a grant on it cannot have `when` or `steps`",
        ),
        _ => Ok(()),
    }
}

fn check_registry(registry: &SchemaRegistry) -> Result<(), Finding> {
    if registry.password.is_some() && registry.username.is_none() {
        return refuse("schema_registry.password", "this needs a `username`");
    }
    let field = "schema_registry.url";
    match Url::parse(&registry.url) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            refuse(field, "move the login to `username` and `password`")
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        // Only a server can tell what a variable holds.
        _ if registry.url.contains("${") => Ok(()),
        _ => refuse(field, "write http://HOST:PORT or https://HOST"),
    }
}

fn check_delimited(delimited: &Delimited) -> Result<(), Finding> {
    let count = delimited.columns.len();
    if !(1..=MAX_COLUMNS).contains(&count) {
        let message = format!("there are {count} columns; list between 1 and {MAX_COLUMNS}");
        return refuse("delimited.columns", message);
    }
    let mut names = HashSet::new();
    for (place, column) in delimited.columns.iter().enumerate() {
        if column.name.is_empty() || !names.insert(&column.name) {
            let field = format!("delimited.columns[{place}].name");
            return refuse(field, "each column needs a name of its own");
        }
    }
    let Some(separator) = delimited.separator.as_deref() else {
        return Ok(());
    };
    let message = match delimited.quoting {
        _ if separator.is_empty() => "it is empty; write one or more characters",
        _ if separator.contains(['\n', '\r']) => "a line break ends a row, and cannot part cells",
        _ if ["\\t", "\\x01", "\\u0001"].contains(&separator) => {
            "this is a backslash and letters; in YAML an escape needs double quotes, as in \"\\t\""
        }
        Quoting::Csv if separator.contains('"') => "a double quote needs `quoting: none`",
        Quoting::Hive if separator.contains('\\') => "a backslash needs `quoting: none`",
        _ => return Ok(()),
    };
    refuse("delimited.separator", message)
}

fn refuse(field: impl Into<String>, message: impl Into<String>) -> Result<(), Finding> {
    Err((field.into(), message.into()))
}
