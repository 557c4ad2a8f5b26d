//! Requests to the API, with its problems turned into messages.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use databus_api::{Mistake, Problem};
use databus_model::Key;
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode, Url, header};
use serde::de::DeserializeOwned;

use crate::exit::Invalid;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for the server to compile a large plugin.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

const PAGE: usize = 1000;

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
    /// For https: trust the authorities in this PEM file, in place of the system's
    #[arg(long, global = true, value_name = "FILE", env = "DATABUS_CA")]
    pub ca: Option<PathBuf>,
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
        let base = Url::parse(url)
            .ok()
            .filter(|base| matches!(base.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            Invalid(format!(
                "{url:?} is not the API's address: write http://HOST:PORT or https://HOST"
            ))
        })?;
        let token = server.token.as_deref().map(str::trim);
        let mut http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REPLY_TIMEOUT);
        if base.scheme() == "http" {
            // Loading the system's certificates takes time, and fails where there are none.
            http = http.tls_certs_only([]);
        } else if let Some(file) = &server.ca {
            http = http.tls_certs_only(authorities(file)?);
        }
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

    /// The first `most` entries of a list, however many pages that takes.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        most: usize,
    ) -> anyhow::Result<Vec<T>> {
        self.list_after(path, None, most).await
    }

    /// The same for the entries that follow a resource.
    pub async fn list_after<T: DeserializeOwned>(
        &self,
        path: &str,
        after: Option<&Key>,
        most: usize,
    ) -> anyhow::Result<Vec<T>> {
        let mut entries = Vec::new();
        let after = after.map(|key| format!("&after={key}")).unwrap_or_default();
        let mut next = Some(format!("?limit={}{after}", most.min(PAGE)));
        while let Some(query) = next.filter(|_| entries.len() < most) {
            let request = self.request(Method::GET, &format!("{path}{query}"));
            let response = self.respond(request, |_| None).await?;
            next = next_page(&response);
            entries.append(&mut self.read(response).await?);
        }
        entries.truncate(most);
        Ok(entries)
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
        self.read(self.respond(request, place).await?).await
    }

    pub fn address(&self) -> &str {
        self.base.as_str()
    }

    /// Words a request that got no answer.
    pub fn silence(&self, error: reqwest::Error) -> anyhow::Error {
        let (base, error) = (&self.base, anyhow::Error::from(error));
        anyhow::Error::msg(match error.root_cause().to_string() {
            cause if cause.contains("certificate") => {
                format!("cannot trust {base}: {cause}. Set DATABUS_CA to its authority's PEM file")
            }
            cause if cause.contains("HTTP version") || cause.contains("corrupt message") => {
                format!("{base} speaks another protocol: check http:// and https:// in DATABUS_URL")
            }
            cause => {
                format!("no answer from {base}: {cause}. Start `databus serve`, or set DATABUS_URL")
            }
        })
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> anyhow::Result<T> {
        let (base, status) = (&self.base, response.status());
        let foreign = || format!("{base} answered {status}, but not as the Databus API does");
        response.json().await.with_context(foreign)
    }

    async fn respond(
        &self,
        request: RequestBuilder,
        place: impl Fn(&Mistake) -> Option<Invalid>,
    ) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(|error| self.silence(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let Problem {
            detail, mistake, ..
        } = self.read(response).await?;
        if let Some(placed) = mistake.as_deref().and_then(place) {
            return Err(placed.into());
        }
        Err(match status {
            StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY => Invalid(detail).into(),
            StatusCode::UNAUTHORIZED => {
                anyhow::anyhow!(
                    "{detail}. Set DATABUS_TOKEN to your team's token, or the operator's"
                )
            }
            _ => anyhow::Error::msg(detail),
        })
    }
}

fn authorities(file: &Path) -> Result<Vec<Certificate>, Invalid> {
    let text = databus_model::read_secret(file).map_err(Invalid)?;
    let found = Certificate::from_pem_bundle(text.as_bytes()).ok();
    let found = found.filter(|found| !found.is_empty());
    found.ok_or_else(|| Invalid(format!("{} holds no certificate in PEM", file.display())))
}

/// The query of the next page, from `Link: <?QUERY>; rel="next"`.
fn next_page(response: &Response) -> Option<String> {
    let links = response.headers().get_all(header::LINK).iter();
    let mut links = links.flat_map(|line| line.to_str().unwrap_or_default().split(','));
    let query = links.find_map(|link| {
        link.trim()
            .strip_prefix('<')?
            .strip_suffix(">; rel=\"next\"")
    });
    query.map(str::to_owned)
}
