//! Makes, lists and revokes a team's tokens.

use std::time::Duration;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use databus_model::{Key, Kind, Name, Role};
use databus_store::Token;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Shared,
    auth::{hash_of, random_token},
    page::{After, Page, PageRequest},
    parse_duration,
    request::{Id, Named},
    resources::{require_team, source_of},
};

const DAY: u64 = 24 * 3600;
const DEFAULT_LIFE: Duration = Duration::from_secs(90 * DAY);
const LONGEST_LIFE_IN_DAYS: u64 = 3650;
const ID_DIGITS: usize = 12;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub role: Role,
    /// The only one that a writer may send to. By default it may to those that its team reads whole.
    pub source: Option<Name>,
    /// Says who or what uses it.
    pub name: Option<Name>,
    /// Such as `12h` or `365d`. The default is `90d`.
    pub expires_in: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// The bearer token, which is never shown again.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

pub async fn create(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(team): Named,
    Json(request): Json<TokenRequest>,
) -> Result<Json<NewToken>, Problem> {
    let life = request
        .expires_in
        .as_deref()
        .map(parse_duration)
        .transpose();
    let life = life.map_err(Problem::invalid)?.unwrap_or(DEFAULT_LIFE);
    if life.is_zero() || life.as_secs() > LONGEST_LIFE_IN_DAYS * DAY {
        let detail = format!("`expires_in` must be over zero, and at most {LONGEST_LIFE_IN_DAYS}d");
        return Err(Problem::invalid(detail));
    }
    if let Some(name) = &request.source {
        let source = source_of(&service.store, &Key::global(Kind::Source, name)).await?;
        if request.role != Role::Writer || source.grant(&team.name).is_none() {
            let detail = format!("`source` is for a writer whose team is granted source {name}");
            return Err(Problem::invalid(detail));
        }
    }
    let failed = |error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error);
    let token = random_token().map_err(failed)?;
    let (hash, now) = (hash_of(&token), Timestamp::now());
    let id = format!("{hash:.ID_DIGITS$}").parse();
    let details = Token {
        id: id.expect("hexadecimal digits make a name"),
        team: team.name,
        role: request.role,
        source: request.source,
        name: request.name,
        author: caller.name,
        created_at: now,
        expires_at: now + life,
    };
    service.store.add_token(&hash, &details).await?;
    Ok(Json(NewToken { token, details }))
}

pub async fn list(
    State(service): Shared,
    Named(team): Named,
    Query(page): Query<PageRequest<After>>,
) -> Result<Page<Token>, Problem> {
    require_team(&service.store, &team.name).await?;
    let (store, after) = (&service.store, page.after.unwrap_or_default().0);
    let tokens = store
        .tokens(&team.name, &after, page.limit.to_read())
        .await?;
    Ok(Page::of(tokens, page.limit, |token| token.id.clone()))
}

pub async fn revoke(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(team): Named,
    Path(Id { id }): Path<Id<Name>>,
) -> Result<Json<Token>, Problem> {
    let store = &service.store;
    Ok(Json(
        store.revoke_token(&team.name, &id, &caller.name).await?,
    ))
}
