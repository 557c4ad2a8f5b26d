//! Edits JSON and leaves the rest of it alone: other fields keep their order, their escapes and
//! their numbers' exact digits. Only the objects and arrays on the way to an edit are taken apart.

mod document;
mod edit;
mod number;
mod path;
mod split;

pub use document::{Json, unquote};
pub use number::canonical_number;
pub use path::Path;

/// The error without its line and column, which would point into text that the user never saw.
pub(crate) fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.trim_suffix(&place).to_owned()
}
