//! Takes the shell out of a command, or quotes what goes into it.

use super::site::{Piece, Rewrite, Site, is_constant};

/// What only a shell understands.
const SHELL_SYNTAX: [char; 16] =
    ['|', '&', ';', '<', '>', '$', '`', '(', ')', '*', '?', '[', '{', '~', '#', '\n'];
/// Programs that hand an argument to a shell or an interpreter in turn, or that exist only inside one.
const INTERPRETERS: [&str; 12] =
    ["sh", "bash", "zsh", "cmd", "cmd.exe", "powershell", "ssh", "eval", "python", "python3", "sudo", "cd"];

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
                (Some(open), ..) if open == character => quote = None,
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

/// The command's pieces, unless the attacker's part could be a program or a script even when quoted.
fn pieces<'t>(site: &Site<'t>, command: &'t crate::audit::python::Expr<'t>) -> Option<Vec<Piece<'t>>> {
    let pieces = site.pieces(command)?;
    let mut before = String::new();
    for piece in &pieces {
        let current = before.rsplit(['|', ';', '&', '(', '`']).next().unwrap_or("").trim_start();
        let program =
            current.split_once(' ').map(|(program, _)| program.rsplit('/').next().unwrap_or(program));
        match piece {
            Piece::Text(text) => before += text,
            Piece::Code(_) if program.is_none_or(|program| INTERPRETERS.contains(&program)) => return None,
            Piece::Code(_) => before += "x",
        }
    }
    Some(pieces)
}

pub fn without_shell(site: &Site) -> Option<Rewrite> {
    let (_, arguments) = site.call()?;
    let shell = arguments
        .iter()
        .position(|it| it.name == Some("shell") && site.code(&it.value) == "True")
        .filter(|&at| at > 0)?;
    let command = site.movable_definition(&arguments[0].value)?;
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
            Piece::Code(code) if is_constant(site.code(code)) || site.code(code).contains("quote(") => {}
            Piece::Code(code) => {
                edits.push(site.replace(code, format!("{function}({})", site.joined(&[piece]))))
            }
        }
    }
    Some(Rewrite { rationale: "Quote each value for the shell", edits })
}
