//! Requests to the API, with its problems turned into messages.

use std::time::Duration;

use anyhow::Context;
use databus_api::{Mistake, Problem};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::exit::Invalid;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for the server to compile a large plugin.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

/// Where the API is. Flatten it into a command's arguments.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The address of the API
    #[arg(
        long,
        global = true,
        env = "DATABUS_URL",
        default_value = "http://127.0.0.1:7070"
    )]
    pub url: String,
    /// The bearer token
    #[arg(long, global = true, env = "DATABUS_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
}

impl Api {
    pub fn new(server: &Server) -> anyhow::Result<Self> {
        let url = &server.url;
        let base = Url::parse(url).ok().filter(|base| base.scheme() == "http");
        let base = base.ok_or_else(|| {
            Invalid(format!(
                "{url:?} is not the API's address: write http://HOST:PORT"
            ))
        })?;
        let token = server.token.as_deref().map(str::trim);
        let http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REPLY_TIMEOUT);
        Ok(Self {
            http: http.build()?,
            base,
            token: token.map(str::to_owned),
        })
    }

    /// `path` is what follows `/api/v1/`. Pass the request to [`Api::send`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let base = self.base.as_str().trim_end_matches('/');
        let request = self.http.request(method, format!("{base}/api/v1/{path}"));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(self.request(Method::GET, path)).await
    }

    /// A request that the API calls invalid fails with [`Invalid`].
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.send_documents(request, |_| None).await
    }

    /// The same, where `place` can point into the user's files.
    pub async fn send_documents<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        place: impl Fn(&Mistake) -> Option<Invalid>,
    ) -> anyhow::Result<T> {
        let base = &self.base;
        let response = request.send().await.map_err(|error| {
            let error = anyhow::Error::from(error);
            let cause = error.root_cause();
            anyhow::anyhow!(
                "no answer from {base}: {cause}. Start `databus serve`, or set DATABUS_URL"
            )
        })?;
        let status = response.status();
        let foreign = || format!("{base} answered {status}, but not as the Databus API does");
        if status.is_success() {
            return response.json().await.with_context(foreign);
        }
        let Problem {
            detail, mistake, ..
        } = response.json().await.with_context(foreign)?;
        if let Some(placed) = mistake.as_deref().and_then(place) {
            return Err(placed.into());
        }
        Err(match status {
            StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY => Invalid(detail).into(),
            StatusCode::UNAUTHORIZED => {
                anyhow::anyhow!("{detail}. Set DATABUS_TOKEN to the operator's token")
            }
            _ => anyhow::Error::msg(detail),
        })
    }
}
