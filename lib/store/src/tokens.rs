//! Teams' tokens. Only a hash of each is kept.

use databus_model::{Digest, Key, Kind, Name, Role};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Error, Result, Store,
    audit::{self, Note},
    resources::load_one,
    session::{Session, from_documents, to_json},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// The start of the SHA-256 of its text.
    pub id: Name,
    pub team: Name,
    pub role: Role,
    /// The only one that a writer may send to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Name>,
    /// Says who or what uses it.
    pub name: Option<Name>,
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: Timestamp,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}

impl Token {
    /// As the author of a change: `token:growth/3f9c0a71d2e4`, and its name if it has one.
    pub fn signature(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})"));
        format!(
            "token:{}/{}{}",
            self.team,
            self.id,
            name.unwrap_or_default()
        )
    }

    async fn record(&self, session: &mut Session, action: Action, author: &str) -> Result<()> {
        let subject = format!("{} {}", self.role.noun(), self.signature());
        let note = Note(Some(self.team.clone()), action, subject);
        audit::write(session, author, None, &[note]).await
    }
}

impl Store {
    pub async fn add_token(&self, hash: &Digest, token: &Token) -> Result<()> {
        // Under the store's lock, so that its team is not deleted meanwhile.
        let mut session = self.draft().await?.session;
        load_one(&mut session, &Key::global(Kind::Team, &token.team)).await?;
        let arguments = [
            hash.to_string().into(),
            (*token.team).into(),
            (*token.id).into(),
            to_json(token).into(),
        ];
        let sql = "INSERT INTO tokens VALUES ($1, $2, $3, $4)";
        session.execute(sql, &arguments).await?;
        token
            .record(&mut session, Action::Created, &token.author)
            .await?;
        session.commit().await
    }

    /// It may have expired.
    pub async fn token(&self, hash: &Digest) -> Result<Option<Token>> {
        let sql = "SELECT document FROM tokens WHERE hash = $1";
        let mut session = self.database.reader().await?;
        Ok(from_documents(session.rows(sql, &[hash.to_string().into()]).await?)?.pop())
    }

    /// A team's tokens whose ids follow `after`, in that order.
    pub async fn tokens(&self, team: &Name, after: &str, limit: usize) -> Result<Vec<Token>> {
        let sql = "SELECT document FROM tokens WHERE team = $1 AND id > $2 ORDER BY id LIMIT $3";
        let arguments = [(**team).into(), after.into(), limit.into()];
        from_documents(self.database.reader().await?.rows(sql, &arguments).await?)
    }

    pub async fn revoke_token(&self, team: &Name, id: &Name, author: &str) -> Result<Token> {
        let mut session = self.draft().await?.session;
        let sql = "DELETE FROM tokens WHERE team = $1 AND id = $2 RETURNING document";
        let rows = session.rows(sql, &[(**team).into(), (**id).into()]).await?;
        let token: Option<Token> = from_documents(rows)?.pop();
        let token = token.ok_or_else(|| Error::NotFound(format!("token {id} of team {team}")))?;
        token.record(&mut session, Action::Revoked, author).await?;
        session.commit().await?;
        Ok(token)
    }
}

/// So that a later team of the same name does not inherit them.
pub async fn forget_team(session: &mut Session, team: &Name) -> Result<()> {
    let sql = "DELETE FROM tokens WHERE team = $1";
    session.execute(sql, &[(**team).into()]).await
}
