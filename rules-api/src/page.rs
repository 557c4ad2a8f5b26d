//! Lists come a page at a time. The `Link` header leads to the next one.

use axum::{
    Json,
    http::header,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

/// `C` marks a place in the list.
#[derive(Deserialize, JsonSchema)]
pub struct PageRequest<C> {
    #[serde(default)]
    pub limit: Limit,
    /// Where the page before ended, as its `Link` header says.
    pub after: Option<C>,
}

/// The most entries to return.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(inline, extend("minimum" = 1, "maximum" = MAX_LIMIT, "default" = DEFAULT_LIMIT))]
pub struct Limit(pub usize);

/// `NAME` or `TEAM/NAME`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("pattern" = "^[a-z0-9/-]*$"))]
pub struct After(pub String);

pub struct Page<T> {
    pub entries: Vec<T>,
    /// The `Link` header.
    pub next: Option<String>,
}

impl Limit {
    /// How many entries to read: one more tells whether another page follows.
    pub fn to_read(self) -> usize {
        self.0 + 1
    }
}

impl<T> Page<T> {
    /// `place` gives the `after` that resumes behind an entry.
    pub fn of<C: std::fmt::Display>(mut entries: Vec<T>, limit: Limit, place: fn(&T) -> C) -> Self {
        let Limit(limit) = limit;
        let link = |last| format!("<?limit={limit}&after={}>; rel=\"next\"", place(last));
        let next = (entries.len() > limit).then(|| link(&entries[limit - 1]));
        entries.truncate(limit);
        Self { entries, next }
    }
}

impl<T: Serialize> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        let link = self.next.map(|link| [(header::LINK, link)]);
        (link, Json(self.entries)).into_response()
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        let fitting = (1..=MAX_LIMIT).contains(&limit).then_some(Self(limit));
        fitting.ok_or_else(|| format!("it must be from 1 to {MAX_LIMIT}"))
    }
}

impl TryFrom<String> for After {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let legal = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'/');
        let fitting = text.bytes().all(legal).then_some(Self(text));
        fitting.ok_or("it must be NAME or TEAM/NAME")
    }
}
