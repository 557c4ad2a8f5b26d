//! Serves the web console's bundle, which `console/build` makes. It holds no data, so it is public.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use databus_model::Digest;

use crate::Service;

struct File {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

static FILES: [File; 4] = [
    File {
        path: "/",
        media_type: "text/html; charset=utf-8",
        text: include_str!("../console/dist/index.html"),
    },
    File {
        path: "/console.js",
        media_type: "text/javascript; charset=utf-8",
        text: include_str!("../console/dist/console.js"),
    },
    File {
        path: "/console.css",
        media_type: "text/css; charset=utf-8",
        text: include_str!("../console/dist/console.css"),
    },
    File {
        path: "/icon.svg",
        media_type: "image/svg+xml",
        text: include_str!("../console/dist/icon.svg"),
    },
];

/// Nothing inline, nothing from elsewhere, and no way for a script to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    // The files keep their names from one version to the next.
    (header::CACHE_CONTROL, "no-cache"),
];

pub fn router() -> Router<Arc<Service>> {
    FILES.iter().fold(Router::new(), |router, file| {
        let tag = format!("\"{}\"", Digest::of(file.text.as_bytes()));
        let answer = async move |request: HeaderMap| file.answer(tag, &request);
        router.route(file.path, get(answer))
    })
}

impl File {
    fn answer(&self, tag: String, request: &HeaderMap) -> Response {
        let cached = request.get(header::IF_NONE_MATCH);
        let is_cached = cached.is_some_and(|cached| cached.as_bytes().ends_with(tag.as_bytes()));
        let tag = [(header::ETAG, tag)];
        if is_cached {
            return (StatusCode::NOT_MODIFIED, HEADERS, tag).into_response();
        }
        let media_type = [(header::CONTENT_TYPE, self.media_type)];
        (HEADERS, tag, media_type, self.text).into_response()
    }
}
