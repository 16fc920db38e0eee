//! File paths in a call, and globs over them.

use redan_common::call::Argument;
use redan_common::shell::Command;
use redan_sdk::Pattern;

/// `*` stands for any part of a name, and `**` for any folders. Case is ignored, as some file systems do.
pub struct Globs(Option<Pattern>);

impl Globs {
    pub fn new(globs: &[String]) -> Self {
        let choices: Vec<_> = globs.iter().map(|glob| expression(&normal(glob))).collect();
        Self((!choices.is_empty()).then(|| Pattern::new(format!("(?s)^(?:{})$", choices.join("|")))))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|pattern| pattern.is_match(&text.to_lowercase()))
    }
}

fn expression(glob: &str) -> String {
    let mut expression = String::new();
    let mut rest = glob;
    while let Some(c) = rest.chars().next() {
        let (wild, meaning) = match c {
            _ if rest.starts_with("**/") => (3, "(?:.*/)?"),
            _ if rest == "/**" => (3, "(?:/.*)?"),
            _ if rest.starts_with("**") => (2, ".*"),
            '*' => (1, "[^/]*"),
            '?' => (1, "[^/]"),
            _ => (0, ""),
        };
        match wild {
            0 => expression += &format!("\\x{{{:x}}}", u32::from(c)),
            _ => expression += meaning,
        }
        rest = &rest[wild.max(c.len_utf8())..];
    }
    expression
}

/// In lower case and with forward slashes; `.` and `..` resolved, and a home folder as `~`.
pub fn normal(path: &str) -> String {
    let path = path.trim().to_lowercase().replace('\\', "/");
    let path = path.strip_prefix("file://").unwrap_or(&path);
    let mut parts: Vec<&str> = Vec::new();
    for (index, part) in path.split('/').enumerate() {
        match part {
            "$home" | "${home}" => parts.push("~"),
            "" if index == 0 => parts.push(""),
            "" | "." => {}
            ".." if parts == [""] => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, ".." | "~")) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    if parts == [""] && !path.is_empty() { "/".into() } else { parts.join("/") }
}

pub fn holds_paths(argument: &Argument) -> bool {
    argument.key.is_empty()
        || argument.is("path filepath file filename dir directory folder source src target destination dest \
                        attachment uri command cmd script")
}

/// The words of a command that could be paths.
pub fn in_command(command: &Command) -> impl Iterator<Item = &str> {
    let words = command.arguments.iter().filter(|word| !word.starts_with("--exclude"));
    let values = words.filter(|word| !word.starts_with('-') || word.contains(['=', '@']));
    let values = values.map(|word| word.rsplit(['=', '@']).next().unwrap_or(word));
    values.chain(command.reads.iter().chain(&command.writes).map(String::as_str))
}
