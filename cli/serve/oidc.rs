//! The options that make a server accept an OpenID Connect provider's tokens.

use databus_api::{Oidc, OidcSettings};

use crate::exit::Invalid;

#[derive(clap::Args)]
#[group(id = "oidc")]
#[command(next_help_heading = "OIDC")]
pub struct Args {
    /// Accept the tokens of this provider
    #[arg(
        long,
        value_name = "URL",
        env = "DATABUS_OIDC_ISSUER",
        requires = "oidc_audience"
    )]
    oidc_issuer: Option<String>,
    /// What a token's `aud` must hold, and the client id that the console signs in with
    #[arg(
        long,
        value_name = "TEXT",
        env = "DATABUS_OIDC_AUDIENCE",
        requires = "oidc_issuer"
    )]
    oidc_audience: Option<String>,
    /// The client's secret, if the provider does not take a public client
    #[arg(
        long,
        value_name = "TEXT",
        env = "DATABUS_OIDC_CLIENT_SECRET",
        hide_env_values = true,
        requires = "oidc_issuer"
    )]
    oidc_client_secret: Option<String>,
    /// The scopes that the console asks for. Some providers need `groups` among them
    #[arg(
        long,
        value_name = "TEXT",
        env = "DATABUS_OIDC_SCOPE",
        default_value = "openid"
    )]
    oidc_scope: String,
    /// The claim that lists a user's groups. Write a nested one as a.b
    #[arg(
        long,
        value_name = "NAME",
        env = "DATABUS_OIDC_GROUPS_CLAIM",
        default_value = "groups"
    )]
    oidc_groups_claim: String,
    /// The members of this group are operators
    #[arg(
        long,
        value_name = "GROUP",
        env = "DATABUS_OIDC_OPERATOR_GROUP",
        requires = "oidc_issuer"
    )]
    oidc_operator_group: Vec<String>,
}

impl Args {
    pub fn provider(&self) -> Result<Option<Oidc>, Invalid> {
        let given = self.oidc_issuer.clone().zip(self.oidc_audience.clone());
        let settings = given.map(|(issuer, audience)| OidcSettings {
            issuer,
            audience,
            client_secret: self.oidc_client_secret.clone(),
            scope: self.oidc_scope.clone(),
            groups_claim: self.oidc_groups_claim.clone(),
            operator_groups: self.oidc_operator_group.clone(),
        });
        settings.map(Oidc::new).transpose().map_err(Invalid)
    }
}
