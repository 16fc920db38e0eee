//! Tests, and what each answer proves about the attacker's input.

use super::Machine;
use super::flow::{Facts, Flow, Harms, INJECTIONS, START, Taint, Test, URLS, bit, harms};
use super::text::settled_by;
use super::value::{Kind, Value};
use crate::audit::finding::Class;
use crate::audit::python::{Expr, ExprKind};

/// The characters of which an attack of each class needs at least one.
const SYNTAX: [(Class, &str); 11] = [
    (Class::Sql, "'\"(;="),
    (Class::Command, ";|&$`\n"),
    (Class::Code, "("),
    (Class::Template, "{"),
    (Class::Ldap, "*("),
    (Class::Xpath, "'\"["),
    (Class::Path, "/"),
    (Class::Xss, "<"),
    (Class::Xxe, "<"),
    (Class::Redirect, "/"),
    (Class::Ssrf, ".:"),
];

/// The harms that a text cannot do without this piece.
pub fn needing(piece: &str) -> Harms {
    match piece {
        "'" => bit(Class::Sql) | bit(Class::Xpath),
        ".." | "../" | "." => bit(Class::Path),
        "/" => harms(Class::Path),
        "<" => bit(Class::Xss),
        "{" | "{{" => bit(Class::Template),
        _ => 0,
    }
}

/// The harms ruled out for a text whose characters all pass `allowed`.
fn ruled_out(allowed: impl Fn(char) -> bool) -> Harms {
    let impossible = SYNTAX.iter().filter(|(_, needed)| !needed.chars().any(&allowed));
    impossible.fold(bit(Class::Nosql), |all, (class, _)| all | harms(*class))
}

/// The punctuation that a regular expression can match, or `None` if it has a wildcard or a negated set.
fn punctuation(pattern: &str) -> Option<String> {
    let (mut found, mut in_set, mut characters) = (String::new(), false, pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next()? {
                'S' | 'W' | 'D' => return None,
                's' | 'n' => found.push('\n'),
                escaped => found.push(escaped),
            },
            '[' if !in_set && characters.as_str().starts_with('^') => return None,
            '[' if !in_set => in_set = true,
            ']' => in_set = false,
            '.' if !in_set => return None,
            '(' | ')' | '|' | '*' | '+' | '?' | '{' | '}' | '^' | '$' | '<' | '>' | ':' | '=' if !in_set => {}
            first
                if in_set
                    && characters.as_str().starts_with('-')
                    && !characters.as_str().starts_with("-]") =>
            {
                found.extend(first..=characters.nth(1)?.min('~'));
            }
            literal => found.push(literal),
        }
    }
    Some(found)
}

/// The harms ruled out for a text in which a pattern that is one set of characters finds nothing.
fn ruled_out_by_absence(pattern: &str) -> Harms {
    let set = pattern.trim_start_matches("(?u)").trim_end_matches(['+', '*']);
    if set == "\\W" || set == "\\D" {
        return ruled_out(|_| false);
    }
    match set.strip_prefix('[').and_then(|set| set.strip_suffix(']')).filter(|set| !set.contains("][")) {
        Some(set) if set.starts_with('^') => {
            punctuation(&format!("[{}]", &set[1..])).map_or(0, |kept| ruled_out(|it| kept.contains(it)))
        }
        Some(set) => punctuation(&format!("[{set}]"))
            .map_or(0, |gone| ruled_out(|it| !gone.contains(it)) & !bit(Class::Nosql)),
        None => 0,
    }
}

/// The inputs of a path that have no say in a folder. To lie inside one's own choice proves nothing.
fn apart_from(path: &Taint, folder: &Taint) -> Taint {
    let chooses =
        |input| folder.flows().iter().any(|it| it.input == input && it.harms & bit(Class::Path) != 0);
    path.map(|flow| flow.proves *= u32::from(!chooses(flow.input)))
}

/// What follows if a path is found to lie inside a folder: nothing, unless its `..` had been resolved.
/// And a path that was safe already, such as a base name, says nothing of the input that it was made from.
fn containment(path: &Taint) -> Facts {
    let tells = |flow: &Flow| flow.resolved && flow.harms & harms(Class::Path) != 0;
    path.map(|flow| flow.proves *= u32::from(tells(flow))).proof(harms(Class::Path))
}

