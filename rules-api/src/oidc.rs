//! Checks the bearer tokens that an OpenID Connect provider has signed.

mod keys;
pub mod sign_in;

use jsonwebtoken::{AlgorithmFamily, Validation, errors::ErrorKind};
use serde_json::Value;

use crate::Problem;
use keys::Keys;

pub struct OidcSettings {
    pub issuer: String,
    /// Also the client id that the console signs in with.
    pub audience: String,
    /// For a provider that takes no public clients.
    pub client_secret: Option<String>,
    /// What the console asks the provider for.
    pub scope: String,
    /// A claim's name, or the path to a nested one such as `realm_access.roles`.
    pub groups_claim: String,
    /// Their members have the operator's rights.
    pub operator_groups: Vec<String>,
}

pub struct Oidc {
    settings: OidcSettings,
    keys: Keys,
}

pub struct User {
    pub subject: String,
    pub groups: Vec<String>,
    pub is_operator: bool,
}

impl Oidc {
    /// The provider is first asked when a token needs it, so a server starts without it.
    pub fn new(settings: OidcSettings) -> Result<Self, String> {
        let keys = Keys::new(&settings.issuer)?;
        Ok(Self { settings, keys })
    }

    pub(crate) async fn verify(&self, token: &str) -> Result<User, Problem> {
        let header = jsonwebtoken::decode_header(token);
        let header = header.map_err(|_| refused("it is not a signed JWT"))?;
        // With HMAC, anyone could sign by using the public key as the secret.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(refused("it is not signed with a public-key algorithm"));
        }
        let issuer = self.settings.issuer.trim_end_matches('/');
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[issuer, &format!("{issuer}/")]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.validate_nbf = true;

        let mut refusal = "the provider does not publish its key".to_owned();
        for key in self.keys.fitting(&header).await? {
            match jsonwebtoken::decode::<Value>(token, &key, &validation) {
                Ok(verified) => return Ok(self.user(&verified.claims)),
                Err(error) => refusal = self.explain(error.kind()),
            }
        }
        Err(refused(&refusal))
    }

    fn user(&self, claims: &Value) -> User {
        let name = &self.settings.groups_claim;
        let nested = || name.split('.').fold(claims, |claim, part| &claim[part]);
        let groups = match claims.get(name).unwrap_or_else(nested) {
            Value::Array(groups) => groups,
            one => std::slice::from_ref(one),
        };
        let groups = groups.iter().filter_map(Value::as_str);
        let groups: Vec<_> = groups.map(str::to_owned).collect();
        let mut operators = self.settings.operator_groups.iter();
        User {
            subject: claims["sub"].as_str().unwrap_or_default().to_owned(),
            is_operator: operators.any(|group| groups.contains(group)),
            groups,
        }
    }

    fn explain(&self, error: &ErrorKind) -> String {
        match error {
            ErrorKind::ExpiredSignature => "it has expired".to_owned(),
            ErrorKind::ImmatureSignature => "it is not valid yet".to_owned(),
            ErrorKind::InvalidIssuer => format!("its issuer is not {}", self.settings.issuer),
            ErrorKind::InvalidAudience => format!("its audience is not {}", self.settings.audience),
            ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
                format!("it has no valid `{claim}` claim")
            }
            _ => "its signature is wrong".to_owned(),
        }
    }
}

fn refused(why: &str) -> Problem {
    Problem::unauthorized(format!("that OIDC token is refused: {why}"))
}
