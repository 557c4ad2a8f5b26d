//! Lets the pages of the origins that a source names send to it from a browser.

use axum::{
    extract::{Path, Request, State, rejection::PathRejection},
    http::{HeaderValue, Method, header},
    middleware::Next,
    response::Response,
};
use databus_model::{Key, Kind};
use reqwest::Url;

use super::ToSource;
use crate::{Shared, resources::source_of};

const ALLOWED_HEADERS: &str = "authorization, content-type, content-encoding, idempotency-key";

/// The answer is in the headers that [`allow`] adds.
pub async fn preflight() -> &'static str {
    ""
}

/// Also on refusals, so that the page can read why.
pub async fn allow(
    State(service): Shared,
    path: Result<Path<ToSource>, PathRejection>,
    request: Request,
    next: Next,
) -> Response {
    let origin = request.headers().get(header::ORIGIN).cloned();
    let is_preflight = request.method() == Method::OPTIONS;
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    let (Some(origin), Ok(Path(ToSource { source }))) = (origin, path) else {
        return response;
    };
    let source = source_of(&service.store, &Key::global(Kind::Source, &source)).await;
    let is_it = |allowed: &String| allowed == "*" || origin == *allowed;
    if !source.is_ok_and(|source| source.ingest.cors.iter().any(is_it)) {
        return response;
    }
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let further = match is_preflight {
        true => vec![
            (header::ACCESS_CONTROL_ALLOW_METHODS, "POST"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, ALLOWED_HEADERS),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ],
        false => vec![(header::ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after")],
    };
    for (name, value) in further {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// An origin must be written as browsers send it.
pub fn check(origin: &str) -> Result<(), String> {
    let url = Url::parse(origin).ok().filter(Url::has_host);
    // Apps in a web view have schemes of their own, such as capacitor://localhost.
    let sent = url.map(|url| format!("{}://{}", url.scheme(), url.authority()));
    match sent {
        _ if origin == "*" => Ok(()),
        Some(sent) if !origin.contains('*') && sent == origin => Ok(()),
        Some(sent) if !origin.contains('*') => Err(format!("write {origin:?} as {sent}")),
        _ => Err(format!(
            "{origin:?} is no origin: write one such as https://shop.example.com, or only *"
        )),
    }
}
