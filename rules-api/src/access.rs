//! Who may call a route, and the check that every request passes through.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    RequestExt,
    extract::{RawPathParams, Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use databus_model::{Name, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Service, auth};

/// The operator may call every route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Needs no token.
    Public,
    /// Any valid token. The handler shows and changes only what the [`Caller`] may.
    Filtered,
    /// A viewer or an editor of the `{team}` in the path.
    Viewer,
    /// An editor of the `{team}` in the path.
    Editor,
    Operator,
}

/// Who a token stands for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// The author of its changes.
    pub name: String,
    pub operator: bool,
    pub teams: BTreeMap<Name, Role>,
}

impl Access {
    pub fn described(self) -> &'static str {
        match self {
            Self::Public => "anyone, without a token",
            Self::Filtered => "any token, for what its teams may see and do",
            Self::Viewer => "the team's viewers and editors",
            Self::Editor => "the team's editors",
            Self::Operator => "the operator",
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
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if access == Access::Public {
        return Ok(next.run(request).await);
    }
    let caller = auth::identify(&service, request.headers()).await?;
    match access {
        Access::Public | Access::Filtered => {}
        Access::Viewer => caller.require(Role::Viewer, &team_in_path(&mut request).await?)?,
        Access::Editor => caller.require(Role::Editor, &team_in_path(&mut request).await?)?,
        Access::Operator => caller.require_operator("do this")?,
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn team_in_path(request: &mut Request) -> Result<Name, Problem> {
    let unreadable = |error: String| Problem::new(StatusCode::BAD_REQUEST, error);
    let parameters = request.extract_parts::<RawPathParams>().await;
    let parameters = parameters.map_err(|error| unreadable(error.body_text()))?;
    let team = parameters.iter().find(|(name, _)| *name == "team");
    let team = team.map_or("", |(_, team)| team).parse::<Name>();
    team.map_err(|error| unreadable(error.to_string()))
}
