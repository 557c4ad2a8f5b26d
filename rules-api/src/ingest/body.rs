//! Reads a request's body, within its own limit and the memory that its source has left.

use std::{convert::Infallible, io::Read, time::Duration};

use axum::{
    body::{Body, BodyDataStream},
    extract::{FromRequest, Request},
    http::{HeaderMap, HeaderName, StatusCode, header},
};
use flate2::read::MultiGzDecoder;
use futures::StreamExt;
use tokio::time::timeout;

use super::{entrance::Room, too_large};
use crate::Problem;

/// Both as it is sent and once it is decompressed.
pub const MAX_BODY: usize = 16 << 20;
const READ_TIME: Duration = Duration::from_secs(60);
const INFLATED_AT_ONCE: usize = 256 << 10;

/// A request whose body is not read yet.
pub struct Posted {
    headers: HeaderMap,
    unread: BodyDataStream,
}

pub struct Sent {
    bytes: Vec<u8>,
    is_gzip: bool,
}

impl<S: Send + Sync> FromRequest<S> for Posted {
    type Rejection = Infallible;

    async fn from_request(request: Request<Body>, _: &S) -> Result<Self, Infallible> {
        let (parts, body) = request.into_parts();
        Ok(Self {
            headers: parts.headers,
            unread: body.into_data_stream(),
        })
    }
}

impl Posted {
    /// Without its parameters.
    pub fn media_type(&self) -> String {
        let whole = self.header(header::CONTENT_TYPE).unwrap_or_default();
        let (kind, _) = whole.split_once(';').unwrap_or((whole, ""));
        kind.trim().to_ascii_lowercase()
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        self.header(HeaderName::from_static("idempotency-key"))
    }

    pub async fn read(mut self, room: &mut Room) -> Result<Sent, Problem> {
        let encoding = self.header(header::CONTENT_ENCODING);
        let is_gzip = match encoding.map(str::to_ascii_lowercase).as_deref() {
            None | Some("" | "identity") => false,
            Some("gzip" | "x-gzip") => true,
            Some(other) => {
                let detail = format!("the body's encoding is {other:.20}: send gzip, or none");
                return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
            }
        };
        let announced = self.header(header::CONTENT_LENGTH);
        let announced = announced.and_then(|length| length.parse().ok());
        check_size(announced.unwrap_or(0), "")?;
        let reading = async {
            let mut bytes = Vec::with_capacity(announced.unwrap_or(0).min(1 << 20));
            while let Some(chunk) = self.unread.next().await {
                let chunk = chunk.map_err(Problem::unreadable)?;
                check_size(bytes.len() + chunk.len(), "")?;
                room.take(chunk.len())?;
                bytes.extend_from_slice(&chunk);
            }
            Ok::<_, Problem>(bytes)
        };
        let late = format!("the body did not arrive within {READ_TIME:?}");
        let bytes = timeout(READ_TIME, reading).await;
        let bytes = bytes.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, late))??;
        Ok(Sent { bytes, is_gzip })
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Sent {
    /// Stops at the limit, however much more the body would give. Blocks.
    pub fn inflated(self, room: &mut Room) -> Result<Vec<u8>, Problem> {
        if !self.is_gzip {
            return Ok(self.bytes);
        }
        let (mut gzip, mut plain) = (MultiGzDecoder::new(&self.bytes[..]), Vec::new());
        loop {
            let read = (gzip.by_ref().take(INFLATED_AT_ONCE as u64)).read_to_end(&mut plain);
            let read =
                read.map_err(|why| Problem::unreadable(format!("the body is not gzip: {why}")))?;
            check_size(plain.len(), " once it is decompressed")?;
            room.take(read)?;
            if read < INFLATED_AT_ONCE {
                return Ok(plain);
            }
        }
    }
}

fn check_size(size: usize, when: &str) -> Result<(), Problem> {
    if size <= MAX_BODY {
        return Ok(());
    }
    let limit = MAX_BODY >> 20;
    Err(too_large(format!(
        "the body is over the limit of {limit} MiB{when}: send it in parts"
    )))
}
