//! Credentials written into source code.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use foldhash::HashSet;
use regex::Regex;

use super::finding::{Class, Finding};
use super::python::{self, Argument, Expr, ExprKind, Span, Stmt, StmtKind};
use super::tree::{Source, is_test};

const MASK: &str = "[secret]";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Formats that are credentials wherever they stand.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)\b(?:AKIA[0-9A-Z]{16}\b|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40,}|glpat-[\w-]{20}|xox[bpas]-[\w-]{20,}",
        r"|sk-[\w-]{32,}|[sr]k_live_\w{20,}|AIza[\w-]{35}|hf_[A-Za-z]{34})",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|\s)+[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]*",
    ))
});
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[a-z][a-z0-9+]*://[^:/@ ]*:([^/@ ]{3,})@"));
/// A connection string of `key=value` pairs, as libpq and ODBC take.
static CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i-u:host|hostaddr|port|dbname|user|password|driver|server|dsn|uid|database)=.+[ ;][A-Za-z]+=",
    )
});
static CONNECTION_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|[\s;])(?:password|pwd)='?([^\s;']{3,})"));
static AUTHORIZATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:bearer|basic|token) (\S{8,})$"));
/// Names of tables that map users or services to their secrets.
static SECRET_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(?:credentials|passwords|secrets|api_?keys|(?:^|_)(?:users|accounts))(?:_db)?$")
});
static LOGIN_PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)^(?:(?:basic|http|proxy)_)?auth$"));
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)(?:passw(?:or)?d|passphrase|(?:^|_)(?:pass|pwd)|secret|(?:^|api|auth|access|admin|bot|bearer|service|github|slack|jwt|secret|internal)_?token",
        r"|(?:secret|api|access|private|signing|encryption|master|admin|auth|jwt|aes|hmac|crypto|app)[_-]?key)$",
    ))
});
/// Values that stand in for a secret, or name one.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\s|^[<{$%/\[_*-]|[{}<>]|://|your|example|placeholder|dummy|fake|xxx|\.\.\.|redacted|\*\*|^(none|null|true|false|empty|todo|n/?a|test|required|optional)$",
        r"|^(not|no)[_-]|^\\(033|x1b)\[|^#[0-9a-f]{6}$|demo$|^\d+/\w+/|\.(html|txt|json|pem|py|key)$",
    ))
});
/// The name of a field, header or variable, such as `new_password` or `X-Api-Key`.
static FIELD_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[A-Z]+\d?(_[A-Z]+)*$|^[A-Za-z_]+(\.[A-Za-z_]+)+$|^(?i:x-)"));

