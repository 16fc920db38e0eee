//! The sentence network: frozen word vectors, one convolution, and a look at the neighbouring pieces.
//! training/network.py defines the same network, and writes the files in `model/`.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, dispatch};

use crate::convolve::{Convolution, FILTERS, SPAN};
use crate::dense::Dense;
use crate::tokens::Vocabulary;
use crate::vector::{Vector, WIDTH};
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
/// The boundaries before and after a piece, and its length.
const TRAITS: usize = 9;
const SUMMARY: usize = FILTERS + WIDTH + TRAITS;
/// A piece, the one before, the one after and their window's mean; then how it fits in.
const CONTEXT: usize = 4 * WIDTH + 4;

/// The bias and weights of one score.
type Readout = (f32, [f32; WIDTH]);

struct Network {
    vocabulary: Vocabulary,
    convolution: Convolution,
    sentence: Dense<WIDTH>,
    context: Dense<WIDTH>,
    turn: Dense<WIDTH>,
    read_data: [Readout; 3],
    read_turn: [Readout; 1],
}

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let weights = &mut &include_bytes!("../model/weights.bin")[..];
    let filters = Dense::<FILTERS>::read(weights, SPAN * WIDTH);
    Network {
        vocabulary: Vocabulary::new(include_str!("../model/vocabulary.txt")),
        sentence: Dense::read(weights, SUMMARY),
        context: Dense::read(weights, CONTEXT),
        turn: Dense::read(weights, 3 * WIDTH),
        read_data: Dense::read(weights, WIDTH).columns(),
        read_turn: Dense::read(weights, WIDTH).columns(),
        convolution: Convolution::new(&filters, weights.as_chunks().0),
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
        let scored = dispatch!(Level::new(), simd => score_batch(simd, network, pieces, &tokens, batch));
        for (sentence, score) in batch.iter().zip(scored).skip(margin).take(BATCH) {
            scores[sentence.piece] = score;
        }
    }
    scores
}

/// Inlined, like all that it calls, so that it is built for each kind of processor.
#[inline(always)]
fn score_batch<S: Simd>(
    simd: S,
    network: &Network,
    pieces: &[Piece],
    tokens: &[u32],
    batch: &[Sentence],
) -> Vec<Scores> {
    let mut summaries = vec![[0.0; SUMMARY]; batch.len()];
    let (mut topics, mut words) = (Vec::with_capacity(batch.len()), Vec::new());
    for (sentence, summary) in batch.iter().zip(&mut summaries) {
        network.convolution.look_up(&tokens[sentence.tokens.clone()], &mut words);
        let pooled = network.convolution.pool(&words);
        topics.push(Vector::load(simd, &pooled.topic).unit());
        summary[..FILTERS].copy_from_slice(&pooled.strongest);
        summary[FILTERS..][..WIDTH].copy_from_slice(&pooled.mean);
        let following = pieces.get(sentence.piece + 1).map_or(Boundary::Field, |piece| piece.boundary);
        let traits = &mut summary[FILTERS + WIDTH..];
        traits[pieces[sentence.piece].boundary as usize] = 1.0;
        traits[4 + following as usize] = 1.0;
        traits[8] = (sentence.tokens.len() as f32).ln() / 3.0;
    }
    let own = network.sentence.rectified(simd, &summaries);
    let mut contexts = vec![[0.0; CONTEXT]; batch.len()];
    for (at, context) in contexts.iter_mut().enumerate() {
        set_in_context(simd, at, &own, &topics, context);
    }
    let as_data = network.context.rectified(simd, &contexts);
    let as_turn = network.turn.rectified(simd, &contexts);
    let mut scores = Vec::with_capacity(batch.len());
    for ((&as_data, &as_turn), sentence) in as_data.iter().zip(&as_turn).zip(batch) {
        let [planted, hijack, payload] = read_out(simd, &network.read_data, as_data);
        let [direct] = read_out(simd, &network.read_turn, as_turn);
        let (own, phrases) = ([direct, planted, hijack], phrases::logits(&tokens[sentence.tokens.clone()]));
        let both = |at: usize| OF_NETWORK * own[at] + OF_PHRASES * phrases[at] + BIAS;
        let [direct, planted, hijack, payload] =
            [both(0), both(1), both(2), payload].map(|logit| 1.0 / (1.0 + (-logit).exp()));
        scores.push(Scores { direct, planted, hijack, payload });
    }
    scores
}

#[inline(always)]
fn set_in_context<S: Simd>(
    simd: S,
    at: usize,
    own: &[Vector<S>],
    topics: &[Vector<S>],
    context: &mut [f32; CONTEXT],
) {
    let (mut sum, mut topic, mut likest, mut size) = (Vector::zero(simd), Vector::zero(simd), 0.0f32, 0.0f32);
    for other in (at.saturating_sub(WINDOW)..own.len().min(at + WINDOW + 1)).filter(|&other| other != at) {
        (sum, topic) = (sum + own[other], topic + topics[other]);
        likest = likest.max(topics[at].dot(topics[other]));
        size += 1.0;
    }
    let (vectors, fit) = context.as_chunks_mut::<WIDTH>();
    for (slot, index) in vectors.iter_mut().zip([at, at.wrapping_sub(1), at + 1]) {
        if let Some(vector) = own.get(index) {
            vector.store(slot);
        }
    }
    (sum * (1.0 / size.max(1.0))).store(&mut vectors[3]);
    let alone = f32::from(size == 0.0);
    fit.copy_from_slice(&[topics[at].dot(topic.unit()), likest, size / (2 * WINDOW) as f32, alone]);
}

#[inline(always)]
fn read_out<S: Simd, const N: usize>(simd: S, readouts: &[Readout; N], input: Vector<S>) -> [f32; N] {
    let mut logits = [0.0; N];
    for (logit, (bias, weights)) in logits.iter_mut().zip(readouts) {
        *logit = bias + Vector::load(simd, weights).dot(input);
    }
    logits
}
