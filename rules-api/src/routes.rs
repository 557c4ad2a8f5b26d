//! The table of routes. The router, the access check and the OpenAPI document all come from it.

use databus_model::Kind;

use crate::{
    access::Access::{self, Editor, Filtered, Operator, Public, Scraper, Viewer, Writer},
    auth, dead_letters, diff, edits, health, history, ingest, inspect,
    oidc::sign_in,
    openapi, plugins, replays, resources,
    route::{Route, Routes},
    status, timeline, tokens, top,
    trial::{explain, latest, preview, schema, suite, tap},
};

const API: &str = "/api/v1";

pub fn table() -> Vec<Route> {
    let own = [
        of_every_server(),
        across_teams(),
        of_a_team(),
        of_a_source(),
        of_a_destination(),
        of_a_plugin(),
        of_a_rule(),
    ];
    let groups = Kind::ALL.into_iter().flat_map(of_any_kind).chain(own);
    groups.flat_map(|routes| routes.all).collect()
}

#[rustfmt::skip]
pub fn of_every_server() -> Routes {
    Routes::under("", None)
        .add("GET /healthz", Public, health::alive, "Whether the process runs")
        .add("GET /readyz", Public, health::ready, "Whether it can do its work")
        .add("GET /metrics", Scraper, health::metrics, "Metrics for Prometheus")
}

#[rustfmt::skip]
fn across_teams() -> Routes {
    Routes::under(API, None)
        .add("GET /openapi.json", Public, openapi::get, "This document")
        .add("GET /docs", Public, openapi::page, "This document, as a page")
        .add("GET /schema.json", Public, openapi::schema, "A JSON Schema of documents, for editors")
        .add("GET /sign-in", Public, sign_in::describe, "How a browser signs in with OIDC")
        .add("POST /sign-in", Public, sign_in::finish, "Trade an OIDC authorization code for a token")
        .add("GET /whoami", Filtered, auth::whoami, "Who the token stands for")
        .add("GET /audit", Filtered, history::audit, "List who did what, newest first")
        .add("POST /diff", Filtered, diff::compare, "Show what applying documents would change")
        .add("POST /apply", Filtered, edits::apply, "Store documents, all or none")
        .add("POST /delete", Filtered, edits::delete_many, "Delete resources, all or none")
        .add("GET /status", Filtered, status::get, "How rules, sources and routers are doing")
        .add("GET /top", Filtered, top::get, "Live rates of rules and sources")
        .add("GET /replays", Filtered, replays::running, "List the replays that are running")
        .add("POST /ingest/{source}", Writer, ingest::post, "Send events to a source")
        .add("OPTIONS /ingest/{source}", Public, ingest::cors::preflight, "Whether a page may send")
}

#[rustfmt::skip]
fn of_a_team() -> Routes {
    under_one(Kind::Team)
        .add("GET /status", Viewer, status::get, "How a team's rules are doing")
        .add("GET /top", Viewer, top::get, "Live rates of a team's rules")
        .add("GET /audit", Viewer, history::audit, "List who did what in a team, newest first")
        .add("POST /tokens", Operator, tokens::create, "Make a token")
        .add("GET /tokens", Editor, tokens::list, "List a team's tokens")
        .add("DELETE /tokens/{id}", Editor, tokens::revoke, "Revoke a token")
        .add("POST /code", Editor, plugins::upload, "Upload code for a Plugin document to name")
}

#[rustfmt::skip]
fn of_a_source() -> Routes {
    under_one(Kind::Source)
        .add("GET /schema", Filtered, schema::get, "The fields of a source's latest events")
        .add("GET /sample", Filtered, latest::get, "A source's latest events")
        .add("GET /rule-dead-letters", Filtered, dead_letters::of_rules::list, "List the dead letters of a source's rules")
        .add("GET /tap", Filtered, tap::source, "A live sample of a source")
        .add("GET /dead-letters", Operator, dead_letters::list, "List undecodable events")
        .add("GET /dead-letters/{id}", Operator, dead_letters::get, "Show an undecodable event")
}

