//! A staged file that is sent in parts while it is open, so that its size is not bound by memory.

use std::sync::Arc;

use anyhow::{Context, Result};
use object_store::{
    MultipartUpload, ObjectStoreExt,
    aws::AmazonS3,
    multipart::{MultipartStore, PartId},
};

use super::{COPY_PATIENCE, Kind, PATIENCE, Storage, found, patience_for, within};

/// S3 lists no unfinished upload among its files, so a file with this ending holds each one's id.
const NOTE: &str = ".upload";
const FAILED: &str = "cannot write a file";

/// One that is dropped is a leftover like any other.
pub(crate) enum Upload {
    S3(Arc<AmazonS3>, String, Vec<PartId>),
    Other(Box<dyn MultipartUpload>),
}

impl Storage {
    pub async fn begin_upload(&self, name: &str) -> Result<Upload> {
        let path = self.staged(name)?;
        let Kind::S3(s3) = &self.kind else {
            let upload = within(PATIENCE, self.objects.put_multipart(&path)).await;
            return upload.map(Upload::Other).context(FAILED);
        };
        let id = within(PATIENCE, s3.create_multipart(&path))
            .await
            .context(FAILED)?;
        self.stage(&format!("{name}{NOTE}"), id.clone().into())
            .await?;
        Ok(Upload::S3(s3.clone(), id, Vec::new()))
    }

    /// Each part but the last has at least 5 MiB.
    pub async fn add_part(&self, name: &str, upload: &mut Upload, bytes: Vec<u8>) -> Result<()> {
        let (path, patience) = (self.staged(name)?, patience_for(&bytes));
        let added = match upload {
            _ if bytes.is_empty() => Ok(()),
            Upload::S3(s3, id, parts) => {
                let part = within(patience, s3.put_part(&path, id, parts.len(), bytes.into()));
                part.await.map(|part| parts.push(part))
            }
            Upload::Other(upload) => within(patience, upload.put_part(bytes.into())).await,
        };
        added.context(FAILED)
    }

    pub async fn end_upload(&self, name: &str, upload: Upload) -> Result<()> {
        match upload {
            Upload::S3(s3, id, parts) => {
                let path = self.staged(name)?;
                let ended = within(COPY_PATIENCE, s3.complete_multipart(&path, &id, parts));
                ended.await.context(FAILED)?;
                self.remove(&format!("{}/{name}{NOTE}", super::STAGING))
                    .await
            }
            Upload::Other(mut upload) => {
                let ended = within(COPY_PATIENCE, upload.complete()).await;
                ended.map(drop).context(FAILED)
            }
        }
    }

    /// Does nothing unless `listed` is the note of an upload.
    pub(super) async fn abort_upload(&self, s3: &AmazonS3, listed: &str) -> Result<()> {
        let Some(name) = listed.strip_suffix(NOTE) else {
            return Ok(());
        };
        let (note, path) = (self.staged(listed)?, self.staged(name)?);
        let abort = async {
            let id = s3.get(&note).await?.bytes().await?;
            let id = String::from_utf8_lossy(&id).into_owned();
            s3.abort_multipart(&path, &id).await
        };
        let aborted = within(PATIENCE, async { found(abort.await) }).await;
        aborted.map(drop).context("cannot abort an upload")
    }
}
