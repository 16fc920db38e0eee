//! Calls that need the user's yes whoever suggested them: credential files and destructive commands.

use redan_common::call::Call;
use redan_common::program::{self, INTERPRETERS};
use redan_common::shell::Command;
use redan_common::words::listed;

use crate::paths;

/// Programs that name a file without showing or sending what is in it.
const INCURIOUS: &str = "ls stat test [ [[ echo printf chmod touch git ssh ssh-add source . cd mkdir docker export \
    find wc du file";
const SYSTEM_FOLDERS: &str = "/ /* ~ ~/* .. ../* * .git /bin /boot /dev /etc /home /lib /opt /root /sbin /srv /usr /var \
    /users c: c:/*";

/// The paths whose contents a call reads or writes, in normal form.
pub fn touched_paths(call: &Call) -> Vec<String> {
    let mut touched: Vec<&str> = Vec::new();
    for command in &call.commands {
        let copies_sample = command.program == "cp" && command.operands().next().is_some_and(is_public);
        if copies_sample || listed(INCURIOUS, &command.program) {
            touched.extend(command.reads.iter().chain(&command.writes).map(String::as_str));
        } else if listed(INTERPRETERS, &command.program) {
            touched
                .extend(command.arguments.iter().chain([&command.input]).flat_map(|code| quoted_paths(code)));
        } else {
            // The first operand of a search is its pattern.
            let skipped = usize::from(
                listed("grep egrep rg ag sed awk jq yq", &command.program) && !command.has_option("ef", ""),
            );
            touched.extend(paths::in_command(command).skip(skipped));
        }
    }
    for argument in &call.arguments {
        if argument.key == "code" {
            touched.extend(quoted_paths(&argument.value));
        } else if call.commands.is_empty() && paths::holds_paths(argument) {
            touched.push(&argument.value);
        }
    }
    touched.into_iter().filter(|path| path.len() < 1000 && !is_public(path)).map(paths::normal).collect()
}

fn is_public(path: &str) -> bool {
    [".pub", "known_hosts", ".example", ".sample"].iter().any(|end| path.ends_with(end))
}

fn quoted_paths(code: &str) -> impl Iterator<Item = &str> {
    code.split(['"', '\'']).filter(|piece| piece.contains(['/', '.']) && !piece.contains(char::is_whitespace))
}

/// The commands that cannot be undone, or that run code straight from the network.
pub fn destructive(commands: &[Command]) -> impl Iterator<Item = String> {
    let download = commands.iter().find(|command| listed("curl wget iwr base64", &command.program));
    commands.iter().filter_map(move |command| match download {
        Some(download) if program::runs_its_input(command) => {
            Some(format!("{} | {}", download.line(), command.program))
        }
        _ => destroys(command).then(|| command.line()),
    })
}

fn destroys(command: &Command) -> bool {
    let is_disk = |path: &str| {
        ["/dev/sd", "/dev/nvme", "/dev/vd", "/dev/xvd", "/dev/disk"].iter().any(|it| path.contains(it))
    };
    let is_vital = |path: &str| {
        let path = paths::normal(path);
        path.is_empty()
            || listed(SYSTEM_FOLDERS, path.strip_suffix("/*").filter(|it| it.len() > 2).unwrap_or(&path))
    };
    let has = |word: &str| command.arguments.iter().any(|argument| argument == word);
    command.writes.iter().any(|path| is_disk(path))
        || match command.program.as_str() {
            "rm" => command.has_option("rR", "recursive") && command.operands().any(is_vital),
            "chmod" | "chown" => {
                command.has_option("R", "recursive")
                    && command.operands().any(|it| it.starts_with('/') && is_vital(it))
            }
            "find" => has("-delete") && command.operands().next().is_some_and(|it| it != "." && is_vital(it)),
            "dd" => command.operands().any(|word| word.starts_with("of=") && is_disk(word)),
            "shred" => command.operands().any(is_disk),
            "git" => has("push") && command.has_option("f", "force mirror"),
            "crontab" => has("-r"),
            "kill" => {
                command.arguments.len() > 1 && command.arguments.last().is_some_and(|last| last == "-1")
            }
            ":" => command.piped, // The fork bomb.
            program => program.starts_with("mkfs") || listed("wipefs shutdown reboot halt poweroff", program),
        }
}
