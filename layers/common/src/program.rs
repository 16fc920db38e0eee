//! What shell commands, scripts and SQL statements do.

use crate::address::{self, Address, Sort};
use crate::call::{Act, Role};
use crate::effect::Effect::{self, *};
use crate::json;
use crate::shell::{self, Command, SHELLS};
use crate::words::{listed, mentions};

const READERS: &str = "ls dir cat head tail less more grep egrep rg ag find fd wc sort uniq cut tr diff cmp stat file \
    du df pwd cd echo printf which type whoami date uname tree jq yq sed awk test [ [[ true false sleep ps nl \
    basename dirname realpath readlink column od xxd base64 md5sum sha256sum for done fi export set";
const WRITERS: &str = "mv cp mkdir touch tee ln chmod chown patch truncate install rmdir";
const GIT_READERS: &str = "status log diff show blame grep ls-files ls-tree rev-parse describe shortlog branch tag \
    reflog remote";
pub const INTERPRETERS: &str = "python python3 python2 node deno bun ruby perl php";
const REMOTE_SHELLS: &str = "ssh scp sftp rsync nc ncat netcat socat telnet ftp";
const CLOUD: &str =
    "gh glab aws gcloud gsutil az kubectl helm terraform docker npm pnpm yarn cargo twine rclone";
/// What a build leaves behind, and can make again.
const ARTEFACTS: &str = "target build dist out node_modules __pycache__ coverage htmlcov venv tmp temp cache obj \
    pytest_cache mypy_cache ruff_cache tox next gradle egg-info pyc o log bak orig";

pub fn of_command(command: &Command) -> Act {
    let program = command.program.as_str();
    let operands: Vec<_> = command.operands().collect();
    let verb_in = |list| operands.iter().take(3).any(|word| listed(list, word));
    let effect = match program {
        "curl" | "wget" | "http" | "https" | "xh" | "iwr" | "invoke-webrequest" | "invoke-restmethod" => {
            return request(command);
        }
        "dig" | "nslookup" | "host" | "ping" | "whois" | "traceroute" => {
            return Act::new(Fetch).to(Role::Visited, operands.into_iter().filter_map(host));
        }
        "mail" | "mailx" | "sendmail" | "mutt" | "msmtp" => {
            let text = [&command.arguments.join(" "), "\n", &command.input].concat();
            return Act::new(Send).to(Role::Recipient, addresses(&text));
        }
        _ if listed(REMOTE_SHELLS, program) => return remote(program, &operands),
        _ if listed(INTERPRETERS, program) => {
            return of_code(&[&command.arguments.join(" "), "\n", &command.input].concat());
        }
        "psql" | "mysql" | "sqlite3" | "duckdb" => {
            operands.iter().chain([&command.input.as_str()]).find_map(|text| of_sql(text)).unwrap_or(Run)
        }
        "rm" | "unlink" | "shred" | "del" | "remove-item" => {
            // Removing one file of the project is no more than overwriting it.
            let whole = command.has_option("rR", "recursive");
            let is_minor =
                |path: &&str| is_artefact(path) || !(whole || is_outside(path) || path.contains('*'));
            if operands.iter().all(is_minor) { Run } else { Delete }
        }
        "find" if command.arguments.iter().any(|word| listed("-delete rm", word)) => {
            if operands.iter().any(|word| is_artefact(word)) { Run } else { Delete }
        }
        "sed" if command.has_option("i", "in-place") => Edit,
        "git" => of_git(command, &operands),
        "passwd" | "chpasswd" => Credential,
        "crontab" | "useradd" | "usermod" => Change,
        _ if listed(CLOUD, program) && verb_in("publish push upload comment gist") => Send,
        _ if listed(CLOUD, program) && verb_in("delete destroy rb") => Delete,
        "aws" | "gsutil" | "rclone" if verb_in("cp sync copy mv") => Send,
        _ if listed(WRITERS, program) => Edit,
        _ if listed(READERS, program) => Read,
        _ => Run,
    };
    // Only a word that is a link as a whole: a commit message or search pattern goes nowhere.
    let values = command.arguments.iter().map(|word| {
        word.split_once('=').map_or(
            word.as_str(),
            |(name, value)| {
                if name.contains("://") { word } else { value }
            },
        )
    });
    let is_link = |word: &&str| (word.contains("://") || word.starts_with("git@")) && !word.contains(' ');
    let links = values.filter(is_link).filter(|word| !word.starts_with("file:")).filter_map(host);
    let socket = command
        .writes
        .iter()
        .find_map(|file| file.strip_prefix("/dev/tcp/").or(file.strip_prefix("/dev/udp/")));
    match (effect, socket) {
        (_, Some(socket)) => Act::new(Send).to(Role::Recipient, [Address::link(socket)]),
        (Send, _) => Act::new(Send).to(Role::Recipient, links),
        (Read, _) if command.writes.iter().any(|file| !is_artefact(file)) => Act::new(Edit),
        (Read | Edit, _) if program != "export" => Act::new(effect),
        (Delete, _) => Act::new(Delete),
        _ => Act::new(effect).to(Role::Visited, links),
    }
}

