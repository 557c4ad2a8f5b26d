//! Files on S3, HDFS and disk, exactly once, and the formats that they are written in.
//!
//! ```text
//! workers ── open files ── seal ── stage ── commit in the store ── publish ── ack
//! ```

mod budget;
mod check;
mod chores;
mod crash;
pub mod format;
mod lane;
mod publish;
mod sink;
mod staging;
mod storage;
mod writing;

pub use self::{
    budget::Budget,
    check::{check_destination, check_rule, inspect},
    sink::FileSink,
    writing::Writing,
};
