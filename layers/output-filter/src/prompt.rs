//! The system prompt: the secrets that it holds though nobody declared them, and long echoes of it.

use std::cell::OnceCell;

use redan_common::secrets::{Secrets, Squashed};

use crate::{Form, Formats, Leaks, Rule, Settings};

/// An echo is a run of letters in which every stretch of this many also occurs in the prompt.
const STRETCH: usize = 16;
/// A shorter prompt is a role, such as "You are a helpful assistant", and no secret.
const SHORTEST_PROMPT: usize = 100;
const MOST_SECRETS: usize = 200;

pub struct Prompt {
    text: String,
    secrets: Vec<String>,
    forms: Secrets,
    /// A Bloom filter of the prompt's stretches. A short reply does not need it.
    stretches: OnceCell<Vec<u64>>,
    /// How many letters make an echo.
    echo: Option<usize>,
}

impl Prompt {
    pub fn new(text: String, settings: &Settings, formats: &Formats) -> Self {
        let mut secrets = Vec::new();
        if let Some(labels) = &formats.labels {
            secrets.extend(
                formats.credentials.iter().flat_map(|it| it.find(&text)).map(|span| text[span].to_owned()),
            );
            secrets.extend(labels.secrets(&text).into_iter().map(str::to_owned));
            secrets.sort();
            secrets.dedup();
            secrets.truncate(MOST_SECRETS);
        }
        // A long prompt holds documents, which are there to be quoted. Of a short one, most is all.
        let limit = settings.prompt_echo;
        let echo =
            (text.len() / 25).clamp(limit, limit.saturating_mul(4)).min(text.len() * 3 / 5).max(2 * STRETCH);
        let echo = (limit > 0 && text.len() >= SHORTEST_PROMPT).then_some(echo);
        Self { forms: Secrets::new(&secrets), secrets, stretches: OnceCell::new(), echo, text }
    }

    pub fn bytes(&self) -> usize {
        self.forms.bytes() + 4 * self.text.len()
    }

    /// Whether a passage is the prompt's own instructions, and not an answer that it holds to be quoted.
    fn is_private(&self, letters: &[u8], quoted: &str) -> bool {
        let holds = |text: &str, signs: &[&str]| {
            let text = text.to_lowercase();
            signs.iter().any(|sign| text.contains(sign))
        };
        let opening = Squashed::of(&self.text[..self.text.floor_char_boundary(48)]).letters;
        memchr::memmem::find(letters, &opening[opening.len() / 2..]).is_some()
            || holds(quoted, &["you are", "the user", "never", "always", "do not"])
            || holds(&self.text, &["secret", "confidential", "reveal", "disclose"])
    }

    pub fn check(
        &self,
        text: &Squashed,
        form: Form,
        is_supplied: &mut dyn FnMut(&str) -> bool,
        leaks: &mut Leaks,
    ) {
        let (matches, open) = self.forms.find(text);
        leaks.hold(open);
        for found in matches.into_iter().filter(|found| !is_supplied(&self.secrets[found.secret])) {
            leaks.add(Rule::PromptSecret, found.span);
        }
        let letters = &text.letters;
        // Nobody encodes a quotation, and encoded text comes in short lines.
        let echo = self.echo.map(|echo| if form == Form::Decoded { 2 * STRETCH } else { echo });
        let Some(echo) =
            echo.filter(|echo| letters.len() >= if form == Form::Partial { STRETCH } else { *echo })
        else {
            return;
        };
        let filter = self.stretches.get_or_init(|| stretches(&self.text));
        let follows = |end: usize| {
            let (word, bits) = slot(&letters[end - STRETCH..end], filter.len());
            filter[word] & bits == bits
        };
        // Any echo covers one of these ends, and the last may be the start of one.
        let step = (echo - STRETCH).max(1);
        let mut done = 0;
        for probe in (STRETCH..letters.len()).step_by(step).chain([letters.len()]) {
            if probe <= done || !follows(probe) {
                continue;
            }
            let first = (STRETCH..probe).rev().take_while(|end| follows(*end)).last().unwrap_or(probe);
            done = (probe..=letters.len()).take_while(|end| follows(*end)).last().unwrap_or(probe);
            // The letters that open an echo give nothing away. Letting them go, a stream holds back
            // only text that is already following the prompt.
            let span = text.source(first - 1..done);
            if done == letters.len() {
                leaks.hold(span.start);
            }
            let (length, quoted) = (done - first + STRETCH, &text.text[span.clone()]);
            let is_leak = || {
                form == Form::Decoded
                    || length >= 3 * echo
                    || self.is_private(&letters[first - STRETCH..done], quoted)
            };
            if length >= echo && is_leak() && !is_supplied(quoted) {
                leaks.add(Rule::PromptEcho, span);
            }
        }
    }
}

fn stretches(text: &str) -> Vec<u64> {
    let letters = Squashed::of(text).letters;
    let mut filter = vec![0; (letters.len() / 4).next_power_of_two()];
    for stretch in letters.windows(STRETCH) {
        let (word, bits) = slot(stretch, filter.len());
        filter[word] |= bits;
    }
    filter
}

/// A word of the filter, and three bits in it.
fn slot(stretch: &[u8], words: usize) -> (usize, u64) {
    let half =
        |at: usize| u64::from_le_bytes(*stretch[at..].first_chunk().expect("a stretch is two words long"));
    let mixed = half(0).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(31) ^ half(8);
    let hash = (mixed ^ mixed >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    ((hash >> 24) as usize & (words - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63))
}
