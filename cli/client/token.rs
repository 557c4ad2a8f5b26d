//! `token` and `whoami`: who may use the API.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use databus_api::{Caller, NewToken, TokenRequest};
use databus_model::{Name, Role};
use databus_store::Token;
use reqwest::Method;

use super::{Api, Output, one_line, output::time, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
pub struct Whoami {}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once
    Create {
        team: Name,
        /// A viewer reads; an editor also changes the team's rules, plugins and values; a writer
        /// only sends events
        #[arg(long, value_parser = role())]
        role: Role,
        /// The only one that a writer may send to [default: those that the team reads whole]
        #[arg(long)]
        source: Option<Name>,
        /// Who or what will use it
        #[arg(long)]
        name: Option<Name>,
        /// Such as 12h or 365d [default: 90d]
        #[arg(long, value_name = "DURATION")]
        expires_in: Option<String>,
    },
    /// List a team's tokens, without their text
    List { team: Name },
    /// End a token at once
    Revoke {
        team: Name,
        /// As `token list` prints it
        id: Name,
    },
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    match args.action {
        Action::Create {
            team,
            role,
            source,
            name,
            expires_in,
        } => {
            let request = api.request(Method::POST, &format!("teams/{team}/tokens"));
            let wanted = TokenRequest {
                role,
                source,
                name,
                expires_in,
            };
            let made: NewToken = api.send(request.json(&wanted)).await?;
            let Token { id, expires_at, .. } = &made.details;
            eprintln!(
                "token {id} expires at {}, and is shown only this once",
                time(*expires_at)
            );
            output.print(&made, || made.token.clone())
        }
        Action::List { team } => {
            let mut tokens: Vec<Token> = api
                .list(&format!("teams/{team}/tokens"), usize::MAX)
                .await?;
            tokens.sort_by_key(|token| token.created_at);
            let header = ["ID", "NAME", "ROLE", "CREATED", "BY", "EXPIRES"];
            output.print(&tokens, || table(header, tokens.iter().map(row)))
        }
        Action::Revoke { team, id } => {
            let request = api.request(Method::DELETE, &format!("teams/{team}/tokens/{id}"));
            let token: Token = api.send(request).await?;
            output.print(&token, || format!("token {id} of team {team} is revoked"))
        }
    }
}

pub async fn whoami(_: Whoami, api: &Api, output: Output) -> anyhow::Result<()> {
    let caller: Caller = api.get("whoami").await?;
    let roles = caller.teams.iter();
    let roles: Vec<_> = roles
        .map(|(team, role)| format!("{} of team {team}", role.noun()))
        .collect();
    let rights = match &roles[..] {
        _ if caller.operator => "may do everything".to_owned(),
        [] => "is in no team: the operator adds a group to a team's `groups`".to_owned(),
        roles => format!("is {}", roles.join(", ")),
    };
    output.print(&caller, || format!("{} {rights}", caller.name))
}

fn row(token: &Token) -> [String; 6] {
    let has_expired = token.expires_at <= jiff::Timestamp::now();
    [
        token.id.to_string(),
        token.name.as_deref().unwrap_or("-").to_owned(),
        match &token.source {
            Some(source) => format!("{} to {source}", token.role.noun()),
            None => token.role.noun().to_owned(),
        },
        time(token.created_at),
        one_line(&token.author, 100),
        time(token.expires_at) + if has_expired { " (expired)" } else { "" },
    ]
}

fn role() -> impl TypedValueParser<Value = Role> {
    let [viewer, editor, writer] =
        [Role::Viewer, Role::Editor, Role::Writer].map(|role| PossibleValue::new(role.noun()));
    let nouns = PossibleValuesParser::new([viewer, editor, writer.aliases(["ingest", "write"])]);
    nouns.try_map(|noun| serde_json::from_value::<Role>(noun.into()))
}
