//! The `text` interface, over [`redan_text`].

use wasmtime::Result;

use super::State;
use super::interfaces::text::{Featured, Host, Piece};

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
}
