//! A file system of one test's own, read through clients that share no code with the router.

use std::{fs, path::Path, process::Command};

use reqwest::blocking;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Document, Process, eventually, free_address, wait_until};

/// The folder that the destination's URL names.
const ROOT: &str = "events";

pub struct Lake {
    /// The `files` of its destination.
    pub settings: Value,
    kind: Kind,
    pub server: Option<Process>,
    directory: TempDir,
    http: blocking::Client,
}

/// A server has the address that serves its files over HTTP.
enum Kind {
    Disk,
    S3(String),
    Hdfs(String),
}

impl Lake {
    pub fn disk() -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            settings: json!({"url": format!("file://{}/{ROOT}", directory.path().display())}),
            kind: Kind::Disk,
            server: None,
            directory,
            // A server that a test has frozen resets its idle connections.
            http: blocking::Client::builder()
                .pool_max_idle_per_host(0)
                .build()
                .unwrap(),
        }
    }

    /// SeaweedFS.
    pub fn s3() -> Self {
        let (mut lake, addresses) = Self::serve("s3", 8, "Start Seaweed S3 API Server");
        let bucket = format!("http://{}/buckets/lake", addresses[1]);
        let post = |path: &str| lake.http.post(format!("{bucket}/{path}")).send();
        wait_until(|| post("").is_ok_and(|answer| answer.status().is_success()));
        lake.kind = Kind::S3(bucket);
        lake.settings = json!({
            "url": format!("s3://lake/{ROOT}"),
            "endpoint": format!("http://{}", addresses[0]),
            "access_key_id": "key",
            "secret_access_key": "secret",
        });
        lake
    }

    pub fn hdfs() -> Self {
        let (mut lake, addresses) = Self::serve("hdfs", 2, "Started MiniDFSCluster");
        lake.kind = Kind::Hdfs(format!("http://{}/webhdfs/v1", addresses[1]));
        lake.settings = json!({"url": format!("hdfs://{}/{ROOT}", addresses[0])});
        lake
    }

    /// The destination `lake`.
    pub fn destination(&self) -> Document {
        Document::files("lake", &self.settings)
    }

    /// Where a disk's files are.
    pub fn root(&self) -> std::path::PathBuf {
        self.directory.path().join(ROOT)
    }

    /// Every file below a folder, sorted.
    pub fn paths(&self, folder: &str) -> Vec<String> {
        let found = self.walk(&format!("{ROOT}/{folder}")).into_iter();
        let mut paths = Vec::from_iter(found.map(|path| path[ROOT.len() + 1..].to_owned()));
        paths.sort();
        paths
    }

    /// The files that Hive would read.
    pub fn data(&self, folder: &str) -> Vec<String> {
        let mut paths = self.paths(folder);
        paths.retain(|path| !path.split('/').any(|name| name.starts_with(['_', '.'])));
        paths
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        let path = format!("{ROOT}/{path}");
        match &self.kind {
            Kind::Disk => fs::read(self.directory.path().join(path)).unwrap(),
            _ => self.get(&path, "OPEN").unwrap().bytes().unwrap().into(),
        }
    }

    /// The `n` of each JSON line below a folder, sorted.
    pub fn numbers(&self, folder: &str) -> Vec<u64> {
        let mut numbers = Vec::new();
        for path in self.data(folder) {
            for line in String::from_utf8(self.read(&path)).unwrap().lines() {
                let event: Value = serde_json::from_str(line).unwrap();
                numbers.push(event["n"].as_u64().unwrap());
            }
        }
        numbers.sort_unstable();
        numbers
    }

    /// Waits for just these events. At no moment may a reader find one twice, or half a line.
    #[track_caller]
    pub fn expect_once(&self, folder: &str, numbers: impl IntoIterator<Item = u64>) {
        let expected = Vec::from_iter(numbers);
        let missing = || {
            let found = self.numbers(folder);
            let repeated = found.array_windows().find(|[a, b]| a == b);
            assert_eq!(repeated, None, "{folder} has repeats");
            let stray = found.iter().find(|n| expected.binary_search(n).is_err());
            assert_eq!(stray, None, "{folder} has an event that is not expected");
            expected.len() - found.len()
        };
        eventually(missing, |&missing| missing == 0);
    }

    /// Staged files, and the parts of unfinished uploads.
    pub fn leftovers(&self) -> Vec<String> {
        [self.paths("_databus"), self.walk(".uploads")].concat()
    }

    pub fn download(&self, folder: &str, to: &Path) {
        for path in self.data(folder) {
            let copy = to.join(&path);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, self.read(&path)).unwrap();
        }
    }

    fn serve(kind: &str, ports: usize, ready: &str) -> (Self, Vec<String>) {
        let (mut lake, addresses) = (
            Self::disk(),
            Vec::from_iter((0..ports).map(|_| free_address())),
        );
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../storage/serve"));
        script.arg(kind).arg(lake.directory.path());
        script.args(addresses.iter().map(|it| it.rsplit_once(':').unwrap().1));
        lake.server
            .insert(Process::spawn(&mut script))
            .await_log(ready);
        (lake, addresses)
    }

    fn walk(&self, folder: &str) -> Vec<String> {
        let entries = self.entries(folder).into_iter();
        let below = |(name, is_folder)| match format!("{folder}/{name}") {
            path if is_folder => self.walk(&path),
            path => vec![path],
        };
        entries.flat_map(below).collect()
    }

    /// Each name, and whether it is a folder's.
    fn entries(&self, folder: &str) -> Vec<(String, bool)> {
        let listed = |pointer| {
            let answer = self.get(folder, "LISTSTATUS");
            let answer: Value = answer.map_or(Value::Null, |it| it.json().unwrap());
            let list = answer.pointer(pointer).and_then(Value::as_array);
            list.cloned().unwrap_or_default().into_iter()
        };
        let name = |path: &Value| {
            path.as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap()
                .to_owned()
        };
        match &self.kind {
            Kind::Disk => {
                let entries = fs::read_dir(self.directory.path().join(folder));
                let entries = entries.into_iter().flatten().flatten();
                let entry =
                    |it: fs::DirEntry| (it.file_name().display().to_string(), it.path().is_dir());
                entries.map(entry).collect()
            }
            Kind::S3(_) => listed("/Entries")
                .map(|it| (name(&it["FullPath"]), it["Mode"].as_u64() >= Some(1 << 31)))
                .collect(),
            Kind::Hdfs(_) => listed("/FileStatuses/FileStatus")
                .map(|it| (name(&it["pathSuffix"]), it["type"] == "DIRECTORY"))
                .collect(),
        }
    }

    /// `None` if it does not exist.
    fn get(&self, path: &str, operation: &str) -> Option<blocking::Response> {
        let path = path.replace('%', "%25");
        let url = match &self.kind {
            Kind::S3(bucket) => format!("{bucket}/{path}?limit=100000"),
            Kind::Hdfs(root) => format!("{root}/{path}?op={operation}"),
            Kind::Disk => unreachable!("a disk has no server"),
        };
        let accepted = if operation == "OPEN" {
            "*/*"
        } else {
            "application/json"
        };
        let answer = self.http.get(url).header("Accept", accepted);
        let answer = answer.send().unwrap();
        (answer.status() != 404).then(|| answer.error_for_status().unwrap())
    }
}