#[rustfmt::skip]
fn of_a_destination() -> Routes {
    under_one(Kind::Destination)
        .add("POST /check", Operator, inspect::destination, "Try a destination and its tables")
}

#[rustfmt::skip]
fn of_a_plugin() -> Routes {
    under_one(Kind::Plugin)
        .add("GET", Viewer, plugins::get, "Show a plugin's versions")
        .add("PUT", Editor, plugins::push, "Upload a plugin's next version")
        .add("DELETE", Editor, plugins::delete, "Delete a plugin, or one version")
        .add("GET /logs", Viewer, plugins::logs, "Show what a plugin logged")
}

#[rustfmt::skip]
fn of_a_rule() -> Routes {
    under_one(Kind::Rule)
        .add("GET /status", Viewer, status::get, "How a rule is doing")
        .add("GET /top", Viewer, top::get, "A rule's live rates")
        .add("GET /timeline", Viewer, timeline::get, "A rule's recent rates and lag, oldest first")
        .add("POST /preview", Viewer, preview::run, "Try a rule, or a draft, on the latest events")
        .add("POST /explain", Viewer, explain::run, "Decide each clause of a rule on one event")
        .add("POST /test", Viewer, suite::run, "Run a rule's unit tests")
        .add("GET /tap", Viewer, tap::rule, "A live sample of a rule's output")
        .add("POST /pause", Editor, edits::set_paused::<true>, "Pause a rule")
        .add("POST /resume", Editor, edits::set_paused::<false>, "Resume a rule")
        .add("GET /replays", Viewer, replays::list, "List a rule's replays")
        .add("POST /replays", Editor, replays::start, "Start a replay")
        .add("GET /replays/{id}", Viewer, replays::get, "Show a replay")
        .add("DELETE /replays/{id}", Editor, replays::cancel, "Cancel a replay")
        .add("GET /dead-letters", Viewer, dead_letters::list, "List a rule's dead letters")
        .add("GET /dead-letters/{id}", Viewer, dead_letters::get, "Show a dead letter")
        .add("POST /redrive", Editor, replays::redrive, "Send the dead letters through again")
}

#[rustfmt::skip]
fn of_any_kind(kind: Kind) -> Vec<Routes> {
    let (read, past, change) = match kind {
        Kind::Team => (Viewer, Viewer, Operator),
        Kind::Source | Kind::Destination => (Filtered, Operator, Operator),
        Kind::Plugin | Kind::Value | Kind::Rule => (Viewer, Viewer, Editor),
    };
    let mut one = under_one(kind)
        .add("GET /history", past, history::versions, "List a KIND's versions, newest first")
        .add("POST /rollback", change, history::roll_back, "Put a KIND back as it was");
    if kind != Kind::Plugin {
        one = one
            .add("GET", read, resources::get, "Show a KIND")
            .add("PUT", change, edits::put, "Store a KIND")
            .add("DELETE", change, edits::delete, "Delete a KIND");
    }
    let mut groups = vec![list(kind, None, Filtered, "List KINDs"), one];
    if kind.belongs_to_a_team() {
        groups.push(list(kind, Some("{team}"), Viewer, "List a team's KINDs"));
    }
    groups
}

fn list(kind: Kind, team: Option<&str>, access: Access, summary: &str) -> Routes {
    let routes = Routes::under(format!("{API}/{}", path_of(kind, team)), Some(kind));
    match kind {
        Kind::Plugin => routes.add("GET", access, plugins::list, summary),
        _ => routes.add("GET", access, resources::list, summary),
    }
}

fn under_one(kind: Kind) -> Routes {
    let list = path_of(kind, kind.belongs_to_a_team().then_some("{team}"));
    let name = if kind == Kind::Team { "team" } else { "name" };
    Routes::under(format!("{API}/{list}/{{{name}}}"), Some(kind))
}

/// Where the resources of a kind are, after `/api/v1/`: one team's, or all.
pub fn path_of(kind: Kind, team: Option<&str>) -> String {
    match team {
        Some(team) => format!("teams/{team}/{}s", kind.noun()),
        None => format!("{}s", kind.noun()),
    }
}
