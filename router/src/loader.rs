//! Follows the store: compiles each revision, swaps it in, and starts and stops sources.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::JoinHandle,
    time::Duration,
};

use crossbeam_channel::Sender;
use databus_model::{
    Changes, Destination, DestinationKind, Digest, Kind, Name, Replay, Resource, Revision,
};
use databus_pipeline::{Compiler, PluginCode};
use databus_plugin_host::Host;
use databus_sink::Connector;

use crate::{
    Shared, meters,
    outlet::Outlet,
    pace,
    plan::{Outlets, Plan},
    quota::Quotas,
    rotation::Rotation,
    source::{Concern, Source},
    supervisor,
    threads::{join, spawn},
    workers::Work,
};

const RETRY: Duration = Duration::from_secs(1);

/// The sources that run, each with a plan of this revision or a later one.
pub struct Loaded {
    pub revision: Revision,
    pub sources: Vec<Arc<Source>>,
}

struct Loader<'a> {
    shared: &'a Arc<Shared>,
    work: Sender<Work>,
    compiler: Compiler,
    revision: Revision,
    definitions: BTreeMap<Name, (i64, databus_model::Source)>,
    connector: &'a dyn Connector,
    outlets: Arc<Outlets>,
    /// What each outlet was made from.
    kinds: BTreeMap<Name, DestinationKind>,
    quotas: Arc<Quotas>,
    replays: Vec<Arc<Replay>>,
    running: BTreeMap<Name, (Arc<Source>, JoinHandle<()>)>,
    stopping: Vec<JoinHandle<()>>,
    rotation: Rotation,
}

pub fn run(shared: &Arc<Shared>, host: Host, connector: &dyn Connector, work: Sender<Work>) {
    let waker = shared.clone();
    let mut loader = Loader {
        shared,
        work,
        compiler: Compiler::new(host, shared.clone(), move || waker.reload.notify_one()),
        revision: Revision::default(),
        definitions: BTreeMap::new(),
        connector,
        outlets: Arc::default(),
        kinds: BTreeMap::new(),
        quotas: Arc::default(),
        replays: Vec::new(),
        running: BTreeMap::new(),
        stopping: Vec::new(),
        rotation: Rotation::default(),
    };
    let mut latest = shared.store.watch();
    while !shared.draining.load(Relaxed) {
        let stale = *latest.borrow_and_update() > loader.revision || shared.loaded.load().is_none();
        let failed = stale && !loader.load();
        if !failed || shared.loaded.load().is_some() {
            loader.publish();
        }
        loop {
            let has_news = shared.runtime.block_on(async {
                tokio::select! {
                    Ok(()) = latest.changed() => {}
                    () = shared.reload.notified() => {}
                    () = tokio::time::sleep(RETRY), if failed => {}
                    () = loader.rotation.due() => return false,
                }
                true
            });
            if has_news || loader.rotate() {
                break;
            }
        }
    }
    loader.definitions.clear();
    loader.stop_deleted_sources();
    join(loader.stopping);
}