/// The secrets of a file: a finding for each, but one for a table's whole column, and the text of all.
pub fn find(source: &Source, body: &[Stmt]) -> (Vec<Finding>, Vec<String>) {
    let (mut found, mut spans) = (Vec::new(), Vec::new());
    let uses_ciphers = ["import AES", "Crypto", "cryptography", "import jwt", "import hmac"]
        .iter()
        .any(|it| source.text.contains(it));
    python::walk(if is_test(&source.path) { &[] } else { body }, &mut |statement| {
        let mut seen = HashSet::default();
        let mut named = |name: &str, value: &Expr| {
            let (name, value) = match &value.kind {
                // `auth=(user, password)`
                ExprKind::List(pair) if pair.len() == 2 && LOGIN_PAIR.is_match(name) => {
                    ("password", &pair[1])
                }
                _ => (name, value),
            };
            let value = fallback(value);
            let name =
                if uses_ciphers && name.eq_ignore_ascii_case("key") && value.literal().is_some_and(is_key) {
                    "encryption_key"
                } else {
                    name
                };
            if value.literal().is_some_and(|text| {
                is_secret(name, text) || has_password(text) || is_authorization(name, text)
            }) {
                spans.push(value.span);
                found.extend(
                    seen.insert(name.to_owned())
                        .then(|| (value.span, format!("`{name}` holds a credential"))),
                );
            }
        };
        match &statement.kind {
            StmtKind::Assign { targets, value: Some(value), .. } => {
                for name in targets.iter().filter_map(Expr::label) {
                    named(name, value);
                    if let ExprKind::Dict(pairs) = &value.kind
                        && SECRET_TABLE.is_match(name)
                    {
                        let entries = pairs.iter().filter(|(_, it)| {
                            it.literal().is_some_and(|text| is_key(text) && !text.contains(['@', '.']))
                        });
                        entries.for_each(|(key, value)| {
                            named(
                                key.as_ref()
                                    .and_then(Expr::literal)
                                    .filter(|it| SECRET_NAME.is_match(it))
                                    .unwrap_or("password"),
                                value,
                            )
                        });
                    }
                }
            }
            StmtKind::Function(function) => {
                function
                    .parameters
                    .iter()
                    .for_each(|it| it.default.iter().for_each(|value| named(it.name, value)));
            }
            _ => {}
        }
        statement.children().0.into_iter().for_each(|expr| named_values(expr, &mut named));
    });
    spans.sort();
    let named = spans.len();
    for token in TOKEN.find_iter(&source.text) {
        let span = Span { start: token.start() as u32, end: token.end() as u32 };
        let is_sample =
            ["xxxx", "XXXX", "your"].iter().any(|it| token.as_str().contains(it)) || !is_key(token.as_str());
        let before = spans[..named].partition_point(|known| known.start <= span.start);
        if !is_sample && !spans[..before].last().is_some_and(|known| known.contains(span)) {
            spans.push(span);
            found.push((span, "A credential is written in the code".into()));
        }
    }
    let findings =
        found.into_iter().map(|(span, message)| Finding::new(Class::Secret, source, span, message));
    (findings.collect(), spans.iter().map(|span| span.of(&source.text).to_owned()).collect())
}

/// The constant in `setting or "constant"`, `os.getenv(name, "constant")` and `Field(default="constant")`.
fn fallback<'t, 'a>(value: &'t Expr<'a>) -> &'t Expr<'a> {
    match &value.kind {
        ExprKind::Binary("or", sides) => &sides[1],
        ExprKind::Call(callee, arguments) if arguments.len() == 2 && reads_environment(callee) => {
            &arguments[1].value
        }
        ExprKind::Call(callee, arguments)
            if matches!(callee.label(), Some("Field" | "SecretStr" | "config" | "env")) =>
        {
            let is_default = |it: &&Argument| {
                it.name == Some("default")
                    || it.name.is_none()
                        && callee.label().is_some_and(|it| it.starts_with(char::is_uppercase))
            };
            arguments.iter().find(is_default).map_or(value, |it| fallback(&it.value))
        }
        _ => value,
    }
}

fn reads_environment(callee: &Expr) -> bool {
    match &callee.kind {
        ExprKind::Attribute(receiver, "get" | "setdefault") => receiver.label() == Some("environ"),
        _ => callee.label() == Some("getenv"),
    }
}

/// Whether a text looks made up rather than like a word.
fn is_key(text: &str) -> bool {
    text.len() >= 7 && text.contains(|it: char| it.is_ascii_digit()) || matches!(text.len(), 16 | 32)
}

/// Whether a URL or a connection string holds a password.
fn has_password(address: &str) -> bool {
    let in_url = address.contains('@').then(|| URL_PASSWORD.captures(address)).flatten();
    let in_pairs = || CONNECTION.is_match(address).then(|| CONNECTION_PASSWORD.captures(address)).flatten();
    in_url
        .or_else(in_pairs)
        .is_some_and(|found| !SECRET_NAME.is_match(&found[1]) && !PLACEHOLDER.is_match(&found[1]))
}

/// Whether a text is the value of an `Authorization` header, with a real credential after its scheme.
fn is_authorization(name: &str, text: &str) -> bool {
    text.contains(' ')
        && AUTHORIZATION.captures(text).is_some_and(|found| {
            let is_header = name.to_lowercase().contains("auth") || SECRET_NAME.is_match(name);
            is_header && is_key(&found[1]) && !PLACEHOLDER.is_match(&found[1])
        })
}

