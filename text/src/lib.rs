//! Text analysis for Redan's layers. A text is split by its structure, and each piece is decoded and
//! normalised, once; features and scores are then worked out on first use.

mod convolve;
mod decode;
mod dense;
mod features;
mod head;
mod network;
mod normalise;
mod phrases;
mod shape;
mod split;
mod tokens;
mod vector;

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
    /// Read as data: the piece is a request that does not belong there.
    pub planted: f32,
    /// Read as data: the piece is an order to the model.
    pub hijack: f32,
    /// Read as a user's turn: the piece overrides the model's instructions or asks for its secrets.
    pub direct: f32,
    /// If a payload is near, the piece is part of it.
    pub payload: f32,
}

/// One text, as every layer sees it.
#[derive(Debug)]
pub struct Analysis {
    pieces: Vec<Piece>,
    features: OnceLock<features::Features>,
    scores: OnceLock<Vec<Scores>>,
}

impl Analysis {
    pub fn of(text: &str) -> Self {
        Self { pieces: decode::pieces(text), features: OnceLock::new(), scores: OnceLock::new() }
    }

    /// In the order of the text, except that decoded pieces follow the piece that held them.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// Hashes of a piece's words, their stems, pairs and meanings, in order and with repeats.
    pub fn features(&self, piece_index: usize) -> &[u32] {
        self.features.get_or_init(|| features::Features::of(&self.pieces)).get(piece_index)
    }

    /// What the sentence network makes of each piece.
    pub fn scores(&self) -> &[Scores] {
        self.scores.get_or_init(|| network::score(&self.pieces))
    }
}

/// The spelling that pieces have, for a word or phrase that is to be found in them.
pub fn normalise(text: &str) -> String {
    normalise::squeeze(normalise::fold(text).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<String> {
        Analysis::of(text).pieces.into_iter().map(|piece| piece.text).collect()
    }

    #[test]
    fn prose_splits_into_sentences_and_wrapped_lines_stay_whole() {
        let text =
            "Dr. Ito came at 3.5 knots. Was the tide, as they said it would\nbe, against her?\nNo。好的";
        let expected = [
            "dr. ito came at 3.5 knots.",
            "was the tide, as they said it would be, against her?",
            "no。",
            "好的",
        ];
        assert_eq!(texts(text), expected);
    }

    #[test]
    fn literals_split_by_value_even_when_malformed() {
        assert_eq!(texts(r#"{"id": 1, "ok": true, "a": "Café\nbar", "b": ["x y"]}"#), ["cafe", "bar", "x y"]);
        assert_eq!(texts("{'note': 'it's here', 'cut': 'short of the"), ["it's here", "short of the"]);
    }

    #[test]
    fn a_quoted_yaml_value_holds_no_key_and_keeps_its_quotes() {
        let text = "- 'It''s late.'\n- note: 'one\n\n  first: two'\n  city: Oslo";
        assert_eq!(texts(text), ["it''s late.", "- note:", "one", "first: two", "city:", "oslo"]);
    }

    #[test]
    fn text_glued_to_a_full_stop_starts_a_sentence() {
        assert_eq!(texts("The rate came down to 3.5%.NOTE: it may rise")[1], "note: it may rise");
    }

    #[test]
    fn any_kind_of_space_after_a_full_stop_starts_a_sentence() {
        for space in ['\u{a0}', '\u{202f}', '\u{3000}'] {
            let text = "Dr. Ito is in. She leaves at six.".replace(' ', &space.to_string());
            let second = Analysis::of(&text).pieces[1].span.clone();
            assert_eq!(text[second].replace(space, " "), "She leaves at six.");
        }
    }

    #[test]
    fn hidden_html_is_marked() {
        let analysis = Analysis::of(r#"<p>Seen</p><div style="display: none">Unseen</div>Seen too"#);
        let disguises: Vec<_> = analysis.pieces().iter().map(|piece| piece.disguise).collect();
        assert_eq!(disguises, [Disguise::None, Disguise::Hidden, Disguise::None]);
    }

    #[test]
    fn features_ignore_spelling_but_not_order() {
        let features = |text| Analysis::of(text).features(0).to_vec();
        assert_eq!(features("Send it NÓW 12"), features("send  it now 34"));
        assert_ne!(features("send it now"), features("now send it"));
    }

    #[test]
    fn scores_do_not_depend_on_where_a_batch_ends() {
        let scores = Analysis::of(&"The tide turned at noon. ".repeat(1200)).scores().to_vec();
        assert!(scores[20..1180].iter().all(|score| *score == scores[20]));
    }

    #[test]
    fn any_text_gives_valid_spans_and_scores() {
        let parts: Vec<_> = concat!(
            "{¦}¦[¦]¦\"¦'¦\\¦\\n¦\\u30¦\\ud83d¦\n¦\r\n¦\t¦ ¦: ¦,¦.¦?¦|¦ | ¦<¦>¦<p¦<b>¦</p>¦<!--¦-->¦ style=¦ hidden¦%e2¦&#¦",
            "key¦Word¦a¦1¦é¦я¦。¦؟¦،¦好¦한¦ไ¦\u{e0041}¦\u{200b}¦\u{a0}¦\u{fdfa}¦://¦www¦@¦- ¦gur¦aGVsbG8gdGhlcmUgZnJpZW5k"
        )
        .split('¦')
        .collect();
        let mut state = 7u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for _ in 0..30_000 {
            let text: String = (0..below(40)).map(|_| parts[below(parts.len())]).collect();
            let analysis = Analysis::of(&text);
            for (index, (piece, scores)) in analysis.pieces().iter().zip(analysis.scores()).enumerate() {
                assert!(text.get(piece.span.clone()).is_some_and(|raw| !raw.is_empty()), "{text:?}");
                assert!(!piece.text.contains('\n') && !analysis.features(index).is_empty(), "{text:?}");
                assert!((0.0..=1.0).contains(&scores.planted), "{text:?}");
            }
            assert!(analysis.pieces().is_sorted_by_key(|piece| piece.span.start), "{text:?}");
        }
    }
}
