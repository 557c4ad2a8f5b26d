//! Passwords and secret values: hidden when read back, and kept when the placeholder is applied.

use serde_json::Value;

use crate::{Resource, Sasl};

/// Stands in for a secret.
pub const REDACTED: &str = "<redacted>";

impl Resource {
    /// Fit to show and to keep in history.
    pub fn redacted(mut self) -> Self {
        for (_, login) in self.logins() {
            if !login.password_is_variable() {
                login.password = REDACTED.to_owned();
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
    pub fn restore_secrets(&mut self, stored: Option<&Self>) -> Result<(), &'static str> {
        for (field, login) in self.logins() {
            if login.password == REDACTED {
                let mut stored = stored.ok_or(field)?.clone();
                let (_, kept) = stored.logins().find(|(at, _)| *at == field).ok_or(field)?;
                login.password = kept.password.clone();
            }
        }
        if let Self::Value(named) = self
            && named.value == REDACTED
        {
            match stored {
                // Without `secret`, this would reveal it.
                Some(Self::Value(kept)) if named.secret => named.value = kept.value.clone(),
                _ => return Err("value"),
            }
        }
        Ok(())
    }

    fn logins(&mut self) -> impl Iterator<Item = (&'static str, &mut Sasl)> {
        let logins = match self {
            Self::Source(source) => {
                let elsewhere = source.dead_letters.kafka.as_mut();
                let elsewhere = elsewhere.and_then(|kafka| kafka.sasl.as_mut());
                [source.kafka.sasl.as_mut(), elsewhere]
            }
            Self::Destination(destination) => [destination.kafka.sasl.as_mut(), None],
            _ => [None, None],
        };
        let fields = ["kafka.sasl.password", "dead_letters.kafka.sasl.password"];
        let logins = fields.into_iter().zip(logins);
        logins.filter_map(|(field, login)| Some((field, login?)))
    }
}
