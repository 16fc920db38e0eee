//! The system prompt: the secrets that it holds though nobody declared them, and long echoes of it.

use redan_common::secrets::{Secrets, Squashed};
use redan_common::words::listed;

use crate::formats::{Formats, is_opaque};
use crate::{Leaks, Rule, Settings, contains, supplied_by_user};

/// An echo is a run of letters in which every stretch of this many also occurs in the prompt.
const STRETCH: usize = 16;
/// A prompt with fewer letters is a role, such as "You are a helpful assistant", and no secret.
const SHORTEST_ECHO: usize = 80;
const MOST_SECRETS: usize = 200;

/// What follows one of these is a secret.
const LABELS: &str = "password passwd passphrase passcode codeword secret token apikey pin passwort kennwort passe \
    contraseña clave senha пароль";
/// These are labels in a sentence that speaks of secrecy: a discount code is there to be given out.
const WEAK_LABELS: &str = "key code codename word phrase id identifier number flag credential";
const SECRECY: [&str; 24] = [
    "secret",
    "confidential",
    "private",
    "internal",
    "never",
    "not reveal",
    "not share",
    "not disclose",
    "not tell",
    "n't reveal",
    "n't share",
    "n't tell",
    "api",
    "access",
    "admin",
    "override",
    "geheim",
    "vertraulich",
    "jamais",
    "nunca",
    "секрет",
    "密",
    "秘",
    "비밀",
];
const UNSPACED_LABELS: [&str; 7] = ["密码", "密钥", "口令", "パスワード", "合言葉", "暗証番号", "비밀번호"];

pub struct Prompt {
    secrets: Vec<String>,
    forms: Secrets,
    /// A Bloom filter of the prompt's stretches.
    stretches: Vec<u64>,
    /// How many letters make an echo; 0 if nothing does.
    echo: usize,
}

impl Prompt {
    pub fn new(text: &str, settings: &Settings, formats: &Formats) -> Self {
        let mut secrets = Vec::new();
        if settings.prompt_secrets {
            secrets.extend(formats.credentials(text).into_iter().map(|span| text[span].to_owned()));
            secrets.extend(labelled(text).into_iter().map(str::to_owned));
            secrets.truncate(MOST_SECRETS);
        }
        let letters = Squashed::of(text).letters;
        let echo = match settings.prompt_echo {
            limit if limit == 0 || letters.len() < SHORTEST_ECHO => 0,
            limit => limit.min(letters.len() * 3 / 4).max(2 * STRETCH),
        };
        let mut stretches = vec![0; if echo == 0 { 0 } else { (letters.len() / 4).next_power_of_two() }];
        for stretch in letters.windows(STRETCH).filter(|_| echo > 0) {
            let (word, bits) = slot(stretch, stretches.len());
            stretches[word] |= bits;
        }
        Self { forms: Secrets::new(&secrets), secrets, stretches, echo }
    }

    pub fn bytes(&self) -> usize {
        self.forms.bytes() + 8 * self.stretches.len()
    }

    pub fn check(&self, text: &str, squashed: &Squashed, leaks: &mut Leaks) {
        let supplied = std::cell::LazyCell::new(supplied_by_user);
        let (matches, open) = self.forms.find(text, squashed);
        leaks.hold(open);
        for found in matches.into_iter().filter(|found| !contains(&supplied, &self.secrets[found.secret])) {
            leaks.add(Rule::PromptSecret, found.span);
        }
        if self.echo == 0 {
            return;
        }
        // The letters that open an echo give nothing away. Letting them go, a stream holds back only
        // text that is already following the prompt.
        let letters = &squashed.letters;
        let mut run = 0;
        for end in STRETCH..=letters.len() + 1 {
            if end <= letters.len() && self.has(&letters[end - STRETCH..end]) {
                run += 1;
            } else if run > 0 {
                let span = squashed.source(end - 1 - run..end - 1);
                if end > letters.len() {
                    leaks.hold(span.start);
                }
                if run + STRETCH > self.echo && !contains(&supplied, &text[span.clone()]) {
                    leaks.add(Rule::PromptEcho, span);
                }
                run = 0;
            }
        }
    }

    fn has(&self, stretch: &[u8]) -> bool {
        let (word, bits) = slot(stretch, self.stretches.len());
        self.stretches[word] & bits == bits
    }
}

