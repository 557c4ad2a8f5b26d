//! Who may call a route, and the check that every request passes through.

mod addresses;
mod turns;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    RequestExt,
    extract::{MatchedPath, Query, RawPathParams, Request, State},
    http::{HeaderMap, HeaderValue, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use databus_model::{Key, Name, Resource, Role, RouterReport};
use databus_store::{Error, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Service, auth, openapi};
pub(crate) use addresses::hide;

/// The operator may call every route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Needs no token.
    Public,
    /// Any valid token. The handler shows and changes only what the [`Caller`] may.
    Filtered,
    /// A write-only token, which opens nothing else but `whoami`.
    Writer,
    /// A viewer or an editor of the `{team}` in the path.
    Viewer,
    /// An editor of the `{team}` in the path.
    Editor,
    Operator,
    /// The token for metrics, which needs no database.
    Scraper,
}

/// Who a token stands for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// The author of its changes.
    pub name: String,
    pub operator: bool,
    pub teams: BTreeMap<Name, Role>,
    #[serde(skip)]
    pub(crate) writer: Option<crate::ingest::Writer>,
}

impl Access {
    pub fn described(self) -> &'static str {
        match self {
            Self::Public => "anyone, without a token",
            Self::Filtered => "any token, for what its teams may see and do",
            Self::Writer => "writers' tokens",
            Self::Viewer => "the team's viewers and editors",
            Self::Editor => "the team's editors",
            Self::Operator => "the operator",
            Self::Scraper => "the token for metrics, and the operator",
        }
    }
}

impl Caller {
    pub(crate) fn may(&self, role: Role, team: &Name) -> bool {
        self.operator || self.teams.get(team) >= Some(&role)
    }

    /// Says the same whether or not the team exists.
    pub(crate) fn require(&self, role: Role, team: &Name) -> Result<(), Problem> {
        if self.may(role, team) {
            return Ok(());
        }
        Err(Problem::forbidden(format!(
            "{} is not among the {}s of team {team}: ask the operator",
            self.name,
            role.noun()
        )))
    }

    /// To see or change this resource's document in full.
    pub(crate) fn require_for(&self, role: Role, key: &Key) -> Result<(), Problem> {
        match &key.team {
            Some(team) => self.require(role, team),
            None => self.require_operator(&format!("change or compare {}", key.described())),
        }
    }

    /// Without secrets, and `None` if it is none of the caller's business.
    pub(crate) fn view(&self, resource: Resource) -> Option<Resource> {
        if self.operator {
            return Some(resource.redacted());
        }
        resource.seen_by(|team| self.teams.contains_key(team))
    }

    /// A router's or Kafka's own words, as the caller may read them.
    pub(crate) fn reason(&self, reason: String) -> String {
        if self.operator {
            return reason;
        }
        addresses::hide(&reason)
    }

    /// The running routers' reports. A team gets numbers in place of their hosts' names.
    pub(crate) async fn reports(&self, store: &Store) -> Result<Vec<RouterReport>, Error> {
        let mut reports = store.fresh_reports().await?;
        if !self.operator {
            for (number, report) in (1_u32..).zip(&mut reports) {
                report.router = number.to_string();
            }
        }
        Ok(reports)
    }

    pub(crate) fn require_operator(&self, what: &str) -> Result<(), Problem> {
        if self.operator {
            return Ok(());
        }
        Err(Problem::forbidden(format!("only the operator may {what}")))
    }
}

/// Runs before the body is read. Handlers find the [`Caller`] among the request's extensions.
pub async fn guard(
    State((service, access)): State<(Arc<Service>, Access)>,
    request: Request,
    next: Next,
) -> Response {
    if access == Access::Public
        || access == Access::Scraper && auth::is_scraper(&service, request.headers())
    {
        return next.run(request).await;
    }
    let caller = auth::identify(&service, request.headers()).await;
    let is_operator = caller.as_ref().is_ok_and(|caller| caller.operator);
    let answer = async {
        let caller = caller?;
        let request = admit(caller.clone(), access, request).await?;
        if access == Access::Writer {
            // Ingest bounds its requests by their memory, and many wait for Kafka at once.
            return Ok(next.run(request).await);
        }
        Ok::<_, Problem>(turns::in_turn(&caller, next.run(request)).await)
    };
    let response = answer.await.into_response();
    if Problem::has_private_cause(response.status()) && !is_operator {
        return Problem::without_cause(response.status()).into_response();
    }
    response
}

async fn admit(caller: Caller, access: Access, mut request: Request) -> Result<Request, Problem> {
    match access {
        Access::Writer if caller.writer.is_some() => {}
        Access::Writer => caller.require_operator("send events without a writer's token")?,
        _ if caller.writer.is_some() && request.uri().path() != "/api/v1/whoami" => {
            return Err(Problem::forbidden("a writer's token can only send events"));
        }
        Access::Public | Access::Filtered => {}
        Access::Viewer => caller.require(Role::Viewer, &team_in_path(&mut request).await?)?,
        Access::Editor => caller.require(Role::Editor, &team_in_path(&mut request).await?)?,
        Access::Operator | Access::Scraper => {
            let (method, path) = (request.method(), request.uri().path());
            caller.require_operator(&format!("call {method} {path}"))?;
        }
    }
    refuse_unknown_parameters(&request)?;
    assume_json(request.headers_mut());
    request.extensions_mut().insert(caller);
    Ok(request)
}

async fn team_in_path(request: &mut Request) -> Result<Name, Problem> {
    let parameters = request.extract_parts::<RawPathParams>().await;
    let parameters = parameters.map_err(Problem::unreadable)?;
    let team = parameters.iter().find(|(name, _)| *name == "team");
    let team = team.map_or("", |(_, team)| team);
    team.parse().map_err(Problem::unreadable)
}

/// `curl -d` calls every body a form, and no route takes one.
fn assume_json(headers: &mut HeaderMap) {
    let given = headers.get(CONTENT_TYPE);
    if given.is_none_or(|given| given == "application/x-www-form-urlencoded") {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
}

/// A misspelt `dry_run` must not be ignored.
fn refuse_unknown_parameters(request: &Request) -> Result<(), Problem> {
    let given = Query::<Vec<(String, String)>>::try_from_uri(request.uri());
    let route = request.extensions().get().map_or("", MatchedPath::as_str);
    for (name, _) in given.map_err(Problem::unreadable)?.0 {
        let known = openapi::query_parameters(request.method(), route);
        if !known.contains(&&*name) {
            let known = Some(known.join(", ")).filter(|known| !known.is_empty());
            let known = known.as_deref().unwrap_or("none");
            let detail = format!("unknown parameter {name:?}: this request takes {known}");
            return Err(Problem::unreadable(detail));
        }
    }
    Ok(())
}
