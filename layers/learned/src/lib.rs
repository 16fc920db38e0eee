//! The ready-made component of every learned layer: a linear model, given as data, over the host's features.

#[allow(dead_code, reason = "the learner shares this file, and writes what is read here")]
mod model;

use model::{Channel, Model};
use redan_sdk::{Action, Finding, Judgement, Layer, NoSettings, Origin, Segment, SettingError, Setup, text};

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
        let Some(head) = self.0.head(channel) else { return Judgement::default() };
        let pieces = text::features();
        let hits = head.hits(pieces.iter().map(|piece| &piece.features[..]));
        let finding = |hit: model::Hit| {
            let mut span = hit.piece.map_or_else(|| segment.span(), |piece| pieces[piece].span);
            if let Some(next) =
                hit.piece.filter(|_| hit.sure && head.reaches).and_then(|piece| pieces.get(piece + 1))
                && segment
                    .text
                    .get(span.end as usize..next.span.start as usize)
                    .is_some_and(|gap| gap.bytes().all(|byte| byte == b' '))
            {
                span.end = next.span.end;
            }
            Finding::new("resembles-attack", if hit.sure { strictest } else { Action::Flag }, span)
                .scored(hit.score)
        };
        hits.into_iter().map(finding).collect()
    }
}

redan_sdk::export!(Learned);