impl<'a> Machine<'a> {
    pub(super) fn test(&mut self, expr: &'a Expr<'a>) -> Test {
        self.tested(expr).1
    }

    pub(super) fn tested(&mut self, expr: &'a Expr<'a>) -> (Value<'a>, Test) {
        if let ExprKind::Binary(operator @ ("and" | "or"), parts) = &expr.kind {
            return self.short_circuit(*operator == "and", parts);
        }
        let value = self.eval(expr);
        let test = self.truth(&value);
        (value, test)
    }

    pub(super) fn truth(&self, value: &Value<'a>) -> Test {
        let certain = |answer| Test::certain(answer, Facts::default());
        value.kind.as_test().unwrap_or_else(|| match &value.kind {
            Kind::Int(number) => certain(*number != 0),
            Kind::Str(text) if value.taint.is_clean() => certain(!text.is_empty()),
            // An empty input is harmless, but a library's "no" need not mean that its input was empty.
            Kind::Library { .. } if value.taint.flows().iter().any(|flow| flow.proves == INJECTIONS) => {
                Test::OPEN
            }
            _ => Test::proving(false, value.taint.proof(INJECTIONS)),
        })
    }

    pub(super) fn compare(&self, operator: &str, left: &Value<'a>, right: &Value<'a>) -> Option<Test> {
        Some(match operator {
            "==" | "is" => self.equals(left, right),
            "!=" | "is not" | "<>" => self.equals(left, right).negated_unless(false),
            "in" => self.contains(right, left),
            "not in" => self.contains(right, left).negated_unless(false),
            "<" | "<=" | ">" | ">=" => match (left.as_int(), right.as_int()) {
                (Some(a), Some(b)) => {
                    let answer =
                        if a == b { operator.ends_with('=') } else { (a < b) == operator.starts_with('<') };
                    Test::certain(answer, Facts::default())
                }
                _ => Test::OPEN,
            },
            _ => return None,
        })
    }

    pub(super) fn equals(&self, left: &Value<'a>, right: &Value<'a>) -> Test {
        let is_constant = |value: &Value| {
            matches!(value.kind, Kind::Str(_) | Kind::Int(_) | Kind::None) && value.taint.is_clean()
        };
        let answer = right.kind.as_test().filter(|test| test.yes.is_none() || test.no.is_none());
        match (&left.kind, answer) {
            _ if is_constant(left) && is_constant(right) => {
                Test::certain(left.kind == right.kind, Facts::default())
            }
            // `match is None`, or `valid == True`. `False is None` is false too, so nothing is ruled out.
            (Kind::Test(test), Some(answer)) => {
                let open = |facts: &Option<Facts>| Some(facts.clone().unwrap_or_default());
                Test { yes: open(&test.yes), no: open(&test.no) }.negated_unless(answer.yes.is_some())
            }
            (Kind::Library { .. }, Some(_)) => Test::OPEN,
            _ if right.taint.is_clean() => Test::proving(true, left.taint.proof(INJECTIONS)),
            _ if left.taint.is_clean() => Test::proving(true, right.taint.proof(INJECTIONS)),
            _ => Test::OPEN,
        }
    }

    fn contains(&self, container: &Value<'a>, item: &Value<'a>) -> Test {
        match (item.as_str(), container.as_str()) {
            (Some(piece), Some(text)) => Test::certain(text.contains(&**piece), Facts::default()),
            (Some(piece), None) => {
                let is_quoted =
                    container.taint.flows().iter().all(|flow| self.checked.about(flow.input) & START != 0);
                // Text that opens with a quote and holds no other is one string literal.
                let literal = if &**piece == "'" && is_quoted { bit(Class::Code) } else { 0 };
                Test::proving(false, container.taint.proof(needing(piece) | literal))
            }
            _ if container.path().is_some_and(|path| path.ends_with(".parents")) => {
                Test::proving(true, containment(&apart_from(&container.taint, &item.taint)))
            }
            _ if !item.taint.is_clean() && self.deep_taint(container).is_clean() => {
                Test::proving(true, item.taint.proof(INJECTIONS))
            }
            _ => Test::OPEN,
        }
    }

