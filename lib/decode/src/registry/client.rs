//! Asks a schema registry for a schema and those that it refers to. Every call blocks.

use std::{
    cell::Cell,
    collections::HashSet,
    error::Error,
    io::Read,
    time::{Duration, Instant},
};

use databus_model::SchemaRegistry;
use reqwest::{StatusCode, Url, blocking};
use serde::Deserialize;

use super::{ABSENT_FOR, Registered};
use crate::{avro::Schema, framing::SchemaId};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER: u64 = 16 << 20;
const MAX_REFERENCES: usize = 1000;
/// The registry's own codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

pub struct Client {
    http: blocking::Client,
    base: Url,
    settings: SchemaRegistry,
    /// When a registry that knows no GUIDs last showed that it is there.
    listed_at: Cell<Option<Instant>>,
}

pub enum Failure {
    /// Only the registry's own word counts: a proxy's 404 is an outage.
    Absent,
    /// Asking again would not help.
    Unusable(String),
    Outage(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    schema: String,
    id: Option<u32>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

impl Client {
    pub fn new(settings: &SchemaRegistry) -> Result<Self, String> {
        let settings = settings.expanded()?;
        let base = Url::parse(&settings.url).map_err(|error| format!("its `url`: {error}"))?;
        let mut http = blocking::Client::builder().timeout(TIMEOUT);
        if base.scheme() == "http" {
            // Loading the system's certificates takes time, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            http: http.build().map_err(|error| root_cause(&error))?,
            base,
            settings,
            listed_at: Cell::default(),
        })
    }

    pub fn schema(&self, id: SchemaId) -> Result<Registered, Failure> {
        let answer = match id {
            // The registry's ids are signed, and it would not call a higher one absent.
            SchemaId::Number(number) if i32::try_from(number).is_err() => Err(Failure::Absent),
            SchemaId::Number(_) => self.get(&["schemas", "ids", &id.to_string()], &[]),
            SchemaId::Guid(_) => self.get(&["schemas", "guids", &id.to_string()], &[]),
        }?;
        if let Some(other) = answer.schema_type.filter(|kind| kind != "AVRO") {
            return Err(Failure::Unusable(format!("it is {other:.20}, not Avro")));
        }
        let referred = self.referred(answer.references.unwrap_or_default())?;
        Ok(Registered {
            number: match id {
                SchemaId::Number(number) => Some(number),
                SchemaId::Guid(_) => answer.id,
            },
            id: id.to_string(),
            schema: Schema::parse(&answer.schema, &referred).map_err(Failure::Unusable)?,
        })
    }

    /// The text of each, and of those that they refer to.
    fn referred(&self, mut unread: Vec<Reference>) -> Result<Vec<String>, Failure> {
        let (mut seen, mut texts) = (HashSet::new(), Vec::new());
        while let Some(reference) = unread.pop() {
            if !seen.insert(reference.clone()) {
                continue;
            }
            if seen.len() > MAX_REFERENCES {
                let why = format!("it refers to over {MAX_REFERENCES} others");
                return Err(Failure::Unusable(why));
            }
            let version = reference.version.to_string();
            let path = ["subjects", &reference.subject, "versions", &version];
            let answer = self.get(&path, &[("deleted", "true")])?;
            unread.extend(answer.references.unwrap_or_default());
            texts.push(answer.schema);
        }
        Ok(texts)
    }

    fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Answer, Failure> {
        let (status, body) = self.request(path, query).map_err(Failure::Outage)?;
        let is_its_own_word = || {
            let refusal = serde_json::from_slice::<Refusal>(&body);
            if refusal.is_ok_and(|refusal| NOT_FOUND.contains(&refusal.error_code)) {
                return true;
            }
            let is_guid = path.starts_with(&["schemas", "guids"]);
            let was_there = self
                .listed_at
                .get()
                .is_some_and(|at| at.elapsed() < ABSENT_FOR);
            if is_guid && was_there {
                return true;
            }
            let is_there = self.is_there();
            self.listed_at.set((is_guid && is_there).then(Instant::now));
            is_there
        };
        let outage = |what| Failure::Outage(format!("GET /{} answers {what}", path.join("/")));
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(|_| outage("with no schema")),
            StatusCode::NOT_FOUND if is_its_own_word() => Err(Failure::Absent),
            _ => Err(outage(&status.to_string())),
        }
    }

    /// A registry that knows no GUIDs answers for one as a proxy does for a wrong address.
    fn is_there(&self) -> bool {
        matches!(self.request(&["subjects"], &[]), Ok((StatusCode::OK, list)) if list.starts_with(b"["))
    }

    fn request(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<(StatusCode, Vec<u8>), String> {
        let mut url = self.base.clone();
        (url.path_segments_mut()
            .map_err(|()| "its `url` has no host")?)
        .pop_if_empty()
        .extend(path);
        let mut request = self.http.get(url).query(query);
        if let Some(username) = &self.settings.username {
            request = request.basic_auth(username, self.settings.password.as_ref());
        }
        let response = request.send().map_err(|error| root_cause(&error))?;
        let (status, mut body) = (response.status(), Vec::new());
        let read = response.take(MAX_ANSWER).read_to_end(&mut body);
        read.map_err(|error| root_cause(&error))?;
        Ok((status, body))
    }
}

/// It names no address, which teams must not see.
fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
