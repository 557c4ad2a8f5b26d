//! The folders and names that S3, HDFS and disks all take, and that stay within a grant.

use databus_rules::Template;

use crate::target::Grant;

/// The folder at a destination's root where files wait until they are committed.
pub const STAGING: &str = "_databus";

/// In bytes. Disks and HDFS allow 255 for a name, and S3 1,024 for a whole key.
const LONGEST_NAME: usize = 255;
const LONGEST_FOLDER: usize = 600;
/// Leaves room for the id, the offset and the extension.
const LONGEST_FILE_NAME: usize = 150;
const LONGEST_FALLBACK: usize = 40;

pub(super) fn check_path_template(path: &Template, grant: Option<&Grant>) -> Result<(), String> {
    path.literals().try_for_each(check_literal)?;
    if path.has_id() || path.has_offset() {
        return Err("{id} and {offset} would give each event a folder; put them in `name`".into());
    }
    if path.is_fixed() {
        return check_folder(path.start(), grant);
    }
    check_folder(&path.example(), None)
        .map_err(|reason| format!("with its placeholders filled, {reason}"))?;
    grant.map_or(Ok(()), |grant| grant.check_start("path", path.start()))
}

pub(super) fn check_name_template(name: &Template) -> Result<(), String> {
    name.literals().try_for_each(check_literal)?;
    if !name.has_id() {
        return Err(
            "two files could get the same name, since offsets and times come again in a replay \
             or a recreated topic; add {id}"
                .into(),
        );
    }
    let example = name.example();
    if example.contains('/') {
        return Err(format!("{example:?} holds a slash; put folders in `path`"));
    }
    if example.starts_with(['.', '_']) && !name.start().is_empty() {
        return Err("readers skip a file whose name starts with a dot or an underscore".into());
    }
    check_file_name(&example)
}

pub(super) fn check_fallback(fallback: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if (1..=LONGEST_FALLBACK).contains(&fallback.len()) && fallback.bytes().all(is_plain) {
        return Ok(());
    }
    Err(format!(
        "{fallback:?} is not 1 to {LONGEST_FALLBACK} letters, digits, - and _"
    ))
}

pub(super) fn check_folder(folder: &str, grant: Option<&Grant>) -> Result<(), String> {
    if folder.len() > LONGEST_FOLDER || folder.split('/').any(|name| name.len() > LONGEST_NAME) {
        let start = &folder[..folder.floor_char_boundary(60)];
        return Err(format!(
            "the path {start:?}... is too long: the limit is {LONGEST_FOLDER} bytes, and \
             {LONGEST_NAME} for one folder's name"
        ));
    }
    if folder
        .split('/')
        .any(|name| matches!(name, "" | "." | ".."))
    {
        return Err(format!(
            "the path {folder:?} has a part that is empty, . or ..; write one such as team/clicks"
        ));
    }
    if folder.starts_with(STAGING) {
        return Err(format!(
            "{folder:?} starts with {STAGING:?}, which Databus keeps for itself"
        ));
    }
    // `team/*` allows the folder `team` itself.
    match grant {
        Some(grant) if !grant.allows(folder) && !grant.allows(&format!("{folder}/")) => {
            grant.check("path", folder)
        }
        _ => Ok(()),
    }
}

pub(super) fn check_file_name(name: &str) -> Result<(), String> {
    match name.len() {
        ..=LONGEST_FILE_NAME => Ok(()),
        length => Err(format!(
            "the file's name has {length} bytes, and the limit is {LONGEST_FILE_NAME}"
        )),
    }
}

fn check_literal(text: &str) -> Result<(), String> {
    let is_illegal = |it: &char| it.is_control() || matches!(it, ':' | '#' | '\\' | '{' | '}');
    match text.chars().find(is_illegal) {
        Some(illegal) => Err(format!("not every file system takes {illegal:?} in a path")),
        None => Ok(()),
    }
}
