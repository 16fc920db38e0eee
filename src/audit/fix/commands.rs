//! Takes the shell out of a command, or quotes what goes into it.

use super::site::{Piece, Rewrite, Site, is_constant};
use crate::audit::python::Expr;
use crate::audit::tree::file_name;

/// What only a shell understands.
const SHELL_SYNTAX: [char; 16] =
    ['|', '&', ';', '<', '>', '$', '`', '(', ')', '*', '?', '[', '{', '~', '#', '\n'];
/// Programs that hand an argument to a shell or an interpreter in turn, or that exist only inside one.
const INTERPRETERS: [&str; 26] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "cmd",
    "cmd.exe",
    "powershell",
    "pwsh",
    "ssh",
    "eval",
    "exec",
    "source",
    "python",
    "perl",
    "ruby",
    "node",
    "awk",
    "sudo",
    "su",
    "env",
    "xargs",
    "nohup",
    "nice",
    "timeout",
    "cd",
    "export",
];

/// The words of a simple command whose program is a constant.
fn split_words(pieces: Vec<Piece>) -> Option<Vec<Vec<Piece>>> {
    let (mut words, mut quote) = (vec![Vec::new()], None);
    for piece in pieces {
        let Piece::Text(text) = piece else {
            words.last_mut()?.push(piece);
            continue;
        };
        for character in text.chars() {
            match (quote, character, words.last_mut()?) {
                (None, '\'' | '"', _) => quote = Some(character),
                // `''` is a word too.
                (Some(open), _, word) if open == character => {
                    word.extend(word.is_empty().then(|| Piece::Text(String::new())));
                    quote = None;
                }
                _ if quote != Some('\'') && SHELL_SYNTAX.contains(&character) => return None,
                (None, ' ' | '\t', _) => words.push(Vec::new()),
                (_, _, word) => match word.last_mut() {
                    Some(Piece::Text(text)) => text.push(character),
                    _ => word.push(Piece::Text(character.into())),
                },
            }
        }
    }
    words.retain(|word| !word.is_empty());
    let is_fixed = matches!(&words.first()?[..], [Piece::Text(program)] if !program.contains('='));
    (is_fixed && quote.is_none()).then_some(words)
}

/// The command's pieces, unless a part could be a program or a script even when quoted, or is several words.
fn pieces<'t>(site: &Site<'t>, command: &'t Expr<'t>) -> Option<Vec<Piece<'t>>> {
    let pieces = site.pieces(command)?;
    let mut before = String::new();
    for piece in &pieces {
        let current = before.rsplit(['|', ';', '&', '(', '`', '\n']).next().unwrap_or("").trim_start();
        let program = current
            .split_once(' ')
            .map(|(path, _)| file_name(path).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'));
        match piece {
            Piece::Text(text) => before += text,
            Piece::Code(_) if program.is_none_or(|program| INTERPRETERS.contains(&program)) => return None,
            Piece::Code(code) if site.is_built_with(code, " ") && !is_shell_text(site, code) => return None,
            Piece::Code(_) => before += "x",
        }
    }
    Some(pieces)
}

/// Whether a part is meant for the shell as it stands: quoted already, or a constant of maybe several words.
fn is_shell_text<'t>(site: &Site<'t>, part: &'t Expr<'t>) -> bool {
    is_constant(site.code(part)) || site.code(site.definition(part)).contains("quote(")
}

pub fn without_shell(site: &Site) -> Option<Rewrite> {
    let (_, arguments) = site.call()?;
    let shell = arguments
        .iter()
        .position(|it| it.name == Some("shell") && site.code(&it.value) == "True")
        .filter(|&at| at > 0)?;
    let command = site.movable_definition(&arguments[0].value)?;
    if site.holes(command)?.into_iter().any(|hole| is_shell_text(site, hole)) {
        return None;
    }
    let words: Vec<_> = split_words(pieces(site, command)?)?.iter().map(|word| site.joined(word)).collect();
    let (previous, flag) =
        (arguments[shell - 1].value.span.end as usize, arguments[shell].value.span.end as usize);
    let comma = previous + site.source.text[previous..flag].find(',')?;
    let edits = vec![site.replace(command, format!("[{}]", words.join(", "))), site.edit(comma..flag, "")];
    Some(Rewrite { rationale: "Run the program with a list of arguments and no shell", edits })
}

pub fn quoted(site: &Site) -> Option<Rewrite> {
    let command = site.definition(&site.call()?.1.first()?.value);
    let (mut edits, mut quote) = (Vec::new(), None);
    let function = site.qualified("shlex", "quote", &mut edits);
    for piece in pieces(site, command)? {
        match piece {
            Piece::Text(text) => {
                for character in text.chars().filter(|it| matches!(it, '\'' | '"')) {
                    quote = if quote == Some(character) { None } else { quote.or(Some(character)) };
                }
            }
            // Inside quotes, those that `shlex.quote` adds protect nothing.
            Piece::Code(_) if quote.is_some() => return None,
            Piece::Code(code) if is_shell_text(site, code) => {}
            Piece::Code(code) => {
                edits.push(site.replace(code, format!("{function}({})", site.joined(&[piece]))))
            }
        }
    }
    Some(Rewrite { rationale: "Quote each value for the shell", edits })
}
