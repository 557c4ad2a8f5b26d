//! An endpoint that speaks HTTP. No message names its URL, whose path may be a secret.

use std::{convert::Infallible, error::Error, iter, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use databus_model::{Endpoint, REDACTED};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use percent_encoding::percent_decode_str;
use reqwest::{
    Body, Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER},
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

    /// Sends the pieces as one body, without a copy.
    pub fn post(&self, url: Url, pieces: &[Bytes]) -> RequestBuilder {
        let length: usize = pieces.iter().map(Bytes::len).sum();
        let pieces = Vec::from_iter(pieces.iter().cloned().map(Ok::<_, Infallible>));
        let body = Body::wrap_stream(futures::stream::iter(pieces));
        let request = self.client.post(url);
        request.header(CONTENT_LENGTH, length).body(body)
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
        Ok(String::from_utf8_lossy_owned(body))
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
            reason += &format!(": {}", self.quote(body));
        }
        match (status, wait) {
            (StatusCode::UNAUTHORIZED, _) => self.wrong_login(),
            (StatusCode::PAYLOAD_TOO_LARGE, None) => Fault::Refused(reason),
            (_, Some(wait)) => Fault::Later(reason, wait),
            (_, None) => Fault::Trouble(reason),
        }
    }

    /// The start of a server's message, without the login: teams read it too.
    pub fn quote(&self, message: &str) -> String {
        without_login(first_line(message), &self.username)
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

fn without_login(message: &str, username: &str) -> String {
    if username.is_empty() {
        return message.to_owned();
    }
    let forms = ["user [@]", "name=@,", "user @", "'@'", "@: "];
    forms.iter().fold(message.to_owned(), |message, form| {
        message.replace(&form.replace('@', username), &form.replace('@', REDACTED))
    })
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
    without_host(&cause).to_owned()
}

/// A certificate's error goes on to name the host.
pub fn without_host(error: &str) -> &str {
    error.split(" for name ").next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_message_loses_the_login_and_keeps_the_table() {
        for message in [
            "ada: Not enough privileges: it needs INSERT ON ada.events",
            "action [bulk] is unauthorized for user [ada] on indices [ada.events]",
            "no permissions for [ada.events] and User [name=ada, backend_roles=[]]",
        ] {
            let shown = without_login(message, "ada");
            assert_eq!(shown.matches("ada").count(), 1, "{shown}");
            assert!(shown.contains("ada.events"));
        }
    }

    #[test]
    fn a_login_in_the_url_is_decoded_and_taken_out_of_it() {
        let mut address = Address::parse(&Endpoint {
            url: " https://a%40b:p%2Fw@host:8443/my%20data/\n".into(),
            ..Endpoint::default()
        })
        .unwrap();
        assert_eq!(address.take_database().unwrap(), "my data");
        assert_eq!(address.url.as_str(), "https://host:8443/");
        let login = format!("Basic {}", BASE64_STANDARD.encode("a@b:p/w"));
        assert_eq!(address.headers[AUTHORIZATION], login);
    }
}
