//! `databus dev`: a broker, a database, the API and a router in one process, to try things out.

mod documents;
mod feed;
mod outputs;
mod sample;
mod screen;
mod view;
mod welcome;

use std::{env, future::pending, mem::ManuallyDrop, path::PathBuf};

use anyhow::Context;
use databus_api::OperatorToken;
use databus_kafka::{Cluster, EmbeddedBroker};
use databus_model::Connection;
use databus_store::Store;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
};

use self::{
    documents::Documents, feed::Feed, outputs::Outputs, screen::Screen, view::View,
    welcome::Welcome,
};
use crate::{
    client::{Api, Server},
    serve::{Logs, Roles, listen, serve, shutdown_signal},
};

#[derive(clap::Args)]
pub struct Args {
    /// Your own rules: a YAML or JSON file, or a folder. Their deliveries go to the embedded broker
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Your own events: a JSON Lines file, or - for standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Read events from your own Kafka, and write nothing there
    #[arg(long, value_name = "HOST:PORT", requires = "topic", conflicts_with_all = ["input", "events"])]
    brokers: Option<String>,
    /// The topic that events are read from
    #[arg(long)]
    topic: Option<String>,
    /// With --brokers, read the events that the topic already holds too
    #[arg(long, requires = "brokers")]
    from_beginning: bool,
    /// Feed at most this many events at full speed, and exit once they are routed
    #[arg(long, value_name = "N")]
    events: Option<u64>,
    /// The API's address. Port 0 picks a free one
    #[arg(
        long,
        value_name = "ADDRESS",
        env = "DATABUS_LISTEN",
        default_value = "127.0.0.1:7070"
    )]
    listen: String,
    #[command(flatten)]
    logs: Logs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.logs.start("warn");
    // Nothing here is worth a drain, so the threads that use these just end with the process.
    let runtime = ManuallyDrop::new(Runtime::new()?);
    let broker = ManuallyDrop::new(EmbeddedBroker::start()?);
    let screen = Screen::new()?;
    runtime.block_on(async {
        let (interrupt, mut hangup) = (shutdown_signal()?, signal(SignalKind::hangup())?);
        let outcome = tokio::select! {
            outcome = session(&args, &broker, &screen) => outcome,
            () = interrupt => Ok(()),
            _ = hangup.recv() => Ok(()),
        };
        outcome.and(screen.close())
    })
}

impl Args {
    fn uses_sample(&self) -> bool {
        self.input.is_none() && self.brokers.is_none()
    }
}

async fn session(args: &Args, broker: &EmbeddedBroker, screen: &Screen) -> anyhow::Result<()> {
    let embedded = Connection::open(broker.address());
    let mut documents = Documents::read(args, &embedded)?;
    let feed = Feed::choose(args)?;
    match feed {
        Some(_) => broker.create_topic(&documents.topic, 1)?,
        None => documents.check_sources().await?,
    }

    let directory = tempfile::tempdir().context("cannot make a directory for the database")?;
    let database = directory.path().join("databus.db");
    let store = Store::open(&format!("sqlite://{}", database.display())).await?;
    let listener = listen(&args.listen).await?;
    let chosen = env::var("DATABUS_ADMIN_TOKEN")
        .ok()
        .filter(|token| !token.trim().is_empty());
    let made = OperatorToken::stored(&store).await?.1;
    let made = made.context("a new database has a token already")?;
    let token = chosen.as_ref().unwrap_or(&made).clone();
    let server = Server {
        url: format!("http://{}", listener.local_addr()?),
        token: Some(token.clone()),
        ca: None,
    };
    let roles = Roles {
        api: true,
        oidc: None,
        file_memory: None,
        router: Some(databus_router::Options {
            solo: true,
            ..Default::default()
        }),
    };

    let serving = serve(
        store.clone(),
        listener,
        OperatorToken::new(&token).or(&made),
        roles,
        pending(),
    );
    let showing = async {
        documents.apply(&Api::new(&server)?).await?;
        let welcome = Welcome {
            args,
            documents: &documents,
            broker: &embedded.brokers,
            url: &server.url,
            token: chosen.as_ref().map_or(&token, |_| "$DATABUS_ADMIN_TOKEN"),
            console_token: &made,
        };
        Cluster::connect(&embedded)?.create_topic(&welcome.suggested_topic(), None, &[])?;
        screen.print(&welcome.text())?;
        let view = View::new(screen, &store, Outputs::new(&embedded, &documents)?);
        let feeding = feed
            .map(|feed| feed.start(&store, &embedded, &documents.topic))
            .transpose()?;
        let exit_when_fed = args.events.is_some();
        spawn_blocking(move || view.run(feeding, exit_when_fed)).await?
    };
    tokio::select! {
        outcome = serving => outcome,
        outcome = showing => outcome,
    }
}
