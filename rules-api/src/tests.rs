//! The API over HTTP. The tests play the routers, by writing their reports.

mod edits;
mod history;
mod kafka;
mod oidc;
mod protocol;
mod roles;
mod routers;
mod teams;

use std::sync::Arc;

use databus_model::*;
use databus_plugin_host::{Host, Options};
use databus_store::Store;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::{Oidc, OperatorToken, Service};

const TOKEN: &str = "sesame";
const BASE: &str = "[
    {kind: Team, name: t},
    {kind: Source, name: s, kafka: {brokers: 'b:1'}, topics: [in], teams: [t]},
    {kind: Destination, name: d, kafka: {brokers: 'b:1'}, teams: [t]},
    {kind: Rule, team: t, name: r, source: s, to: [{destination: d, topic: t.x}]},
]";
const RULE: &str = "teams/t/rules/r";

/// At revision 1, which holds [`BASE`].
#[derive(Clone)]
struct Server {
    url: String,
    /// What its requests are sent with: at first, the operator's.
    token: String,
    store: Store,
    http: reqwest::Client,
    _folder: Arc<TempDir>,
}

impl Server {
    async fn start() -> Self {
        Self::trusting(None).await
    }

    async fn trusting(oidc: Option<Oidc>) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::open(&format!("sqlite://{}/db", folder.path().display()))
            .await
            .unwrap();
        let service = Service {
            store: store.clone(),
            host: Host::new(Options::default()).unwrap(),
            token: OperatorToken::new(TOKEN),
            metrics_token: None,
            oidc,
            check_sinks: |_, _| Ok(()),
            open_format: |_| Box::new(|_| None),
            inspect: |_, _| Box::pin(async { Err("these tests link no sinks".into()) }),
            metrics: Box::new(String::new),
            router_ready: None,
            serves_api: true,
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            token: TOKEN.to_owned(),
            store,
            http: reqwest::Client::new(),
            _folder: Arc::new(folder),
        };
        tokio::spawn(service.serve(listener, None, std::future::pending()));
        server.ok("POST apply", BASE).await;
        server
    }

    fn with_token(&self, token: &str) -> Self {
        let token = token.to_owned();
        Self {
            token,
            ..self.clone()
        }
    }

    /// With a new token of the team's.
    async fn as_team(&self, team: &str, role: &str) -> Self {
        let line = format!("POST teams/{team}/tokens");
        self.with_token(text(&self.ok(&line, json!({"role": role})).await["token"]))
    }

    /// `line` is a method and a path under `/api/v1/`.
    fn request(&self, line: &str, body: impl Into<reqwest::Body>) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("{}/api/v1/{path}", self.url);
        let request = self.http.request(method.parse::<Method>().unwrap(), url);
        request
            .bearer_auth(&self.token)
            .header("content-type", "application/json")
            .body(body)
    }

    async fn ok(&self, line: &str, body: impl ToString) -> Value {
        let (status, answer) = answer(self.request(line, body.to_string())).await;
        assert_eq!(status, 200, "{line}: {answer}");
        answer
    }

    async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), "").await
    }

    /// Expects a problem with this status, whose detail holds `words`.
    async fn refused(&self, line: &str, body: impl ToString, status: u16, words: &str) -> Value {
        let (found, problem) = answer(self.request(line, body.to_string())).await;
        assert_eq!(found, status, "{line}: {problem}");
        assert!(
            text(&problem["detail"]).contains(words),
            "{line}: {problem}"
        );
        problem
    }
}

/// Checks on the way that every error is a problem.
async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, kind) = (
        response.status().as_u16(),
        response.headers()["content-type"].clone(),
    );
    let body: Value = response.json().await.unwrap();
    if status >= 400 {
        assert_eq!(
            (kind.to_str().unwrap(), &body["status"]),
            ("application/problem+json", &json!(status))
        );
    }
    (status, body)
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

/// The body of a rule on source `s`, with these fields changed.
fn rule(fields: Value) -> Value {
    let mut rule = json!({"source": "s", "to": [{"destination": "d", "topic": "t.x"}]});
    rule.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    rule
}