    /// The methods of strings and paths that answer a question about them.
    pub(super) fn text_check(
        &mut self,
        text: &Value<'a>,
        name: &str,
        argument: &Value<'a>,
    ) -> Option<Value<'a>> {
        let taint = &text.taint;
        let test = match (name, text.as_str(), argument.as_str().map(|piece| &**piece)) {
            ("startswith", Some(text), Some(piece)) => {
                Test::certain(text.starts_with(piece), Facts::default())
            }
            ("endswith", Some(text), Some(piece)) => Test::certain(text.ends_with(piece), Facts::default()),
            ("startswith", _, Some("/")) => Test::proving(false, taint.proof(START)),
            ("startswith", _, Some("//")) => Test::proving(false, taint.proof(bit(Class::Redirect))),
            ("startswith", _, Some(".." | "../")) => Test::proving(false, containment(taint)),
            ("startswith", ..) if argument.taint.is_clean() => {
                let prefixes = self.items(argument).unwrap_or_else(|| vec![argument.clone()]);
                let kinds = prefixes.iter().flat_map(|prefix| prefix.kind.choices());
                let known: Vec<_> =
                    kinds.filter_map(|it| if let Kind::Str(text) = it { Some(text) } else { None }).collect();
                // With no separator at its end, a prefix also fits a longer name of a host or folder.
                let names_host =
                    |it: &str| it.starts_with('/') || it.contains('.') && settled_by(it) & URLS != 0;
                let urls = if known.iter().all(|it| names_host(it)) { URLS } else { 0 };
                let names_folder = known.iter().all(|it| it.ends_with(['/', '\\']));
                let inside = if names_folder { containment(taint) } else { Facts::default() };
                Test::proving(true, taint.proof(START | urls).and(&inside))
            }
            ("endswith", ..) if taint.flows().iter().all(|flow| flow.proves == URLS) => {
                Test::proving(true, taint.proof(URLS))
            }
            ("is_relative_to", ..) => Test::proving(true, containment(&apart_from(taint, &argument.taint))),
            ("is_absolute", ..) => Test::proving(false, taint.proof(START)),
            ("relative_to", ..) => {
                self.checked = self.checked.and(&containment(&apart_from(taint, &argument.taint)));
                return Some(text.clone());
            }
            ("endswith" | "startswith", ..) => Test::OPEN,
            _ => return None,
        };
        Some(test.into())
    }

    /// A regular expression's method. An unknown pattern that must match is taken for a real check.
    pub(super) fn regex_method(
        &self,
        pattern: Option<&str>,
        name: &str,
        arguments: &[Value<'a>],
    ) -> Option<Value<'a>> {
        let taint = self.deep_taint(arguments.get(usize::from(name == "sub"))?);
        let absent = pattern.map_or(0, ruled_out_by_absence);
        let is_whole = |pattern: &str| {
            let closed = pattern.ends_with('$') || pattern.ends_with("\\Z") || pattern.ends_with("\\z");
            name == "fullmatch"
                || closed && (name == "match" || pattern.starts_with('^') || pattern.starts_with("\\A"))
        };
        let present = match pattern {
            _ if name == "sub" => return Some(Value::text(taint.without(absent)).with(&arguments[0].taint)),
            _ if !matches!(name, "match" | "fullmatch" | "search") => return None,
            None => INJECTIONS * u32::from(name != "search"),
            Some(pattern) if is_whole(pattern) => {
                punctuation(pattern).map_or(0, |kept| ruled_out(|it| kept.contains(it)))
            }
            Some(_) => 0,
        };
        let test = Test {
            yes: Some(taint.proof(present)),
            no: Some(taint.proof(absent * u32::from(name == "search"))),
        };
        let captured = pattern.and_then(punctuation).map_or(0, |kept| ruled_out(|it| kept.contains(it)));
        Some(Value { kind: Kind::Test(test.into()), taint: taint.without(captured).part("group") })
    }
}
