//! A server's own secrets: its database, its tokens and its certificate.

use std::{env, path::PathBuf};

use databus_api::{Identity, OperatorToken};
use databus_model::read_secret;
use databus_store::Store;

use crate::exit::Invalid;

#[derive(clap::Args)]
#[group(id = "secrets")]
#[command(next_help_heading = "Secrets and TLS")]
pub struct Args {
    /// Read the database's URL from this file, in place of --database
    #[arg(long, value_name = "FILE", env = "DATABUS_DATABASE_FILE")]
    database_file: Option<PathBuf>,
    /// Read the operator's token from this file, in place of DATABUS_ADMIN_TOKEN
    #[arg(long, value_name = "FILE", env = "DATABUS_ADMIN_TOKEN_FILE")]
    admin_token_file: Option<PathBuf>,
    /// Read the token that opens only /metrics from this file, in place of DATABUS_METRICS_TOKEN
    #[arg(long, value_name = "FILE", env = "DATABUS_METRICS_TOKEN_FILE")]
    metrics_token_file: Option<PathBuf>,
    /// Serve HTTPS, with the certificate and its chain in this PEM file
    #[arg(long, value_name = "FILE", env = "DATABUS_TLS_CERTIFICATE")]
    #[arg(requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", env = "DATABUS_TLS_KEY")]
    #[arg(requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

/// What lets clients in.
pub struct Keys {
    pub operator: OperatorToken,
    pub metrics: Option<OperatorToken>,
    pub tls: Option<Identity>,
}

impl Args {
    pub fn database(&self) -> Result<Option<String>, Invalid> {
        let url = self.database_file.as_deref().map(read_secret).transpose();
        Ok(url.map_err(Invalid)?.map(|url| url.trim().to_owned()))
    }

    pub async fn keys(&self, store: &Store) -> anyhow::Result<Keys> {
        let operator = token("DATABUS_ADMIN_TOKEN", &self.admin_token_file)?;
        let metrics = token("DATABUS_METRICS_TOKEN", &self.metrics_token_file)?;
        if metrics.is_some() && metrics == operator {
            let why = "the token for metrics is the operator's too: choose another";
            return Err(Invalid(why.into()).into());
        }
        let files = self.tls_certificate.clone().zip(self.tls_key.clone());
        let tls = files.map(|(certificate, key)| Identity::load(certificate, key));
        Ok(Keys {
            tls: tls.transpose().map_err(Invalid)?,
            metrics: metrics.as_deref().map(OperatorToken::new),
            operator: match operator {
                Some(token) => OperatorToken::new(&token),
                None => stored_token(store).await?,
            },
        })
    }
}

impl From<OperatorToken> for Keys {
    fn from(operator: OperatorToken) -> Self {
        Self {
            operator,
            metrics: None,
            tls: None,
        }
    }
}

fn token(variable: &str, file: &Option<PathBuf>) -> Result<Option<String>, Invalid> {
    let (place, text) = match (file, env::var(variable)) {
        (Some(file), _) => (
            file.display().to_string(),
            read_secret(file).map_err(Invalid)?,
        ),
        (None, Err(env::VarError::NotPresent)) => return Ok(None),
        (None, text) => (variable.to_owned(), text.unwrap_or_default()),
    };
    match text.trim() {
        "" => Err(Invalid(format!(
            "{place} is empty or not text: set a token, or leave it out"
        ))),
        token => Ok(Some(token.to_owned())),
    }
}

async fn stored_token(store: &Store) -> anyhow::Result<OperatorToken> {
    let (token, made) = OperatorToken::stored(store).await?;
    if let Some(text) = made {
        println!("The operator's token, shown only this once:\n\n  export DATABUS_TOKEN={text}\n");
    }
    Ok(token)
}
