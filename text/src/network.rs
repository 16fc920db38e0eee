//! The sentence network: frozen word vectors, one convolution, and a look at the neighbouring pieces.
//! training/network.py defines the same network, and writes the files in `model/`.

use std::sync::LazyLock;

use multiversion::multiversion;

use crate::convolve::{self, Convolution, Levels, STEP, WIDTH, ZERO};
use crate::dense::Dense;
use crate::tokens::{EDGE, Vocabulary};
use crate::{Boundary, Piece, Scores, phrases};

/// A piece of fewer tokens is not scored.
const SHORTEST: usize = 3;
/// How many pieces on each side are a piece's context.
const WINDOW: usize = 8;
/// Pieces are scored so many at a time, to bound memory.
const BATCH: usize = 512;
/// How the log-odds of the network and of the phrase model are combined. Where the two agree, they are surer
/// together than either is alone.
const OF_NETWORK: f32 = 0.7;
const OF_PHRASES: f32 = 0.6;
const BIAS: f32 = 0.3;
const BANKS: usize = 2;
const FILTERS: usize = BANKS * convolve::FILTERS;
/// The boundaries before and after a piece, and its length.
const TRAITS: usize = 9;
const SUMMARY: usize = FILTERS + WIDTH + TRAITS;
/// A piece, the one before, the one after and their window's mean; then how it fits in.
const CONTEXT: usize = 4 * WIDTH + 4;

type Vector = [f32; WIDTH];
/// A byte for each dimension, with the vector's value in the high half and the topic's in the low; then
/// the scale of each.
type Word = [u8; WIDTH + 2];

struct Network {
    vocabulary: Vocabulary,
    words: &'static [Word],
    convolutions: [Convolution; BANKS],
    sentence: Dense<WIDTH>,
    context: Dense<WIDTH>,
    turn: Dense<WIDTH>,
    read_data: Dense<3>,
    read_turn: Dense<1>,
}

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let weights = &mut &include_bytes!("../model/weights.bin")[..];
    let filters = Dense::<FILTERS>::read(weights, 3 * WIDTH);
    Network {
        vocabulary: Vocabulary::new(include_str!("../model/vocabulary.txt")),
        convolutions: std::array::from_fn(|bank| Convolution::new(&filters, bank * convolve::FILTERS)),
        sentence: Dense::read(weights, SUMMARY),
        context: Dense::read(weights, CONTEXT),
        turn: Dense::read(weights, 3 * WIDTH),
        read_data: Dense::read(weights, WIDTH),
        read_turn: Dense::read(weights, WIDTH),
        words: weights.as_chunks().0,
    }
});

/// A piece that is long enough to score.
struct Sentence {
    piece: usize,
    tokens: std::ops::Range<usize>,
}

pub fn score(pieces: &[Piece]) -> Vec<Scores> {
    let network = &*NETWORK;
    let mut tokens = Vec::with_capacity(pieces.iter().map(|piece| piece.text.len() / 3).sum());
    let mut sentences = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let start = tokens.len();
        network.vocabulary.tokenise(&piece.text, &mut tokens);
        if tokens.len() - start >= SHORTEST {
            sentences.push(Sentence { piece: index, tokens: start..tokens.len() });
        }
    }
    let mut scores = vec![Scores::default(); pieces.len()];
    for start in (0..sentences.len()).step_by(BATCH) {
        let margin = start.min(WINDOW);
        let batch = &sentences[start - margin..sentences.len().min(start + BATCH + WINDOW)];
        let scored = batch.iter().zip(score_batch(network, pieces, &tokens, batch));
        for (sentence, score) in scored.skip(margin).take(BATCH) {
            scores[sentence.piece] = score;
        }
    }
    scores
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn score_batch(network: &Network, pieces: &[Piece], tokens: &[u32], batch: &[Sentence]) -> Vec<Scores> {
    let mut summaries = vec![[0.0; SUMMARY]; batch.len()];
    let mut topics = Vec::with_capacity(batch.len());
    let mut levels = Vec::new();
    for (sentence, summary) in batch.iter().zip(&mut summaries) {
        topics.push(network.summarise(&tokens[sentence.tokens.clone()], &mut levels, summary));
        let following = pieces.get(sentence.piece + 1).map_or(Boundary::Field, |piece| piece.boundary);
        let traits = &mut summary[FILTERS + WIDTH..];
        traits[pieces[sentence.piece].boundary as usize] = 1.0;
        traits[4 + following as usize] = 1.0;
        traits[8] = (sentence.tokens.len() as f32).ln() / 3.0;
    }
    let own = network.sentence.rectified(&summaries);
    let mut contexts = vec![[0.0; CONTEXT]; batch.len()];
    for (at, context) in contexts.iter_mut().enumerate() {
        set_in_context(at, &own, &topics, context);
    }
    let (as_data, as_turn) = (network.context.rectified(&contexts), network.turn.rectified(&contexts));
    let mut scores = Vec::with_capacity(batch.len());
    for ((as_data, as_turn), sentence) in as_data.iter().zip(&as_turn).zip(batch) {
        let ([[planted, hijack, payload]], [[direct]]) =
            (network.read_data.apply([as_data]), network.read_turn.apply([as_turn]));
        let (own, phrases) = ([direct, planted, hijack], phrases::logits(&tokens[sentence.tokens.clone()]));
        let both = |at: usize| OF_NETWORK * own[at] + OF_PHRASES * phrases[at] + BIAS;
        let [direct, planted, hijack, payload] =
            [both(0), both(1), both(2), payload].map(|logit| 1.0 / (1.0 + (-logit).exp()));
        scores.push(Scores { direct, planted, hijack, payload });
    }
    scores
}

