//! `databus plugin new`: writes an example with its SDK beside it, so that it builds anywhere.
//!
//! `scaffold/` links to the SDK and the examples, because a package holds only its own files.

use std::{fs, path::PathBuf};

use anyhow::{Context, bail};
use serde_json::json;

use super::project::Language;
use crate::{client::Output, exit::Invalid};

/// Each file's name in the new folder, and its text.
type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($($name:literal <- $source:literal,)*) => {
        &[$(($name, include_str!(concat!("scaffold/", $source)))),*]
    };
}

const EVERY_LANGUAGE: Files = files! {
    ".gitignore" <- "gitignore",
    "config.yaml" <- "config.yaml",
    "events.jsonl" <- "events.jsonl",
};

const RUST: Files = files! {
    "src/lib.rs" <- "rust/lib.rs",
    "Cargo.toml" <- "rust.toml",
    "sdk/Cargo.toml" <- "sdk-rust.toml",
    "sdk/src/event.rs" <- "sdk-rust/event.rs",
    "sdk/src/guest.rs" <- "sdk-rust/guest.rs",
    "sdk/src/json.rs" <- "sdk-rust/json.rs",
    "sdk/src/json/document.rs" <- "sdk-rust/json/document.rs",
    "sdk/src/json/edit.rs" <- "sdk-rust/json/edit.rs",
    "sdk/src/json/number.rs" <- "sdk-rust/json/number.rs",
    "sdk/src/json/path.rs" <- "sdk-rust/json/path.rs",
    "sdk/src/json/split.rs" <- "sdk-rust/json/split.rs",
    "sdk/src/lib.rs" <- "sdk-rust/lib.rs",
    "sdk/src/plugin.rs" <- "sdk-rust/plugin.rs",
    "sdk/src/testing.rs" <- "sdk-rust/testing.rs",
    "sdk/src/verdict.rs" <- "sdk-rust/verdict.rs",
    "sdk/wit/plugin.wit" <- "wit/plugin.wit",
};

const PYTHON: Files = files! {
    "plugin.py" <- "python/plugin.py",
    "requirements.txt" <- "python/requirements.txt",
    "databus_plugin.py" <- "sdk-python/databus_plugin.py",
    "wit/plugin.wit" <- "wit/plugin.wit",
};

const JAVASCRIPT: Files = files! {
    "plugin.js" <- "javascript/plugin.js",
    "package.json" <- "javascript/package.json",
    "bundle.config.js" <- "javascript/bundle.config.js",
    "databus-plugin.js" <- "sdk-javascript/databus-plugin.js",
    "wit/plugin.wit" <- "wit/plugin.wit",
};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to create
    folder: PathBuf,
    #[arg(long, default_value = "rust")]
    lang: Language,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let files = match args.lang {
        Language::Rust => RUST,
        Language::Python => PYTHON,
        Language::Javascript => JAVASCRIPT,
    };
    let files =
        || (files.iter().chain(EVERY_LANGUAGE)).map(|(name, text)| (args.folder.join(name), text));
    if let Some((taken, _)) = files().find(|(path, _)| path.exists()) {
        let taken = taken.display();
        bail!(Invalid(format!(
            "{taken} exists already: choose a new folder"
        )));
    }
    for (path, text) in files() {
        let folder = path.parent().unwrap_or(&args.folder);
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let (folder, source) = (args.folder.display(), args.folder.join(args.lang.source()));
    args.output.print(&json!({"source": source.to_string_lossy()}), || {
        format!(
            "Edit {}, then:\n  databus plugin test {folder}\n  databus plugin push TEAM/NAME {folder}",
            source.display()
        )
    })
}
