//! Tries every route of the table with every kind of token.
//!
//! What a role allows is worked out here from a route's method and path, and not read from the
//! table. A new route is covered as it is, unless it is one of the exceptions in [`needed`].

use std::time::Duration;

use databus_store::Token;
use databus_testkit::Kafka;
use jiff::Timestamp;

use super::{kafka::aside, *};
use crate::{auth::hash_of, route::Route, routes};

/// How long a reply that streams is listened to.
const LISTENING: Duration = Duration::from_millis(300);
/// Nobody is shown these, the operator included.
const SECRETS: [&str; 3] = ["secret-password", "secret-value", "secret-key"];

/// Who sends a request. Each may do all that the one before may do to team `alpha`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Sender {
    /// With no token, or one that does not count.
    Anyone,
    /// A writer of team `alpha`, who is the exception: it alone may send events.
    Writer,
    /// An editor of team `beta`.
    Stranger,
    Viewer,
    Editor,
    Operator,
}

/// The least that a route may be called with.
fn needed(route: &Route) -> Sender {
    let (reads, path) = (route.method == Method::GET, &*route.path);
    let last = path.rsplit('/').next().unwrap();
    let is_under = |start: &str| path.starts_with(&format!("/api/v1/{start}"));
    let is_document = path.matches('/').count() == 4;
    match last {
        "healthz" | "readyz" | "openapi.json" | "docs" | "schema.json" | "sign-in" => {
            Sender::Anyone
        }
        _ if route.method == Method::OPTIONS => Sender::Anyone,
        "whoami" => Sender::Writer,
        "metrics" => Sender::Operator,
        // These send a body, and change nothing.
        "diff" | "preview" | "explain" | "test" => Sender::Viewer,
        "apply" | "delete" => Sender::Editor,
        "tokens" if reads => Sender::Editor,
        "tokens" => Sender::Operator,
        _ if is_under("teams/{team}") && reads => Sender::Viewer,
        _ if is_under("teams/{team}") && !is_document && !is_under("teams/{team}/rollback") => {
            Sender::Editor
        }
        _ if !reads => Sender::Operator,
        "history" => Sender::Operator,
        _ if is_under("sources/{name}/dead-letters") => Sender::Operator,
        _ if path.contains("{name}") => Sender::Viewer,
        _ => Sender::Stranger,
    }
}

/// Team `alpha` has one of each kind, named `x`. Words that start with `alpha` are only for it.
struct World {
    operator: Server,
    documents: Value,
    brokers: String,
}

impl World {
    async fn new() -> Self {
        let (operator, topic) = (Server::start().await, Kafka::a().fresh("alpha-events"));
        aside(|| drop(topic.create(1)));
        let team = "alpha".parse().unwrap();
        let digest = operator.store.upload_code(&team, b"unused").await.unwrap();
        let brokers = topic.kafka.brokers;
        let login = json!({"username": "operator-login", "password": SECRETS[0]});
        let masked = json!({"plugin": "builtin/mask", "config": {
            "fields": ["$.operator_field"], "hash_key": SECRETS[2].repeat(4),
        }});
        let documents = json!([
            {"kind": "Team", "name": "alpha", "groups": {"viewer": ["alpha-group"]}},
            {"kind": "Team", "name": "beta"},
            {"kind": "Source", "name": "x", "kafka": {"brokers": brokers}, "topics": [topic.name],
             "teams": ["alpha"]},
            {"kind": "Source", "name": "shared", "kafka": {"brokers": brokers}, "topics": ["in"],
             "teams": [{"name": "alpha", "when": "$.app == 'alpha-app'"},
                       {"name": "beta", "when": "$.app == 'beta-app'", "steps": [masked]}]},
            {"kind": "Destination", "name": "x", "kafka": {"brokers": brokers, "sasl": login},
             "teams": ["alpha"]},
            {"kind": "Plugin", "team": "alpha", "name": "x", "digest": digest},
            {"kind": "Value", "team": "alpha", "name": "x", "value": SECRETS[1], "secret": true},
            {"kind": "Value", "team": "beta", "name": "own", "value": "beta-value"},
            Self::rule(),
        ]);
        operator.ok("POST apply", &documents).await;
        Self {
            operator,
            documents,
            brokers,
        }
    }

    fn rule() -> Value {
        json!({"kind": "Rule", "team": "alpha", "name": "x", "source": "x",
               "when": "$.a == 'alpha-condition'", "to": [{"destination": "x", "topic": "alpha.out"}]})
    }

    /// Each with a description, and who it counts as.
    async fn tokens(&self) -> Vec<(&'static str, Option<String>, Sender)> {
        let made = async |team, role| Some(self.operator.as_team(team, role).await.token);
        let revoked = made("alpha", "editor").await;
        let id = &self.operator.get("teams/alpha/tokens").await[0]["id"];
        self.operator
            .ok(&format!("DELETE teams/alpha/tokens/{}", text(id)), "")
            .await;
        let expired = Token {
            id: "0".parse().unwrap(),
            team: "alpha".parse().unwrap(),
            role: Role::Editor,
            source: None,
            name: None,
            author: "operator".to_owned(),
            created_at: Timestamp::UNIX_EPOCH,
            expires_at: Timestamp::now(),
        };
        let old = "databus_old".to_owned();
        self.operator
            .store
            .add_token(&hash_of(&old), &expired)
            .await
            .unwrap();
        vec![
            ("no token", None, Sender::Anyone),
            (
                "a made-up token",
                Some("databus_made-up".to_owned()),
                Sender::Anyone,
            ),
            ("a revoked token", revoked, Sender::Anyone),
            ("an expired token", Some(old), Sender::Anyone),
            (
                "a writer's token",
                made("alpha", "writer").await,
                Sender::Writer,
            ),
            (
                "another team's token",
                made("beta", "editor").await,
                Sender::Stranger,
            ),
            (
                "a viewer's token",
                made("alpha", "viewer").await,
                Sender::Viewer,
            ),
            (
                "an editor's token",
                made("alpha", "editor").await,
                Sender::Editor,
            ),
            (
                "the operator's token",
                Some(TOKEN.to_owned()),
                Sender::Operator,
            ),
        ]
    }

