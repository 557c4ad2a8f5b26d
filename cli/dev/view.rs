//! The live view: a few deliveries a second however many there are, and the running totals.

use std::{thread, time::Duration};

use databus_model::OWN_TOPICS;
use databus_store::Store;
use tokio::runtime::Handle;

use super::{feed::Feeding, outputs::Outputs, screen::Screen};
use crate::client::count;

const TICK: Duration = Duration::from_millis(300);
/// How many more are shown at once when the input ends.
const LAST_SAMPLES: usize = 6;

pub struct View {
    screen: Screen,
    store: Store,
    outputs: Outputs,
    runtime: Handle,
}

impl View {
    pub fn new(screen: &Screen, store: &Store, outputs: Outputs) -> Self {
        Self {
            screen: screen.clone(),
            store: store.clone(),
            outputs,
            runtime: Handle::current(),
        }
    }

    pub fn run(mut self, mut feeding: Option<Feeding>, exit_when_fed: bool) -> anyhow::Result<()> {
        let mut fed = 0;
        loop {
            let finished = feeding.take_if(|feeding| feeding.is_finished());
            self.outputs.refresh()?;
            let Some(finished) = finished else {
                self.show_sample()?;
                self.show_totals(fed)?;
                thread::sleep(TICK);
                continue;
            };
            fed = finished.join().expect("feeding does not panic")?;
            (0..LAST_SAMPLES).try_for_each(|_| self.show_sample())?;
            self.outputs.skip_to_end();
            self.show_totals(fed)?;
            self.screen
                .input_ended(fed, &self.outputs.sizes(), !exit_when_fed)?;
            if exit_when_fed {
                return Ok(());
            }
        }
    }

    fn show_sample(&mut self) -> anyhow::Result<()> {
        let batch = self.outputs.sample();
        let mut records = batch.iter().flat_map(|batch| batch.events());
        Ok(records
            .next()
            .map_or(Ok(()), |record| self.screen.record(record))?)
    }

    /// The router reports only once a second, so `fed` may be newer than its count.
    fn show_totals(&self, fed: u64) -> anyhow::Result<()> {
        let reports = self.runtime.block_on(self.store.fresh_reports())?;
        // Every source reads the same events.
        let sources = reports.iter().flat_map(|report| &report.sources);
        let read = sources.map(|source| source.totals.read).fold(fed, u64::max);
        let (mut delivered, mut dead) = (0, 0);
        for (topic, size) in self.outputs.sizes() {
            *(if topic.starts_with(OWN_TOPICS) {
                &mut dead
            } else {
                &mut delivered
            }) += size;
        }
        let (read, delivered, dead) = (count(read), count(delivered), count(dead));
        let place = if self.outputs.has_files {
            " to topics"
        } else {
            ""
        };
        self.screen.totals(format!(
            "{read} events read, {delivered} delivered{place}, {dead} dead-lettered"
        ));
        Ok(())
    }
}
