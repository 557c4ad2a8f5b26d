//! Files on S3, HDFS and disk, and the formats that they are written in.

pub mod format;
