//! The ready-made component of every learned layer: a linear model, given as data, over the host's features
//! and scores.

#[allow(dead_code, reason = "the learner shares this file, and writes what is read here")]
mod model;

use model::{Channel, Head, Hit, Model, Odds, Piece};
use redan_sdk::text::{self, Boundary, Scored};
use redan_sdk::{Action, Finding, Judgement, Layer, NoSettings, Origin, Segment, SettingError, Setup};

struct Learned(Model);

impl Layer for Learned {
    type Settings = NoSettings;

    fn new(_: NoSettings, setup: Setup) -> Result<Self, SettingError> {
        Model::from_bytes(&setup.data)
            .map(Self)
            .ok_or_else(|| SettingError::new("data", "not a learned model"))
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        let (channel, strictest) = match segment.origin {
            Origin::User => (Channel::User, Action::Block),
            _ => (Channel::Data, Action::Redact),
        };
        let (featured, scored) = (text::features(), text::scores());
        let odds = |piece: &Scored| Odds::of([piece.direct, piece.planted, piece.hijack, piece.payload]);
        let pieces = featured.iter().zip(&scored);
        let pieces = pieces.map(|(piece, scores)| Piece { features: &piece.features, odds: odds(scores) });
        let pieces = Vec::from_iter(pieces);
        let finding = |head: &Head, hit: Hit| {
            let mut span = hit.piece.map_or_else(|| segment.span(), |piece| scored[piece].span);
            let next = hit.piece.filter(|_| hit.sure && head.reaches).and_then(|piece| scored.get(piece + 1));
            if let Some(next) = next.filter(|next| next.boundary == Boundary::Sentence) {
                span.end = span.end.max(next.span.end);
            }
            Finding::new("resembles-attack", if hit.sure { strictest } else { Action::Flag }, span)
                .scored(hit.score)
        };
        let findings = |head| Head::hits(head, &pieces).into_iter().map(move |hit| finding(head, hit));
        self.0.heads_of(channel).flat_map(findings).collect()
    }
}

redan_sdk::export!(Learned);
