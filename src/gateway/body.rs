//! Reading bodies within limits of size and time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::runtime::{Handle, RuntimeFlavor};

/// Judging more new text than this takes milliseconds that other connections would notice. Below it, most
/// of a body is history that is judged already, and changing threads would cost as much as the work.
const INLINE_BYTES: usize = 512 << 10;
/// How long a refused upload is still read, so that its sender gets to see the answer.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error("the body is larger than {} MB (`gateway.max_body_mb`)", .0 >> 20)]
    TooLarge(usize),
    #[error("the body did not arrive within {}", humantime::format_duration(*.0))]
    TooSlow(Duration),
    #[error("the connection broke before the body ended")]
    Broken,
}

/// The next bytes of a body, or `None` at its end.
pub(super) async fn next(body: &mut Incoming) -> Result<Option<Bytes>, ReadError> {
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame.map_err(|_| ReadError::Broken)?.into_data() {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

/// A whole body.
pub(super) async fn read(mut body: Incoming, limit: usize, patience: Duration) -> Result<Bytes, ReadError> {
    let collect = async {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut whole = Vec::new();
        while announced.max(whole.len()) <= limit {
            match next(&mut body).await? {
                Some(data) if whole.is_empty() && data.len() == announced => return Ok(data),
                Some(data) => {
                    whole.reserve(announced.saturating_sub(whole.len()));
                    whole.extend_from_slice(&data);
                }
                None => return Ok(whole.into()),
            }
        }
        Err(ReadError::TooLarge(limit))
    };
    let result = tokio::time::timeout(patience, collect).await.unwrap_or(Err(ReadError::TooSlow(patience)));
    if let Err(ReadError::TooLarge(_)) = result {
        discard(body);
    }
    result
}

/// Reads a refused body to its end in the background.
pub(super) fn discard(mut body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(LINGER, async move {
            while let Ok(Some(_)) = next(&mut body).await {}
        }));
    }
}

/// A body passed on as it arrives, which fails after a silence of `patience`.
pub(super) fn pass(body: Incoming, patience: Duration) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    Body::from_stream(futures_util::stream::try_unfold(body, move |mut body| async move {
        let data =
            tokio::time::timeout(patience, next(&mut body)).await.map_err(|_| ReadError::TooSlow(patience));
        Ok::<_, ReadError>(data??.map(|data| (data, body)))
    }))
}

/// Runs the guard over `bytes` of text, first handing this worker's other tasks away if that is much.
pub(super) fn judge<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > INLINE_BYTES && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
