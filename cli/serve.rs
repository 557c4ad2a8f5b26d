//! The servers: `serve`, `router` and `api`.

mod logs;
mod oidc;
mod secrets;
mod signals;

use std::time::Duration;

use anyhow::Context;
use databus_api::{Oidc, Service};
use databus_metrics::Exporter;
use databus_model::ByteSize;
use databus_router::Router;
use databus_store::Store;
use tokio::{net::TcpListener, sync::oneshot, time::timeout};

use crate::{
    exit::Logged,
    sinks::{self, Sinks},
};
pub use logs::Logs;
use secrets::Keys;
pub use signals::shutdown_signal;

/// How long requests under way get to finish at shutdown.
const REQUEST_GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the API and a router
    Serve(RouterArgs),
    /// Run a router alone. It listens only for health checks and metrics
    Router(RouterArgs),
    /// Run the API alone
    Api(ServerArgs),
}

#[derive(clap::Args)]
#[command(
    after_help = "The operator's token is DATABUS_ADMIN_TOKEN. Without it, one is made and printed once. \
                  DATABUS_METRICS_TOKEN opens only /metrics."
)]
pub struct ServerArgs {
    /// sqlite://FILE, or postgres://... for servers on several machines
    #[arg(
        long,
        value_name = "URL",
        env = "DATABUS_DATABASE",
        hide_env_values = true,
        default_value = "sqlite://databus.db"
    )]
    database: String,
    /// Port 0 picks a free one [default: 127.0.0.1:7070; for `router`, 127.0.0.1:7071]
    #[arg(long, value_name = "ADDRESS", env = "DATABUS_LISTEN")]
    listen: Option<String>,
    #[command(flatten)]
    logs: Logs,
    #[command(flatten)]
    oidc: oidc::Args,
    #[command(flatten)]
    secrets: secrets::Args,
}

#[derive(clap::Args)]
pub struct RouterArgs {
    /// Threads that route events [default: one for each core]
    #[arg(long, value_name = "N", env = "DATABUS_WORKERS")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    /// The memory that all open files may hold together, at least 1MiB [default: 512MiB]
    #[arg(long, value_name = "SIZE", env = "DATABUS_FILE_MEMORY", value_parser = file_memory)]
    file_memory: Option<u64>,
    /// How many lanes of each source get metrics of their own. The others are summed [default: 500]
    #[arg(long, value_name = "N", env = "DATABUS_LANES_WITH_METRICS")]
    lanes_with_metrics: Option<usize>,
    // Last, or its last heading would take the options above.
    #[command(flatten)]
    server: ServerArgs,
}

/// What one process runs.
pub struct Roles {
    pub api: bool,
    /// The provider whose tokens it accepts.
    pub oidc: Option<Oidc>,
    pub router: Option<databus_router::Options>,
    /// In bytes.
    pub file_memory: Option<u64>,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let file_memory = match &command {
        Command::Serve(args) | Command::Router(args) => args.file_memory,
        Command::Api(_) => None,
    };
    let (api, router, args) = match command {
        Command::Serve(args) => (true, Some(args.options()), args.server),
        Command::Router(args) => (false, Some(args.options()), args.server),
        Command::Api(args) => (true, None, args),
    };
    args.logs.start("info");
    let oidc = args.oidc.provider()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let shutdown = shutdown_signal()?;
        let default = if api {
            "127.0.0.1:7070"
        } else {
            "127.0.0.1:7071"
        };
        let listener = listen(args.listen.as_deref().unwrap_or(default)).await?;
        let store = Store::open(&args.secrets.database()?.unwrap_or(args.database)).await?;
        let keys = args.secrets.keys(&store).await?;
        serve(
            store,
            listener,
            keys,
            Roles {
                api,
                oidc,
                router,
                file_memory,
            },
            shutdown,
        )
        .await
    });
    // A plugin that is still compiling must not delay the exit.
    runtime.shutdown_background();
    match outcome {
        Err(error) if args.logs.log_json => Err(error.context(Logged)),
        outcome => outcome,
    }
}

pub async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener
        .with_context(|| format!("cannot listen on {address} (--listen HOST:PORT chooses another)"))
}

/// Runs until `shutdown` completes, and then drains.
pub async fn serve(
    store: Store,
    listener: TcpListener,
    keys: impl Into<Keys>,
    roles: Roles,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let (keys, metrics): (Keys, _) = (keys.into(), Exporter::install()?);
    let host = crate::plugin::host()?;
    let sinks = Sinks::new(store.clone(), roles.file_memory);
    let router = roles
        .router
        .map(|options| Router::start(store.clone(), host.clone(), sinks, options));
    let sampler = router.as_ref().map(Router::sampler);
    let service = Service {
        store,
        host,
        token: keys.operator,
        metrics_token: keys.metrics,
        oidc: roles.oidc,
        check_sinks: sinks::check,
        open_format: sinks::open_format,
        inspect: sinks::inspect,
        metrics: Box::new(move || metrics.render(|| sampler.iter().for_each(|sample| sample()))),
        router_ready: router
            .as_ref()
            .map(|router| Box::new(router.readiness()) as _),
        serves_api: roles.api,
    };
    let scheme = if keys.tls.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = tokio::spawn(service.serve(listener, keys.tls, async { _ = stopped.await }));

    shutdown.await;
    tracing::info!("draining");
    // Health checks are answered until the router is done.
    if let Some(router) = router {
        router.drain().await;
    }
    drop(stop);
    timeout(REQUEST_GRACE, serving)
        .await
        .unwrap_or(Ok(Ok(())))??;
    Ok(())
}

impl RouterArgs {
    fn options(&self) -> databus_router::Options {
        let defaults = databus_router::Options::default();
        databus_router::Options {
            workers: self.workers.map_or(defaults.workers, usize::from),
            lanes_with_metrics: self
                .lanes_with_metrics
                .unwrap_or(defaults.lanes_with_metrics),
            ..defaults
        }
    }
}

fn file_memory(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<ByteSize>()?.1;
    match bytes >= 1 << 20 {
        true => Ok(bytes),
        false => Err(format!("{text} is less than 1MiB")),
    }
}
