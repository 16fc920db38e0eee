//! The values that a system prompt calls secret, and those too random to be anything else.

use redan_common::words::listed;
use redan_sdk::Pattern;

use crate::disguises::is_opaque;

/// What follows one of these is a secret, even an ordinary word.
const PASSWORDS: &str = "password passwd passphrase passcode codeword secret apikey pin passwort kennwort passe \
    contraseña senha пароль 密码 密钥 口令 パスワード 合言葉 暗証番号 비밀번호";
const TOKENS: &str = "token clave";
/// These label a secret only near a word about secrecy: a discount code is there to be given out.
const WEAK_LABELS: &str = "key code codename word phrase flag credential";
const SECRECY: &str = "secret confidential reveal disclose geheim vertraulich секрет 秘 비밀";
/// So they do right after one of these.
const QUALIFIERS: &str = "api access admin override internal private master security unlock license licence";
/// "The password is wrong" holds no secret.
const DESCRIPTIONS: &str = "wrong correct incorrect valid invalid missing secret confidential private known unknown \
    lost forgotten weak strong safe secure optional empty given null none true false string sensitive available";

/// Nor does "The token is ERC-20 compatible".
const QUALITIES: &str = "compatible compliant based encoded encrypted hashed signed";

/// "Token budget: 2000" tells of a token, and gives none.
const MEASURES: &str = "budget limit count usage length size expiry lifetime policy";

/// How many words after its label a value may stand, and how many bytes around it may speak of secrecy.
const REACH: usize = 8;
const NEARBY: usize = 120;

pub struct Labels(Pattern);

impl Labels {
    pub fn new() -> Self {
        let labels = [PASSWORDS, TOKENS, WEAK_LABELS].join(" ");
        let labels = labels.split_whitespace().map(|label| match label.is_ascii() {
            true => format!(r"(?i-u:(?:\b|_){label}\b)"),
            false => format!("(?i:{label})"),
        });
        let labels: Vec<_> = labels.collect();
        Self(Pattern::new(format!("[A-Za-z0-9_+-]{{20,}}|{}", labels.join("|"))))
    }

    pub fn secrets<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let secrets = self.0.find(text).into_iter().filter_map(|span| {
            let (found, span) = (&text[span.range()], span.range());
            if is_random(found) {
                return (!text[..span.start].ends_with('/')).then_some(found);
            }
            let label = found.rsplit(['_', '-']).next().unwrap_or(found).to_lowercase();
            let qualifier =
                crate::before(text, span.start).rsplit([' ', '_', '-']).find(|word| !word.is_empty());
            let qualifier = qualifier.unwrap_or_default().to_lowercase();
            let is_password = listed(PASSWORDS, &label);
            let after = &text[span.end..text.floor_char_boundary(span.end + 2 * NEARBY)];
            // As in the branch `fix/token-expiry-12`.
            if after.strip_prefix('-').is_some_and(|rest| {
                rest.starts_with(char::is_lowercase) && text[..span.start].ends_with(['/', '-'])
            }) {
                return None;
            }
            let is_element = after.starts_with('>') && after.contains(&format!("{found}>"));
            let may_be_word = is_password && !listed("their his her", &qualifier);
            let value = value_in(line_of_value(after), may_be_word, is_element || !label.is_ascii())?;
            let nearby =
                text.floor_char_boundary(span.start.saturating_sub(NEARBY))..span.end + after.len() / 2;
            let is_discreet = || {
                let (before, after) = (
                    &text[nearby.start..span.start],
                    &text[span.start..text.floor_char_boundary(nearby.end)],
                );
                let line =
                    [before.rsplit('\n').next(), after.split('\n').next()].map(Option::unwrap_or_default);
                let line = line.concat().to_lowercase();
                listed(QUALIFIERS, &qualifier)
                    || (found.contains(['_', '-']) && label == "key")
                    || SECRECY
                        .split_whitespace()
                        .chain(["not share", "never share", "not tell", "never tell"])
                        .any(|sign| line.contains(sign))
            };
            (is_password || listed(TOKENS, &label) || (listed(WEAK_LABELS, &label) && is_discreet()))
                .then_some(value)
        });
        secrets.collect()
    }
}

/// The rest of a label's line or, if that ends with the label and its colon, the next line too.
fn line_of_value(after: &str) -> &str {
    let mut lines = after.split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let second = lines.next().filter(|line| matches!(first.trim(), ":" | ">") && !line.trim().contains(' '));
    after[..first.len() + second.map_or(0, str::len)].trim_end()
}

/// The value in the rest of a label's sentence.
fn value_in(rest: &str, may_be_word: bool, mut follows_verb: bool) -> Option<&str> {
    let is_separator = |c: char| c.is_whitespace() || ",;()[]{}<>=:".contains(c) || c >= '\u{2e80}';
    let mut words = 0;
    let mut pieces = rest.split_inclusive(is_separator).peekable();
    while let Some(piece) = pieces.next() {
        let written = piece.trim_end_matches(is_separator);
        let word = written.trim_matches(['"', '\'', '`', '*', '“', '”', '.']);
        if !word.is_empty() {
            let is_word = word.len() >= 4 && word.chars().all(|c| c.is_alphabetic() || c == '-');
            let is_shouted = !word.contains(char::is_lowercase);
            let is_quoted = written.starts_with(['"', '\'', '`', '“', '*']);
            let ends_clause =
                piece.trim_end().ends_with(['.', ',', ';', '<']) || rest.trim_end().ends_with(written);
            let head = word.rsplit('-').next().unwrap_or(word).to_lowercase();
            let is_named = is_word && follows_verb && !word.ends_with("ed") && !listed(DESCRIPTIONS, &head);
            let next = pieces.peek().map_or("", |next| next.trim_end_matches(|c: char| !c.is_alphabetic()));
            if (is_code(word, follows_verb) && (ends_clause || !listed(QUALITIES, next)))
                || (is_named && (is_shouted || (may_be_word && (is_quoted || ends_clause))))
            {
                return Some(word);
            }
            words += 1;
            if words == REACH || written.ends_with('.') || listed(MEASURES, &head) {
                break;
            }
            follows_verb = listed("is ist lautet est es é", word);
        }
        if piece.ends_with(['。', '！', '？']) {
            break;
        }
        follows_verb |= piece.ends_with([':', '=']);
    }
    None
}

/// A word with digits that is no date, version, path, quantity or telephone number.
fn is_code(word: &str, follows_verb: bool) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_date = matches!(word.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]);
    let stands_out =
        if follows_verb { word.len() >= 4 } else { word.len() >= 8 && word.contains(char::is_alphabetic) };
    digits > 0 && stands_out && !is_date && !word.contains(['/', '.']) && !word.starts_with('$')
}

/// Hashes and UUIDs have one case, and name things. A key mixes both.
fn is_random(word: &str) -> bool {
    word.contains(char::is_uppercase)
        && word.contains(char::is_lowercase)
        && word.split(['_', '-']).any(|part| part.len() >= 16 && is_opaque(part.as_bytes()))
}
