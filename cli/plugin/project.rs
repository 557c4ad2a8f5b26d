//! `databus plugin build`: compiles a plugin's folder with its language's own tools.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{host, refused};
use crate::{client::Output, exit::Invalid};

const BUILT: &str = "plugin.wasm";
/// What changes in a folder without changing the plugin.
const NOT_SOURCES: [&str; 6] = [
    BUILT,
    "config.yaml",
    "events.jsonl",
    "node_modules",
    "target",
    "__pycache__",
];

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `databus plugin new` made
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
}

#[derive(Serialize)]
struct Built {
    file: String,
    bytes: usize,
    digest: String,
}

impl Language {
    /// The file that the plugin's author edits.
    pub fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Javascript => "plugin.js",
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    build(&args.folder)?;
    let file = args.folder.join(BUILT);
    let wasm = read_code(&file)?;
    let built = Built {
        file: file.display().to_string(),
        bytes: wasm.len(),
        digest: host()?.admit(&wasm).map_err(refused)?.digest().to_string(),
    };
    let size = indicatif::HumanBytes(built.bytes as u64);
    (args.output).print(&built, || format!("built {} ({size})", built.file))
}

/// The WASM in a file, or that of a folder, which is built first if its sources have changed.
pub fn read_code(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut file = path.to_owned();
    if path.is_dir() {
        file.push(BUILT);
        let built = fs::metadata(&file).and_then(|file| file.modified());
        if built
            .and_then(|built| changed_since(path, built))
            .unwrap_or(true)
        {
            build(path)?;
        }
    }
    let unreadable = |error| Invalid(format!("cannot read {}: {error}", file.display()));
    Ok(fs::read(&file).map_err(unreadable)?)
}

fn changed_since(folder: &Path, time: SystemTime) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || NOT_SOURCES.contains(&&*name) {
            continue;
        }
        let changed = match entry.file_type()?.is_dir() {
            true => changed_since(&entry.path(), time)?,
            false => fs::metadata(entry.path())?.modified()? > time,
        };
        if changed {
            return Ok(true);
        }
    }
    Ok(false)
}

fn build(folder: &Path) -> anyhow::Result<()> {
    let mut languages = Language::value_variants().iter();
    let language = languages.find(|language| folder.join(language.source()).exists());
    match language {
        Some(Language::Rust) => build_rust(folder),
        Some(Language::Python) => build_python(&path::absolute(folder)?),
        Some(Language::Javascript) => build_javascript(folder),
        None => bail!(Invalid(format!(
            "{} holds no src/lib.rs, plugin.py or plugin.js: start with `databus plugin new`",
            folder.display()
        ))),
    }
}

fn build_rust(folder: &Path) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }

    let mut cargo = tool(
        folder,
        "cargo",
        "build --release --target wasm32-unknown-unknown",
    );
    cargo.arg("--message-format=json-render-diagnostics");
    let messages = finish(cargo.stdout(Stdio::piped()))?;
    let artifacts = messages.lines().flat_map(serde_json::from_str::<Artifact>);
    let mut files = artifacts.flat_map(|artifact| artifact.filenames);
    let wasm = files.rfind(|file| file.extension() == Some("wasm".as_ref()));
    let wasm = wasm.context("cargo made no WASM: set crate-type = [\"cdylib\"] in Cargo.toml")?;
    // Not a copy, which may keep the time of an earlier build.
    let written = fs::read(&wasm).and_then(|wasm| fs::write(folder.join(BUILT), wasm));
    written.with_context(|| format!("cannot copy {} to {BUILT}", wasm.display()))
}

fn build_python(folder: &Path) -> anyhow::Result<()> {
    let environment = folder.join(".venv");
    let (pip, componentize) = (
        environment.join("bin/pip"),
        environment.join("bin/componentize-py"),
    );
    if !pip.exists() {
        finish(&mut tool(folder, "python3", "-m venv .venv"))?;
    }
    let install = "install --quiet --disable-pip-version-check --requirement requirements.txt";
    finish(&mut tool(folder, pip, install))?;
    let arguments = "--quiet --wit-path wit --world plugin componentize --stub-wasi plugin -o";
    let mut componentize = tool(folder, componentize, arguments);
    finish(componentize.arg(BUILT).env("VIRTUAL_ENV", environment)).map(drop)
}

fn build_javascript(folder: &Path) -> anyhow::Result<()> {
    finish(&mut tool(folder, "npm", "install --no-audit --no-fund"))?;
    let arguments = "--no-install jco componentize plugin.js --wit wit --world-name plugin \
                     --bundle --bundle-config bundle.config.js --disable all --out";
    finish(tool(folder, "npx", arguments).arg(BUILT)).map(drop)
}

/// What a tool says goes to standard error, which leaves standard output for our own result.
fn tool(folder: &Path, program: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .current_dir(folder)
        .args(arguments.split_whitespace());
    command.stdout(io::stderr()).stderr(Stdio::inherit());
    command
}

fn finish(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let arguments = command.get_args().collect::<Vec<_>>().join(" ".as_ref());
    eprintln!("running {program} {}", arguments.display());
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {program}: is it installed?"))?;
    ensure!(
        output.status.success(),
        "{program} failed, as it says above"
    );
    Ok(String::from_utf8_lossy_owned(output.stdout))
}
