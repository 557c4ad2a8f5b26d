//! Tells a team, through its webhook, when its rules are in trouble and when they recover.
//!
//! One API server at a time does this, from all routers' reports. So a team hears of a trouble
//! once, and also when no router is left to tell of it.

mod episodes;
mod notice;
mod watchlist;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use databus_metrics::NOTIFICATIONS;
use databus_model::Name;
use databus_store::{Error, Store};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use self::{episodes::Episodes, watchlist::Watchlist};

const INTERVAL: Duration = Duration::from_secs(1);
const LEASE: Duration = Duration::from_secs(10);
/// How long a server that stops waits for the answers to its calls.
const GRACE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct Notifier {
    store: Store,
    name: String,
    watchlist: Watchlist,
    /// With its version in the store. `None` while another server holds the lease.
    memory: Option<(i64, Memory)>,
    calls: HashMap<Name, Call>,
    /// An answer is saved at once, so that a crash hardly ever repeats a notice.
    answered: Arc<Notify>,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// The id of the last gap that was looked at.
    last_gap: i64,
    teams: BTreeMap<Name, Episodes>,
}

/// A team has one call at a time, so its notices come in order and delay no other team's.
#[derive(Default)]
struct Call {
    /// Gives the notice's id if the webhook took it.
    running: Option<oneshot::Receiver<Option<String>>>,
    failures: u32,
    retry_at: Option<Instant>,
}

/// Runs until the sender of `stop` is dropped.
pub async fn run(store: Store, mut stop: oneshot::Receiver<()>) {
    for outcome in ["sent", "failed"] {
        NOTIFICATIONS.of([outcome]).increment(0);
    }
    let mut notifier = Notifier::new(&store);
    loop {
        // After a panic, a new one goes on from what was last saved.
        let round = tokio::spawn(notifier.round()).await;
        notifier = round.unwrap_or_else(|_| Notifier::new(&store));
        tokio::select! {
            () = sleep(INTERVAL) => {}
            // Many teams' answers share one save.
            () = notifier.answered.notified() => sleep(INTERVAL / 50).await,
            _ = &mut stop => break,
        }
    }
    if let Err(error) = notifier.hand_over().await {
        tracing::debug!(%error, "cannot hand notifications over");
    }
}

impl Notifier {
    fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            name: notice::random_id(),
            watchlist: Watchlist::default(),
            memory: None,
            calls: HashMap::new(),
            answered: Arc::default(),
        }
    }

    async fn round(mut self) -> Self {
        match self.look().await {
            Ok(()) => self.send(),
            Err(error) => tracing::debug!(%error, "cannot look for what to notify of"),
        }
        self
    }

    async fn hand_over(mut self) -> Result<(), Error> {
        let answers = async {
            let running = self.calls.values().flat_map(|call| &call.running);
            while running.clone().any(oneshot::Receiver::is_empty) {
                self.answered.notified().await;
            }
        };
        _ = timeout(GRACE, answers).await;
        if self.memory.is_some() {
            self.look().await?;
            self.store
                .lease_notifier(&self.name, Duration::ZERO)
                .await?;
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<(), Error> {
        let store = self.store.clone();
        self.watchlist.refresh(&store).await?;
        // When the last webhook goes, one more look forgets what was waiting for it.
        let is_idle = self.watchlist.webhooks.is_empty();
        if is_idle && self.memory.is_none() {
            return Ok(());
        }
        // Taken, so that after any failure it is read again as it was last saved.
        let known = self.memory.take();
        let Some(version) = store.lease_notifier(&self.name, LEASE).await? else {
            return Ok(());
        };
        let mut memory = match known {
            Some((known, memory)) if known == version => memory,
            _ => serde_json::from_str(&store.notifier_memory().await?).unwrap_or_default(),
        };

        let reports = store.fresh_reports().await?;
        let (ids, gaps): (Vec<_>, Vec<_>) =
            store.gaps_after(memory.last_gap).await?.into_iter().unzip();
        memory.last_gap = ids.last().copied().unwrap_or(memory.last_gap);
        let mut changed = !gaps.is_empty();
        self.watchlist.recall_replays(&store, &gaps).await?;
        let mut sightings = self.watchlist.sightings(&reports, &gaps);
        let (webhooks, now) = (&self.watchlist.webhooks, Instant::now());
        changed |= memory.teams.keys().any(|team| !webhooks.contains_key(team));
        memory.teams.retain(|team, _| webhooks.contains_key(team));
        self.calls.retain(|team, _| webhooks.contains_key(team));
        for (team, webhook) in webhooks {
            let episodes = memory.teams.entry(team.clone()).or_default();
            changed |= episodes.forget_unless(|subject| self.watchlist.has(team, subject));
            let seen = sightings.remove(team).unwrap_or_default();
            changed |= episodes.observe(team, seen, webhook.patience(), now);
            if let Some(id) = self.calls.entry(team.clone()).or_default().taken(now) {
                episodes.outbox.retain(|notice| notice.id != id);
                changed = true;
            }
        }

        let saved = match changed {
            true => {
                let text = serde_json::to_string(&memory)?;
                store.save_notifier_memory(&self.name, &text).await?
            }
            false => Some(version),
        };
        self.memory = saved.filter(|_| !is_idle).map(|version| (version, memory));
        Ok(())
    }

    /// Only what is saved goes out, so a notice that comes twice has the same id.
    fn send(&mut self) {
        let teams = self.memory.iter().flat_map(|(_, memory)| &memory.teams);
        for (team, episodes) in teams {
            let call = self.calls.entry(team.clone()).or_default();
            let Some(notice) = episodes.outbox.front().filter(|_| call.is_due()) else {
                continue;
            };
            let Some(webhook) = self.watchlist.webhooks.get(team) else {
                continue;
            };
            let (notice, webhook) = (notice.clone(), webhook.clone());
            let ((tell, told), answered) = (oneshot::channel(), self.answered.clone());
            call.running = Some(told);
            tokio::spawn(async move {
                let outcome = notice.post(&webhook).await;
                if let Err(why) = &outcome {
                    tracing::warn!(team = %notice.team, "cannot notify, and will try again: {why}");
                }
                let label = if outcome.is_ok() { "sent" } else { "failed" };
                NOTIFICATIONS.of([label]).increment(1);
                _ = tell.send(outcome.is_ok().then_some(notice.id));
                answered.notify_one();
            });
        }
    }
}

impl Call {
    fn is_due(&self) -> bool {
        self.running.is_none() && self.retry_at.is_none_or(|at| at <= Instant::now())
    }

    /// The id of the notice that the webhook has taken since this was last asked.
    fn taken(&mut self, now: Instant) -> Option<String> {
        let answer = self.running.as_mut()?.try_recv();
        if answer == Err(oneshot::error::TryRecvError::Empty) {
            return None;
        }
        let (id, failures) = (answer.unwrap_or_default(), self.failures);
        *self = Self::default();
        if id.is_none() {
            let pause = LONGEST_PAUSE.min(INTERVAL * 2_u32.saturating_pow(failures));
            (self.failures, self.retry_at) = (failures + 1, Some(now + pause));
        }
        id
    }
}
