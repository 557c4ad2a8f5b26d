//! Reads the documents that `-f` names, and points at the place of a mistake in them.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use databus_api::Mistake;
use databus_model::{
    Digest, MAX_DOCUMENT_BYTES, Name, Position, Resource, locate, parse_documents, parse_each,
};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;

use super::Api;
use crate::exit::Invalid;

/// Characters shown on each side of the caret.
const CONTEXT: usize = 70;

/// What `apply` and `diff` work on.
#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input
    #[arg(short, long, value_name = "PATH", required = true, num_args = 1..)]
    file: Vec<PathBuf>,
    /// Also delete the other rules of the teams that have rules, values or plugins in the files.
    /// A team's other values, or plugins, go only if the files have one of that kind
    #[arg(long)]
    prune: bool,
}

pub struct Document {
    /// A plugin's `file` is already joined to the folder of the document's file.
    pub resource: Resource,
    line: usize,
    /// Its place among the documents of its file.
    index: usize,
    file: Arc<Text>,
}

struct Text {
    name: String,
    content: String,
}

/// Each path is a file, a folder of `.yaml`, `.yml` and `.json` files, or `-` for standard input.
pub fn read_documents(paths: &[PathBuf]) -> Result<Vec<Document>, Invalid> {
    let mut documents = Vec::new();
    for path in paths {
        read_path(path, &mut documents)?;
    }
    if documents.is_empty() {
        let names: Vec<_> = paths.iter().map(|path| name(path)).collect();
        return Err(Invalid(format!("no documents in {}", names.join(", "))));
    }
    let mut seen = HashMap::new();
    for document in &documents {
        if let Some(first) = seen.insert(document.resource.key(), document) {
            let message = format!("already defined at {}:{}", first.file.name, first.line);
            return Err(document.invalid("", &message));
        }
    }
    Ok(documents)
}

impl Files {
    pub fn read(&self) -> Result<Vec<Document>, Invalid> {
        read_documents(&self.file)
    }

    /// Sends the documents as the request's body. A mistake in them is shown at its place.
    pub async fn send<T: DeserializeOwned>(
        &self,
        api: &Api,
        request: RequestBuilder,
        documents: &[Document],
    ) -> anyhow::Result<T> {
        let resources: Vec<_> = documents.iter().map(|each| &each.resource).collect();
        let request = request.query(&[("prune", self.prune)]).json(&resources);
        api.send_documents(request, place(documents)).await
    }
}

/// Finds where a mistake that the API names is among the documents.
pub fn place(documents: &[Document]) -> impl Fn(&Mistake) -> Option<Invalid> {
    move |mistake| {
        let is_meant = |each: &&Document| each.resource.key() == mistake.resource;
        let document = documents.iter().find(is_meant)?;
        Some(document.invalid(&mistake.field, &mistake.message))
    }
}

/// Reads a file of documents that are not resources.
pub fn read_each<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Invalid> {
    let file = Text::read(path)?;
    match parse_each(&file.content) {
        Ok(none) if none.is_empty() => Err(Invalid(format!("no documents in {}", file.name))),
        parsed => parsed.map_err(|error| file.invalid(error.at, &error.message)),
    }
}

impl Document {
    /// Replaces a plugin's `file` with the digest that `digest` gives for its team and code.
    pub async fn digest_code(
        &mut self,
        digest: impl AsyncFnOnce(Name, Vec<u8>) -> anyhow::Result<Digest>,
    ) -> anyhow::Result<()> {
        let Resource::Plugin(plugin) = &mut self.resource else {
            return Ok(());
        };
        let Some(file) = plugin.file.take() else {
            return Ok(());
        };
        let digested = match fs::read(&file) {
            Ok(code) => digest(plugin.team.clone(), code).await,
            Err(error) => Err(Invalid(format!("cannot be read: {error}")).into()),
        };
        match digested {
            Ok(digest) => plugin.digest = Some(digest),
            Err(error) => {
                let Invalid(reason) = error.downcast()?;
                return Err(self.invalid("file", &format!("{file}: {reason}")).into());
            }
        }
        Ok(())
    }

    /// An error that points at `field`, such as `to[1].topic`; at the document if that is empty.
    pub fn invalid(&self, field: &str, message: &str) -> Invalid {
        let start = Position {
            line: self.line,
            column: 1,
        };
        let at = locate(&self.file.content, self.index, field).unwrap_or(start);
        let subject = self.resource.key().described();
        self.file.invalid(at, &format!("{subject}: {message}"))
    }
}

impl Text {
    fn read(path: &Path) -> Result<Self, Invalid> {
        Ok(Self {
            name: name(path),
            content: read_text(path).map_err(|error| unreadable(path, error))?,
        })
    }

    fn invalid(&self, at: Position, message: &str) -> Invalid {
        let Position { line, column } = at;
        let heading = format!("{}:{line}:{column}: {message}", self.name);
        let content = self.content.trim_start_matches('\u{feff}');
        // A message of several lines brings a caret of its own.
        let quoted = content.lines().nth(line - 1);
        let Some(quoted) = quoted.filter(|_| !message.contains('\n')) else {
            return Invalid(heading);
        };
        let skipped = column.saturating_sub(CONTEXT);
        let shown = quoted.chars().skip(skipped).take(2 * CONTEXT);
        let shown: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let width = column - skipped;
        Invalid(format!("{heading}\n    {shown}\n    {:>width$}", "^"))
    }
}

fn read_path(path: &Path, documents: &mut Vec<Document>) -> Result<(), Invalid> {
    if path.is_dir() {
        let entries = entries(path).map_err(|error| unreadable(path, error))?;
        return entries
            .iter()
            .try_for_each(|path| read_path(path, documents));
    }
    let file = Arc::new(Text::read(path)?);
    let parsed = parse_documents(&file.content);
    let parsed = parsed.map_err(|error| file.invalid(error.at, &error.message))?;
    for (index, mut document) in parsed.into_iter().enumerate() {
        if let Resource::Plugin(plugin) = &mut document.resource
            && let (Some(code), Some(folder)) = (&mut plugin.file, path.parent())
        {
            *code = folder.join(&code).display().to_string();
        }
        documents.push(Document {
            resource: document.resource,
            line: document.line,
            index,
            file: file.clone(),
        });
    }
    Ok(())
}

/// A folder's document files and subfolders in order, without hidden ones and rules' tests.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let holds_documents = [".yaml", ".yml", ".json"].iter().any(|end| {
            name.strip_suffix(end)
                .is_some_and(|stem| !stem.ends_with(".test"))
        });
        if !name.starts_with('.') && (holds_documents || entry.file_type()?.is_dir()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn unreadable(path: &Path, error: io::Error) -> Invalid {
    Invalid(format!("cannot read {}: {error}", name(path)))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    input
        .take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(io::Error::other(format!(
            "it is over {limit} MiB: split it"
        )));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8: save it as UTF-8"))
}

fn name(path: &Path) -> String {
    match path.to_str() {
        Some("-") => "standard input".to_owned(),
        _ => path.display().to_string(),
    }
}
