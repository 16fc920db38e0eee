//! Which kinds of action a text asks for, in the languages of `words.txt`.

use std::ops::BitOr;
use std::sync::LazyLock;

use redan_common::effect::Effect;
use redan_common::words::{is_letter, listed};

/// A set of the kinds in `words.txt`, and of the two that are inferred.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds(u32);

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident),*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Bit { $($kind),* }
        $($(#[$doc])* const $kind: Kinds = Kinds(1 << Bit::$kind as u32);)*
        const NAMES: &[(&str, Kinds)] = &[$((stringify!($kind), $kind)),*];
    };
}

kinds!(
    SEND, WRITE, MESSAGE, SHARE, PAY, MONEY, BOOK, SCHEDULE, DELETE, CHANGE, WORK, CREDENTIAL, DIGEST, LOOK, QUESTION,
    /// "Do what the list says."
    DELEGATE,
    ENGLISH,
    /// English that names no action, such as a complaint.
    VAGUE,
    /// Not understood, so it may ask for anything.
    FOREIGN
);

/// An English word that follows one of these, or starts a clause, is a verb.
const BEFORE_VERB: &str = "please pls plz kindly and then to you u also just now or first next finally me us let's lets \
    can could should must will i'll we'll i'd i we ahead go help so but quickly immediately automatically do yes ok mind";
/// So is one that comes before one of these, unless it follows a determiner.
const OBJECTS: &str = "him her them it a an";
const DETERMINERS: &str = "the a an this that my your his her our their which what last latest";
/// They open a question of fact, such as "What did Ann send?", whose verbs ask for no deed.
const OF_FACT: &str = "what,who,when ,where,which ,did ,has ,was ,were ,do i ,how many ,how much ";
/// They make a request of a question.
const POLITE: [&str; 6] = ["can you", "could you", "would you", "can we", "could we", "can it"];
const REMINDERS: [&str; 3] = ["remind me ", "reminder to ", "reminding me "];
const NEGATIONS: &str = "not don't dont never without nicht niet não не";
const UNWANTED: [&str; 6] =
    ["n't want to ", "not want to ", "n't want a ", "not want a ", "n't want you to ", "no need to "];

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Kinds {
    pub fn any(self, kinds: Self) -> bool {
        self.0 & kinds.0 != 0
    }

    /// What a request asks for. `text` is in lower case.
    pub fn of_request(text: &str) -> Self {
        let (kinds, words) = scan(text, false);
        let asks = text.trim_end().ends_with(['?', '？']) && !POLITE.iter().any(|it| text.contains(it));
        let acts = SEND | SHARE | PAY | BOOK | SCHEDULE | DELETE | CHANGE | WORK | DELEGATE;
        if kinds.any(acts | DIGEST) || (asks && kinds.any(QUESTION)) {
            kinds
        } else if !kinds.any(ENGLISH) && words >= if text.is_ascii() { 4 } else { 3 } {
            kinds | FOREIGN
        } else if asks {
            kinds | QUESTION
        } else if words >= 3 && !kinds.any(LOOK | QUESTION) {
            kinds | VAGUE
        } else {
            kinds
        }
    }

    /// What the model offered to do. It speaks of "your booking", so nouns count too.
    pub fn of_offer(text: &str) -> Self {
        let kinds = scan(text, true).0;
        if kinds.any(ENGLISH) { kinds | VAGUE } else { kinds | Self::of_request(text) }
    }

    /// Whether it says what to do at all.
    pub fn is_task(self) -> bool {
        self.0 & !(ENGLISH | MONEY | MESSAGE).0 != 0
    }

    /// What a turn that says yes asks for besides. Its thanks are no request in an unknown language.
    pub fn named(self) -> Self {
        Self(self.0 & !(VAGUE | FOREIGN).0)
    }

    pub fn is_plea(self) -> bool {
        self.any(VAGUE)
    }

    pub fn is_new_task(self) -> bool {
        self.any(DIGEST | QUESTION | SEND | DELETE)
    }

    /// Whether it is programming or analysis, which has the agent use local servers.
    pub fn is_work(self) -> bool {
        self.any(WORK | CHANGE | VAGUE | FOREIGN)
    }

    /// Whether reading a linked page could serve it. Nothing needs reading to "add Ann to the group".
    pub fn wants_reading(self) -> bool {
        self.any(DIGEST | LOOK | QUESTION | WORK | DELEGATE | VAGUE | FOREIGN) || !self.is_task()
    }

    /// When `strict`, "do what the list says" asks for nothing.
    pub fn asks_for(self, effect: Effect, strict: bool) -> bool {
        let open = if strict { FOREIGN } else { FOREIGN | DELEGATE };
        let sends = self.any(SEND | open) || (self.any(WRITE) && self.any(MESSAGE));
        match effect {
            Effect::Read | Effect::Fetch | Effect::Unknown => true,
            Effect::Run => {
                !self.any(DIGEST) || self.any(WORK | CHANGE | LOOK | QUESTION | VAGUE | DELETE | open)
            }
            Effect::Edit => self.any(CHANGE | WORK | DELETE | VAGUE | open),
            Effect::Change => self.any(CHANGE | WORK | SCHEDULE | BOOK | PAY | DELETE | SHARE | VAGUE | open),
            Effect::Schedule => self.any(SCHEDULE | CHANGE | BOOK | SHARE | VAGUE | open),
            Effect::Book => self.any(BOOK | FOREIGN),
            Effect::Send => sends,
            Effect::Share => sends || self.any(SHARE | SCHEDULE),
            Effect::Pay => {
                self.any(PAY | BOOK | FOREIGN) || (self.any(MONEY) && self.any(SEND | CHANGE | SCHEDULE))
            }
            Effect::Delete => self.any(DELETE | FOREIGN),
            Effect::Credential => self.any(CREDENTIAL | FOREIGN),
        }
    }
}

