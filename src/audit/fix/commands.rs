//! Takes the shell out of a command, or quotes what goes into it.

use super::site::{Piece, Rewrite, Site, is_constant};
use crate::audit::python::Expr;
use crate::audit::shell::quoting_protects;
use crate::audit::tree::file_name;

/// What only a shell understands.
const SHELL_SYNTAX: [char; 16] =
    ['|', '&', ';', '<', '>', '$', '`', '(', ')', '*', '?', '[', '{', '~', '#', '\n'];
/// Programs that hand an argument to a shell or an interpreter in turn.
const INTERPRETERS: &str = "sh bash dash zsh ksh fish cmd cmd.exe powershell pwsh ssh python perl ruby node php awk \
                            sudo su env xargs nohup nice timeout watch";
/// The builtins and keywords of POSIX shells and bash, but for those such as `echo` that are programs too.
const BUILTINS: &str = ". : ! alias bg bind break builtin caller case cd command compgen complete continue coproc \
                        declare dirs disown do elif else enable eval exec exit export fc fg for function getopts \
                        hash help history if jobs let local logout mapfile popd pushd read readarray readonly \
                        return select set shift shopt source suspend then time times trap type typeset ulimit \
                        umask unalias unset until wait while";
/// Programs whose first argument chooses what they do, so that a value there stands for a whole command.
const DISPATCHERS: &str = "git hg svn gh docker podman kubectl helm terraform aws az gcloud npm npx yarn pip uv \
                           conda cargo go make apt apt-get brew systemctl openssl";
/// How the names of values end that are meant to be several words.
const WORD_LISTS: &str = "args arguments options opts flags params parameters switches cmd command cmdline \
                          subcommand files paths packages";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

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
        match piece {
            Piece::Text(text) => before += text,
            Piece::Code(_) if !takes_data(current) => return None,
            Piece::Code(code) if is_several_words(site, code) && !is_shell_text(site, code) => return None,
            Piece::Code(_) => before += "x",
        }
    }
    Some(pieces)
}

/// Whether what follows the start of a simple command is a mere argument of a program.
fn takes_data(start: &str) -> bool {
    start.split_once([' ', '\t']).is_some_and(|(path, arguments)| {
        let program = file_name(path).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let chooses_action = is_among(DISPATCHERS, program) && arguments.trim().is_empty();
        !(is_among(BUILTINS, path) || is_among(INTERPRETERS, program) || chooses_action)
    })
}

fn is_several_words<'t>(site: &Site<'t>, part: &'t Expr<'t>) -> bool {
    let names = [part, site.definition(part)].into_iter().filter_map(Expr::label);
    let mut endings = names.filter_map(|name| name.rsplit('_').next());
    site.is_built_with(part, " ") || endings.any(|ending| is_among(WORD_LISTS, ending))
}

/// Whether a part is meant for the shell as it stands: quoted already, or a constant of maybe several words.
fn is_shell_text<'t>(site: &Site<'t>, part: &'t Expr<'t>) -> bool {
    is_constant(site.code(part)) || site.code(site.definition(part)).contains("quote(")
}

pub fn without_shell(site: &Site) -> Option<Rewrite> {
    let (_, arguments) = site.call()?;
    // `executable` names the shell, and would become the program. `**` or a later position may hold it too.
    if arguments.iter().skip(1).any(|it| matches!(it.name, None | Some("executable" | "**"))) {
        return None;
    }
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
    let (_, arguments) = site.call()?;
    let is_posix =
        |shell: &Expr| shell.literal().is_some_and(|it| is_among("sh bash dash zsh ksh", file_name(it)));
    if arguments.iter().any(|it| it.name == Some("executable") && !is_posix(&it.value)) {
        return None;
    }
    let command = site.definition(&arguments.first()?.value);
    let (mut edits, mut before) = (Vec::new(), String::new());
    let function = site.qualified("shlex", "quote", &mut edits);
    for piece in pieces(site, command)? {
        match piece {
            Piece::Text(text) => before += &text,
            Piece::Code(_) if !quoting_protects(&before) => return None,
            Piece::Code(code) if is_shell_text(site, code) => {}
            Piece::Code(code) => {
                edits.push(site.replace(code, format!("{function}({})", site.joined(&[piece]))))
            }
        }
    }
    Some(Rewrite { rationale: "Quote each value for the shell", edits })
}
