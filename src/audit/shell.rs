//! What a shell makes of the next word of a command.

use super::tree::file_name;

const SCRIPT_OPTIONS: [&str; 4] = ["-c", "/c", "-lc", "-Command"];
/// The options of `ssh` that take a value.
const SSH_VALUED: &str = "BbcDEeFIiJLlmOoPpQRSWw";

pub fn is_script_option(word: &str) -> bool {
    SCRIPT_OPTIONS.contains(&word)
}

/// Whether a program runs what follows one of the options of [`is_script_option`].
pub fn takes_script(program: &str) -> bool {
    ["sh", "cmd", "exe", "shell", "python", "python3"].iter().any(|it| program.ends_with(it))
        && file_name(program) != "ssh"
}

/// The index of the first word that `ssh` hands to the remote shell. It may be just past the last.
pub fn remote_command(words: &[&str]) -> Option<usize> {
    let mut at = words.iter().position(|word| file_name(word) == "ssh")? + 1;
    while let Some(letters) = words.get(at)?.strip_prefix('-') {
        let value_follows =
            letters.find(|it| SSH_VALUED.contains(it)).is_some_and(|it| it + 1 == letters.len());
        at += 1 + usize::from(value_follows);
    }
    Some(at + 1)
}

/// Whether the result of `shlex.quote` is only data after this text. Inside other quotes its own mean
/// nothing, and a second shell gets the value without them.
pub fn quoting_protects(before: &str) -> bool {
    let (mut open, mut start, mut characters) = (Vec::new(), 0, before.char_indices());
    while let Some((at, character)) = characters.next() {
        match (open.last(), character) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (quote, '(') if quote != Some(&'"') || before[..at].ends_with('$') => {
                open.push(character);
                start = at + 1;
            }
            (Some('"'), _) => {}
            (_, '\'' | '"') => open.push(character),
            (_, '|' | ';' | '&' | '\n') => start = at + 1,
            _ => {}
        }
    }
    let command = &before[start..];
    // The value continues a word that no space has ended yet.
    let ended = command.trim_end_matches(|it: char| !it.is_whitespace());
    let words: Vec<_> = ended.split_whitespace().collect();
    let is_script = matches!(words[..], [.., program, option] if takes_script(program) && is_script_option(option))
        || words.first() == Some(&"eval")
        || remote_command(&words).is_some();
    !is_script && open.last().is_none_or(|&it| it == '(')
}
