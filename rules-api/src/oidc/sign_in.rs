//! The server's part in a browser's sign-in: the authorization code flow, with PKCE.
//!
//! The code is redeemed here, so the console talks to no other origin and never holds a secret.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::{
    Oidc,
    keys::{Endpoints, with_causes},
};
use crate::{Problem, Service, Shared};

/// Anyone may ask, so this is all that strangers can make the provider do at once.
static REDEEMING: Semaphore = Semaphore::const_new(8);

#[derive(Serialize, JsonSchema)]
pub struct SignIn {
    /// Null unless the server has a provider that browsers can sign in with.
    provider: Option<Provider>,
}

/// What an authorization request is made of.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OidcProvider")]
struct Provider {
    authorization_endpoint: String,
    client_id: String,
    scope: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizationCode {
    code: String,
    code_verifier: String,
    redirect_uri: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SignedIn {
    /// The provider's ID token, to send as the bearer token.
    token: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Redemption {
    Granted { id_token: String },
    Refused { error: String },
}

pub async fn describe(State(service): Shared) -> Result<Json<SignIn>, Problem> {
    let provider = provider_of(&service).await?;
    let provider = provider.map(|(oidc, endpoints)| Provider {
        authorization_endpoint: endpoints.authorization_endpoint,
        client_id: oidc.settings.audience.clone(),
        scope: oidc.settings.scope.clone(),
    });
    Ok(Json(SignIn { provider }))
}

pub async fn finish(
    State(service): Shared,
    Json(code): Json<AuthorizationCode>,
) -> Result<Json<SignedIn>, Problem> {
    let absent = || Problem::new(StatusCode::NOT_FOUND, "this server has no OIDC provider");
    let (oidc, endpoints) = provider_of(&service).await?.ok_or_else(absent)?;
    let busy = "too many are signing in at once: try again";
    let busy = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, busy);
    let _room = REDEEMING.try_acquire().map_err(busy)?;
    match oidc.redeem(&endpoints, &code).await? {
        Redemption::Granted { id_token: token } => {
            oidc.verify(&token).await?;
            Ok(Json(SignedIn { token }))
        }
        Redemption::Refused { error } => Err(Problem::invalid(format!(
            "the OIDC provider refused the sign-in with {error:?}"
        ))),
    }
}

async fn provider_of(service: &Service) -> Result<Option<(&Oidc, Endpoints)>, Problem> {
    let Some(oidc) = &service.oidc else {
        return Ok(None);
    };
    let endpoints = oidc.keys.endpoints().await.map_err(unavailable)?;
    Ok(endpoints.map(|endpoints| (oidc, endpoints)))
}

impl Oidc {
    async fn redeem(
        &self,
        endpoints: &Endpoints,
        code: &AuthorizationCode,
    ) -> Result<Redemption, Problem> {
        let client = &self.settings.audience;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", &code.code),
            ("code_verifier", &code.code_verifier),
            ("redirect_uri", &code.redirect_uri),
        ];
        let mut request = self.keys.http.post(&endpoints.token_endpoint);
        match &self.settings.client_secret {
            Some(secret) => request = request.basic_auth(encoded(client), Some(encoded(secret))),
            None => form.push(("client_id", client)),
        }
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let answer = async { request.body(form).send().await?.json().await };
        answer.await.map_err(with_causes).map_err(unavailable)
    }
}

/// RFC 6749 has a client's id and secret encoded as in a form, even in a header.
fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The caller has no token, and so is not told the cause.
fn unavailable(cause: String) -> Problem {
    tracing::warn!("cannot sign in through the OIDC provider: {cause}");
    Problem::without_cause(StatusCode::SERVICE_UNAVAILABLE)
}
