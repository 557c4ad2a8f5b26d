//! One line of the route table, and the axum router that the table makes.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, MatchedPath, Request},
    handler::Handler,
    http::Method,
    middleware::{self, Next},
    response::Response,
    routing::{MethodRouter, on},
};
use databus_model::{Kind, MAX_DOCUMENT_BYTES};

use crate::{
    Service,
    access::{self, Access},
    console, ingest,
    openapi::{Operation, Signature},
    problem, routes,
};

/// What someone without a token may send.
pub const MAX_PUBLIC_BODY: usize = 16 << 10;

pub struct Route {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub summary: String,
    /// What `{name}` in the path is the name of.
    pub kind: Option<Kind>,
    /// Adds what the handler takes and gives to the OpenAPI document.
    pub describe: fn(&mut Operation),
    handler: MethodRouter<Arc<Service>>,
}

/// Collects the routes under one path.
pub struct Routes {
    base: String,
    kind: Option<Kind>,
    pub all: Vec<Route>,
}

impl Routes {
    pub fn under(base: impl Into<String>, kind: Option<Kind>) -> Self {
        let (base, all) = (base.into(), Vec::new());
        Self { base, kind, all }
    }

    /// `line` is a method and the rest of the path, if there is any: `GET /status`.
    pub fn add<H, T, A>(mut self, line: &str, access: Access, handler: H, summary: &str) -> Self
    where
        H: Handler<T, Arc<Service>> + Signature<A>,
        T: 'static,
    {
        let (method, rest) = line.split_once(' ').unwrap_or((line, ""));
        let method: Method = method.parse().expect("a line starts with a method");
        let filter = method.clone().try_into().expect("axum knows the method");
        self.all.push(Route {
            method,
            path: format!("{}{rest}", self.base),
            access,
            summary: summary.replace("KIND", self.kind.map_or("", Kind::noun)),
            kind: self.kind,
            describe: H::describe,
            handler: on(filter, handler),
        });
        self
    }
}

pub fn router(service: Arc<Service>) -> Router {
    let (table, mut router) = if service.serves_api {
        (routes::table(), console::router())
    } else {
        (routes::of_every_server().all, Router::new())
    };
    for route in table {
        let guard = middleware::from_fn_with_state((service.clone(), route.access), access::guard);
        let mut handler = route.handler.route_layer(guard);
        if let Some(kind) = route.kind {
            handler = handler.route_layer(Extension(kind));
        }
        if route.path.contains("/ingest/") {
            let cors = middleware::from_fn_with_state(service.clone(), ingest::cors::allow);
            let entrances = Extension(Arc::<ingest::Entrances>::default());
            handler =
                handler.route_layer((cors, middleware::map_request(ingest::linger), entrances));
        }
        if route.access == Access::Public {
            handler = handler.route_layer(DefaultBodyLimit::max(MAX_PUBLIC_BODY));
        }
        router = router.route(&route.path, handler);
    }
    router
        .route_layer(middleware::from_fn(measure))
        .layer(DefaultBodyLimit::max(MAX_DOCUMENT_BYTES))
        .layer(middleware::map_response(problem::from_rejection))
        .with_state(service)
}

async fn measure(route: MatchedPath, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let response = next.run(request).await;
    let (route, status) = (route.as_str().to_owned(), response.status());
    tracing::debug!(%method, route, %status, elapsed = ?started.elapsed(), "request");
    let requests = databus_metrics::API_REQUESTS.of([&route, status.as_str()]);
    requests.increment(1);
    response
}
