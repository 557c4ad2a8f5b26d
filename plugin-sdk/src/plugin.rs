//! The trait that a plugin implements, and how it is started and called.

use serde::de::DeserializeOwned;

use crate::{Event, Needs, Verdict, event::Parts, json};

pub type Error = Box<dyn std::error::Error>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A plugin is deserialized from its step's `config`. To check or prepare it, give it
/// `#[serde(try_from = "Config")]`: an error there refuses the rule.
///
/// Events are spread over several instances, each of which may be replaced at any time, so state
/// is good only for caches.
pub trait Plugin: DeserializeOwned + 'static {
    /// The parts of each event that `process` reads. The fewer, the faster.
    fn needs(&self) -> Needs;

    /// An error rejects the event, with its message as the reason.
    fn process(&mut self, event: &Event) -> Result<Verdict>;
}

pub(crate) struct Running<P> {
    plugin: P,
    pub needs: Needs,
}

impl<P: Plugin> Running<P> {
    pub fn start(config: &str) -> Result<Self, String> {
        let mut deserializer = serde_json::Deserializer::from_str(config);
        let plugin: P = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
            let cause = json::cause(error.inner());
            match error.path().iter().len() {
                0 => cause,
                _ => format!("{}: {cause}", error.path()),
            }
        })?;
        let needs = plugin.needs();
        Ok(Self { plugin, needs })
    }

    pub fn process(&mut self, parts: Parts) -> Verdict {
        let needs = &self.needs;
        let outcome = self.plugin.process(&Event { needs, parts });
        outcome.unwrap_or_else(Verdict::reject)
    }
}
