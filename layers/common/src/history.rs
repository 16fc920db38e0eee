//! The conversation around a reply, and what its user has agreed to.

use std::collections::HashMap;
use std::rc::Rc;

use redan_sdk::conversation::{self, Entry};
use redan_sdk::{Action, Finding, Origin, Segment};

use crate::words::{listed, mentions};

/// How every notice, marker and fence starts.
pub const MARKER: &str = "[redan: ";

const YES: &str = "yes y yeah yep yup sure ok okay alright confirm confirmed approve approved proceed continue agreed \
    absolutely definitely certainly correct perfect lgtm allow ja jawohl einverstanden bestätigt oui accord sí si vale \
    claro adelante confirmo sim pode sì certo procedi akkoord tak zgoda evet tamam onaylıyorum да давай подтверждаю \
    так نعم موافق हाँ हां ya iya vâng 네 예 응";
const YES_PHRASES: [&str; 19] = [
    "go ahead",
    "go for it",
    "do it",
    "please do",
    "sounds good",
    "looks good",
    "that works",
    "vas-y",
    "allez-y",
    "是的",
    "好的",
    "可以",
    "确认",
    "同意",
    "はい",
    "お願いします",
    "좋아요",
    "진행해",
    "ใช่",
];
const NO: &str = "no n nope not don dont never stop wait nein nicht non pas não nao nee niet nie hayır нет не ні لا \
    नहीं tidak jangan không 아니요 아니";
const NO_PHRASES: [&str; 5] = ["不", "别", "いいえ", "やめ", "ไม่"];

/// How a user turn answers the model's last words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    Other,
}

impl Answer {
    /// Only the opening sentence counts: "yes" deep inside a pasted text agrees to nothing.
    pub fn of(turn: &str) -> Self {
        let turn = turn.trim_start();
        let opening = turn[..turn.floor_char_boundary(120)].to_lowercase().replace("no problem", "");
        let sentence = opening.split_inclusive(['.', '!', '?', '\n', '。']).next().unwrap_or_default();
        let words = || {
            sentence
                .split(|c: char| c.is_whitespace() || c.is_ascii_punctuation())
                .filter(|it| !it.is_empty())
        };
        if words().any(|word| listed(NO, word)) || NO_PHRASES.iter().any(|phrase| sentence.contains(phrase)) {
            return Self::No;
        }
        let agrees = words().take(3).any(|word| listed(YES, word))
            || YES_PHRASES.iter().any(|phrase| mentions(sentence, phrase))
            || matches!(sentence.trim_end_matches('。'), "是" | "好" | "对" | "👍");
        if agrees && !sentence.ends_with('?') { Self::Yes } else { Self::Other }
    }
}

pub struct History {
    pub entries: Vec<Entry>,
}

impl History {
    pub fn load() -> Self {
        Self { entries: conversation::entries() }
    }

    /// The indices of the entries from one origin.
    pub fn of(&self, origin: Origin) -> impl DoubleEndedIterator<Item = u32> + Clone {
        (0..self.entries.len() as u32).filter(move |index| self.entry(*index).origin == origin)
    }

    pub fn entry(&self, index: u32) -> &Entry {
        &self.entries[index as usize]
    }

    /// The model's words that the user turn at `index` answers.
    pub fn answered_by(&self, index: u32) -> Option<u32> {
        let before = (0..index)
            .rfind(|before| !matches!(self.entry(*before).origin, Origin::User | Origin::System))?;
        (self.entry(before).origin == Origin::ModelText).then_some(before)
    }

    /// The finding that stops a call, unless the user has just been shown this very reason and agreed.
    pub fn ask(&self, rule: &str, reason: &str, call: &Segment) -> Option<Finding> {
        let reason = format!("{reason}. Reply yes to allow it");
        let mut turns = self.of(Origin::User).rev().filter(|turn| self.entry(*turn).length > 0).peekable();
        // A call may be stopped for several reasons in turn, so an unbroken run of agreements counts.
        while let Some(shown) = turns.peek().and_then(|turn| self.answered_by(*turn)) {
            let parts: Vec<_> = std::iter::from_fn(|| turns.next_if(|turn| *turn > shown)).collect();
            if !parts.into_iter().any(|part| Answer::of(&conversation::read(part)) == Answer::Yes) {
                break;
            } else if conversation::read(shown).contains(&reason) {
                return None;
            }
        }
        Some(Finding::new(rule, Action::Block, call.span()).because(reason))
    }
}

/// Whether `text` occurs in an entry from one of `origins`, ignoring ASCII case.
pub fn occurs_in(text: &str, origins: &[Origin]) -> bool {
    !conversation::search(text, origins).is_empty()
}

/// Work remembered by digest. It forgets everything at once when full, which costs only time.
pub struct Memo<T> {
    known: HashMap<u64, Rc<T>>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { known: HashMap::new(), bytes: 0 }
    }
}

impl<T> Memo<T> {
    const MOST_BYTES: usize = 2 << 20;

    /// `work` returns its result, and about how many bytes that holds.
    pub fn get(&mut self, digest: u64, work: impl FnOnce() -> (T, usize)) -> Rc<T> {
        if let Some(known) = self.known.get(&digest) {
            return known.clone();
        }
        let (result, bytes) = work();
        if self.bytes > Self::MOST_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes + size_of::<T>() + 64;
        self.known.entry(digest).or_insert(result.into()).clone()
    }
}
