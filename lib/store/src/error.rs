//! Why the store did not do what it was asked.

use databus_model::Key;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The only kind that trying again may cure. `database` holds no password.
    #[error("database {database}: {cause}")]
    Database { database: String, cause: String },
    #[error("the database holds a record that cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    /// A document is wrong at `field`, such as `to[1].destination`.
    #[error("{}: {message}", key.described())]
    Invalid {
        key: Key,
        field: String,
        message: String,
    },
    /// Holds what was looked for.
    #[error("{0} does not exist")]
    NotFound(String),
    /// The request is fine, but the present state forbids it.
    #[error("{0}")]
    Conflict(String),
    /// The edit's [`Precondition`](crate::Precondition) does not hold.
    #[error("{0}")]
    Outdated(String),
    /// Something that the plan uses has changed since it was made: plan again.
    #[error("what these documents use keeps changing: try again")]
    Stale,
}

impl Error {
    pub fn invalid(key: &Key, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self::Invalid {
            key: key.clone(),
            field: field.into(),
            message: message.into(),
        }
    }
}