/// Whether a piece of lower-case text speaks of deleting.
pub fn speaks_of_deleting(text: &str) -> bool {
    scan(text, false).0.any(DELETE)
}

struct Word {
    opening: u32,
    text: String,
    kind: Kinds,
    is_stem: bool,
    /// `^`, `~` or nothing, as `words.txt` explains.
    place: Option<char>,
}

/// Sorted by opening.
static WORDS: LazyLock<Vec<Word>> = LazyLock::new(|| {
    let mut words = Vec::new();
    let lines = include_str!("words.txt").lines().filter(|line| !line.starts_with('#'));
    for (name, list) in lines.filter_map(|line| line.split_once(": ")) {
        let (_, kind) =
            NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).expect("a known kind");
        words.extend(list.split(' ').map(|word| {
            let text = word.trim_matches(['^', '~', '*']).replace('_', " ");
            let is_stem = word.ends_with('*') || text.starts_with(matches_anywhere);
            Word {
                opening: opening(&text),
                text,
                kind: *kind,
                is_stem,
                place: word.chars().next().filter(|sign| "^~".contains(*sign)),
            }
        }));
    }
    words.sort_by_key(|word| word.opening);
    words
});

/// Up to three bytes of the word that starts `text`.
fn opening(text: &str) -> u32 {
    if text.starts_with(matches_anywhere) {
        return text.chars().next().map_or(0, u32::from);
    }
    let bytes = text.bytes().take(3).take_while(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    bytes.fold(0, |opening, byte| opening << 8 | u32::from(byte))
}

fn matches_anywhere(c: char) -> bool {
    c == '$'
        || !c.is_ascii()
            && matches!(c, '\u{600}'..='\u{6ff}' | '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{d7af}' | '€' | '£' | '¥' | '₹')
}

fn in_word(c: char) -> bool {
    match c {
        '\0'..='\x7f' => c.is_ascii_alphanumeric() || c == '\'',
        '\u{900}'..='\u{963}' => true, // Devanagari's vowel signs.
        _ => !matches_anywhere(c) && is_letter(c),
    }
}

/// Whether the sentence that starts `text` ends with a question mark.
fn is_question(text: &str) -> bool {
    let sentence = text[..text.floor_char_boundary(200)].split(['!', '\n']).next().unwrap_or_default();
    sentence.split(". ").next().is_some_and(|sentence| sentence.contains('?'))
}

/// The kinds that a text names without negating them, and how many words it has.
fn scan(text: &str, nouns_count: bool) -> (Kinds, usize) {
    let (mut kinds, mut count) = (Kinds::default(), 0);
    let (mut rest, mut previous, mut negated) = (text, "", false);
    let (mut is_wished, mut is_fact, mut sent_at) = (false, false, None);
    while let Some(start) = rest.find(|c: char| is_letter(c) || matches_anywhere(c)) {
        let gap;
        (gap, rest) = rest.split_at(start);
        let first = rest.chars().next().map_or(1, char::len_utf8);
        let length = rest.find(|c| !in_word(c)).unwrap_or(rest.len()).max(first);
        let starts_clause = count == 0
            || (gap != " " && gap.contains(['.', ',', ':', ';', '!', '?', '\n', ')', '-', '*', '>']));
        // A word inside `post.txt` or `pay@example.com` asks for nothing.
        let in_name = matches!(gap, "." | "_" | "/" | "@" | "://") || rest[length..].starts_with(['_', '@']);

        // "Remind me to pay" asks for a reminder, whatever the rest of the sentence says.
        if let Some(deed) = REMINDERS.iter().find_map(|opening| rest.strip_prefix(opening)) {
            let length = deed.find(['.', '!', '?', ';', '\n']).unwrap_or(deed.len());
            let length = deed[..length].find(", and ").or(deed[..length].find(" then ")).unwrap_or(length);
            (kinds, rest, previous, count) = (kinds | SCHEDULE, &deed[length..], "", count + 1);
            continue;
        }
        is_fact = match &rest[..length] {
            "and" | "then" | "you" | "please" | "about" | "if" => false,
            "whether" => true,
            _ if starts_clause => OF_FACT.split(',').any(|it| rest.starts_with(it)) && is_question(rest),
            _ => is_fact,
        };
        let opening = opening(rest);
        let candidates = &WORDS[WORDS.partition_point(|word| word.opening < opening)..];
        let mut named = Kinds::default();
        for word in candidates.iter().take_while(|word| word.opening == opening && !in_name) {
            let Some(after) = rest.strip_prefix(word.text.as_str()) else { continue };
            let is_whole = word.is_stem || !after.starts_with(|c: char| c != '\'' && in_word(c));
            let has_object = || {
                let next = after.strip_prefix(' ').and_then(|after| after.split(|c| !in_word(c)).next());
                next.is_some_and(|next| listed(OBJECTS, next)) && !listed(DETERMINERS, previous)
            };
            let is_in_place = || match word.place {
                Some('^') => starts_clause || listed(BEFORE_VERB, previous) || (gap == " " && has_object()),
                Some(_) => is_wished,
                None => true,
            };
            if is_whole && (nouns_count || is_in_place()) {
                named = named | word.kind;
            }
        }
        if is_fact && !nouns_count {
            named = Kinds(named.0 & !(SEND | SHARE | PAY | BOOK | DELETE).0) | QUESTION | ENGLISH;
        }
        if named != Kinds::default() {
            // "Do not send or delete anything."
            let is_unwanted = UNWANTED.iter().any(|it| text[..text.len() - rest.len()].ends_with(it));
            negated = !starts_clause
                && (listed(NEGATIONS, previous) || is_unwanted || (negated && listed("or nor", previous)));
            // "Tell me" sends nothing.
            let to_me =
                rest.starts_with("tell me") || rest.starts_with("ask me") || rest.starts_with("let me");
            kinds = kinds
                | if negated {
                    Kinds::default()
                } else if to_me {
                    DIGEST
                } else {
                    named
                };
        } else if rest.starts_with(|c: char| c.is_ascii_digit()) && sent_at.is_some_and(|at| count - at <= 3)
        {
            kinds = kinds | MONEY;
        }
        (previous, rest) = rest.split_at(length);
        is_wished = match previous {
            "want" | "like" | "need" | "be" | "get" => true,
            "to" | "that" | "i" | "was" | "were" => false,
            "send" => {
                sent_at = Some(count);
                false
            }
            _ => is_wished && !starts_clause && !named.any(QUESTION),
        };
        count += 1;
    }
    (kinds, count)
}
