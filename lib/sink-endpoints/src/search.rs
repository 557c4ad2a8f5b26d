//! Elasticsearch and OpenSearch: `_bulk`, with each delivery's id as its document's.

use std::{cell::LazyCell, collections::BTreeMap};

use async_trait::async_trait;
use bytes::Bytes;
use databus_model::{Endpoint, Guarantee, Target};
use databus_pipeline::DeliveryId;
use databus_rules::{Facts, Path};
use databus_sink::columns::Value;
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use serde::Deserialize;

use crate::{
    client::{Client, Fault, Input, Request, Writer, Written},
    http::{Address, Http, first_line},
    text::{Document, write_json},
};

const INDEX: &[u8] = br#"{"index""#;
const CREATE: &[u8] = br#"{"create""#;
/// Ends the action of a document with a stray time. To the server the space means nothing.
const STRAY: &[u8] = b" \n";
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// The errors that are a document's own. Others with status 400 are the cluster's.
const REFUSALS: [&str; 9] = [
    "mapper_parsing_exception",
    "document_parsing_exception",
    "strict_dynamic_mapping_exception",
    "mapper_exception",
    "invalid_index_name_exception",
    "illegal_argument_exception",
    "parse_exception",
    "x_content_parse_exception",
    "script_exception",
];
const ONLY_CREATE: &str = "only write ops with an op_type of create";
/// An `illegal_argument_exception` that starts like this would meet every document.
const OF_THE_INDEX: [&str; 5] = [
    ONLY_CREATE,
    "no write index is defined",
    "pipeline with id [",
    "Validation Failed",
    "index request targeting data stream",
];

#[derive(Clone)]
pub struct Search(Http);

struct Index {
    cluster: Search,
    document: Document,
    /// An event may then name an index that is absent, and may not be created.
    is_named_by_events: bool,
    /// Where an event has the time that names its index. A stray time may name an absent one.
    time: Option<Path>,
}

#[derive(Deserialize)]
struct Bulk {
    /// Each under the name of its action.
    items: Vec<BTreeMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    error: Option<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    r#type: String,
    reason: Option<String>,
    caused_by: Option<Box<Cause>>,
}

impl Search {
    pub fn new(name: &'static str, endpoint: &Endpoint) -> Result<Self, String> {
        Ok(Self(Http::new(name, Address::parse(endpoint)?)?))
    }

    async fn bulk(&self, body: &[Bytes], count: usize) -> Result<Vec<Item>, Fault> {
        let request = (self.0.post(self.0.below(&["_bulk"]), body))
            .query(&[("filter_path", "items.*.status,items.*.error")])
            .header(CONTENT_TYPE, "application/x-ndjson");
        let response = self.0.send(request).await?;
        let text = self.0.expect_success(response).await?;
        let bulk: Bulk = serde_json::from_str(&text).map_err(|error| self.0.foreign(error))?;
        let items = Vec::from_iter(bulk.items.into_iter().flat_map(BTreeMap::into_values));
        match items.len() == count {
            true => Ok(items),
            false => Err(self.0.foreign("not one item for each document")),
        }
    }
}

#[async_trait]
impl Client for Search {
    async fn check(&self) -> Result<String, Fault> {
        let (http, name) = (&self.0, self.0.server);
        let response = http
            .send(http.request(Method::GET, http.below(&[])))
            .await?;
        if let status @ StatusCode::FORBIDDEN = response.status() {
            // A login that may only write is not shown the version. A gateway words it otherwise.
            return match http.text(response).await? {
                text if text.contains("security_exception") => {
                    Ok(format!("{name} takes the login"))
                }
                text => Err(http.failure(status, None, &text)),
            };
        }
        let text = http.expect_success(response).await?;
        let about: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let version = about["version"]["number"].as_str();
        let version = version.ok_or_else(|| http.foreign("it has no version"))?;
        Ok(format!("{name} {version} takes the login"))
    }

    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        let time = target
            .time
            .as_ref()
            .filter(|_| target.place().contains("{time"));
        Ok(Box::new(Index {
            cluster: self.clone(),
            document: Document::new(target),
            is_named_by_events: ["{$", "{var."].iter().any(|it| target.place().contains(it)),
            time: time.and_then(|path| path.parse().ok()),
        }))
    }
}

