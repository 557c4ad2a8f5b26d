//! What handlers take from a request, beyond axum's own extractors.

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request, rejection::StringRejection},
    http::request::Parts,
    response::{IntoResponse, Response},
};
use databus_model::{Key, Kind, Name};
use schemars::JsonSchema;
use serde::Deserialize;

/// What a path narrows a request to.
#[derive(Deserialize, JsonSchema)]
pub struct Scope {
    pub team: Option<Name>,
    pub name: Option<Name>,
}

/// The `{id}` in a path.
#[derive(Deserialize, JsonSchema)]
pub struct Id<T> {
    pub id: T,
}

/// The resource that a path names.
pub struct Named(pub Key);

/// A body like a file's content.
pub type Documents = Text<true>;
/// A body with the one document that the path names.
pub type OneDocument = Text<false>;

/// Documents in JSON or YAML, not yet parsed.
pub struct Text<const MANY: bool>(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let scope = Path::<Scope>::from_request_parts(parts, state).await;
        let Path(Scope { team, name }) = scope.map_err(IntoResponse::into_response)?;
        let kind: Option<Kind> = parts.extensions.get().copied();
        Ok(Self(match (kind, team, name) {
            (Some(kind), team, Some(name)) => Key { kind, team, name },
            (Some(Kind::Team), Some(team), None) => Key::global(Kind::Team, &team),
            _ => unreachable!("the route has a kind and a name"),
        }))
    }
}

impl<S: Send + Sync, const MANY: bool> FromRequest<S> for Text<MANY> {
    type Rejection = StringRejection;

    async fn from_request(request: Request, state: &S) -> Result<Self, StringRejection> {
        String::from_request(request, state).await.map(Self)
    }
}
