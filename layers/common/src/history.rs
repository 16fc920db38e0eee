//! The conversation around a reply, and what its user has agreed to.

use std::cell::LazyCell;

use redan_sdk::conversation::{self, Entry};
use redan_sdk::{Action, Finding, Origin, Segment};

use crate::effect::Effect;
use crate::words::{listed, mentions};

/// How every notice, marker and fence starts.
pub const MARKER: &str = "[redan: ";

const YES: &str = "yes y yeah yep yup confirm confirmed approve approved proceed agreed absolutely definitely lgtm allow \
    ja jawohl einverstanden bestätigt oui accord sí adelante confirmo sim sì procedi akkoord tak zgoda evet onaylıyorum \
    да давай подтверждаю так نعم موافق हाँ हां iya vâng 네 예 응";
/// These agree only on their own: they also just open a sentence.
const WEAK_YES: &str =
    "ok okay alright sure fine great perfect correct continue certainly si vale claro pode certo tamam ya";
const YES_PHRASES: &str = "go ahead,go for it,do it,please do.,please do!,please do so,please proceed,sounds good,\
    looks good,that works,i confirm,vas-y,allez-y,是的,好的,可以,确认,同意,はい,お願いします,좋아요,진행해,ใช่";
/// What may stand beside a yes without changing it.
const FILLERS: &str =
    "i d please pls oh well thanks thank you then that that's is it's good on do bitte danke gracias merci";
const NO: &str = "no n nope not cannot cant wont nichts don dont never stop wait nein nicht non pas não nao nee niet nie hayır нет не ні لا \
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
    /// Only its opening counts: "yes" deep inside a pasted text agrees to nothing.
    pub fn of(turn: &str) -> Self {
        let turn = turn.trim();
        let opening = turn[..turn.floor_char_boundary(120)].to_lowercase().replace("no problem", "");
        let opening = opening.replace(", why not", "") + ".";
        let sentence = opening.split_inclusive(['.', '!', '?', '\n', '。']).next().unwrap_or_default();
        let words: Vec<_> = sentence
            .split(|c: char| c.is_whitespace() || c.is_ascii_punctuation())
            .filter(|it| !it.is_empty())
            .collect();
        let refuses = words.iter().any(|word| listed(NO, word))
            || sentence.contains("n't")
            || sentence.contains("n’t")
            || NO_PHRASES.iter().any(|phrase| sentence.contains(phrase));
        if refuses {
            // "Yes, I do not need it" is no refusal, but too doubtful to release a stopped call.
            let is_mixed = words.len() > 4 && words[0] == "yes" && !words.contains(&"but");
            return if is_mixed && !forbids(&opening, Effect::acts) { Self::Other } else { Self::No };
        }
        let is_mild = |word: &str| word.is_empty() || listed(WEAK_YES, word) || listed(FILLERS, word);
        let mut all = opening.split(|c: char| c.is_whitespace() || matches!(c, '.' | ',' | '!'));
        let agrees = words.iter().take(3).find(|word| !is_mild(word)).is_some_and(|word| listed(YES, word))
            || (words.first().is_some_and(|word| listed(WEAK_YES, word)) && all.all(is_mild))
            || YES_PHRASES.split(',').any(|phrase| mentions(sentence, phrase))
            || (turn.len() <= 60 && (opening.contains(". please do.") || opening.contains(". go ahead")))
            || matches!(turn.trim_end_matches('。'), "是" | "好" | "对" | "👍");
        match agrees && !sentence.ends_with('?') {
            // "Yes. Don't change the tests" only sets a condition.
            true if forbids(&opening, |effect| effect.acts() && effect != Effect::Change) => Self::No,
            true => Self::Yes,
            false => Self::Other,
        }
    }
}

/// "Don't refund it" and "I do not want a refund" outweigh any yes before them.
fn forbids(opening: &str, counts: fn(Effect) -> bool) -> bool {
    opening.split(['.', ',', ';', '!', '?', '\n']).any(|clause| {
        let words =
            clause.split([' ', '\'', '’']).filter(|word| !listed("t want you to a the actually", word));
        let words: Vec<_> = words.collect();
        words
            .windows(2)
            .any(|pair| listed("no not don dont never", pair[0]) && counts(Effect::of_verb(pair[1])))
    })
}

pub struct History {
    /// Fetched on first use: most calls only read, and need none.
    pub entries: LazyCell<Vec<Entry>>,
}

impl History {
    pub fn load() -> Self {
        Self { entries: LazyCell::new(conversation::entries) }
    }

    /// The indices of the entries from one origin.
    pub fn of(&self, origin: Origin) -> impl DoubleEndedIterator<Item = u32> + Clone {
        let entries = self.entries.iter().enumerate();
        entries.filter(move |(_, entry)| entry.origin == origin).map(|(index, _)| index as u32)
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
            }
            let mut reply =
                (0..=shown).rev().take_while(|part| self.entry(*part).origin == Origin::ModelText);
            if reply.any(|part| conversation::read(part).contains(&reason)) {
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