#[async_trait]
impl Writer for Index {
    fn guarantee(&self) -> Guarantee {
        Guarantee::NoDuplicates
    }

    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
        out.extend(INDEX);
        out.extend(br#":{"_index":"#);
        write_json(Value::String(input.place), out);
        out.extend(br#","_id":""#);
        out.extend(DeliveryId(input.record.facts.id).hex());
        out.extend(b"\"}}");
        out.extend(if self.has_stray_time(&input.record.facts) {
            STRAY
        } else {
            b"\n"
        });
        self.document.write(input.record, input.scratch, out)?;
        out.push(b'\n');
        Ok(())
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, Fault> {
        let (cluster, count) = (&self.cluster, request.ids.len());
        let mut items = cluster.bulk(request.body, count).await?;
        self.create_in_data_streams(request.body, &mut items)
            .await?;
        let actions = request
            .body
            .iter()
            .flat_map(|piece| lines(piece))
            .step_by(2);
        let mut written = Written::default();
        let actions = LazyCell::new(|| Vec::from_iter(actions));
        for (row, item) in items.iter().enumerate().filter(|(_, it)| !it.is_taken()) {
            let is_absence_stray = self.is_named_by_events || actions[row].ends_with(STRAY);
            let (name, cause) = (cluster.0.server, cluster.0.quote(&item.cause()));
            match item.status {
                _ if item.is_refusal(is_absence_stray) => {
                    let reason = format!("{name} refuses the document: {cause}");
                    written.refused.push((row, reason));
                }
                status => {
                    let reason = format!("{name} answers {status} for a document: {cause}");
                    written.stopped = Some((row, Fault::Trouble(reason)));
                    break;
                }
            }
        }
        Ok(written)
    }
}

fn lines(rows: &[u8]) -> impl Iterator<Item = &[u8]> {
    rows.split_inclusive(|&byte| byte == b'\n')
}

impl Index {
    /// A producer with a wrong clock may stamp the Kafka record with the same time.
    fn has_stray_time(&self, facts: &Facts) -> bool {
        let time = self.time.as_ref();
        let is_stray = |at: Timestamp| {
            let stamped = Timestamp::from_millisecond(facts.timestamp).ok();
            let stamped = stamped.filter(|_| facts.timestamp >= 0);
            stamped.is_some_and(|it| it.duration_since(at).abs() > DAY)
                || !(-DAY..=DAY * 365).contains(&Timestamp::now().duration_since(at))
        };
        time.is_some() && Facts { time, ..*facts }.time().is_ok_and(is_stray)
    }

    /// A data stream takes only `create`, and answers 409 for a document that it has already.
    async fn create_in_data_streams(
        &self,
        body: &[Bytes],
        items: &mut [Item],
    ) -> Result<(), Fault> {
        let wants_create = |item: &Item| item.cause().starts_with(ONLY_CREATE);
        if !items.iter().any(wants_create) {
            return Ok(());
        }
        let body = body.concat();
        let lines = Vec::from_iter(lines(&body));
        let again = items.iter_mut().zip(lines.chunks(2));
        let (again, rows): (Vec<_>, Vec<_>) = again.filter(|(item, _)| wants_create(item)).unzip();
        let rows = rows
            .iter()
            .flat_map(|row| [CREATE, &row[0][INDEX.len()..], row[1]]);
        let body = Vec::from_iter(rows).concat();
        let created = self.cluster.bulk(&[body.into()], again.len()).await?;
        for (item, created) in again.into_iter().zip(created) {
            *item = created;
            if item.status == StatusCode::CONFLICT.as_u16() {
                item.status = StatusCode::OK.as_u16();
            }
        }
        Ok(())
    }
}

impl Item {
    fn is_taken(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn is_refusal(&self, is_absence_stray: bool) -> bool {
        let (kind, cause) = (
            self.error.as_ref().map_or("", |it| &it.r#type),
            self.cause(),
        );
        match (self.status, kind) {
            (_, "index_not_found_exception") => is_absence_stray,
            (_, "illegal_argument_exception")
                if OF_THE_INDEX.iter().any(|it| cause.starts_with(it)) =>
            {
                false
            }
            (status, _) => status == 400 && REFUSALS.contains(&kind),
        }
    }

    /// Empty for a success.
    fn cause(&self) -> String {
        let causes = std::iter::successors(self.error.as_ref(), |it| it.caused_by.as_deref());
        let reasons = causes.map(|it| first_line(it.reason.as_deref().unwrap_or(&it.r#type)));
        Vec::from_iter(reasons).join(": ")
    }
}