impl Loader<'_> {
    /// Returns whether the store answered.
    fn load(&mut self) -> bool {
        let changes = self
            .shared
            .runtime
            .block_on(self.shared.store.changes_since(self.revision));
        let loaded = changes.map(|changes| self.apply(changes));
        loaded
            .inspect_err(|error| tracing::warn!(%error, "cannot load the latest revision"))
            .is_ok()
    }

    fn apply(&mut self, changes: Changes) {
        self.compiler.apply(&changes);
        self.rotation.follow(&changes);
        for key in &changes.deleted {
            match key.kind {
                Kind::Source => drop(self.definitions.remove(&key.name)),
                Kind::Destination => drop(Arc::make_mut(&mut self.outlets).remove(&key.name)),
                Kind::Team => Arc::make_mut(&mut self.quotas).remove(&key.name),
                _ => {}
            }
        }
        for stored in changes.put {
            match stored.resource {
                Resource::Source(source) => {
                    self.definitions
                        .insert(source.name.clone(), (stored.id, source));
                }
                Resource::Destination(destination) => self.connect(&destination),
                Resource::Team(team) => {
                    Arc::make_mut(&mut self.quotas).put(&team, self.shared.options.workers.max(1));
                }
                _ => {}
            }
        }
        self.replays = changes.replays.into_iter().map(Arc::new).collect();
        self.revision = changes.revision;
        tracing::debug!(revision = %self.revision, "loaded");
    }

    /// An edit that changes only grants keeps the sink, and what it has in flight.
    fn connect(&mut self, destination: &Destination) {
        let Ok(kind) = destination.kind() else {
            return;
        };
        let name = &destination.name;
        if self.kinds.get(name) != Some(&kind) || !self.outlets.contains_key(name) {
            meters::add_destination(name);
            let outlet = Arc::new(Outlet::new(self.connector.connect(name, &kind)));
            Arc::make_mut(&mut self.outlets).insert(name.clone(), outlet);
            self.kinds.insert(name.clone(), kind);
        }
    }

    /// Takes up the secret files that have changed. Returns whether a new plan is due.
    fn rotate(&mut self) -> bool {
        let resources = self
            .rotation
            .changed(|key| match self.running.get(&key.name) {
                Some((source, _)) if key.kind == Kind::Source => can_restart(self.shared, source),
                _ => true,
            });
        let has_changed = self.compiler.reread_grants() || !resources.is_empty();
        for resource in resources {
            let name = resource.key().name;
            if let Resource::Destination(destination) = resource {
                self.kinds.remove(&name);
                self.connect(&destination);
            } else if let Some((source, _)) = self.running.get(&name) {
                source.stopping.store(true, Relaxed);
            }
        }
        has_changed
    }

    fn publish(&mut self) {
        self.stop_deleted_sources();
        let snapshot = self.compiler.snapshot();
        let users = pace::Users::count(&snapshot);
        for (name, (id, definition)) in &self.definitions {
            let replays = self
                .replays
                .iter()
                .filter(|replay| replay.source == *name)
                .cloned();
            let routes = snapshot.routes(name);
            let sole_destination = users.sole_destination(&routes);
            let plan = Plan::new(
                self.revision,
                routes,
                self.outlets.clone(),
                self.quotas.clone(),
                replays.collect(),
                sole_destination,
            );
            match self.running.get(name) {
                Some((source, _)) if source.reads_as(*id, definition) => {
                    let plan = plan.following(&source.plan.load());
                    source.plan.store(Arc::new(plan));
                }
                _ => {
                    let source = Source::new(*id, definition.clone(), plan, &self.shared.options);
                    let before = self.running.remove(name).map(stop);
                    let (supervised, work) = (source.clone(), self.work.clone());
                    let thread = spawn("supervisor", self.shared, move |shared| {
                        // The one before stores its last checkpoints first, so nothing repeats.
                        join(before);
                        supervisor::run(shared, &supervised, work);
                    });
                    self.running.insert(name.clone(), (source, thread));
                }
            }
        }
        let sources = self
            .running
            .values()
            .map(|(source, _)| source.clone())
            .collect();
        self.shared.loaded.store(Some(Arc::new(Loaded {
            revision: self.revision,
            sources,
        })));
        self.shared.news.ring();
    }

    fn stop_deleted_sources(&mut self) {
        self.stopping.retain(|thread| !thread.is_finished());
        let deleted = self
            .running
            .extract_if(.., |name, _| !self.definitions.contains_key(name));
        self.stopping
            .extend(deleted.map(|(_, running)| stop(running)));
    }
}

/// Without the database, a source could neither store its place nor claim its partitions again.
fn can_restart(shared: &Shared, source: &Source) -> bool {
    let saves = !(source.health.lock().problems).contains_key(&Concern::Checkpoints);
    let answers = async {
        let answer = tokio::time::timeout(RETRY, shared.store.revision()).await;
        matches!(answer, Ok(Ok(_)))
    };
    source.owned().is_empty() || (saves && shared.runtime.block_on(answers))
}

fn stop((source, thread): (Arc<Source>, JoinHandle<()>)) -> JoinHandle<()> {
    source.stopping.store(true, Relaxed);
    thread
}

impl PluginCode for Shared {
    fn fetch(&self, digest: &Digest) -> Result<Vec<u8>, String> {
        self.runtime
            .block_on(self.store.plugin_code(digest))
            .map_err(|error| error.to_string())
    }
}
