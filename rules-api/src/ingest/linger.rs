//! Discards the rest of a refused body. Most clients read no answer until they have sent all, and
//! would otherwise see only a broken connection.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, BodyDataStream, Bytes},
    extract::Request,
    http::header::EXPECT,
};
use futures::{Stream, StreamExt};
use tokio::time::timeout;

const LINGER: Duration = Duration::from_secs(5);

/// `None` once it has ended.
struct Unread(Option<BodyDataStream>);

pub async fn linger(request: Request) -> Request {
    // This client waits to be asked for its body.
    if request.headers().contains_key(EXPECT) {
        return request;
    }
    request.map(|body| Body::from_stream(Unread(Some(body.into_data_stream()))))
}

impl Stream for Unread {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let rest = self.0.as_mut();
        let next = rest.map_or(Poll::Ready(None), |rest| rest.poll_next_unpin(context));
        if matches!(next, Poll::Ready(None)) {
            self.0 = None;
        }
        next
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if let Some(mut rest) = self.0.take() {
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            tokio::spawn(timeout(LINGER, discard));
        }
    }
}
