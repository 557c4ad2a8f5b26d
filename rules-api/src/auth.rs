//! Who is calling. So far that can only be the operator.

use std::io;

use axum::http::{HeaderMap, StatusCode, header};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use databus_model::Digest;
use databus_store::Store;
use subtle::ConstantTimeEq;

use crate::{Problem, Service, access::Caller};

/// Holds only a hash of the token.
pub struct OperatorToken {
    hash: String,
}

impl OperatorToken {
    pub fn new(token: &str) -> Self {
        let hash = Digest::of(token.trim().as_bytes()).to_string();
        Self { hash }
    }

    /// The token that the store has the hash of. If it has none, makes one and returns its text too.
    pub async fn stored(store: &Store) -> io::Result<(Self, Option<String>)> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let text = format!("databus_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
        let made = Self::new(&text);
        let hash = store
            .operator_token_hash(&made.hash)
            .await
            .map_err(io::Error::other)?;
        let text = (hash == made.hash).then_some(text);
        Ok((Self { hash }, text))
    }

    fn is(&self, token: &str) -> bool {
        self.hash
            .as_bytes()
            .ct_eq(Self::new(token).hash.as_bytes())
            .into()
    }
}

pub async fn identify(service: &Service, headers: &HeaderMap) -> Result<Caller, Problem> {
    let detail = match bearer_token(headers) {
        Some(token) if service.token.is(token) => {
            return Ok(Caller {
                name: "operator".to_owned(),
                operator: true,
                teams: Default::default(),
            });
        }
        Some(_) => "this server does not know that token",
        None => "the request has no bearer token",
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?;
    let (scheme, token) = str::from_utf8(value.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
