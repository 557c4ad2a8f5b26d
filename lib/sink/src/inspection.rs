//! Asks a destination itself whether it can be written to, for `apply` and `check`.

use std::pin::Pin;

use databus_model::{DestinationKind, Guarantee, Target};

/// Lent by the binary, which alone links the sinks. The targets must have passed their checks.
pub type Inspect =
    fn(DestinationKind, Vec<Target>) -> Pin<Box<dyn Future<Output = Inspection> + Send>>;

/// An error says why the destination cannot be used at all.
pub type Inspection = Result<Inspected, String>;

pub struct Inspected {
    /// What answered, such as a server's name and version.
    pub server: String,
    /// One for each target that was asked about.
    pub targets: Vec<Fit>,
}

#[derive(Clone)]
pub enum Fit {
    Fits(Guarantee),
    /// Its table is missing, or its columns differ. The text may hold SQL on further lines.
    Misfit(String),
    /// The destination did not say.
    Unknown(String),
}
