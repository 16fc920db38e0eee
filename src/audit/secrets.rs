//! Credentials written into source code.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::{Class, Finding};
use super::python::{self, Expr, ExprKind, Span, Stmt, StmtKind};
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
        r"|\b(?:postgres|mysql|mariadb|mongodb|redis|amqp|mssql|ftp|smtp|ldap)[\w+]*://[\w.-]*:(?<password>[\w!#%&*+.=^~-]{3,})@",
    ))
});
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
        r"|^(not|no)[_-]|\.(html|txt|json|pem|py|key)$",
    ))
});
/// The name of a field, header or variable, such as `new_password` or `X-Api-Key`.
static FIELD_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[A-Z_]+$|^[A-Za-z_]+(\.[A-Za-z_]+)+$|^(?i:x-)"));

/// The secrets of a file, each as a finding whose span is the secret's literal or text.
pub fn find(source: &Source, body: &[Stmt]) -> Vec<Finding> {
    let mut found: Vec<(Span, String)> = Vec::new();
    if !is_test(&source.path) {
        let mut named = |name: &str, value: &Expr| {
            if is_secret(name, value) {
                found.push((value.span, format!("`{name}` is a constant in the code")));
            }
        };
        python::walk(body, &mut |statement| {
            if let StmtKind::Assign { targets, value: Some(value), .. } = &statement.kind {
                targets.iter().filter_map(Expr::label).for_each(|name| named(name, value));
            }
            if let StmtKind::Function(function) = &statement.kind {
                function
                    .parameters
                    .iter()
                    .for_each(|it| it.default.iter().for_each(|value| named(it.name, value)));
            }
            statement.children().0.into_iter().for_each(|expr| named_values(expr, &mut named));
        });
    }
    found.sort();
    let named = found.len();
    for token in TOKEN.captures_iter(&source.text) {
        let password = token.name("password");
        let text = password.unwrap_or(token.get_match());
        let span = Span { start: text.start() as u32, end: text.end() as u32 };
        let is_sample = match password {
            Some(_) => {
                is_test(&source.path)
                    || SECRET_NAME.is_match(text.as_str())
                    || PLACEHOLDER.is_match(text.as_str())
            }
            None => {
                text.as_str().contains("xxxx")
                    || text.as_str().contains("XXXX")
                    || text.as_str().contains("your")
            }
        };
        let before = found[..named].partition_point(|known| known.0.start <= span.start);
        if !is_sample && !found[..before].last().is_some_and(|known| known.0.contains(span)) {
            found.push((span, "A credential is written in the code".into()));
        }
    }
    found.into_iter().map(|(span, message)| Finding::new(Class::Secret, source, span, message)).collect()
}

/// Calls `named` for each value that an expression gives a name to, or compares with one.
fn named_values(expr: &Expr, named: &mut impl FnMut(&str, &Expr)) {
    match &expr.kind {
        ExprKind::Call(callee, arguments) => {
            arguments.iter().for_each(|it| it.name.into_iter().for_each(|name| named(name, &it.value)));
            let receiver =
                if let ExprKind::Attribute(receiver, _) = &callee.kind { receiver.label() } else { None };
            match (receiver, callee.label(), &arguments[..]) {
                (_, Some("getenv"), [name, default])
                | (Some("environ"), Some("get" | "setdefault"), [name, default]) => {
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
                (_, Some("login"), [_, password]) => named("password", &password.value),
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

fn is_secret(name: &str, value: &Expr) -> bool {
    let Some(text) = value.literal().filter(|text| text.len() >= 4) else { return false };
    if !SECRET_NAME.is_match(name) || PLACEHOLDER.is_match(text) || FIELD_NAME.is_match(text) {
        return false;
    }
    let letters = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let (name, word) = (name.to_lowercase(), letters(text));
    let has_digit = text.contains(|it: char| it.is_ascii_digit());
    // A parser's tokens are words, and `RESET_PASSWORD = "reset-password"` only names itself.
    let names_itself =
        !has_digit && word.len() > 6 && (letters(&name).ends_with(&word) || word.ends_with(&letters(&name)));
    let is_word_token = name == "token" && !(has_digit && text.len() >= 8);
    !word.is_empty() && !is_word_token && (!names_itself || name.contains("secret") && word != letters(&name))
}

/// Hides the secrets found in a file from any text quoted from it.
pub fn mask(text: &str, secrets: &[&str]) -> String {
    let pieces =
        secrets.iter().flat_map(|secret| secret.lines()).map(str::trim).filter(|piece| piece.len() >= 3);
    pieces.fold(text.to_owned(), |text, piece| text.replace(piece, MASK))
}
