//! `builtin/mask`: replaces fields, the key or headers with a fixed text or with a keyed hash.

use databus_plugin::{
    Change, Event, Header, Needs, Output, Plugin, Result, Verdict,
    json::{Json, Path, unquote},
};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;

const DEFAULT_REDACTION: &str = "***";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    fields: Vec<Path>,
    key: bool,
    headers: Vec<String>,
    redact: Option<String>,
    hash_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "Config")]
struct Mask {
    fields: Vec<Path>,
    key: bool,
    headers: Vec<String>,
    method: Method,
}

enum Method {
    Redact(String),
    Hash(Hmac<Sha256>),
}

impl TryFrom<Config> for Mask {
    type Error = &'static str;

    fn try_from(config: Config) -> Result<Self, Self::Error> {
        if config.fields.is_empty() && !config.key && config.headers.is_empty() {
            return Err("say what to mask: `fields`, `key: true` or `headers`");
        }
        let method = match (config.redact, config.hash_key) {
            (Some(_), Some(_)) => return Err("give either `redact` or `hash_key`"),
            (text, None) => Method::Redact(text.unwrap_or(DEFAULT_REDACTION.to_owned())),
            (None, Some(key)) => match Hmac::new_from_slice(key.as_bytes()) {
                Ok(hmac) if !key.is_empty() => Method::Hash(hmac),
                _ => return Err("`hash_key` is empty, so anyone could reverse the hashes"),
            },
        };
        Ok(Self {
            fields: config.fields,
            key: config.key,
            headers: config.headers,
            method,
        })
    }
}

impl Method {
    fn apply(&self, secret: &[u8]) -> String {
        match self {
            Self::Redact(text) => text.clone(),
            Self::Hash(hmac) => {
                hex::encode(hmac.clone().chain_update(secret).finalize().into_bytes())
            }
        }
    }
}

impl Plugin for Mask {
    fn needs(&self) -> Needs {
        let mut needs = Needs::new();
        if !self.fields.is_empty() {
            needs = needs.value();
        }
        if self.key {
            needs = needs.key();
        }
        if !self.headers.is_empty() {
            needs = needs.headers();
        }
        needs
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let mut output = Output::new();
        if !self.fields.is_empty() && event.value().is_some() {
            let mut json = event.json()?;
            for path in &self.fields {
                json.update(path, |field| self.mask_field(field))?;
            }
            output = output.value(json);
        }
        if self.key
            && let Some(key) = event.key()
        {
            output = output.key(self.method.apply(key));
        }
        for name in &self.headers {
            output = output.without_header(name);
            for header in event.headers().iter().filter(|header| header.name == *name) {
                let masked = |value| self.method.apply(value).into_bytes();
                let (name, value) = (name.clone(), header.value.as_deref().map(masked));
                output = output.with(Change::AddHeader(Header { name, value }));
            }
        }
        Ok(output.into())
    }
}

impl Mask {
    /// A string is hashed without its quotes, so that an id joins across fields, keys and headers.
    fn mask_field(&self, field: &mut Json) -> Result<()> {
        let text = field.text();
        if text != "null" {
            let masked = self
                .method
                .apply(unquote(&text).as_deref().unwrap_or(&text).as_bytes());
            *field = Json::new(&masked)?;
        }
        Ok(())
    }
}

databus_plugin::export!(Mask);

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use databus_plugin::testing::{Harness, Record};

    use super::*;

    fn plugin(config: &str) -> Harness<Mask> {
        Harness::new(config).unwrap()
    }

    #[test]
    fn fields_are_redacted_wherever_they_occur_and_the_rest_is_exact() {
        let mut plugin = plugin(r#"{"fields": ["$.cards[*].n", "$.ip", "$.absent"]}"#);
        let event = r#"{"ip":"a","x":1.10,"cards":[{"n":4111},{"n":null}],"\u0069p":{"v":4}}"#;
        let expected = r#"{"x":1.10,"cards":[{"n":"***"},{"n":null}],"\u0069p":"***"}"#;
        assert_eq!(plugin.values(event), [expected]);
    }

    #[test]
    fn one_secret_has_one_hash_in_a_field_the_key_and_a_header() {
        // The second test case of RFC 4231.
        let secret = "what do ya want for nothing?";
        let hash = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        let mut plugin =
            plugin(r#"{"fields": ["$[0]"], "key": true, "headers": ["h"], "hash_key": "Jefe"}"#);
        let record = Record::new(format!("[{secret:?}]")).key(secret);
        let verdict = plugin.process(record.header("h", secret).header("other", "x"));
        let expected = Output::new().value(format!("[{hash:?}]")).key(hash);
        assert_eq!(verdict, expected.header("h", hash).into());
    }

    #[test]
    fn a_tombstones_key_is_masked_too() {
        let mut plugin = plugin(r#"{"fields": ["$.a"], "key": true, "redact": "-"}"#);
        let verdict = plugin.process(Record::default().key("k"));
        assert_eq!(verdict, Output::new().key("-").into());
    }

    #[test]
    fn a_value_that_cannot_be_masked_does_not_pass() {
        let verdict = plugin(r#"{"fields": ["$.a"]}"#).process(r#"{"a":"secret""#);
        assert_matches!(verdict, Verdict::Reject(why) if !why.contains("secret"));
    }

    #[test]
    fn a_wrong_config_says_what_to_change() {
        for (config, advice) in [
            ("{}", "say what to mask"),
            (r#"{"key": true, "hash_key": ""}"#, "is empty"),
            (r#"{"key": true, "hash_key": "k", "redact": ""}"#, "either"),
        ] {
            let error = Harness::<Mask>::new(config).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
