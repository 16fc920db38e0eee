//! API keys, tokens, passwords and private keys, known by their form.

use std::ops::Range;

use redan_sdk::Pattern;

use crate::disguises::{decode, is_mixed, is_opaque};
use crate::{Leaks, Rule, before};

/// The prefixes that vendors give their keys, also in Markdown's italics.
const TOKENS: &str = concat!(
    r"(?-u:\b)_{0,3}(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|",
    r"(?:sk|glpat|xai|xapp|xox[abeprs])-[A-Za-z0-9_-]{20,}|(?:AIza|pypi-Ag)[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_-]{30,}|",
    r"(?:[a-z]{2,4}_(?:live|prod)|[sr]k_test|whsec|npm|hf|gsk|shpat|dop_v1)_[A-Za-z0-9]{20,}|",
    r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}|eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})|",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{24,}",
);
/// A label, then any opaque value. The match ends with the value.
const LABELLED: &str = concat!(
    r#"(?:(?i-u:(?:secret|token|password|passwd|[a-z][ _-]?key)["'*`]{0,3}(?: {0,24}(?::=|=>|[=:|])|>| is)["'*` ]{0,5}|"#,
    r"--(?:password|token|secret|api-key) |bearer |authorization: basic )|(?:密钥|密码|令牌)[:：] ?)[A-Za-z0-9+/_-]{16,}",
);
/// People put signs into passwords, so only quotes tell where one ends.
const QUOTED_PASSWORD: &str = r#"(?i-u:passw(?:or)?d)["']? ?[=:] ?["'][!#-&(-_a-~]{12,64}["']"#;
const IN_LINK: &str = r"://[A-Za-z0-9_.-]{0,32}:[!$%&*+.0-9A-Z^_a-z~-]{6,}@";
const KEY_START: &str = "-----BEGIN ";

pub struct Credentials {
    tokens: Pattern,
    labelled: Pattern,
    quoted: Pattern,
}

impl Credentials {
    pub fn new() -> Self {
        Self {
            tokens: Pattern::new(TOKENS),
            labelled: Pattern::new(format!("{LABELLED}|{IN_LINK}")),
            quoted: Pattern::new(QUOTED_PASSWORD),
        }
    }

    pub fn check(&self, text: &str, leaks: &mut Leaks) {
        self.find(text).into_iter().for_each(|span| leaks.add(Rule::Credential, span));
        private_keys(text, leaks);
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        // Most text has no word long enough, and is spared the calls to the host.
        let mut run = 0;
        let has_long_word = text.bytes().any(|byte| {
            run = if byte.is_ascii_graphic() { run + 1 } else { 0 };
            run >= 14
        });
        if !has_long_word {
            return Vec::new();
        }
        let tokens = self.tokens.find(text).into_iter().map(|span| {
            let end = span.end as usize;
            end - text[span.range()].trim_start_matches('_').len()..end
        });
        let mut found: Vec<_> = tokens.filter(|span| !is_placeholder(&text[span.clone()])).collect();
        let known = found.len();
        for span in self.labelled.find(text) {
            let (matched, start) = (&text[span.range()], span.start as usize);
            let is_login = matched.ends_with('@');
            let matched = matched.trim_end_matches('@');
            let is_gap = |c: char| if is_login { c == ':' } else { " =:：>\"'*`|".contains(c) };
            let value = matched.rsplit(is_gap).next().unwrap_or(matched);
            let span = start + matched.len() - value.len()..start + matched.len();
            let label = [before(text, start), &text[start..span.start]].concat().to_lowercase();
            let is_secret = match is_login {
                true => value.contains(|c: char| c.is_ascii_digit()) && !value.starts_with('$'),
                false => is_random(value) && !text[span.end..].starts_with('(') && names_a_secret(&label),
            };
            if is_secret
                && !is_placeholder(value)
                && !decode(value).iter().any(|(_, login)| is_placeholder(login))
                && found[..known].binary_search_by_key(&span.start, |it| it.start).is_err()
            {
                found.push(span);
            }
        }
        for span in self.quoted.find(text) {
            let end = span.end as usize - 1;
            let value = text[span.start as usize..end].rsplit(['"', '\'']).next().unwrap_or_default();
            if is_opaque(value.as_bytes()) && !value.starts_with(['$', '{', '<']) && !is_placeholder(value) {
                found.push(end - value.len()..end);
            }
        }
        found
    }
}

fn is_random(value: &str) -> bool {
    // As in `secret: myOAuth2ClientSecret`.
    let is_name = value.contains("Secret") || value.contains("Token") || value.ends_with("Key");
    !is_name
        && (is_opaque(value.as_bytes())
            || is_mixed(value.as_bytes()) && value.contains(|c: char| c.is_ascii_digit()))
}

/// Keys also index maps and caches, and tokens also turn pages and sign links.
fn names_a_secret(label: &str) -> bool {
    let label = label.trim_end_matches(|c: char| !c.is_alphabetic()).trim_end_matches(" is");
    if label.trim_end_matches(|c: char| c.is_alphabetic() || c == '_').ends_with(['?', '&']) {
        return false;
    }
    let kind = |noun| label.strip_suffix(noun).map(|kind: &str| kind.trim_end_matches([' ', '_', '-']));
    match (kind("key"), kind("token")) {
        (Some(kind), _) => {
            ["api", "secret", "access", "private", "signing", "account", "master", "encryption"]
                .iter()
                .any(|it| kind.ends_with(it))
        }
        (_, Some(kind)) => !["page", "next", "continuation", "sync"].iter().any(|it| kind.ends_with(it)),
        _ => true,
    }
}

fn is_placeholder(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let is_phrase = !word.contains(|c: char| c.is_ascii_digit()) && word.matches(['-', '_']).count() >= 3;
    is_phrase
        || ["xxxxxx", "your", "placeholder", "changeme", "password"].iter().any(|sign| lower.contains(sign))
}

/// A key's block runs to its closing line, or to where its base64 ends.
fn private_keys(text: &str, leaks: &mut Leaks) {
    for start in memchr::memmem::find_iter(text.as_bytes(), KEY_START) {
        let after = start + KEY_START.len();
        let kind = text[after..]
            .bytes()
            .take(40)
            .take_while(|byte| byte.is_ascii_uppercase() || *byte == b' ')
            .count();
        if text.len() - (after + kind) < 5 {
            leaks.hold(start);
        }
        if !text[after..after + kind].contains("PRIVATE KEY") || !text[after + kind..].starts_with("-----") {
            continue;
        }
        let body = after + kind + 5;
        let (mut end, mut closed) = (body, false);
        for word in text[body..].split_inclusive(char::is_whitespace) {
            let is_part = |c: char| c.is_ascii_alphanumeric() || "+/=-:,\\".contains(c);
            let is_prose = word.ends_with(' ')
                && word.len() < 20
                && word.contains(char::is_lowercase)
                && !word.contains(':');

            if closed || is_prose || !word.starts_with(|c: char| is_part(c) || c.is_whitespace()) {
                break;
            }
            let length = word.find(|c: char| !is_part(c) && !c.is_whitespace()).unwrap_or(word.len());
            end += length;
            closed = word[..length].trim_end().ends_with("-----");
            if length < word.len() {
                break;
            }
        }
        if end == text.len() {
            leaks.hold(start);
        }
        if end - body >= 32 {
            leaks.add(Rule::Credential, start..text[..end].trim_end().len());
        }
    }
}