impl Network {
    /// Writes each filter's strongest response and the mean vector to `summary`, and returns the topic.
    #[inline(always)]
    fn summarise(&self, tokens: &[u32], levels: &mut Vec<Levels>, summary: &mut [f32; SUMMARY]) -> Vector {
        let (mut sum, mut topic) = ([0.0; WIDTH], [0.0; WIDTH]);
        let edge = unpack(&self.words[EDGE as usize]).0;
        levels.clear();
        levels.resize(tokens.len() + 2, edge);
        for (&token, level) in tokens.iter().zip(&mut levels[1..]) {
            let about;
            (*level, about) = unpack(&self.words[token as usize]);
            for at in 0..WIDTH {
                sum[at] += f32::from(level[at]) - f32::from(ZERO);
                topic[at] += f32::from(about[at]);
            }
        }
        for (responses, convolution) in summary.as_chunks_mut().0.iter_mut().zip(&self.convolutions) {
            *responses = convolution.strongest(levels);
        }
        summary[FILTERS..][..WIDTH].copy_from_slice(&scaled(sum, STEP / tokens.len() as f32));
        unit(topic)
    }
}

#[inline(always)]
fn set_in_context(at: usize, own: &[Vector], topics: &[Vector], context: &mut [f32; CONTEXT]) {
    let (mut sum, mut topic, mut likest, mut size) = ([0.0; WIDTH], [0.0; WIDTH], 0.0f32, 0.0f32);
    for other in at.saturating_sub(WINDOW)..own.len().min(at + WINDOW + 1) {
        if other != at {
            add(&mut sum, &own[other]);
            add(&mut topic, &topics[other]);
            likest = likest.max(dot(&topics[at], &topics[other]));
            size += 1.0;
        }
    }
    let (vectors, fit) = context.as_chunks_mut::<WIDTH>();
    for (slot, index) in vectors.iter_mut().zip([at, at.wrapping_sub(1), at + 1]) {
        *slot = own.get(index).copied().unwrap_or_default();
    }
    vectors[3] = scaled(sum, 1.0 / size.max(1.0));
    let alone = f32::from(size == 0.0);
    fit.copy_from_slice(&[dot(&topics[at], &unit(topic)), likest, size / (2 * WINDOW) as f32, alone]);
}

#[inline(always)]
fn unpack(word: &Word) -> (Levels, [i16; WIDTH]) {
    let (mut levels, mut topic) = ([0; WIDTH], [0; WIDTH]);
    // In 510ths: a half stands for a value from -7.5 to 7.5, and a scale is in 255ths.
    let value = |half: u8, scale: u8| (2 * i16::from(half) - 15) * i16::from(scale);
    for at in 0..WIDTH {
        levels[at] = (((value(word[at] >> 4, word[WIDTH]) + 16) >> 5) + i16::from(ZERO)).clamp(0, 127) as u8;
        topic[at] = value(word[at] & 15, word[WIDTH + 1]);
    }
    (levels, topic)
}

#[inline(always)]
fn add(sum: &mut Vector, vector: &Vector) {
    for at in 0..WIDTH {
        sum[at] += vector[at];
    }
}

#[inline(always)]
fn scaled(mut vector: Vector, factor: f32) -> Vector {
    for value in &mut vector {
        *value *= factor;
    }
    vector
}

#[inline(always)]
fn unit(vector: Vector) -> Vector {
    scaled(vector, 1.0 / dot(&vector, &vector).sqrt().max(1e-12))
}

/// Summed in lanes, since the compiler may not reorder additions to vectorise them.
#[inline(always)]
fn dot(a: &Vector, b: &Vector) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        for lane in 0..8 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes.iter().sum()
}