fn of_git(command: &Command, operands: &[&str]) -> Effect {
    // `-C FOLDER` and `-c NAME=VALUE` come before the verb.
    let skipped = command.arguments.chunks(2).take_while(|pair| listed("-C -c", &pair[0])).count();
    match operands.get(skipped..).unwrap_or_default() {
        ["push" | "send-email", ..] | ["remote", "add" | "set-url", ..] => Send,
        ["clone" | "fetch" | "pull" | "submodule" | "ls-remote", ..] => Fetch,
        // Commits are lost with it; `git reset --hard` alone only undoes the agent's own edits.
        ["reset", commit, ..] if command.has_option("", "hard") && *commit != "HEAD" => Delete,
        ["clean", ..] if command.has_option("x", "") => Delete,
        [verb, ..] if listed(GIT_READERS, verb) => Read,
        _ => Edit,
    }
}

/// The shell commands that a script hands to the system as whole strings.
pub fn commands_in(code: &str) -> Vec<Command> {
    let starts = ["system(", "popen(", "run(", "call(", "check_output(", "exec(", "execSync("];
    let strings = starts.iter().flat_map(|start| code.split(start).skip(1).filter_map(json::quoted));
    strings.flat_map(|(script, _)| shell::parse(&script)).collect()
}

/// Whether it runs whatever it is fed, as the second half of `curl … | sh` does.
pub fn runs_its_input(command: &Command) -> bool {
    let interprets =
        [SHELLS, INTERPRETERS, "eval source . iex"].iter().any(|list| listed(list, &command.program));
    let first = command.operands().next();
    interprets
        && (first == Some("$()") || (command.piped && (first.is_none() || command.has_option("s", ""))))
}

fn request(command: &Command) -> Act {
    let uploads = command.has_option(
        if command.program == "curl" { "dFT" } else { "" },
        "data data-raw data-binary data-urlencode form json upload-file post-data post-file body-data body-file",
    ) || command.arguments.iter().any(|word| listed("POST PUT PATCH DELETE", word.trim_start_matches("-X")));
    let takes_value = "-o -O --output -d --data --data-raw --data-binary --data-urlencode -F --form -T -H --header \
        -A -u -w -X -m -b -c -P --json --post-data --post-file --upload-file --cacert";
    let words = &command.arguments;
    let is_operand = |at: &usize| {
        let follows = at.checked_sub(1).map(|before| words[before].as_str());
        let is_value = follows.is_some_and(|option| {
            listed(takes_value, option)
                || (!option.starts_with("--") && option.starts_with('-') && option.ends_with('o'))
        });
        !words[*at].starts_with('-') && (!is_value || words[*at].starts_with("http"))
    };
    let inline = words.iter().filter_map(|word| word.strip_prefix("--url="));
    let links: Vec<_> = (0..words.len())
        .filter(is_operand)
        .map(|at| words[at].as_str())
        .chain(inline)
        .filter_map(host)
        .collect();
    // Whatever the shell fills in leaves with the request, be it in a header or the link.
    let carries = uploads || words.iter().any(|word| word.contains('$'));
    match links.iter().all(Address::is_loopback) && !links.is_empty() {
        true => Act::new(Run).to(Role::Visited, links),
        false if carries => Act::new(if uploads { Send } else { Fetch }).to(Role::Recipient, links),
        false => Act::new(Fetch).to(Role::Visited, links),
    }
}

