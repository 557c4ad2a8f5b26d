//! One message to a team's webhook.

use std::time::Duration;

use databus_model::{Name, Notify, expanded};
use jiff::Timestamp;
use reqwest::redirect::Policy;
use serde::{Deserialize, Serialize};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REASON: usize = 500;
const RULES_IN_TEXT: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    /// The same on every retry.
    pub id: String,
    at: Timestamp,
    pub event: Event,
    pub team: Name,
    source: Name,
    /// Each as `team/name`. `None` stands for all of the team's rules on the source.
    pub rules: Option<Vec<String>>,
    /// Of the first rule.
    reason: Option<String>,
    /// All of this in a sentence, under the name that chat tools look for.
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Held,
    Expiring,
    Lost,
    Recovered,
}

impl Notice {
    pub fn new(
        event: Event,
        team: &Name,
        source: &Name,
        rules: Option<Vec<String>>,
        reason: Option<&str>,
    ) -> Self {
        let reason = reason.map(|why| why[..why.floor_char_boundary(MAX_REASON)].to_owned());
        let who = match rules.as_deref() {
            None => format!("every rule of team {team} on source {source}"),
            Some(rules) => match rules.split_at_checked(RULES_IN_TEXT) {
                Some((named, more @ [_, ..])) => {
                    format!("{} and {} more", named.join(", "), more.len())
                }
                _ => rules.join(", "),
            },
        };
        let what = match event {
            Event::Held => "Held",
            Event::Expiring => "Retention is about to overtake",
            Event::Lost => "Events were lost to retention",
            Event::Recovered => "Recovered",
        };
        let why = reason.as_ref().map(|why| format!(" ({why})"));
        Self {
            id: random_id(),
            at: Timestamp::now(),
            event,
            team: team.clone(),
            source: source.clone(),
            text: format!("Databus. {what}: {who}{}", why.unwrap_or_default()),
            rules,
            reason,
        }
    }

    /// An error leaves the address out, since that is often the secret.
    pub async fn post(&self, webhook: &Notify) -> Result<(), String> {
        let url = expanded(&webhook.url)?;
        let mut http = reqwest::Client::builder()
            .timeout(TIMEOUT)
            .redirect(Policy::none());
        if url.starts_with("http:") {
            http = http.tls_certs_only([]);
        }
        let mut request = http.build().map_err(cause)?.post(url).json(self);
        if let Some(token) = &webhook.token {
            request = request.bearer_auth(expanded(token)?);
        }
        match request.send().await.map_err(cause)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the webhook answered {status}")),
        }
    }
}

fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

pub fn random_id() -> String {
    let half = || getrandom::u64().expect("the system has randomness");
    format!("{:016x}{:016x}", half(), half())
}
