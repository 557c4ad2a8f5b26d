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
    /// What a token's `aud` must hold
    #[arg(
        long,
        value_name = "TEXT",
        env = "DATABUS_OIDC_AUDIENCE",
        requires = "oidc_issuer"
    )]
    oidc_audience: Option<String>,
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
            groups_claim: self.oidc_groups_claim.clone(),
            operator_groups: self.oidc_operator_group.clone(),
        });
        settings.map(Oidc::new).transpose().map_err(Invalid)
    }
}
