//! From a destination's URL and options to a client. Nothing here reaches a server.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use databus_model::FilesDestination;
use databus_pipeline::STAGING;
use hdfs_native_object_store::HdfsObjectStoreBuilder;
use object_store::{
    ClientConfigKey, ObjectStore, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key},
    local::LocalFileSystem,
    path::Path,
};

use super::{Kind, Storage};

const FORMS: &str = "file:///FOLDER, s3://BUCKET/PREFIX or hdfs://NAMENODE:PORT/FOLDER";

pub(crate) enum Location<'a> {
    Disk,
    S3 { bucket: &'a str },
    Hdfs { name_node: &'a str },
}

impl<'a> Location<'a> {
    /// Also gives the root.
    pub fn parse(url: &'a str) -> Result<(Self, Path), String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let location = match (scheme, host) {
            _ if host.contains('@') || rest.contains(['?', '#']) => {
                return Err(format!(
                    "a login or options cannot go in the URL: write {FORMS}"
                ));
            }
            ("file", "" | "localhost") if !path.is_empty() => Self::Disk,
            ("s3" | "s3a", bucket) if !bucket.is_empty() => Self::S3 { bucket },
            ("hdfs", name_node) if !name_node.is_empty() => Self::Hdfs { name_node },
            _ => return Err(format!("{url:?} is not {FORMS}")),
        };
        let root = Path::from_url_path(path).map_err(|error| error.to_string())?;
        Ok((location, root))
    }
}

impl Storage {
    /// Call it within a runtime.
    pub fn connect(written: &FilesDestination) -> Result<Self> {
        let files = written.expanded().map_err(|unset| anyhow!(unset))?;
        let (location, root) = Location::parse(&files.url).map_err(|invalid| anyhow!(invalid))?;
        let (objects, kind): (Arc<dyn ObjectStore>, _) = match location {
            Location::Disk => {
                let staging = format!("/{root}/{STAGING}").into();
                let disk = LocalFileSystem::new().with_fsync(true);
                (Arc::new(disk), Kind::Disk { staging })
            }
            Location::S3 { bucket } => {
                let s3 = Arc::new(s3(bucket, &files)?);
                (s3.clone(), Kind::S3(s3))
            }
            Location::Hdfs { name_node } => {
                let hdfs = HdfsObjectStoreBuilder::new().with_url(format!("hdfs://{name_node}"));
                (Arc::new(hdfs.build()?), Kind::Hdfs)
            }
        };
        Ok(Self {
            url: files.url.trim_end_matches('/').to_owned(),
            root,
            objects,
            kind,
        })
    }
}

fn s3(bucket: &str, files: &FilesDestination) -> Result<AmazonS3> {
    // With keys of its own, a destination must not get the environment's session token.
    let mut builder = AmazonS3Builder::from_env();
    if files.access_key_id.is_some() {
        let environment = std::mem::take(&mut builder);
        for key in [Key::Region, Key::Endpoint, Key::S3Endpoint] {
            if let Some(value) = environment.get_config_value(&key) {
                builder = builder.with_config(key, value);
            }
        }
    }
    for (key, value) in [
        (Key::S3Endpoint, &files.endpoint),
        (Key::Region, &files.region),
        (Key::AccessKeyId, &files.access_key_id),
        (Key::SecretAccessKey, &files.secret_access_key),
    ] {
        if let Some(value) = value {
            builder = builder.with_config(key, value);
        }
    }
    let logins: [&[_]; 4] = [
        &[Key::AccessKeyId],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ],
    ];
    let is_set = |keys: &&[Key]| {
        keys.iter()
            .all(|key| builder.get_config_value(key).is_some())
    };
    if !files.instance_role && !logins.iter().any(is_set) {
        bail!(
            "there are no S3 credentials: set access_key_id and secret_access_key, the server's \
             AWS_ variables, or instance_role: true"
        );
    }
    // Lanes try again themselves, and meanwhile say what is wrong.
    let retry = RetryConfig {
        max_retries: 3,
        retry_timeout: Duration::from_secs(10),
        ..RetryConfig::default()
    };
    let builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), "1h");
    let builder = builder.with_bucket_name(bucket).with_allow_http(true);
    Ok(builder.with_retry(retry).build()?)
}
