//! Requests that change resources. Each is checked, stored as one revision, and waited for if asked.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use databus_model::{Key, Resource, Revision, parse_document_for, parse_documents};
use databus_store::{Applied, Change, Edit, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Problem, Service, Shared,
    access::Caller,
    blocking, check,
    request::{Documents, Named, OneDocument, Text},
    wait,
};

/// How often an edit is checked afresh because something that it uses changed meanwhile.
const ATTEMPTS: usize = 10;

/// The answer to a change. It is stored, whatever else this says.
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Answer once the routers run the change, or after this long, such as `30s`.
    #[serde(default, deserialize_with = "wait::duration")]
    #[schemars(with = "Option<String>")]
    pub wait: Option<Duration>,
    #[serde(default)]
    pub discard_backlog: bool,
    /// Of a plugin, when only that one is to be deleted.
    pub version: Option<u32>,
}

type Outcome = Result<Receipt, Problem>;

pub async fn apply(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Query(options): Query<Options>,
    Text(body): Documents,
) -> Outcome {
    let documents = blocking(move || Ok(parse_documents(&body)?)).await?;
    if documents.is_empty() {
        return Err(Problem::invalid("the request holds no documents"));
    }
    let put = documents.into_iter().map(|document| document.resource);
    edit(&service, caller, options, put.collect(), Vec::new()).await
}

pub async fn put(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(options): Query<Options>,
    Text(body): OneDocument,
) -> Outcome {
    let resource = blocking(move || Ok(parse_document_for(&key, &body)?)).await?;
    edit(&service, caller, options, vec![resource], Vec::new()).await
}

pub async fn delete(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(options): Query<Options>,
) -> Outcome {
    edit(&service, caller, options, Vec::new(), vec![key]).await
}

pub async fn delete_many(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Query(options): Query<Options>,
    Json(keys): Json<BTreeSet<Key>>,
) -> Outcome {
    edit(&service, caller, options, Vec::new(), Vec::from_iter(keys)).await
}

pub async fn set_paused<const PAUSED: bool>(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Query(options): Query<Options>,
) -> Outcome {
    let applied = service
        .store
        .set_paused(&rule, PAUSED, &caller.name)
        .await?;
    Ok(receipt(&service, applied, options.wait).await)
}

pub async fn edit(
    service: &Arc<Service>,
    caller: Caller,
    options: Options,
    put: Vec<Resource>,
    delete: Vec<Key>,
) -> Outcome {
    if options.version.is_some() {
        return Err(Problem::invalid(
            "`version` is only for deleting a plugin's version",
        ));
    }
    let edit = Edit {
        author: caller.name,
        put,
        delete,
        discard_backlog: options.discard_backlog,
    };
    for _ in 0..ATTEMPTS {
        let plan = service.store.plan(edit.clone()).await?;
        let checker = service.clone();
        let plan = blocking(move || check::plan(&checker, &plan).map(|()| plan)).await?;
        match service.store.commit(plan).await {
            Err(Error::Stale) => continue,
            applied => return Ok(receipt(service, applied?, options.wait).await),
        }
    }
    Err(Error::Stale.into())
}

pub async fn receipt(service: &Service, applied: Applied, wait: Option<Duration>) -> Receipt {
    let changed = applied
        .changes
        .iter()
        .filter(|change| change.outcome != databus_store::Outcome::Unchanged);
    tracing::info!(revision = %applied.revision, changed = changed.count(), "applied");
    let waited = match wait {
        Some(patience) => wait::until_running(&service.store, &applied, patience).await,
        None => Ok(Vec::new()),
    };
    Receipt {
        revision: applied.revision,
        changes: applied.changes,
        pending: waited.as_ref().err().cloned(),
        warnings: waited.unwrap_or_default(),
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
