//! The table of routes. All that belongs to a team lies under `/teams/{team}/`.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, FromRequestParts, MatchedPath, Path, Request},
    http::request::Parts,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use databus_model::{Key, Kind, MAX_DOCUMENT_BYTES, Name};
use serde::Deserialize;

use crate::{
    Service, auth, dead_letters, edits, health, plugins, problem, replays, resources, status,
};

type Routes = Router<Arc<Service>>;

pub fn all(service: Arc<Service>) -> Router {
    let mut guarded = Routes::new().route("/metrics", get(health::metrics));
    if service.serves_api {
        guarded = guarded.nest("/api/v1", api());
    }
    guarded
        .route_layer(middleware::from_fn_with_state(
            service.clone(),
            auth::authenticate,
        ))
        .route_layer(middleware::from_fn(measure))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .layer(DefaultBodyLimit::max(MAX_DOCUMENT_BYTES))
        .layer(middleware::map_response(problem::from_rejection))
        .with_state(service)
}

fn api() -> Routes {
    let routes = Routes::new()
        .route("/apply", post(edits::apply))
        .route("/delete", post(edits::delete_many))
        .route("/status", get(status::get))
        .route("/replays", get(replays::running))
        .route("/teams/{team}/status", get(status::get))
        .route("/teams/{team}/code", post(plugins::upload));
    Kind::ALL
        .into_iter()
        .map(of_kind)
        .fold(routes, Routes::merge)
}

fn of_kind(kind: Kind) -> Routes {
    let everywhere = format!("/{}", path_of(kind, None));
    let list = format!(
        "/{}",
        path_of(kind, kind.belongs_to_a_team().then_some("{team}"))
    );
    let one = format!("{list}/{{name}}");
    let under = |rest| format!("{one}/{rest}");

    let (for_list, for_one) = match kind {
        Kind::Plugin => (
            get(plugins::list),
            get(plugins::get).put(plugins::push).delete(plugins::delete),
        ),
        _ => (
            get(resources::list),
            get(resources::get).put(edits::put).delete(edits::delete),
        ),
    };
    let mut routes = Routes::new()
        .route(&list, for_list.clone())
        .route(&one, for_one)
        .route(&under("history"), get(resources::history));
    if list != everywhere {
        routes = routes.route(&everywhere, for_list);
    }
    if matches!(kind, Kind::Source | Kind::Rule) {
        routes = routes
            .route(&under("dead-letters"), get(dead_letters::list))
            .route(&under("dead-letters/{id}"), get(dead_letters::get));
    }
    let routes = match kind {
        Kind::Plugin => routes.route(&under("logs"), get(plugins::logs)),
        Kind::Rule => routes
            .route(&under("status"), get(status::get))
            .route(&under("pause"), post(edits::set_paused::<true>))
            .route(&under("resume"), post(edits::set_paused::<false>))
            .route(&under("redrive"), post(replays::redrive))
            .route(&under("replays"), get(replays::list).post(replays::start))
            .route(
                &under("replays/{id}"),
                get(replays::get).delete(replays::cancel),
            ),
        _ => routes,
    };
    routes.layer(Extension(kind))
}

/// Where the resources of a kind are, after `/api/v1/`: one team's, or all.
pub fn path_of(kind: Kind, team: Option<&str>) -> String {
    match team {
        Some(team) => format!("teams/{team}/{}s", kind.noun()),
        None => format!("{}s", kind.noun()),
    }
}

pub fn body_limits() -> String {
    format!(
        "the request's body is over {} MiB",
        MAX_DOCUMENT_BYTES >> 20
    )
}

/// What a path narrows a request to.
#[derive(Deserialize)]
pub struct Scope {
    pub team: Option<Name>,
    pub name: Option<Name>,
}

/// The `{id}` in a path.
#[derive(Deserialize)]
pub struct Id<T> {
    pub id: T,
}

/// The resource that a path names.
pub struct Named(pub Key);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let scope = Path::<Scope>::from_request_parts(parts, state).await;
        let Path(Scope { team, name }) = scope.map_err(IntoResponse::into_response)?;
        let (&kind, name) = parts
            .extensions
            .get()
            .zip(name)
            .expect("the route has a kind and a name");
        Ok(Self(Key { kind, team, name }))
    }
}

async fn measure(route: MatchedPath, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let response = next.run(request).await;
    let (route, status) = (route.as_str().to_owned(), response.status().as_u16());
    tracing::debug!(%method, route, status, elapsed = ?started.elapsed(), "request");
    metrics::counter!("databus_api_requests_total", "route" => route, "status" => status.to_string()).increment(1);
    response
}
