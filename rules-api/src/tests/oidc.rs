//! Bearer tokens of a stand-in provider, which are put together here without the JWT library.

use std::sync::Mutex;

use aws_lc_rs::{
    hmac,
    rand::SystemRandom,
    rsa,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256},
};
use axum::{Json, Router, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::*;
use crate::OidcSettings;

enum Signer {
    Rsa(rsa::KeyPair),
    Curve(EcdsaKeyPair),
    Shared(Vec<u8>),
    Nobody,
}

struct Provider {
    issuer: String,
    published: Arc<Mutex<Vec<Value>>>,
    server: Server,
}

fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Signer {
    fn curve() -> Self {
        Self::Curve(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    fn public_key(&self, id: &str) -> Value {
        match self {
            Self::Rsa(pair) => {
                // Where the modulus of 2,048 bits stands in the key's DER.
                let modulus = &pair.public_key().as_ref()[9..265];
                json!({"kid": id, "kty": "RSA", "use": "sig", "alg": "RS256", "n": encoded(modulus), "e": "AQAB"})
            }
            Self::Curve(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({"kid": id, "kty": "EC", "crv": "P-256", "x": encoded(x), "y": encoded(y)})
            }
            Self::Shared(secret) => json!({"kid": id, "kty": "oct", "k": encoded(secret)}),
            Self::Nobody => json!({"kid": id, "kty": "unheard-of"}),
        }
    }

    fn sign(&self, id: &str, claims: &Value) -> String {
        let signed = |algorithm, sign: &dyn Fn(&[u8]) -> String| {
            let parts = [&json!({"alg": algorithm, "kid": id}), claims];
            let text = parts.map(|part| encoded(part.to_string())).join(".");
            format!("{text}.{}", sign(text.as_bytes()))
        };
        let random = SystemRandom::new();
        match self {
            Self::Rsa(pair) => signed("RS256", &|text| {
                let mut signature = [0; 256];
                pair.sign(&RSA_PKCS1_SHA256, &random, text, &mut signature)
                    .unwrap();
                encoded(signature)
            }),
            Self::Curve(pair) => {
                signed("ES256", &|text| encoded(pair.sign(&random, text).unwrap()))
            }
            Self::Shared(secret) => signed("HS256", &|text| {
                encoded(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), text))
            }),
            Self::Nobody => signed("none", &|_| String::new()),
        }
    }
}

impl Provider {
    async fn publishing(keys: Vec<Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let published = Arc::new(Mutex::new(keys));
        let discovery = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")});
        let keys = published.clone();
        let keys = move || std::future::ready(Json(json!({"keys": *keys.lock().unwrap()})));
        let discovery = move || std::future::ready(Json(discovery.clone()));
        let routes = Router::new().route("/.well-known/openid-configuration", get(discovery));
        tokio::spawn(axum::serve(listener, routes.route("/keys", get(keys))).into_future());

        let oidc = Oidc::new(OidcSettings {
            issuer: issuer.clone(),
            audience: "databus".to_owned(),
            client_secret: None,
            scope: "openid".to_owned(),
            groups_claim: "access.groups".to_owned(),
            operator_groups: vec!["platform".to_owned()],
        });
        let server = Server::trusting(Some(oidc.unwrap())).await;
        let groups = json!({"viewer": ["staff"], "editor": ["developers"]});
        server.ok("PUT teams/t", json!({"groups": groups})).await;
        Self {
            issuer,
            published,
            server,
        }
    }

    fn claims(&self, groups: Value) -> Value {
        let soon = jiff::Timestamp::now().as_second() + 600;
        json!({"iss": self.issuer, "aud": ["databus"], "sub": "17", "exp": soon, "access": {"groups": groups}})
    }
}

#[tokio::test]
async fn groups_give_roles_in_teams() {
    let key = Signer::Rsa(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap());
    let provider =
        Provider::publishing(vec![Signer::Nobody.public_key("0"), key.public_key("1")]).await;
    let user = |groups| {
        provider
            .server
            .with_token(&key.sign("1", &provider.claims(groups)))
    };
    for (groups, teams, operator) in [
        (json!("staff"), json!({"t": "viewer"}), false),
        (
            json!(["staff", "developers"]),
            json!({"t": "editor"}),
            false,
        ),
        (json!(["t", "Staff"]), json!({}), false),
        (json!(null), json!({}), false),
        (json!(["platform"]), json!({}), true),
    ] {
        let expected = json!({"name": "oidc:17", "operator": operator, "teams": teams});
        assert_eq!(user(groups).get("whoami").await, expected);
    }

    let developer = user(json!(["developers"]));
    developer.ok(&format!("POST {RULE}/pause"), "").await;
    assert_eq!(developer.get("audit").await[0]["author"], "oidc:17");
    provider.server.ok("PUT teams/t", "{}").await;
    developer
        .refused(&format!("GET {RULE}"), "", 403, "team t")
        .await;
}

#[tokio::test]
async fn a_token_that_is_wrong_in_any_way_is_refused_with_the_reason() {
    let (key, shared) = (Signer::curve(), Signer::Shared(vec![7; 32]));
    let provider = Provider::publishing(vec![key.public_key("1"), shared.public_key("2")]).await;
    let good = provider.claims(json!(["platform"]));
    let with = |claim: &str, value: Value| {
        let mut claims = good.clone();
        claims[claim] = value;
        claims
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        key.sign("1", &claims)
    };
    provider
        .server
        .with_token(&key.sign("1", &good))
        .get("whoami")
        .await;
    for (token, reason) in [
        (with("exp", json!(1)), "expired"),
        (with("exp", Value::Null), "`exp`"),
        (with("nbf", good["exp"].clone()), "not valid yet"),
        (with("aud", json!("other")), "audience"),
        (with("aud", Value::Null), "`aud`"),
        (with("iss", json!("https://other.example")), "issuer"),
        (with("sub", Value::Null), "`sub`"),
        (Signer::curve().sign("1", &good), "signature"),
        (key.sign("9", &good), "does not publish"),
        (shared.sign("2", &good), "public-key"),
        (Signer::Nobody.sign("1", &good), "not a signed JWT"),
    ] {
        provider
            .server
            .with_token(&token)
            .refused("GET whoami", "", 401, reason)
            .await;
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_and_the_one_that_it_replaces_stops_working() {
    let (old, new) = (Signer::curve(), Signer::curve());
    let provider = Provider::publishing(vec![old.public_key("1")]).await;
    let claims = provider.claims(json!([]));
    let [old, renewed] = [old.sign("1", &claims), new.sign("2", &claims)]
        .map(|token| provider.server.with_token(&token));
    old.get("whoami").await;

    *provider.published.lock().unwrap() = vec![new.public_key("2")];

    let accepted = async {
        while answer(renewed.request("GET whoami", "")).await.0 != 200 {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(databus_testkit::PATIENCE, accepted)
        .await
        .unwrap();
    old.refused("GET whoami", "", 401, "does not publish").await;
}

#[tokio::test]
async fn a_provider_without_endpoints_for_browsers_is_not_offered_to_them() {
    let provider = Provider::publishing(Vec::new()).await;
    let offered = provider.server.with_token("").get("sign-in").await;
    assert_eq!(offered, json!({"provider": null}));
}
