//! A target that writes files, with its defaults filled in.

use std::{ops::RangeInclusive, time::Duration};

use databus_model::{Period, Target};
use databus_pipeline::Problem;
use databus_sink::columns::problem;

use crate::format::Layout;

const DEFAULT_SIZE: u64 = 128 << 20;
/// S3 publishes a file by copying it, which has to end within a request's time.
const SIZES: RangeInclusive<u64> = 1..=2 << 30;
const DEFAULT_AGE: Duration = Duration::from_secs(300);
const DEFAULT_LATENESS: Duration = Duration::from_secs(300);
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone)]
pub struct Writing {
    pub layout: Layout,
    pub(crate) size: u64,
    pub(crate) count: u64,
    pub(crate) age: Duration,
    /// `None` without `_SUCCESS`.
    pub(crate) lateness: Option<Duration>,
}

impl Writing {
    /// A problem's field is relative to the target.
    pub fn new(target: &Target) -> Result<Self, Problem> {
        let format = target.format.unwrap_or_default();
        let layout = Layout::new(format, target.compression, &target.text, &target.columns)?;
        let or = |period: &Option<Period>, default| period.as_ref().map_or(default, |it| it.1);
        let (roll, lateness) = (&target.roll, or(&target.lateness, DEFAULT_LATENESS));
        let size = roll.size.as_ref().map_or(DEFAULT_SIZE, |size| size.1);
        let (count, age) = (roll.count.unwrap_or(u64::MAX), or(&roll.age, DEFAULT_AGE));
        if !SIZES.contains(&size) {
            let message = format!("{size} bytes is not a size from 1 byte to 2GiB");
            return Err(problem("roll.size", message));
        }
        if count == 0 {
            let message = "a file holds at least 1 event; leave `count` out for no limit";
            return Err(problem("roll.count", message));
        }
        if age.is_zero() || age > DAY {
            let message = format!("{age:?} is not an age over 0s and up to 24h");
            return Err(problem("roll.age", message));
        }
        if lateness > 7 * DAY {
            let message = format!("{lateness:?} is over the limit of 7d");
            return Err(problem("lateness", message));
        }
        Ok(Self {
            layout,
            size,
            count,
            age,
            lateness: target.success.then_some(lateness),
        })
    }
}
