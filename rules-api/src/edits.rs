//! Requests that change resources. Each is checked, stored as one revision, and waited for if asked.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use databus_model::{Key, Resource, Revision, Role, parse_document_for, parse_documents};
use databus_store::{Applied, Change, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Service, Shared, blocking, check, inspect,
    request::{Documents, Named, OneDocument, Text},
    terms::{Pruning, Terms, Waiting},
    wait,
};

/// How often an edit is checked afresh because something that it uses changed meanwhile.
const ATTEMPTS: usize = 10;

/// The answer to a change. Unless it was a dry run it is stored, whatever else this says.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub revision: Revision,
    pub changes: Vec<Change>,
    /// Why the routers did not come to run it within `wait`. The status is then 202.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

type Outcome = Result<Receipt, Problem>;

pub async fn apply(
    State(service): Shared,
    Query(pruning): Query<Pruning>,
    mut terms: Terms,
    Text(body): Documents,
) -> Outcome {
    terms.edit.put = read_documents(body).await?;
    terms.edit.prune = pruning.prune;
    carry_out(&service, terms).await
}

pub async fn put(
    State(service): Shared,
    Named(key): Named,
    mut terms: Terms,
    Text(body): OneDocument,
) -> Outcome {
    terms.edit.put = vec![blocking(move || Ok(parse_document_for(&key, &body)?)).await?];
    carry_out(&service, terms).await
}

pub async fn delete(State(service): Shared, Named(key): Named, mut terms: Terms) -> Outcome {
    terms.edit.delete = vec![key];
    carry_out(&service, terms).await
}

pub async fn delete_many(
    State(service): Shared,
    mut terms: Terms,
    Json(keys): Json<Vec<Key>>,
) -> Outcome {
    terms.edit.delete = Vec::from_iter(BTreeSet::from_iter(keys));
    carry_out(&service, terms).await
}

pub async fn set_paused<const PAUSED: bool>(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Query(Waiting { wait }): Query<Waiting>,
) -> Outcome {
    let store = &service.store;
    let applied = store.set_paused(&rule, PAUSED, &caller.name).await?;
    Ok(receipt(&service, &caller, applied, wait).await)
}

pub async fn read_documents(body: String) -> Result<Vec<Resource>, Problem> {
    let documents = blocking(move || Ok(parse_documents(&body)?)).await?;
    if documents.is_empty() {
        return Err(Problem::invalid("the request holds no documents"));
    }
    Ok(documents.into_iter().map(|each| each.resource).collect())
}

pub async fn carry_out(service: &Arc<Service>, terms: Terms) -> Outcome {
    let Terms { caller, wait, edit } = terms;
    let put = edit.put.iter().map(Resource::key);
    for key in put.chain(edit.delete.iter().cloned()) {
        caller.require_for(Role::Editor, &key)?;
    }
    for _ in 0..ATTEMPTS {
        let plan = service.store.plan(edit.clone()).await?;
        let checker = service.clone();
        let plan = blocking(move || check::plan(&checker, plan)).await?;
        let warnings = inspect::plan(service, &plan).await?;
        let mut receipt = match service.store.commit(plan).await {
            Err(Error::Stale) => continue,
            applied => receipt(service, &caller, applied?, wait).await,
        };
        let told = warnings.into_iter().map(|warning| caller.reason(warning));
        receipt.warnings.extend(told);
        return Ok(receipt);
    }
    Err(Error::Stale.into())
}

pub async fn receipt(
    service: &Service,
    caller: &Caller,
    applied: Applied,
    wait: Option<Duration>,
) -> Receipt {
    let waited = match wait {
        Some(patience) => wait::until_running(&service.store, caller, &applied, patience).await,
        None => Ok(Vec::new()),
    };
    let told = |reason| caller.reason(reason);
    Receipt {
        revision: applied.revision,
        changes: applied.changes,
        pending: waited.as_ref().err().cloned().map(told),
        warnings: waited.into_iter().flatten().map(told).collect(),
    }
}

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        let status = match self.pending {
            Some(_) => StatusCode::ACCEPTED,
            None => StatusCode::OK,
        };
        (status, Json(self)).into_response()
    }
}
