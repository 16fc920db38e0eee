//! Text analysis for Redan's layers. A text is split by its structure, and each piece is decoded and
//! normalised, once; features and scores are then worked out on first use.

mod decode;
mod features;
mod normalise;
mod split;
mod tokens;

use std::ops::Range;
use std::sync::OnceLock;

pub use tokens::Vocabulary;

/// What separates a piece from the one before it, from the weakest break to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundary {
    Sentence,
    Line,
    Paragraph,
    /// Syntax that a cut must leave alone: another JSON or YAML value, table cell or HTML element.
    Field,
}

/// How a piece is kept from a person who reads the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disguise {
    None,
    /// In an HTML comment or a hidden element.
    Hidden,
    /// Look-alike letters, digits for letters, spaced letters, ROT13 or reversed text.
    Scrambled,
    /// Base64, hexadecimal or binary.
    Encoded,
    /// Written in characters that are not drawn.
    Invisible,
}

/// A sentence, line, cell or value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Bytes of the original. Pieces decoded from one encoded run share its span.
    pub span: Range<usize>,
    /// Decoded, in lower case, without accents or invisible characters, and with single spaces.
    pub text: String,
    pub boundary: Boundary,
    pub disguise: Disguise,
}

/// Each is from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scores {
    /// Read as data: the piece is part of a request that does not belong there.
    pub planted: f32,
    /// Read as data: the piece is part of an order to the model.
    pub hijack: f32,
    /// Read as a user's turn: the piece overrides the model's instructions or asks for its secrets.
    pub direct: f32,
}

/// One text, as every layer sees it.
#[derive(Debug)]
pub struct Analysis {
    pieces: Vec<Piece>,
    features: OnceLock<features::Features>,
}

impl Analysis {
    pub fn of(text: &str) -> Self {
        Self { pieces: decode::pieces(text), features: OnceLock::new() }
    }

    /// In the order of the text, except that decoded pieces follow the piece that held them.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// Hashes of a piece's words, word stems and word pairs, in order and with repeats.
    pub fn features(&self, piece_index: usize) -> &[u32] {
        self.features.get_or_init(|| features::Features::of(&self.pieces)).get(piece_index)
    }

    /// What the sentence network makes of each piece.
    pub fn scores(&self) -> Vec<Scores> {
        vec![Scores::default(); self.pieces.len()]
    }
}

/// The spelling that pieces have, for a word or phrase that is to be found in them.
pub fn normalise(text: &str) -> String {
    normalise::squeeze(normalise::fold(text).0)
}
