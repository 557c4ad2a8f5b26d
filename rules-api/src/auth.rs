//! Who a bearer token stands for: the operator, a team's token, or a user of the OIDC provider.

use std::{collections::BTreeMap, io};

use axum::{
    Extension, Json,
    http::{HeaderMap, header},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use databus_model::{Digest, Kind, Resource, Role};
use databus_store::Store;
use subtle::ConstantTimeEq;

use crate::{Caller, Oidc, Problem, Service, ingest::Writer};

/// Starts every token that a server makes, so that a leaked one can be recognised.
const PREFIX: &str = "databus_";

/// Holds only hashes of the token, and of any that stands in for it.
pub struct OperatorToken {
    hashes: Vec<String>,
}

impl OperatorToken {
    pub fn new(token: &str) -> Self {
        Self { hashes: Vec::new() }.or(token)
    }

    /// Takes this token too.
    pub fn or(mut self, token: &str) -> Self {
        self.hashes.push(hash_of(token).to_string());
        self
    }

    /// The token that the store has the hash of. If it has none, makes one and returns its text too.
    pub async fn stored(store: &Store) -> io::Result<(Self, Option<String>)> {
        let text = random_token()?;
        let made = hash_of(&text).to_string();
        let hash = store
            .operator_token_hash(&made)
            .await
            .map_err(io::Error::other)?;
        let text = (hash == made).then_some(text);
        Ok((Self { hashes: vec![hash] }, text))
    }

    fn is(&self, token: &str) -> bool {
        let given = hash_of(token).to_string();
        let is_given = |hash: &String| hash.as_bytes().ct_eq(given.as_bytes()).into();
        self.hashes.iter().any(is_given)
    }
}

pub fn random_token() -> io::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    Ok(format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(random)))
}

/// A plain hash is enough for 256 random bits.
pub fn hash_of(token: &str) -> Digest {
    Digest::of(token.trim().as_bytes())
}

pub async fn whoami(Extension(caller): Extension<Caller>) -> Json<Caller> {
    Json(caller)
}

pub fn is_scraper(service: &Service, headers: &HeaderMap) -> bool {
    let tokens = service.metrics_token.as_ref().zip(bearer_token(headers));
    tokens.is_some_and(|(known, sent)| known.is(sent))
}

pub async fn identify(service: &Service, headers: &HeaderMap) -> Result<Caller, Problem> {
    let token = bearer_token(headers);
    let token = token.ok_or_else(|| Problem::unauthorized("the request has no bearer token"))?;
    let caller = match &service.oidc {
        _ if service.token.is(token) => Some(Caller {
            name: "operator".to_owned(),
            operator: true,
            teams: BTreeMap::new(),
            writer: None,
        }),
        _ if is_scraper(service, headers) => {
            return Err(Problem::forbidden("that token opens only /metrics"));
        }
        _ if token.starts_with(PREFIX) => team_token(&service.store, token).await?,
        Some(oidc) if token.contains('.') => Some(user(&service.store, oidc, token).await?),
        _ => None,
    };
    let unknown = "this server does not know that token: it is mistyped or revoked";
    caller.ok_or_else(|| Problem::unauthorized(unknown))
}

async fn team_token(store: &Store, text: &str) -> Result<Option<Caller>, Problem> {
    let Some(token) = store.token(&hash_of(text)).await? else {
        return Ok(None);
    };
    if token.expires_at <= jiff::Timestamp::now() {
        return Err(Problem::unauthorized(format!(
            "that token expired at {:.0}: ask the operator for a new one",
            token.expires_at
        )));
    }
    Ok(Some(Caller {
        name: token.signature(),
        operator: false,
        writer: (token.role == Role::Writer).then(|| Writer {
            team: token.team.clone(),
            source: token.source.clone(),
            sender: format!(
                "{}/{}",
                token.team,
                token.name.as_ref().unwrap_or(&token.id)
            ),
        }),
        teams: BTreeMap::from([(token.team, token.role)]),
    }))
}

async fn user(store: &Store, oidc: &Oidc, token: &str) -> Result<Caller, Problem> {
    let user = oidc.verify(token).await?;
    let mut teams = BTreeMap::new();
    for stored in store.list(Kind::Team, None).await? {
        if let Resource::Team(team) = stored.resource {
            let role = team.groups.role_of(&user.groups);
            teams.extend(role.map(|role| (team.name, role)));
        }
    }
    Ok(Caller {
        name: format!("oidc:{}", user.subject.replace(char::is_control, " ")),
        operator: user.is_operator,
        teams,
        writer: None,
    })
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?;
    let (scheme, token) = str::from_utf8(value.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
