//! Every error, as an RFC 9457 problem. The kinds of error get their HTTP status here.

use std::fmt::Display;

use axum::{
    Json,
    body::to_bytes,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use databus_model::{DocumentError, Key, MAX_DOCUMENT_BYTES};
use databus_plugin_host::Refusal;
use databus_store::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MEDIA_TYPE: HeaderValue = HeaderValue::from_static("application/problem+json");
/// Not a 5xx: the cluster that one document names says nothing about this server's health.
const KAFKA_FAILED: StatusCode = StatusCode::FAILED_DEPENDENCY;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub status: u16,
    pub title: String,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mistake: Option<Box<Mistake>>,
}

/// The place in a document that a problem is about.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Mistake {
    pub resource: Key,
    /// Such as `to[1].topic`.
    pub field: String,
    pub message: String,
}

impl Problem {
    /// A cause that only the operator is told is also logged.
    pub(crate) fn new(status: StatusCode, detail: impl Display) -> Self {
        if Self::has_private_cause(status) {
            tracing::warn!("{detail}");
        }
        Self::unlogged(status, detail)
    }

    /// Whether the cause may name the database or the brokers.
    pub(crate) fn has_private_cause(status: StatusCode) -> bool {
        status.is_server_error() || status == KAFKA_FAILED
    }

    pub(crate) fn without_cause(status: StatusCode) -> Self {
        let what = match status {
            KAFKA_FAILED => "the source's Kafka failed",
            StatusCode::SERVICE_UNAVAILABLE => "something that the server needs is unavailable",
            _ => "the server failed",
        };
        let detail = format!("{what}: try again, or ask the operator, whose log has the cause");
        Self::unlogged(status, detail)
    }

    fn unlogged(status: StatusCode, detail: impl Display) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            detail: detail.to_string(),
            mistake: None,
        }
    }

    pub(crate) fn unreadable(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn unauthorized(detail: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub(crate) fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let media_type = [(header::CONTENT_TYPE, MEDIA_TYPE)];
        let retry = matches!(self.status, 429 | 503).then_some([(header::RETRY_AFTER, "1")]);
        (status, challenge, retry, media_type, Json(self)).into_response()
    }
}

/// Turns the errors that axum itself answers with into problems too.
pub async fn from_rejection(response: Response) -> Response {
    let is_problem = response.headers().get(header::CONTENT_TYPE) == Some(&MEDIA_TYPE);
    if response.status() < StatusCode::BAD_REQUEST || is_problem {
        return response;
    }
    let (parts, body) = response.into_parts();
    let detail = match parts.status {
        StatusCode::NOT_FOUND => "there is nothing at this path".into(),
        StatusCode::METHOD_NOT_ALLOWED => "this path does not take this method".into(),
        StatusCode::PAYLOAD_TOO_LARGE => format!(
            "the request's body is over {} MiB, or {} KiB without a token",
            MAX_DOCUMENT_BYTES >> 20,
            crate::route::MAX_PUBLIC_BODY >> 10
        ),
        _ => String::from_utf8_lossy(&to_bytes(body, 1 << 16).await.unwrap_or_default()).into(),
    };
    let mut problem = Problem::new(parts.status, detail).into_response();
    if let Some(allowed) = parts.headers.get(header::ALLOW) {
        problem.headers_mut().insert(header::ALLOW, allowed.clone());
    }
    problem
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Database { .. } => StatusCode::SERVICE_UNAVAILABLE,
            Error::Unreadable(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Error::Invalid { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Outdated(_) => StatusCode::PRECONDITION_FAILED,
            Error::Conflict(_) | Error::Stale => StatusCode::CONFLICT,
        };
        let mut problem = Self::new(status, &error);
        if let Error::Invalid {
            key,
            field,
            message,
        } = error
        {
            let resource = key;
            problem.mistake = Some(Box::new(Mistake {
                resource,
                field,
                message,
            }));
        }
        problem
    }
}

impl From<DocumentError> for Problem {
    fn from(error: DocumentError) -> Self {
        Self::unreadable(error)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unavailable(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, refusal),
            _ => Self::invalid(refusal),
        }
    }
}

impl From<databus_kafka::Error> for Problem {
    fn from(error: databus_kafka::Error) -> Self {
        Self::new(KAFKA_FAILED, format_args!("Kafka: {error}"))
    }
}
