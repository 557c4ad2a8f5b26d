//! Write a Databus plugin in Rust. A plugin is its configuration, with two methods:
//!
//! ```
//! use databus_plugin::{Event, Needs, Plugin, Result, Verdict};
//!
//! #[derive(serde::Deserialize)]
//! struct BigSpender {
//!     at_least: f64,
//! }
//!
//! impl Plugin for BigSpender {
//!     fn needs(&self) -> Needs {
//!         Needs::new().field("$.amount")
//!     }
//!
//!     fn process(&mut self, event: &Event) -> Result<Verdict> {
//!         Ok(Verdict::keep_if(event.field::<f64>("$.amount")? >= self.at_least))
//!     }
//! }
//!
//! databus_plugin::export!(BigSpender);
//!
//! # use databus_plugin::testing::Harness;
//! let mut plugin = Harness::<BigSpender>::new(r#"{"at_least": 100}"#).unwrap();
//! assert_eq!(plugin.process(r#"{"amount": 5}"#), Verdict::Drop);
//! ```

mod event;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
pub mod json;
mod plugin;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod verdict;

pub use event::{Event, Header, Needs};
pub use plugin::{Error, Plugin, Result};
pub use verdict::{Change, Output, Verdict};

#[cfg(target_arch = "wasm32")]
use guest as host;
#[cfg(not(target_arch = "wasm32"))]
use testing::host;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Adds a line to `databus plugin logs`.
pub fn log(level: Level, message: impl AsRef<str>) {
    host::log(level, message.as_ref());
}

/// Adds to one of the plugin's counters.
pub fn count(name: &str, amount: u64) {
    host::count(name, amount);
}

/// Milliseconds since 1970. `std::time` has no clock in a plugin.
pub fn now() -> i64 {
    host::now()
}

/// Makes a [`Plugin`] the one that this crate exports.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::guest::Exported<$plugin>;
    $crate::guest::bindings::export_world!(Exported with_types_in $crate::guest::bindings);
        };

        // Outside WASM nothing calls the plugin, and it would be reported as dead code.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn(&str) -> $crate::Result<$crate::testing::Harness<$plugin>> =
            $crate::testing::Harness::new;
    };
}
