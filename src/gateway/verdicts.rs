//! `POST /v1/guard`: verdicts without a proxy. `openapi.json` describes it.

use axum::body::Body;
use axum::http::Response;
use serde::{Deserialize, Serialize};

use super::body;
use super::dispatch::Call;
use super::failure::{Failure, JSON, respond};
use super::routes::Route;
use crate::guard::{Action, Conversation, Origin, Segment, Verdict};
use crate::wire::json::Malformed;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    text: Option<String>,
    source: Option<Origin>,
    segments: Option<Vec<Segment>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    action: Action,
    refusal: Option<String>,
    verdicts: Vec<&'a Verdict>,
}

fn segments(body: &[u8]) -> Result<Vec<Segment>, Malformed> {
    match serde_json::from_slice(body).map_err(|error| Malformed(format!("invalid request: {error}")))? {
        Question { text: Some(text), source, segments: None } => {
            Ok(vec![Segment::new(source.unwrap_or(Origin::User), text)])
        }
        Question { text: None, source: None, segments: Some(segments) } if !segments.is_empty() => {
            Ok(segments)
        }
        _ => {
            Err(Malformed("give either `text`, with an optional `source`, or one or more `segments`".into()))
        }
    }
}

pub(super) fn answer(call: &Call, body: &[u8]) -> Result<Response<Body>, Failure> {
    body::judge(body.len(), || {
        let (guard, mut segments) = (&call.current.pipeline.guard, segments(body)?);
        let reply_length = segments.iter().rev().take_while(|segment| segment.origin.is_reply()).count();
        let reply = segments.split_off(segments.len() - reply_length);
        let screening =
            guard.screen(Conversation { segments, client: call.client.clone(), unseen_history: false });
        let reviews: Vec<_> = reply.iter().map(|segment| guard.review(&screening, segment)).collect();

        let verdicts: Vec<_> = screening.verdicts.iter().chain(&reviews).collect();
        let segments = screening.conversation().segments.iter().chain(&reply);
        call.shared.record(&call.current, Route::Verdict.name(), segments.zip(verdicts.iter().copied()));
        let action = verdicts.iter().map(|verdict| verdict.action).max().unwrap_or_default();
        let answer = Answer { action, refusal: screening.refusal(), verdicts };
        Ok(respond(JSON, serde_json::to_vec(&answer).expect("verdicts are plain data")))
    })
}
