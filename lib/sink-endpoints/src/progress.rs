//! How far a stream has been written. A stream is one lane's rows for one table, from one source
//! partition. Lanes resend as they always do, and what is below the progress is left out.
//!
//! Each change compares and sets a version, so of two writers with the same rows only one goes on.

use std::time::Duration;

use databus_model::{Guarantee, LaneId};
use databus_sink::Origin;
use databus_store::Store;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    client::{Advance, Fault, Keeping, LOOKUP_PATIENCE, Request, Written, within},
    lane::Opened,
    queue::Batch,
};

pub const OVERTAKEN: &str = "another router has written the same events meanwhile";
const UNSPLITTABLE: &str = "a batch that may have landed has to be sent again whole, and the table \
                            now refuses a row of it: lift its constraints until it is through, \
                            or have the operator give up its token";

/// An event, and a place among the rows that it gives for one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub offset: i64,
    row: u32,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    /// Every row below it is written or dead-lettered.
    next: Position,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    attempt: Option<Attempt>,
}

/// The rows from `next` up to `end` have been sent under `token`, or are about to be.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    token: String,
    end: Position,
    /// Of the rows and the table, if they were the same in every request that may have landed.
    digest: Option<u64>,
}

pub struct Progress<'a> {
    store: &'a Store,
    opened: &'a Opened,
    source_id: i64,
    stream: String,
    version: i64,
    document: Document,
}

impl Position {
    pub fn at(offset: i64) -> Self {
        Self { offset, row: 0 }
    }

    pub fn next_row(self) -> Self {
        let row = self.row + 1;
        Self { row, ..self }
    }
}

impl<'a> Progress<'a> {
    pub async fn read(
        store: &'a Store,
        origin: &Origin,
        lane: LaneId,
        opened: &'a Opened,
    ) -> Result<Self, Fault> {
        let (own, partition) = (&opened.own, &origin.partition);
        let (database, topic_id) = (store.id(), partition.topic_id);
        let stream = format!(
            "{}/{} {} {partition} {topic_id} {database}-{lane}",
            own.team, own.rule, opened.name
        );
        let stored = match opened.writer.keeping() {
            Keeping::Nowhere => None,
            Keeping::WithRows => within(LOOKUP_PATIENCE, opened.writer.progress(&stream)).await?,
            Keeping::InStore { .. } => store.load_progress(&stream).await.map_err(unkept)?,
        };
        let (version, document) = match stored {
            Some((version, text)) => (version, serde_json::from_str(&text).map_err(unkept)?),
            None => (0, Document::default()),
        };
        Ok(Self {
            store,
            opened,
            source_id: origin.source_id,
            stream,
            version,
            document,
        })
    }

    pub fn next(&self) -> Position {
        self.document.next
    }

    /// The end of the rows whose outcome is unknown. The next write must be of exactly those.
    pub fn in_doubt(&self) -> Option<Position> {
        Some(self.document.attempt.as_ref()?.end)
    }

    /// Every row before `next` is written, dead-lettered, or no longer made by the rule.
    pub async fn skip_to(&mut self, next: Position) -> Result<(), Fault> {
        match self.opened.writer.keeping() {
            Keeping::Nowhere => Ok(()),
            Keeping::InStore { .. } => self.save(next, None).await,
            Keeping::WithRows => (self.write(&Batch::empty(next), LOOKUP_PATIENCE).await).map(drop),
        }
    }

    pub async fn write(&mut self, batch: &Batch, patience: Duration) -> Result<Written, Fault> {
        match self.opened.writer.keeping() {
            Keeping::Nowhere => self.send(batch, patience, "", None).await,
            Keeping::InStore { token_first } => {
                self.write_with_token(batch, patience, token_first).await
            }
            Keeping::WithRows => {
                let after = Document {
                    next: batch.end,
                    attempt: None,
                };
                let advance = Advance {
                    stream: &self.stream,
                    version: self.version,
                    document: &after.encode(),
                };
                let written = self.send(batch, patience, "", Some(advance)).await?;
                (self.version, self.document) = (self.version + 1, after);
                Ok(written)
            }
        }
    }

    async fn write_with_token(
        &mut self,
        batch: &Batch,
        patience: Duration,
        token_first: bool,
    ) -> Result<Written, Fault> {
        let mut hasher = Xxh3::with_seed(self.opened.fingerprint);
        batch.body.iter().for_each(|piece| hasher.update(piece));
        let digest = Some(hasher.digest());
        let earlier = self.document.attempt.clone();
        let (start, attempt) = match &earlier {
            Some(earlier) => {
                let digest = earlier.digest.filter(|_| earlier.digest == digest);
                let again = Attempt {
                    digest,
                    ..earlier.clone()
                };
                (self.next(), again)
            }
            None => {
                let (token, end) = (format!("databus_{:032x}", fastrand::u128(..)), batch.end);
                (batch.start, Attempt { token, end, digest })
            }
        };
        // Also on a resend: the new version keeps the first sender from giving up the token.
        self.save(start, Some(attempt.clone())).await?;
        let outcome = self.send(batch, patience, &attempt.token, None).await;
        let may_repeat = self.opened.writer.guarantee() == Guarantee::AtLeastOnce;
        match &outcome {
            Ok(_) => self.save(attempt.end, None).await?,
            // The same rows were refused by the same table every time, so none has landed.
            Err(Fault::Refused(_)) if attempt.digest.is_some() || token_first || may_repeat => {
                self.save(start, None).await?;
            }
            Err(Fault::Refused(_)) => {
                self.save(start, earlier).await?;
                return Err(Fault::Trouble(UNSPLITTABLE.to_owned()));
            }
            Err(Fault::Declined(_)) => self.save(start, earlier).await?,
            Err(_) => {}
        }
        outcome
    }

    async fn send(
        &self,
        batch: &Batch,
        patience: Duration,
        token: &str,
        progress: Option<Advance<'_>>,
    ) -> Result<Written, Fault> {
        let request = Request {
            body: &batch.body,
            ids: &batch.ids,
            patience,
            token,
            progress,
        };
        within(patience, self.opened.writer.write(request)).await
    }

    async fn save(&mut self, next: Position, attempt: Option<Attempt>) -> Result<(), Fault> {
        let document = Document { next, attempt };
        let (stream, text) = (&self.stream, document.encode());
        let saving = (self.store).advance_load(self.source_id, stream, self.version, &text);
        if !saving.await.map_err(unkept)? {
            return Err(Fault::Trouble(OVERTAKEN.to_owned()));
        }
        (self.version, self.document) = (self.version + 1, document);
        Ok(())
    }
}

impl Document {
    fn encode(&self) -> String {
        serde_json::to_string(self).expect("numbers and text always serialize")
    }
}

fn unkept(error: impl std::fmt::Display) -> Fault {
    Fault::Trouble(format!("cannot keep its progress: {error}"))
}
