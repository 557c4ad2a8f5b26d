//! The provider's public keys: found by discovery, cached, and fetched again when they rotate.

use std::{
    net::IpAddr,
    sync::{PoisonError, RwLock},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use jsonwebtoken::{
    DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use reqwest::{Client, Url};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Mutex;

use crate::Problem;

/// A key that the provider withdraws stops working after this long.
const FRESH: Duration = Duration::from_secs(300);
/// While the provider is down, its keys are trusted for this long.
const USABLE: Duration = Duration::from_secs(24 * 3600);
/// Between fetches, so that made-up key ids cannot flood the provider.
const PAUSE: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Keys {
    /// Without a slash at its end.
    issuer: String,
    pub http: Client,
    endpoints: RwLock<Option<Endpoints>>,
    cached: RwLock<Option<(Instant, Vec<Jwk>)>>,
    /// Held while fetching.
    last_fetch: Mutex<LastFetch>,
}

/// When it ended, and how.
type LastFetch = Option<(Instant, Result<(), String>)>;

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
    #[serde(flatten)]
    endpoints: Option<Endpoints>,
}

/// Where browsers sign in. A provider that issues tokens only to programs has none.
#[derive(Clone, Deserialize)]
pub struct Endpoints {
    pub authorization_endpoint: String,
    pub token_endpoint: String,
}

/// Keys are read one by one, so that one of an unknown type spoils no others.
#[derive(Deserialize)]
struct KeySet {
    keys: Vec<serde_json::Value>,
}

impl Keys {
    pub fn new(issuer: &str) -> Result<Self, String> {
        let is_secure = match Url::parse(issuer) {
            Ok(url) if url.scheme() == "https" => true,
            Ok(url) if url.scheme() == "http" && is_loopback(&url) => false,
            _ => {
                return Err(format!(
                    "{issuer:?} is not an OIDC issuer: write an https:// URL"
                ));
            }
        };
        let http = Client::builder().https_only(is_secure).timeout(TIMEOUT);
        Ok(Self {
            issuer: issuer.trim_end_matches('/').to_owned(),
            http: http.build().map_err(with_causes)?,
            endpoints: RwLock::default(),
            cached: RwLock::default(),
            last_fetch: Mutex::default(),
        })
    }

    /// The keys that may have signed a token with this header.
    pub async fn fitting(&self, header: &Header) -> Result<Vec<DecodingKey>, Problem> {
        let fresh = self.cached(header, FRESH);
        if !fresh.is_empty() {
            return Ok(fresh);
        }
        let stale = self.cached(header, USABLE);
        let mut last_fetch = match self.last_fetch.try_lock() {
            Ok(free) => free,
            Err(_) if !stale.is_empty() => return Ok(stale),
            Err(_) => self.last_fetch.lock().await,
        };
        let outcome = self.refresh(&mut last_fetch).await;
        let keys = self.cached(header, USABLE);
        match outcome {
            Err(cause) if keys.is_empty() => {
                let detail = format!("cannot get the keys of {}: {cause}", self.issuer);
                Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail))
            }
            _ => Ok(keys),
        }
    }

    /// While the provider is down, those that it last named.
    pub async fn endpoints(&self) -> Result<Option<Endpoints>, String> {
        let outcome = self.refresh(&mut *self.last_fetch.lock().await).await;
        let known = self
            .endpoints
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        match known.clone() {
            None => outcome.map(|()| None),
            known => Ok(known),
        }
    }

    async fn refresh(&self, last_fetch: &mut LastFetch) -> Result<(), String> {
        match last_fetch {
            Some((at, outcome)) if at.elapsed() < PAUSE => outcome.clone(),
            _ => {
                let outcome = self.fetch().await;
                *last_fetch = Some((Instant::now(), outcome.clone()));
                outcome
            }
        }
    }

    fn cached(&self, header: &Header, oldest: Duration) -> Vec<DecodingKey> {
        let fits = |key: &&Jwk| {
            let (id, algorithm) = (&key.common.key_id, key.common.key_algorithm);
            (header.kid.is_none() || header.kid == *id)
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
                && algorithm.is_none_or(|only| only.to_string().parse().ok() == Some(header.alg))
        };
        let cached = self.cached.read().unwrap_or_else(PoisonError::into_inner);
        let recent = cached.iter().filter(|(at, _)| at.elapsed() < oldest);
        let keys = recent.flat_map(|(_, keys)| keys).filter(fits);
        let keys = keys.flat_map(DecodingKey::from_jwk);
        keys.filter(|key| key.family() == header.alg.family())
            .collect()
    }

    async fn fetch(&self) -> Result<(), String> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer);
        let discovery: Discovery = self.get(&url).await.map_err(with_causes)?;
        if discovery.issuer.trim_end_matches('/') != self.issuer {
            return Err(format!("it calls itself {:?}", discovery.issuer));
        }
        let set: KeySet = self.get(&discovery.jwks_uri).await.map_err(with_causes)?;
        let keys = set.keys.into_iter().flat_map(serde_json::from_value);
        *self
            .endpoints
            .write()
            .unwrap_or_else(PoisonError::into_inner) = discovery.endpoints;
        let mut cached = self.cached.write().unwrap_or_else(PoisonError::into_inner);
        *cached = Some((Instant::now(), keys.collect()));
        Ok(())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> reqwest::Result<T> {
        let response = self.http.get(url).send().await?;
        response.error_for_status()?.json().await
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub fn with_causes(error: reqwest::Error) -> String {
    let first: &dyn std::error::Error = &error;
    let chain = std::iter::successors(Some(first), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
