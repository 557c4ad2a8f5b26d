//! An endpoint that speaks HTTP. No message names its URL, whose path may be a secret.

use std::{error::Error, iter, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_model::Endpoint;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use percent_encoding::percent_decode_str;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};

use crate::client::{CONNECT_PATIENCE, Fault, wrong_login};

/// Some servers close a connection after three idle seconds, and a request could meet that.
const IDLE: Duration = Duration::from_secs(2);
const MAX_ANSWER: usize = 64 << 20;
const MAX_MESSAGE: usize = 500;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// An endpoint's URL without its login, and what goes with every request.
pub struct Address {
    pub url: Url,
    username: String,
    database: Option<String>,
    headers: HeaderMap,
}

#[derive(Clone)]
pub struct Http {
    /// For messages.
    pub server: &'static str,
    pub url: Url,
    username: String,
    client: reqwest::Client,
}

impl Address {
    pub fn parse(endpoint: &Endpoint) -> Result<Self, String> {
        let advice = "write http://HOST:PORT or https://HOST:PORT, and a password's / ? # as %XX";
        let url = Url::parse(endpoint.url.trim());
        let mut url = url.map_err(|error| format!("the URL cannot be read ({error}): {advice}"))?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err(format!("the URL is not one of HTTP: {advice}"));
        }
        let username = endpoint.username.clone();
        let username = username.unwrap_or_else(|| decoded(url.username()));
        let password = endpoint.password.clone().or(url.password().map(decoded));
        let mut headers = Self::headers(endpoint)?;
        if !username.is_empty() || password.is_some() {
            let login = format!("{username}:{}", password.unwrap_or_default());
            let login = secret_header(&format!("Basic {}", BASE64_STANDARD.encode(login)));
            (headers.entry(AUTHORIZATION)).or_insert(login.expect("Base64 is legal"));
        }
        // These fail only for a URL without a host.
        _ = url.set_username("");
        _ = url.set_password(None);
        Ok(Self {
            url,
            username,
            database: endpoint.database.clone(),
            headers,
        })
    }

    pub fn headers(endpoint: &Endpoint) -> Result<HeaderMap, String> {
        let header = |(name, value): (&String, &String)| {
            let illegal = || format!("{name:?} is no legal header, or its value has a line break");
            let header = HeaderName::try_from(name).ok().zip(secret_header(value));
            header.ok_or_else(illegal)
        };
        endpoint.headers.iter().map(header).collect()
    }

    /// From the `database` field. Without that, it is the URL's path, which is then taken off.
    pub fn take_database(&mut self) -> Option<String> {
        self.database.take().or_else(|| {
            let path = decoded(self.url.path().trim_matches('/'));
            self.url.set_path("");
            Some(path).filter(|path| !path.is_empty())
        })
    }

    pub fn require_database(&mut self) -> Result<String, String> {
        let missing = "it names no database: write http://HOST:PORT/DATABASE, or add `database`";
        self.take_database().ok_or_else(|| missing.to_owned())
    }
}

impl Http {
    pub fn new(server: &'static str, address: Address) -> Result<Self, String> {
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("databus/", env!("CARGO_PKG_VERSION")))
            .default_headers(address.headers)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_PATIENCE)
            .pool_idle_timeout(IDLE);
        if address.url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        Ok(Self {
            server,
            url: address.url,
            username: address.username,
            client: client.build().map_err(root_cause)?,
        })
    }

    /// Each of `segments` stays one segment, whatever it holds.
    pub fn below(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        request
            .send()
            .await
            .map_err(|error| self.unreachable(error))
    }

    pub async fn text(&self, mut response: Response) -> Result<String, Fault> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|it| self.unreachable(it))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER {
                return Err(self.foreign("an answer of over 64 MiB"));
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// The body of a successful answer.
    pub async fn expect_success(&self, response: Response) -> Result<String, Fault> {
        let (status, wait) = (response.status(), retry_after(&response));
        let body = self.text(response).await?;
        match status.is_success() {
            true => Ok(body),
            false => Err(self.failure(status, wait, &body)),
        }
    }

    /// What a status means when the server's own protocol says no more.
    pub fn failure(&self, status: StatusCode, wait: Option<Duration>, body: &str) -> Fault {
        let mut reason = format!("{} answers {status}", self.server);
        if status.is_redirection() {
            reason += ", and no redirect is followed";
        } else if !body.trim().is_empty() {
            reason += &format!(": {}", first_line(body));
        }
        match (status, wait) {
            (StatusCode::UNAUTHORIZED, _) => self.wrong_login(),
            (StatusCode::PAYLOAD_TOO_LARGE, None) => Fault::Refused(reason),
            (_, Some(wait)) => Fault::Later(reason, wait),
            (_, None) => Fault::Trouble(reason),
        }
    }

    pub fn wrong_login(&self) -> Fault {
        match &*self.username {
            "" => Fault::Trouble(format!(
                "{} refuses the login (401 Unauthorized): authentication failed; check the \
                 destination's password, secret or headers",
                self.server
            )),
            username => wrong_login(self.server, username),
        }
    }

    /// Something answered, and not in the server's protocol.
    pub fn foreign(&self, what: impl std::fmt::Display) -> Fault {
        Fault::Trouble(format!("that is not how {} answers: {what}", self.server))
    }

    fn unreachable(&self, error: reqwest::Error) -> Fault {
        Fault::Trouble(format!(
            "cannot reach {}: {}",
            self.server,
            root_cause(error)
        ))
    }
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    let asked = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let wait = asked.parse().ok().map(Duration::from_secs).or_else(|| {
        let until = DateTimeParser::new().parse_timestamp(asked).ok()?;
        until.duration_since(Timestamp::now()).try_into().ok()
    });
    Some(wait?.min(MAX_RETRY_AFTER))
}

/// Of a server's message.
pub fn first_line(text: &str) -> &str {
    let line = text.trim().lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(MAX_MESSAGE)]
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    // A certificate's error goes on to name the host.
    cause
        .split(" for name ")
        .next()
        .unwrap_or_default()
        .to_owned()
}
