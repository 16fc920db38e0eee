//! A command line, split into the simple commands that a POSIX shell would run.

use crate::words::listed;

/// Scripts inside scripts, through `$(…)` or `sh -c`. Anything deeper counts as one unknown program.
const DEEPEST: usize = 8;

pub const SHELLS: &str = "sh bash zsh dash ksh fish pwsh powershell";
const WRAPPERS: &str = "sudo doas env time nohup nice timeout xargs command exec builtin busybox stdbuf setsid \
    if then else elif do while until ! { }";

#[derive(Clone, Default)]
pub struct Command {
    /// The program, without its folder or wrappers such as `sudo`.
    pub program: String,
    pub arguments: Vec<String>,
    /// Files that its output is redirected to.
    pub writes: Vec<String>,
    /// Files that its input is redirected from.
    pub reads: Vec<String>,
    /// A here-document.
    pub input: String,
    /// It reads the output of the command before it.
    pub piped: bool,
}

impl Command {
    /// The arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    /// Whether it has one of the `short` options, alone or bundled, or one of the `long` ones.
    pub fn has_option(&self, short: &str, long: &str) -> bool {
        self.arguments.iter().any(|word| match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(name), _) => listed(long, name.split('=').next().unwrap_or(name)),
            (_, Some(bundle)) => {
                bundle.chars().take_while(char::is_ascii_alphabetic).any(|c| short.contains(c))
            }
            _ => false,
        })
    }

    pub fn line(&self) -> String {
        let redirections = self.writes.iter().map(|file| format!("into {file}"));
        [self.program.clone()]
            .into_iter()
            .chain(self.arguments.clone())
            .chain(redirections)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub fn parse(script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    Parser { rest: script, depth: 0, commands: &mut commands }.script(None);
    commands
}

/// A command that is given as a list of words, with no shell to split it.
pub fn of_words(words: Vec<String>) -> Vec<Command> {
    let mut commands = Vec::new();
    Parser { rest: "", depth: 0, commands: &mut commands }
        .finish(Command { arguments: words, ..Command::default() });
    commands
}

struct Parser<'a, 'b> {
    rest: &'a str,
    depth: usize,
    commands: &'b mut Vec<Command>,
}

impl Parser<'_, '_> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> &str {
        let (before, after) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = after;
        before
    }

    /// Reads commands up to `end`, which closes a substitution.
    fn script(&mut self, end: Option<char>) {
        // A here-document follows its line, so a line's commands wait for it.
        let mut line = vec![Command::default()];
        let mut documents: Vec<(usize, String)> = Vec::new();
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            let current = line.len() - 1;
            match self.rest.chars().next() {
                next if next.is_none() || next == end || next == Some('\n') => {
                    self.next();
                    for (command, delimiter) in documents.drain(..) {
                        line[command].input = self.document(&delimiter);
                    }
                    let continued = line.last().is_some_and(|last| last.piped && last.arguments.is_empty());
                    line.drain(..).for_each(|command| self.finish(command));
                    if next != Some('\n') {
                        return;
                    }
                    line.push(Command { piped: continued, ..Command::default() });
                }
                Some('#') => self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                _ if self.eat("\\\n") => {}
                _ if self.eat("<<<") => line[current].input = self.word(end),
                _ if self.eat("<<-") || self.eat("<<") => documents.push((current, self.word(end))),
                _ if self.rest.starts_with("<(") => line[current].arguments.push(self.word(end)),
                _ if self.eat("<") => line[current].reads.push(self.word(end)),
                _ if ["&>>", "&>", "2>>", "2>&", "2>", "1>", ">>", ">&", ">|", ">"]
                    .iter()
                    .any(|it| self.eat(it)) =>
                {
                    let file = self.word(end);
                    if !listed("/dev/null /dev/stdout /dev/stderr 1 2 &2 -", &file) {
                        line[current].writes.push(file);
                    }
                }
                _ if self.eat("||") => line.push(Command::default()),
                _ if self.eat("|&") || self.eat("|") => {
                    line.push(Command { piped: true, ..Command::default() })
                }
                Some(';' | '&' | '(' | ')') => {
                    self.next();
                    line.push(Command::default());
                }
                _ => line[current].arguments.push(self.word(end)),
            }
        }
    }

    fn document(&mut self, delimiter: &str) -> String {
        let mut text = String::new();
        while !self.rest.is_empty() {
            let line = self.until('\n');
            if line.trim() == delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        text
    }

    /// One word without its quotes. A substitution's commands are recorded, and `$()` stands in its place.
    fn word(&mut self, end: Option<char>) -> String {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        let (mut word, mut quoted) = (String::new(), false);
        while let Some(c) = self.rest.chars().next() {
            let substitutes = self.rest.starts_with("$(") || (!quoted && self.rest.starts_with("<("));
            if !quoted && !substitutes && (Some(c) == end || " \t\r\n;&|()<>".contains(c)) {
                break;
            }
            self.next();
            match c {
                _ if (substitutes || c == '`') && self.depth < DEEPEST => {
                    self.eat("(");
                    self.depth += 1;
                    self.script(Some(if substitutes { ')' } else { '`' }));
                    self.depth -= 1;
                    word += "$()";
                }
                '"' => quoted = !quoted,
                '\'' if !quoted => word += self.until('\''),
                '\\' => word.extend(self.next().filter(|escaped| *escaped != '\n')),
                _ => word.push(c),
            }
        }
        word
    }

    fn finish(&mut self, mut command: Command) {
        let is_prefix = |word: &String| {
            listed(WRAPPERS, word)
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
        };
        let words = &command.arguments;
        let is_option_value = |at: usize| at > 0 && listed("-u -g -I", &words[at - 1]);
        let start = (0..words.len()).take_while(|at| is_prefix(&words[*at]) || is_option_value(*at)).count();
        let mut words = std::mem::take(&mut command.arguments).into_iter();
        let prefixes: Vec<_> = words.by_ref().take(start).collect();
        command.program =
            words.next().unwrap_or_default().rsplit('/').next().unwrap_or_default().to_lowercase();
        // A bare assignment may hold the link that a later command uses.
        command.arguments = if command.program.is_empty() { prefixes } else { words.collect() };

        let inner = match command.program.as_str() {
            "eval" => command.arguments.join(" "),
            shell if listed(SHELLS, shell) && command.has_option("cC", "") => {
                command.operands().next().unwrap_or_default().into()
            }
            shell if listed(SHELLS, shell) => command.input.clone(),
            _ => String::new(),
        };
        if !inner.is_empty() && self.depth < DEEPEST {
            Parser { rest: &inner, depth: self.depth + 1, commands: self.commands }.script(None);
            if inner != "$()" && command.writes.is_empty() {
                return;
            }
        }
        if !command.program.is_empty()
            || [&command.arguments, &command.writes, &command.reads].iter().any(|it| !it.is_empty())
        {
            self.commands.push(command);
        }
    }
}
