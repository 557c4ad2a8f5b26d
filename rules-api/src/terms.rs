//! What a request says about how to make a change: its options, and the state that it expects.

use std::time::Duration;

use axum::{
    extract::{FromRequestParts, Query},
    http::{HeaderMap, header, request::Parts},
};
use databus_model::Revision;
use databus_store::{Edit, Precondition};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Caller, Problem, wait};

pub struct Terms {
    pub caller: Caller,
    pub wait: Option<Duration>,
    /// With nothing to put or delete yet.
    pub edit: Edit,
}

#[derive(Deserialize, JsonSchema)]
pub struct Waiting {
    /// Answer once the routers run the change, or after this long, such as `30s`.
    #[serde(default, deserialize_with = "wait::duration")]
    #[schemars(with = "Option<String>")]
    pub wait: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// Allow removing a lane that is behind.
    #[serde(default)]
    discard_backlog: bool,
    /// Check the change and say what it would do, but store nothing.
    #[serde(default)]
    dry_run: bool,
    /// Refuse the change if a later revision touched any of its resources.
    unchanged_since: Option<Revision>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Pruning {
    /// Also delete the other rules of the teams that have rules, values or plugins in the body.
    /// A team's other values, or plugins, go only if the body has one of that kind.
    #[serde(default)]
    pub prune: bool,
}

impl<S: Send + Sync> FromRequestParts<S> for Terms {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller: &Caller = parts.extensions.get().expect("the route is not public");
        let Query(Waiting { wait }) =
            Query::try_from_uri(&parts.uri).map_err(Problem::unreadable)?;
        let Query::<Options>(options) =
            Query::try_from_uri(&parts.uri).map_err(Problem::unreadable)?;
        Ok(Self {
            edit: Edit {
                author: caller.name.clone(),
                by_a_team: !caller.operator,
                discard_backlog: options.discard_backlog,
                dry_run: options.dry_run,
                precondition: precondition(&parts.headers, options.unchanged_since)?,
                ..Edit::default()
            },
            wait: wait.filter(|_| !options.dry_run),
            caller: caller.clone(),
        })
    }
}

fn precondition(
    headers: &HeaderMap,
    since: Option<Revision>,
) -> Result<Option<Precondition>, Problem> {
    let list = |name| {
        let lines = headers.get_all(name).iter();
        let lines = lines.map(|line| line.to_str().unwrap_or_default());
        Vec::from_iter(lines.flat_map(|line| line.split(',')).map(str::trim))
    };
    // A proxy that compresses marks a tag as weak. It still names the revision.
    let revision = |tag: &&str| tag.trim_start_matches("W/").trim_matches('"').parse().ok();
    let (matching, not_matching) = (list(header::IF_MATCH), list(header::IF_NONE_MATCH));
    match (&matching[..], &not_matching[..], since) {
        ([], [], since) => Ok(since.map(Precondition::UnchangedSince)),
        ([], ["*"], None) => Ok(Some(Precondition::Absent)),
        (["*"], [], None) => Ok(Some(Precondition::Exists)),
        (tags, [], None) => {
            let revisions = tags.iter().filter_map(revision).map(Revision);
            Ok(Some(Precondition::At(revisions.collect())))
        }
        _ => Err(Problem::unreadable(
            "give only one of If-Match, `If-None-Match: *` and `unchanged_since`",
        )),
    }
}
