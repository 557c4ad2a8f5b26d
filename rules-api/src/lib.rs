//! The HTTP API of Databus. `routes.rs` lists all that it does.

mod access;
mod auth;
mod check;
mod console;
mod dead_letters;
mod diff;
mod edits;
mod health;
mod history;
mod ingest;
mod inspect;
mod notify;
mod oidc;
mod openapi;
mod page;
mod plugins;
mod problem;
mod replays;
mod request;
mod resources;
mod route;
mod routes;
mod status;
mod terms;
#[cfg(test)]
mod tests;
mod timeline;
mod tls;
mod tokens;
mod top;
pub mod trial;
mod wait;

use std::{io, sync::Arc};

use databus_model::{Resource, Rule};
use databus_plugin_host::Host;
use databus_store::Store;
use tokio::net::TcpListener;

pub use access::Caller;
pub use auth::OperatorToken;
pub use databus_model::parse_duration;
pub use dead_letters::{DeadLetter, DeadLetters, Payload};
pub use diff::{Comparison, Difference};
pub use edits::Receipt;
pub use ingest::{
    IngestOptions, Ingested, MAX_BODY as MAX_INGEST_BYTES, MAX_EVENTS as MAX_INGEST_EVENTS,
    OnInvalid,
};
pub use inspect::DestinationCheck;
pub use oidc::{Oidc, OidcSettings};
pub use openapi::{document_schema, openapi};
pub use plugins::{PluginView, Upload};
pub use problem::{Mistake, Problem};
pub use replays::{Bound, ReplayRequest, ReplayStart, ReplayStatus};
pub use routes::path_of;
pub use status::{GapStatus, LaneStatus, RouterStatus, SourceStatus, State, Status};
pub use tls::Identity;
pub use tokens::{NewToken, TokenRequest};
pub use top::Top;

/// What only a sink can tell about a resource, given the rule that it is an edit of.
pub type SinkCheck = fn(&Resource, Option<&Rule>) -> Result<(), databus_pipeline::Problem>;

/// What every request is answered from.
pub struct Service {
    pub store: Store,
    pub host: Host,
    pub token: OperatorToken,
    /// Opens `/metrics`, and nothing else.
    pub metrics_token: Option<OperatorToken>,
    pub oidc: Option<Oidc>,
    pub check_sinks: SinkCheck,
    pub open_format: databus_sink::formats::OpenFormat,
    pub inspect: databus_sink::inspection::Inspect,
    /// Renders the body of `/metrics`.
    pub metrics: Box<dyn Fn() -> String + Send + Sync>,
    /// Whether the router in this process is ready, if there is one.
    pub router_ready: Option<Box<dyn Fn() -> bool + Send + Sync>>,
    /// Without it, only the health checks and the metrics are served.
    pub serves_api: bool,
}

impl Service {
    /// Answers requests until `shutdown` completes, and then finishes those under way.
    pub async fn serve(
        self,
        listener: TcpListener,
        tls: Option<Identity>,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let notifying =
            (self.serves_api).then(|| tokio::spawn(notify::run(self.store.clone(), stopped)));
        let shutdown = async {
            shutdown.await;
            drop(stop);
        };
        let timeline = timeline::Timeline::default();
        let _recording = (self.serves_api).then(|| timeline.record(self.store.clone()));
        let routes = route::router(Arc::new(self)).layer(axum::Extension(timeline));
        match tls {
            Some(identity) => {
                let serving = axum::serve(identity.listen(listener), routes);
                serving.with_graceful_shutdown(shutdown).await?;
            }
            None => {
                let serving = axum::serve(listener, routes);
                serving.with_graceful_shutdown(shutdown).await?;
            }
        }
        if let Some(notifying) = notifying {
            notifying.await?;
        }
        Ok(())
    }
}

/// The extractor of the [`Service`].
type Shared = axum::extract::State<Arc<Service>>;

/// Runs what blocks, such as Kafka calls and compiling, off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let failed = |error| Problem::new(axum::http::StatusCode::INTERNAL_SERVER_ERROR, error);
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
