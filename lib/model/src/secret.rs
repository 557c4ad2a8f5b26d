//! Passwords, keys and secret values: hidden when read back, and kept when the placeholder is applied.

use serde_json::Value;

use crate::{Endpoint, Protocol, Resource, SourceGrant, Team, environment::is_variable};

/// Stands in for a secret.
pub const REDACTED: &str = "<redacted>";
/// The field of a step's configuration that is a secret in a source's grant.
const HASH_KEY: &str = "hash_key";

/// A secret's field, and its text.
type Secret<'a> = (String, &'a mut String);

impl Resource {
    /// Fit to show to the operator, and to keep in history.
    pub fn redacted(mut self) -> Self {
        for (_, secret) in self.secrets() {
            if !is_variable(secret) {
                *secret = REDACTED.to_owned();
            }
        }
        if let Self::Value(named) = &mut self
            && named.secret
        {
            named.value = Value::from(REDACTED);
        }
        self
    }

    /// Puts the secrets of `stored` back where this has placeholders.
    /// Fails with the field of a placeholder that stands for nothing.
    pub fn restore_secrets(&mut self, stored: Option<&Self>) -> Result<(), String> {
        for (field, secret) in self.secrets() {
            if secret == REDACTED {
                let mut stored = stored.cloned();
                let mut kept = stored.iter_mut().flat_map(Self::secrets);
                *secret = kept.find(|(at, _)| *at == field).ok_or(field)?.1.clone();
            }
        }
        if let Self::Value(named) = self
            && named.value == REDACTED
        {
            match stored {
                // Without `secret`, this would reveal it.
                Some(Self::Value(kept)) if named.secret => named.value = kept.value.clone(),
                _ => return Err("value".to_owned()),
            }
        }
        Ok(())
    }

    fn secrets(&mut self) -> Vec<Secret<'_>> {
        let mut secrets = Vec::new();
        match self {
            Self::Team(Team {
                notify: Some(notify),
                ..
            }) => {
                secrets.push(("notify.url".to_owned(), &mut notify.url));
                let token = notify.token.as_mut();
                secrets.extend(token.map(|token| ("notify.token".to_owned(), token)));
            }
            Self::Source(source) => {
                secrets.extend(source.kafka.secrets("kafka"));
                if let Some(elsewhere) = &mut source.dead_letters.kafka {
                    secrets.extend(elsewhere.secrets("dead_letters.kafka"));
                }
                secrets.extend(source.teams.iter_mut().flat_map(hash_keys));
                let registry = source.schema_registry.as_mut();
                let login = registry.and_then(|registry| registry.password.as_mut());
                secrets.extend(login.map(|text| ("schema_registry.password".to_owned(), text)));
            }
            Self::Destination(destination) => {
                if destination.endpoints().next().is_some() {
                    return destination.endpoints_mut().flat_map(of_endpoint).collect();
                }
                if let Some(kafka) = &mut destination.kafka {
                    secrets.extend(kafka.secrets("kafka"));
                }
                let files = destination.files.as_mut();
                let key = files.and_then(|files| files.secret_access_key.as_mut());
                secrets.extend(key.map(|key| ("files.secret_access_key".to_owned(), key)));
            }
            _ => {}
        }
        secrets
    }
}

fn of_endpoint((protocol, endpoint): (Protocol, &mut Endpoint)) -> Vec<Secret<'_>> {
    let has_secret_url = endpoint.url == REDACTED || endpoint.has_secret_url();
    let fields = [
        ("url", has_secret_url.then_some(&mut endpoint.url)),
        ("password", endpoint.password.as_mut()),
        ("secret", endpoint.secret.as_mut()),
    ];
    let kind = protocol.field();
    let fields = fields.into_iter();
    let fields = fields.filter_map(|(field, text)| Some((format!("{kind}.{field}"), text?)));
    let headers = endpoint.headers.iter_mut();
    let headers = headers.map(|(name, text)| (format!("{kind}.headers.{name}"), text));
    fields.chain(headers).collect()
}

/// Their fields name the team, not its place, so that reordering grants cannot swap keys.
fn hash_keys(grant: &mut SourceGrant) -> Vec<Secret<'_>> {
    let SourceGrant::Narrowed(narrowing) = grant else {
        return Vec::new();
    };
    let mut keys = Vec::new();
    for (n, step) in narrowing.steps.iter_mut().enumerate() {
        let key = step.config.as_mut().and_then(|all| all.get_mut(HASH_KEY));
        if let Some(Value::String(key)) = key {
            keys.push((format!("teams.{}.steps[{n}].config", narrowing.name), key));
        }
    }
    keys
}