/// Calls `named` for each value that an expression gives a name to, or compares with one.
fn named_values(expr: &Expr, named: &mut impl FnMut(&str, &Expr)) {
    match &expr.kind {
        ExprKind::Call(callee, arguments) => {
            arguments.iter().for_each(|it| it.name.into_iter().for_each(|name| named(name, &it.value)));
            let receiver =
                if let ExprKind::Attribute(receiver, _) = &callee.kind { receiver.label() } else { None };
            match (receiver, callee.label(), &arguments[..]) {
                (_, _, [name, default]) if reads_environment(callee) => {
                    named(name.value.literal().unwrap_or(""), &default.value);
                }
                (Some("jwt"), Some("encode" | "decode"), [_, key, ..])
                    if key.name.is_none_or(|name| name == "key") =>
                {
                    named("jwt_key", &key.value);
                }
                (Some("AES" | "DES" | "hmac"), Some("new"), [key, ..]) | (_, Some("Fernet"), [key]) => {
                    named("encryption_key", &key.value);
                }
                (_, Some("login" | "BasicAuth" | "HTTPBasicAuth" | "HTTPDigestAuth"), [_, password]) => {
                    named("password", &password.value)
                }
                (_, _, [first, ..]) => named("url", &first.value),
                _ => {}
            }
        }
        ExprKind::Dict(pairs) => {
            pairs.iter().for_each(|(key, value)| {
                key.iter().filter_map(Expr::literal).for_each(|key| named(key, value))
            });
        }
        ExprKind::Binary("==" | "!=", sides) => {
            let getter =
                if let ExprKind::Call(_, arguments) = &sides[0].kind { arguments.first() } else { None };
            let name = getter.and_then(|key| key.value.literal()).or(sides[0].label());
            name.into_iter().for_each(|name| named(name, &sides[1]));
        }
        _ => {}
    }
    expr.children().into_iter().for_each(|child| named_values(child, named));
}

fn is_secret(name: &str, text: &str) -> bool {
    if text.len() < 4
        || !SECRET_NAME.is_match(name)
        || PLACEHOLDER.is_match(text)
        || FIELD_NAME.is_match(text)
    {
        return false;
    }
    let letters = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let (name, word) = (name.to_lowercase(), letters(text));
    let has_digit = text.contains(|it: char| it.is_ascii_digit());
    // A parser's tokens are words, and `RESET_PASSWORD = "reset-password"` only names itself.
    // So does the key of a mapping, as in `LINK_AUTH_KEY = "link-auth"`.
    let is_label = text.contains(['-', '_']) && letters(&name).ends_with(&format!("{word}key"));
    let names_itself = !has_digit
        && word.len() > 5
        && (is_label || letters(&name).ends_with(&word) || word.ends_with(&letters(&name)));
    // Clients of local services want some key, and are given a word.
    let is_random = has_digit && text.len() >= 8;
    let is_telling =
        || name != "token" && ["secret", "key", "token", "pass", "admin"].iter().any(|it| word.contains(it));
    let is_word_token = (name.ends_with("token") || name.ends_with("api_key"))
        && !is_random
        && text.len() < 24
        && !is_telling();
    !word.is_empty()
        && !is_word_token
        && (!names_itself
            || name.contains("secret") && (name.ends_with("key") || word == "secret" && name != word))
}

/// Hides the secrets found in a file from any text quoted from it.
#[derive(Clone, Debug)]
pub struct Mask(AhoCorasick);

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Mask(builder.build(pieces(secrets).collect::<HashSet<_>>()).expect("a file's size is limited"))
    }

    pub fn apply(&self, text: &str) -> String {
        let mut masked = String::new();
        self.0.replace_all_with(text, &mut masked, |_, _, masked| {
            *masked += MASK;
            true
        });
        masked
    }
}

fn pieces(secrets: &[String]) -> impl Iterator<Item = &str> {
    let pieces = secrets.iter().flat_map(|secret| secret.lines()).map(|line| {
        // A short one is hidden only with its quotes, since it may be an ordinary word too.
        let inner = line
            .trim()
            .split_once(['"', '\''])
            .map_or(line.trim(), |(before, rest)| if before.len() <= 2 { rest } else { before });
        let inner = inner.trim_matches(['"', '\'']);
        if inner.len() >= 8 { inner } else { line.trim() }
    });
    pieces.filter(|piece| piece.len() > 4)
}