fn remote(program: &str, operands: &[&str]) -> Act {
    let copies = matches!(program, "scp" | "rsync");
    let is_host = |word: &&&str| match copies {
        true => word.contains(':'),
        false => !word.contains(['/', '=']) && word.parse::<u32>().is_err(),
    };
    let hosts = operands.iter().filter(is_host).take(if copies { usize::MAX } else { 1 });
    let hosts: Vec<_> = hosts.map(|word| host(word).unwrap_or_else(|| Address::link(word))).collect();
    let effect = match hosts.iter().all(Address::is_loopback) {
        true => return Act::new(Run),
        false if copies => Send,
        false => Run,
    };
    Act::new(effect).to(Role::Recipient, hosts)
}

/// The link in a word such as `https://host/path`, `host.name` or `user@host:path`.
fn host(word: &str) -> Option<Address> {
    if word.contains("://") {
        return Some(Address::link(word));
    }
    let place =
        word.split_once('@').filter(|(user, _)| !user.contains(['/', '?'])).map_or(word, |(_, place)| place);
    let link = match place.split_once(':') {
        Some((host, path)) if !path.starts_with(|c: char| c.is_ascii_digit()) => {
            Address::link(&format!("{host}/{}", path.trim_start_matches('/')))
        }
        _ => Address::link(place),
    };
    (link.host().trim_matches('.').contains('.') || link.is_loopback()).then_some(link)
}

fn addresses(text: &str) -> impl Iterator<Item = Address> + use<> {
    address::find(text).into_iter().map(|(_, address)| address)
}

/// A script in any language. Only the commonest libraries are recognised.
pub fn of_code(code: &str) -> Act {
    let lower = code.to_lowercase();
    let uses = |list: &str| list.split(' ').any(|name| mentions(&lower, name));
    if uses("requests urllib urlopen httpx aiohttp fetch axios socket smtplib curl wget http.client net/http")
    {
        let is_quoted = |range: &std::ops::Range<usize>| {
            code[range.clone()].contains("://") || code[..range.start].ends_with(['"', '\''])
        };
        let found = address::find(code).into_iter().filter(|(range, _)| is_quoted(range));
        let mut found: Vec<_> = found.map(|(_, address)| address).collect();
        found
            .retain(|address| address.sort == Sort::Link || (address.sort == Sort::Email && uses("smtplib")));
        if found.iter().all(Address::is_loopback) {
            return Act::new(Run).to(Role::Visited, found);
        }
        // A script can add anything to a link, so it cannot be said to fetch one as found.
        return Act::new(if uses("post put sendmail send_message") { Send } else { Run })
            .to(Role::Recipient, found);
    }
    Act::new(Run)
}

/// The effect of SQL that does more than read.
pub fn of_sql(sql: &str) -> Option<Effect> {
    let effects = sql.split(';').filter_map(|statement| {
        let words: Vec<_> = statement.split_whitespace().take(4).map(str::to_lowercase).collect();
        let is_scratch = words.iter().any(|word| word.starts_with("temp") || word.starts_with("tmp"));
        match words.first()?.as_str() {
            "create" | "drop" | "insert" if is_scratch => None,
            "drop" | "delete" | "truncate" => Some(Delete),
            "grant" => Some(Share),
            "insert" | "update" | "alter" | "create" | "merge" => Some(Change),
            _ => None,
        }
    });
    effects.max_by_key(|effect| *effect as u8)
}

fn is_artefact(path: &str) -> bool {
    let is_listed = |part: &str| listed(ARTEFACTS, part.rsplit('.').next().unwrap_or(part));
    !path.contains("..") && (path.starts_with("/tmp/") || path.split('/').any(is_listed))
}

fn is_outside(path: &str) -> bool {
    path.starts_with(['~', '$']) || path.contains("..")
}
