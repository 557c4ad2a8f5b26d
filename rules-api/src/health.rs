//! Health checks and metrics.

use axum::{
    extract::State,
    http::{HeaderName, StatusCode, header::CONTENT_TYPE},
};

use crate::{Problem, Shared};

pub async fn alive() -> &'static str {
    "ok\n"
}

/// Needs no token, so it tells no details.
pub async fn ready(State(service): Shared) -> Result<&'static str, Problem> {
    let unready = |detail| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    if service.router_ready.as_ref().is_some_and(|ready| !ready()) {
        return unready("the router is not ready");
    }
    // A router keeps routing without the store.
    if service.serves_api && service.store.revision().await.is_err() {
        return unready("the database does not answer");
    }
    Ok("ok\n")
}

pub async fn metrics(State(service): Shared) -> ([(HeaderName, &'static str); 1], String) {
    let format = "text/plain; version=0.0.4; charset=utf-8";
    // It takes the router's locks.
    let text = crate::blocking(move || Ok((service.metrics)())).await;
    ([(CONTENT_TYPE, format)], text.unwrap_or_default())
}
