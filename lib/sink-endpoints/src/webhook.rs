//! A webhook: one event or a batch in each `POST`, signed as Standard Webhooks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_lc_rs::hmac;
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use databus_model::{Endpoint, Guarantee, Target};
use databus_pipeline::DeliveryId;
use jiff::Timestamp;
use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    client::{Client, Fault, Input, Request, Writer, Written},
    http::{Address, Http, retry_after},
    text::Document,
};

const KEY_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const REFUSALS: [StatusCode; 3] = [
    StatusCode::BAD_REQUEST,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];
/// An answer's body is read only to keep the connection.
const BODY_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Webhook(Arc<Receiver>);

struct Receiver {
    http: Http,
    keys: Vec<hmac::Key>,
    is_batched: bool,
}

struct Sender {
    receiver: Arc<Receiver>,
    document: Document,
}

/// An error does not show the secret.
pub fn keys(secret: &str) -> Result<Vec<hmac::Key>, String> {
    let key = |text: &str| {
        let key = KEY_BASE64.decode(text.trim_prefix("whsec_"));
        let key = key.ok().filter(|key| !key.is_empty())?;
        Some(hmac::Key::new(hmac::HMAC_SHA256, &key))
    };
    let keys: Option<Vec<_>> = secret.split_whitespace().map(key).collect();
    let advice = "the secret is not whsec_ and Base64: make one with \
                  `echo whsec_$(openssl rand -base64 32)`";
    (keys.filter(|keys| !keys.is_empty())).ok_or_else(|| advice.to_owned())
}

impl Webhook {
    pub fn new(endpoint: &Endpoint) -> Result<Self, String> {
        let keys = endpoint.secret.as_deref().map(keys).transpose()?;
        Ok(Self(Arc::new(Receiver {
            http: Http::new("the webhook", Address::parse(endpoint)?)?,
            keys: keys.unwrap_or_default(),
            is_batched: endpoint.batch.is_some(),
        })))
    }
}

#[async_trait]
impl Client for Webhook {
    /// A `POST` would be taken for an event.
    async fn check(&self) -> Result<String, Fault> {
        let http = &self.0.http;
        let response = http.send(http.request(Method::HEAD, http.url.clone()));
        match response.await?.status() {
            status if status.is_redirection() || (502..=504).contains(&status.as_u16()) => {
                Err(http.failure(status, None, ""))
            }
            status => Ok(format!(
                "the webhook answers HEAD with {status}; only an event shows if it takes the secret"
            )),
        }
    }

    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        Ok(Box::new(Sender {
            receiver: self.0.clone(),
            document: Document::new(target),
        }))
    }
}

#[async_trait]
impl Writer for Sender {
    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    /// Some receivers answer a wrong signature this way.
    fn doubts(&self, _refusal: &str) -> bool {
        true
    }

    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
        if !self.receiver.is_batched {
            return self.document.write(input.record, input.scratch, out);
        }
        out.extend(br#",{"id":""#);
        out.extend(DeliveryId(input.record.facts.id).hex());
        out.extend(br#"","data":"#);
        self.document.write(input.record, input.scratch, out)?;
        out.push(b'}');
        Ok(())
    }

    /// Teams read the reasons, so none quotes the answer's body, which might echo a header.
    async fn write(&self, request: Request<'_>) -> Result<Written, Fault> {
        let (receiver, http, ids) = (&self.receiver, &self.receiver.http, request.ids);
        let (id, body) = match receiver.is_batched {
            true => (batch_id(ids), request.json_array()),
            false => (ids[0], request.body[0].clone()),
        };
        let timestamp = Timestamp::now().as_second();
        let mut request = (http.request(Method::POST, http.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id.to_string())
            .header("webhook-timestamp", timestamp);
        if !receiver.keys.is_empty() {
            let signed = format!("{id}.{timestamp}.");
            let signatures = receiver.keys.iter().map(|key| sign(key, &signed, &body));
            request = request.header("webhook-signature", Vec::from_iter(signatures).join(" "));
        }
        let response = http.send(request.body(body)).await?;
        let (status, wait) = (response.status(), retry_after(&response));
        _ = timeout(BODY_PATIENCE, http.text(response)).await;
        if status.is_success() {
            return Ok(Written::default());
        }
        Err(match REFUSALS.contains(&status) && wait.is_none() {
            true => Fault::Refused(format!("the webhook refuses the event with {status}")),
            false => http.failure(status, wait, ""),
        })
    }
}

/// The same for the same events.
fn batch_id(ids: &[DeliveryId]) -> DeliveryId {
    let bytes = Vec::from_iter(ids.iter().flat_map(|id| id.0.to_be_bytes()));
    DeliveryId(xxh3_128(&bytes))
}

fn sign(key: &hmac::Key, start: &str, body: &[u8]) -> String {
    let mut signing = hmac::Context::with_key(key);
    signing.update(start.as_bytes());
    signing.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(signing.sign()))
}