    /// What no reply to this sender may hold, unless the request held it.
    fn hidden_from(&self, sender: Sender) -> Vec<&str> {
        let operators = [&*self.brokers, "operator-login", "operator_field"];
        let hidden = match sender {
            Sender::Anyone | Sender::Writer => {
                [&operators[..], &["alpha-", "alpha.", "beta-"]].concat()
            }
            Sender::Stranger => [&operators[..], &["alpha", "alpha-", "alpha."]].concat(),
            Sender::Viewer | Sender::Editor => [&operators[..], &["beta"]].concat(),
            Sender::Operator => Vec::new(),
        };
        [&hidden[..], &SECRETS].concat()
    }

    /// Changes with each revision and each token.
    async fn last_change(&self) -> i64 {
        self.operator.store.audit(None, i64::MAX, 1).await.unwrap()[0].id
    }

    /// Returns the status and the body.
    async fn send(&self, route: &Route, token: Option<&str>) -> (u16, String) {
        let url = format!("{}{}", self.operator.url, path_of(route));
        let mut request = self.operator.http.request(route.method.clone(), url);
        if route.method != Method::GET {
            request = request.json(&body_of(route));
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await.unwrap();
        let is_stream = response.content_length().is_none();
        let mut body = Vec::new();
        let reading = async {
            while let Some(chunk) = response.chunk().await.unwrap() {
                body.extend(chunk);
            }
        };
        tokio::select! {
            () = reading => {}
            () = tokio::time::sleep(LISTENING), if is_stream => {}
        }
        (
            response.status().as_u16(),
            String::from_utf8_lossy(&body).into(),
        )
    }
}

fn path_of(route: &Route) -> String {
    let path = route.path.replace("{team}", "alpha").replace("{name}", "x");
    let path = path.replace("{source}", "x");
    let parts = path.split('/');
    Vec::from_iter(parts.map(|part| if part.starts_with('{') { "1" } else { part })).join("/")
}

/// One that would change something, if the sender were let through.
fn body_of(route: &Route) -> Value {
    let mut changed = World::rule();
    changed["when"] = json!("$.changed == true");
    match (route.path.rsplit('/').next().unwrap(), route.kind) {
        ("apply" | "diff", _) => json!([changed]),
        ("delete", _) => json!([{"kind": "Rule", "team": "alpha", "name": "x"}]),
        ("explain", _) => json!({"event": {"a": 1}}),
        ("test", _) => json!({"tests": [{"event": {"a": 1}, "expect": "delivered"}]}),
        ("tokens", _) => json!({"role": "editor"}),
        ("replays", _) => json!({"from": "earliest"}),
        ("{name}", Some(Kind::Rule)) | ("preview", _) => changed,
        ("{name}", Some(Kind::Value)) => json!({"value": 1}),
        _ => json!({}),
    }
}

#[tokio::test]
async fn every_route_gives_each_token_exactly_what_its_role_allows() {
    let world = World::new().await;
    let (tokens, mut faults) = (world.tokens().await, Vec::new());
    for route in routes::table() {
        let (needed, asked) = (
            needed(&route),
            format!("{}{}", path_of(&route), body_of(&route)),
        );
        for &(described, ref token, sender) in &tokens {
            let before = world.last_change().await;
            let (status, body) = world.send(&route, token.as_deref()).await;
            let has_changed = world.last_change().await != before;
            let mut fault = |what: &str| {
                let Route { method, path, .. } = &route;
                faults.push(format!(
                    "{method} {path} with {described} {what}: {status} {body:.300}"
                ));
            };

            // What is not granted looks as if it did not exist.
            let is_unseen = sender == Sender::Stranger && !route.path.contains("{team}");
            let sends = sender == Sender::Writer && route.path.contains("/ingest/");
            match status {
                200 if sends => {}
                _ if sends => fault("cannot send"),
                401 if sender == Sender::Anyone && sender < needed => {}
                403 if sender != Sender::Anyone && sender < needed => {}
                404 if is_unseen && needed == Sender::Viewer => {}
                _ if sender < needed => fault("is not refused as it should be"),
                401 | 403 | 500.. => fault("is refused, or fails"),
                _ => {}
            }
            if has_changed && (sender < needed || sender < Sender::Editor) {
                fault("changes something");
            }
            for hidden in world.hidden_from(sender) {
                if body.contains(hidden) && !asked.contains(hidden) {
                    fault(&format!("shows {hidden:?}"));
                }
            }
            if has_changed {
                world.operator.ok("POST apply", &world.documents).await;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
