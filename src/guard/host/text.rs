//! The `text` interface, over [`redan_text`].

use wasmtime::Result;

use super::State;
use super::interfaces::text::{Boundary, Disguise, Featured, Host, Piece, Scored};

impl Host for State {
    fn pieces(&mut self) -> Result<Vec<Piece>> {
        let subject = self.subject()?;
        self.charge(4 * subject.segment.text.len())?;
        let pieces = subject.analysis().pieces().iter();
        Ok(pieces.map(|piece| Piece { span: piece.span.clone().into(), text: piece.text.clone() }).collect())
    }

    fn features(&mut self) -> Result<Vec<Featured>> {
        let subject = self.subject()?;
        self.charge(4 * subject.segment.text.len())?;
        let analysis = subject.analysis();
        let featured = analysis.pieces().iter().enumerate().map(|(index, piece)| Featured {
            span: piece.span.clone().into(),
            features: analysis.features(index).to_vec(),
        });
        Ok(featured.collect())
    }

    fn scores(&mut self) -> Result<Vec<Scored>> {
        let subject = self.subject()?;
        self.charge(16 * subject.segment.text.len())?;
        let analysis = subject.analysis();
        let mut next = 0;
        let scored = analysis.pieces().iter().zip(analysis.scores()).map(|(piece, scores)| {
            let offset = next;
            next += piece.text.len() as u32 + 1;
            Scored {
                span: piece.span.clone().into(),
                offset,
                boundary: piece.boundary.into(),
                disguise: piece.disguise.into(),
                planted: scores.planted,
                hijack: scores.hijack,
                direct: scores.direct,
                payload: scores.payload,
            }
        });
        Ok(scored.collect())
    }

    fn normalised(&mut self) -> Result<String> {
        let subject = self.subject()?;
        self.charge(subject.segment.text.len())?;
        Ok(subject.analysis().pieces().iter().flat_map(|piece| [&piece.text, "\n"]).collect())
    }
}

impl From<redan_text::Boundary> for Boundary {
    fn from(boundary: redan_text::Boundary) -> Self {
        match boundary {
            redan_text::Boundary::Sentence => Self::Sentence,
            redan_text::Boundary::Line => Self::Line,
            redan_text::Boundary::Paragraph => Self::Paragraph,
            redan_text::Boundary::Field => Self::Field,
        }
    }
}

impl From<redan_text::Disguise> for Disguise {
    fn from(disguise: redan_text::Disguise) -> Self {
        match disguise {
            redan_text::Disguise::None => Self::None,
            redan_text::Disguise::Hidden => Self::Hidden,
            redan_text::Disguise::Scrambled => Self::Scrambled,
            redan_text::Disguise::Encoded => Self::Encoded,
            redan_text::Disguise::Invisible => Self::Invisible,
        }
    }
}
