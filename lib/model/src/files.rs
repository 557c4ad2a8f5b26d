//! A destination of files, and when a file is closed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, Period, resource::is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FilesDestination {
    /// `file:///FOLDER`, `s3://BUCKET/PREFIX` or `hdfs://NAMENODE:PORT/FOLDER`.
    pub url: String,
    /// For an S3 server other than Amazon's. Defaults to `AWS_ENDPOINT_URL`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: Option<String>,
    /// Defaults to `AWS_REGION`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub region: Option<String>,
    /// Defaults to `AWS_ACCESS_KEY_ID`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access_key_id: Option<String>,
    /// Defaults to `AWS_SECRET_ACCESS_KEY`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_access_key: Option<String>,
    /// Without other credentials, ask the EC2 instance's metadata service for its role's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance_role: bool,
}

/// A file is closed at the first of these limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roll {
    /// Defaults to `128MiB`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<ByteSize>,
    /// Events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u64>,
    /// Since its first event was written. Defaults to `5m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub age: Option<Period>,
}
