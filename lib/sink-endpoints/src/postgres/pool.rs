//! Connections to PostgreSQL, and what its errors mean. The sink's turns bound their number.

use std::time::{Duration, Instant};

use databus_model::Endpoint;
use parking_lot::Mutex;
use reqwest::Url;
use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgDatabaseError},
};
use tokio::time::timeout;

use crate::{
    client::{CONNECT_PATIENCE, Fault, wrong_login},
    http::{first_line, without_host},
};

/// The classes of errors that one row causes: bad data, a constraint, a view's check, a size limit,
/// and an exception that a trigger raises.
const REFUSALS: [&str; 5] = ["22", "23", "44", "54", "P0"];
/// A syntax error and an internal one, which some types raise for a bad value too.
const BAD_INPUT: [&str; 2] = ["42601", "XX000"];
/// Of a row that a policy denies, and of a login that lacks a privilege.
const DENIED: &str = "42501";
pub const BY_POLICY: &str = "PostgreSQL refuses the row by a policy";
pub const RAISED: &str = "PostgreSQL refuses the row in a trigger or a function";
/// A firewall or a fail-over may have dropped an older connection in silence.
const IDLE: Duration = Duration::from_secs(20);

/// Unlike sqlx's own, it says why it cannot connect.
pub struct Pool {
    options: PgConnectOptions,
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

pub fn options(endpoint: &Endpoint) -> Result<PgConnectOptions, String> {
    let advice = "write postgres://USER@HOST:PORT/DATABASE, and a password's / ? # as %XX";
    let unreadable = |why: String| format!("the URL cannot be read ({why}): {advice}");
    let url = Url::parse(endpoint.url.trim()).map_err(|error| unreadable(error.to_string()))?;
    if !["postgres", "postgresql"].contains(&url.scheme()) {
        return Err(format!("the URL is not one of PostgreSQL: {advice}"));
    }
    let mut options = PgConnectOptions::from_url(&url).map_err(|it| unreadable(it.to_string()))?;
    if let Some(username) = &endpoint.username {
        options = options.username(username);
    }
    if let Some(password) = &endpoint.password {
        options = options.password(password);
    }
    if let Some(database) = &endpoint.database {
        options = options.database(database);
    }
    if options.get_application_name().is_none() {
        options = options.application_name("databus");
    }
    Ok(options.disable_statement_logging())
}

impl Pool {
    pub fn new(options: PgConnectOptions) -> Self {
        let idle = Mutex::default();
        Self { options, idle }
    }

    /// Dropping it closes it, which rolls back.
    pub async fn take(&self) -> Result<PgConnection, Fault> {
        self.idle.lock().retain(|(_, since)| since.elapsed() < IDLE);
        if let Some((idle, _)) = self.idle.lock().pop() {
            return Ok(idle);
        }
        match timeout(CONNECT_PATIENCE, self.options.connect()).await {
            Ok(connected) => connected.map_err(|error| self.trouble(&error)),
            Err(_) => Err(Fault::Trouble(format!(
                "cannot reach PostgreSQL: no answer within {CONNECT_PATIENCE:?}"
            ))),
        }
    }

    /// Keeps the connection only after a success. A broken one is seldom the only one.
    pub fn give_back<T>(&self, used: PgConnection, outcome: sqlx::Result<T>) -> Result<T, Fault> {
        let mut idle = self.idle.lock();
        match &outcome {
            Ok(_) => idle.push((used, Instant::now())),
            Err(error) if state_of(error).starts_with("42") => {}
            Err(_) => idle.clear(),
        }
        outcome.map_err(|error| self.trouble(&error))
    }

    fn trouble(&self, error: &sqlx::Error) -> Fault {
        let user = self.options.get_username();
        Fault::Trouble(match (error.as_database_error(), &*state_of(error)) {
            (_, "28P01") => return wrong_login("PostgreSQL", user),
            (_, "28000") => format!(
                "PostgreSQL refuses the login of user {user:?}: the role does not exist or may not \
                 log in, or pg_hba.conf does not admit it"
            ),
            (_, "3D000") => "PostgreSQL says that the database does not exist".to_owned(),
            (_, "53300") => "PostgreSQL has too many connections".to_owned(),
            (Some(error), _) => format!("PostgreSQL: {}", first_line(error.message())),
            (None, _) => {
                let cause = error.to_string();
                format!("cannot reach PostgreSQL: {}", without_host(&cause))
            }
        })
    }
}

/// Its SQLSTATE, or nothing.
pub fn state_of(error: &sqlx::Error) -> String {
    let code = error.as_database_error().and_then(|error| error.code());
    code.unwrap_or_default().into_owned()
}

/// The reason for a dead letter, if a row is to blame. Its detail could show other rows' values.
pub fn refusal(error: &sqlx::Error) -> Option<String> {
    let error: &PgDatabaseError = error.as_database_error()?.try_downcast_ref()?;
    let (state, message) = (error.code(), error.message());
    let is_refusal = match state {
        DENIED => error.routine() == Some("ExecWithCheckOptions"),
        _ if BAD_INPUT.contains(&state) => is_of_a_value(error),
        _ => REFUSALS.iter().any(|class| state.starts_with(class)),
    };
    // A sequence has run out, or transaction ids have, or a policy denies the progress.
    let meets_all = state == "2200H"
        || message.starts_with("database is not accepting commands")
        || (state == DENIED && message.contains("databus_progress"));
    let start = match state {
        DENIED => BY_POLICY,
        _ if state.starts_with("P0") => RAISED,
        _ => "PostgreSQL refuses the row",
    };
    (is_refusal && !meets_all).then(|| format!("{start}: {}", first_line(message)))
}

/// Whether it arose while `COPY` read one value. Its context is then `COPY t, line 1, column c: ...`.
fn is_of_a_value(error: &PgDatabaseError) -> bool {
    let place = (error.r#where()).and_then(|it| it.strip_prefix("COPY ")?.split(':').next());
    place.is_some_and(|place| place.split(", ").count() == 3)
}