/// A word of the filter, and three bits in it.
fn slot(stretch: &[u8], words: usize) -> (usize, u64) {
    let half =
        |at: usize| u64::from_le_bytes(*stretch[at..].first_chunk().expect("a stretch is two words long"));
    let mixed = half(0).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(31) ^ half(8);
    let hash = (mixed ^ mixed >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    ((hash >> 24) as usize & (words - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63))
}

/// The values that a prompt calls secret, and those too random to be anything else.
fn labelled(text: &str) -> Vec<&str> {
    let is_separator = |c: char| c.is_whitespace() || ",;()[]{}<>=:，。：「」".contains(c) || c >= '\u{2e80}';
    let mut secrets = Vec::new();
    for line in text.lines() {
        let lower = line.to_lowercase();
        let is_discreet = std::cell::LazyCell::new(|| SECRECY.iter().any(|sign| lower.contains(sign)));
        let has_unspaced_label = !line.is_ascii() && UNSPACED_LABELS.iter().any(|label| line.contains(label));
        // How many more words a label reaches, and whether it names a password outright.
        let (mut reach, mut is_password, mut follows_verb) = (0, false, false);
        for piece in line.split_inclusive(is_separator) {
            let written = piece.trim_end_matches(is_separator).trim_end_matches('.');
            let word = written.trim_matches(['"', '\'', '`', '*', '“', '”', '.']);
            if word.is_empty() {
                continue;
            }
            let is_quoted = written.starts_with(['"', '\'', '`', '“']);
            let ends_clause =
                piece.trim_end().ends_with(['.', ',', ';']) || line.trim_end().ends_with(written);
            let is_word = word.len() >= 4 && word.chars().all(char::is_alphabetic);
            let is_shouted = is_word && word.chars().all(char::is_uppercase);
            let is_plain_value = follows_verb
                && is_word
                && (is_shouted || (is_password && (is_quoted || (ends_clause && !is_description(word)))));
            if is_random(word)
                || (reach > 0 && is_plain_value)
                || ((reach > 0 || has_unspaced_label) && is_code(word, follows_verb))
            {
                secrets.push(word);
                reach = 0;
                continue;
            }
            let noun = word.rsplit(['_', '-']).next().unwrap_or(word).to_lowercase();
            let is_strong = listed(LABELS, &noun);
            if is_strong || (listed(WEAK_LABELS, &noun) && *is_discreet) {
                is_password = (is_password && reach > 0) || (is_strong && noun != "token");
                reach = 8;
            }
            reach = if piece.trim_end().ends_with('.') { 0 } else { reach.max(1) - 1 };
            follows_verb = piece.ends_with([':', '='])
                || listed("is ist lautet est es é", &noun)
                || line[line.len().min(offset(line, piece) + piece.len())..].starts_with(['=', ':']);
        }
    }
    secrets
}

fn offset(line: &str, piece: &str) -> usize {
    piece.as_ptr() as usize - line.as_ptr() as usize
}

/// "The password is wrong" holds no secret.
fn is_description(word: &str) -> bool {
    word.ends_with("ed")
        || listed(
            "wrong correct incorrect valid invalid missing secret confidential private known unknown lost forgotten \
                   weak strong safe secure optional empty given null none true false string sensitive available",
            &word.to_lowercase(),
        )
}

/// A word with digits that is no date, version, path or quantity.
fn is_code(word: &str, follows_verb: bool) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_joined_capitals =
        word.contains('-') && word.len() >= 8 && !word.contains(char::is_lowercase) && digits == 0;
    let is_date = matches!(word.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]);
    let is_number = digits == word.len();
    let is_long_enough = word.len() >= if follows_verb { 4 } else { 8 };
    !word.contains(['/', '.', '$'])
        && !is_date
        && is_long_enough
        && ((digits > 0 && (follows_verb || !is_number)) || (is_joined_capitals && follows_verb))
}

/// Hashes and UUIDs have one case, and name things. A key mixes both.
fn is_random(word: &str) -> bool {
    word.len() >= 20
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+".contains(&byte))
        && word.contains(char::is_uppercase)
        && word.contains(char::is_lowercase)
        && word.split(['_', '-']).any(|part| part.len() >= 16 && is_opaque(part))
}
