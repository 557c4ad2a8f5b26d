//! One file system, with a time limit on every call. Paths are relative to the destination's URL.

mod connect;
mod upload;

use std::{error::Error, fs, io, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use databus_pipeline::STAGING;
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, aws::AmazonS3, path::Path};

pub(crate) use self::{connect::Location, upload::Upload};

const PATIENCE: Duration = Duration::from_secs(20);
/// In bytes a second. A slower transfer is taken to be stuck.
const SLOWEST: u64 = 500_000;
/// S3 renames by copying.
const COPY_PATIENCE: Duration = Duration::from_secs(300);

pub(crate) struct Storage {
    pub url: String,
    root: Path,
    objects: Arc<dyn ObjectStore>,
    kind: Kind,
}

enum Kind {
    Disk { staging: PathBuf },
    S3(Arc<AmazonS3>),
    Hdfs,
}

impl Storage {
    pub async fn stage(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let (path, patience) = (self.staged(name)?, patience_for(&bytes));
        let put = within(patience, self.objects.put(&path, bytes.into()));
        put.await.map(drop).context("cannot write a file")
    }

    pub async fn is_staged(&self, name: &str) -> Result<bool> {
        let path = self.staged(name)?;
        let found = within(PATIENCE, async { found(self.objects.head(&path).await) }).await;
        Ok(found.context("cannot look for a file")?.is_some())
    }

    /// The file appears whole or not at all. Returns `false` if it is not staged any more.
    pub async fn publish(&self, name: &str, path: &str) -> Result<bool> {
        let (from, to) = (self.staged(name)?, self.path(path)?);
        let renamed = within(COPY_PATIENCE, self.objects.rename(&from, &to)).await;
        if renamed.is_err() && !self.is_staged(name).await? {
            return Ok(false);
        }
        renamed.with_context(|| format!("cannot publish {path}"))?;
        Ok(true)
    }

    /// Writes an empty file.
    pub async fn touch(&self, path: &str) -> Result<()> {
        let full = self.path(path)?;
        let put = within(PATIENCE, self.objects.put(&full, Default::default())).await;
        put.map(drop)
            .with_context(|| format!("cannot write {path}"))
    }

    pub async fn remove(&self, path: &str) -> Result<()> {
        let full = self.path(path)?;
        let removed = within(PATIENCE, async { found(self.objects.delete(&full).await) }).await;
        removed
            .map(drop)
            .with_context(|| format!("cannot remove {path}"))
    }

    /// With the parts of unfinished uploads.
    pub async fn list_staged(&self) -> Result<Vec<String>> {
        let names = match &self.kind {
            // `object_store` hides its temporary files on a disk.
            Kind::Disk { staging } => {
                let staging = staging.clone();
                let list = move || {
                    let names = fs::read_dir(staging)?.map(|entry| entry.map(|it| it.file_name()));
                    let names = names.map(|name| Ok(name?.to_string_lossy().into_owned()));
                    names.collect()
                };
                on_disk(list).await
            }
            Kind::S3(_) | Kind::Hdfs => {
                let listed = self.objects.list(Some(&self.path(STAGING)?));
                let names = listed.map_ok(|it| it.location.filename().unwrap_or_default().into());
                within(PATIENCE, names.try_collect::<Vec<String>>()).await
            }
        };
        names.context("cannot list files")
    }

    /// Takes a name that [`Self::list_staged`] may give.
    pub async fn remove_staged(&self, name: &str) -> Result<()> {
        match &self.kind {
            Kind::Disk { staging } => {
                let path = staging.join(name);
                return on_disk(move || fs::remove_file(path)).await;
            }
            Kind::S3(s3) => self.abort_upload(s3, name).await?,
            Kind::Hdfs => {}
        }
        self.remove(&format!("{STAGING}/{name}")).await
    }

    /// Names each place in an error by its URL, which the API hides from teams. Of S3's own
    /// answer, which names the bucket, it keeps the code.
    pub fn with_urls(&self, error: &str) -> String {
        let (error, answer) = error.split_once('<').unwrap_or((error, ""));
        let code = answer
            .split_once("Code>")
            .and_then(|it| it.1.split('<').next());
        let root = match self.kind {
            Kind::S3(_) => format!("{}/", self.root),
            Kind::Disk { .. } | Kind::Hdfs => format!("/{}/", self.root),
        };
        let words =
            error.split(' ').map(
                |word| match word.trim_start_matches('"').strip_prefix(&root) {
                    Some(path) => format!("{}/{path}", self.url),
                    None => word.to_owned(),
                },
            );
        Vec::from_iter(words).join(" ") + code.unwrap_or_default()
    }

    fn staged(&self, name: &str) -> Result<Path> {
        self.path(&format!("{STAGING}/{name}"))
    }

    fn path(&self, relative: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{relative}", self.root))?)
    }
}

fn patience_for(bytes: &[u8]) -> Duration {
    PATIENCE + Duration::from_secs(bytes.len() as u64 / SLOWEST)
}

async fn within<T, E: Error>(
    patience: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    match tokio::time::timeout(patience, call).await {
        // These errors repeat their causes in their own text.
        Ok(outcome) => outcome.map_err(|error| anyhow!("{error}")),
        Err(_) => Err(anyhow!("no answer within {patience:?}")),
    }
}

fn found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// What is not there counts as empty, or as removed.
async fn on_disk<T: Default + Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    match within(PATIENCE, tokio::task::spawn_blocking(call)).await? {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        outcome => Ok(outcome?),
    }
}
