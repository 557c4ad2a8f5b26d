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
use crate::{Problem, Shared};

/// Anyone may ask, so this is all that strangers can make the provider do at once.
static REDEEMING: Semaphore = Semaphore::const_new(8);

#[derive(Serialize, JsonSchema)]
pub struct SignIn {
    /// Null if the server takes only its own tokens.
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
    let Some(oidc) = &service.oidc else {
        return Ok(Json(SignIn { provider: None }));
    };
    let provider = Some(Provider {
        authorization_endpoint: oidc.endpoints().await?.authorization_endpoint,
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
    let oidc = service.oidc.as_ref().ok_or_else(absent)?;
    let busy = "too many are signing in at once: try again";
    let busy = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, busy);
    let _room = REDEEMING.try_acquire().map_err(busy)?;
    match oidc.redeem(&code).await? {
        Redemption::Granted { id_token: token } => {
            oidc.verify(&token).await?;
            Ok(Json(SignedIn { token }))
        }
        Redemption::Refused { error } => Err(Problem::invalid(format!(
            "the OIDC provider refused the sign-in with {error:?}"
        ))),
    }
}

impl Oidc {
    async fn endpoints(&self) -> Result<Endpoints, Problem> {
        self.keys.endpoints().await.map_err(unavailable)
    }

    async fn redeem(&self, code: &AuthorizationCode) -> Result<Redemption, Problem> {
        let client = &self.settings.audience;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", &code.code),
            ("code_verifier", &code.code_verifier),
            ("redirect_uri", &code.redirect_uri),
        ];
        let mut request = self.keys.http.post(self.endpoints().await?.token_endpoint);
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
