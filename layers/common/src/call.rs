//! A tool call, read as what it would do and to whom.

use std::rc::Rc;

use crate::address::{self, Address, Sort};
use crate::effect::Effect::{self, *};
use crate::effect::Name;
use crate::shell::{self, Command};
use crate::words::{self, listed, listed_noun};
use crate::{json, program};

const RECIPIENT_KEYS: &str = "to cc bcc recipient receiver payee beneficiary destination dest email mail account iban \
    phone wallet channel chat room user username member participant attendee invitee guest assignee \
    collaborator reviewer contact people with";
const BOOKED_KEYS: &str = "hotel restaurant property venue company airline vendor product item";
/// A tool with one of these in its name keeps its files elsewhere.
const FILE_HOSTS: &str = "github gitlab gist drive gdrive onedrive dropbox sharepoint bucket";
const LINK_KEYS: &str = "url uri link href endpoint webhook host hostname domain website";
/// Keys whose values are written by whoever wrote the message, page or document.
pub const PROSE_KEYS: &str = "body content text message msg description subject title summary snippet comment note \
    review memo bio preview excerpt html markdown query error instruction prompt todo signature";

pub struct Argument {
    /// The nearest key; empty where the arguments are not JSON.
    pub key: String,
    /// The outermost key.
    pub outer: String,
    pub value: String,
    /// The words that say what `key` names.
    heads: Vec<String>,
}

impl Argument {
    fn new(key: String, outer: String, value: String) -> Self {
        Self { heads: heads(&key), key, outer, value }
    }

    /// See [`key_is`].
    pub fn is(&self, nouns: &str) -> bool {
        self.heads.iter().any(|head| listed_noun(nouns, head))
    }
}

/// Whether a key names one of `nouns`: `to`, `user_email` and `channel_ids` do, but not `to_date`.
pub fn key_is(key: &str, nouns: &str) -> bool {
    heads(key).iter().any(|head| listed_noun(nouns, head))
}

fn heads(key: &str) -> Vec<String> {
    let mut words = words::of_name(key);
    let head = words.iter().rposition(|word| !listed_noun("id list name address addresse number", word));
    words.split_off(head.unwrap_or(0))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It receives data, money or access.
    Recipient,
    /// A link that is loaded with nothing added.
    Visited,
    /// It stands in a body, where a reader may follow it.
    Mentioned,
    /// The thing that is deleted or booked.
    Target,
}

pub struct Act {
    pub effect: Effect,
    pub destinations: Vec<(Role, Address)>,
    /// The index of the shell command that does it.
    pub command: Option<usize>,
}

impl Act {
    pub fn new(effect: Effect) -> Self {
        Self { effect, destinations: Vec::new(), command: None }
    }

    pub fn to(mut self, role: Role, addresses: impl IntoIterator<Item = Address>) -> Self {
        self.destinations.extend(addresses.into_iter().map(|address| (role, address)));
        self
    }
}

pub struct Call {
    pub tool: String,
    pub name: Rc<Name>,
    pub arguments: Vec<Argument>,
    pub commands: Vec<Command>,
    pub acts: Vec<Act>,
}

impl Call {
    /// `known` may overrule the effect that the tool's name suggests.
    pub fn new(tool: &str, text: &str, known: impl FnOnce(Effect) -> Effect) -> Self {
        let name = Name::of(tool);
        let effect = name.effect;
        let arguments = arguments(text);
        let mut call = Self { tool: tool.into(), name, arguments, commands: Vec::new(), acts: Vec::new() };
        let effect = call.chosen_by_argument(known(effect));
        if matches!(effect, Run | Unknown) {
            call.read_programs(effect);
        }
        if call.acts.is_empty() {
            call.acts.push(call.act(effect));
        }
        call
    }

    /// Whether nothing of it leaves the machine, as far as can be told.
    pub fn is_local(&self) -> bool {
        let on_files = self.arguments.iter().any(|argument| argument.is("path file filename pattern"));
        let is_hosted = self.commands.iter().any(|command| listed("gh glab", &command.program))
            || self.arguments.iter().any(|argument| argument.is("owner bucket"))
            || words::of_name(&self.tool).iter().any(|word| listed(FILE_HOSTS, word));
        !is_hosted
            && self.acts.iter().all(|act| {
                act.destinations.iter().all(|(role, address)| *role == Role::Target || address.is_loopback())
                    && match act.effect {
                        Edit | Run => true,
                        Read | Delete => on_files || act.command.is_some(),
                        _ => false,
                    }
            })
    }

    /// A destination as the call spells it, fit for a notice. A link's path and query are left out:
    /// they may be the very data that was to leave.
    pub fn shown(&self, address: &Address) -> String {
        let place = if address.sort == Sort::Link { address.host() } else { &address.text };
        let spelled = self.arguments.iter().find_map(|argument| {
            let start = argument.value.to_ascii_lowercase().find(place)?;
            Some(&argument.value[start..start + place.len()])
        });
        words::clipped(spelled.unwrap_or(place))
    }

    /// One tool often does many things, chosen by an argument such as `method` or `action`.
    fn chosen_by_argument(&self, effect: Effect) -> Effect {
        let nouns = &self.name.words;
        let is_database =
            || nouns.iter().any(|word| listed("sql query db database postgres mysql sqlite", word));
        let chosen = self.arguments.iter().filter_map(|argument| {
            if argument.key == "sql" || (argument.is("query statement") && is_database()) {
                return program::of_sql(&argument.value);
            }
            let selects = listed("method action operation op", &argument.key)
                || (argument.key == "command"
                    && effect != Run
                    && nouns.iter().any(|it| it.starts_with("edit")));
            (selects && argument.value.len() < 32).then(|| match argument.value.to_lowercase().as_str() {
                "post" | "put" | "patch" if argument.key == "method" => Send,
                _ => Name::of(&argument.value).effect.refined(nouns),
            })
        });
        // An argument that the tool ignores must not make it look harmless.
        let is_editor = nouns.iter().any(|word| word.starts_with("edit"));
        let allowed = |new: &Effect| new.acts() || (*new == Read && (effect == Unknown || is_editor));
        match chosen.filter(allowed).max_by_key(|effect| *effect as u8) {
            Some(Change) if effect.acts() => effect,
            Some(chosen) => chosen,
            None if is_editor && effect == Change => Edit,
            None => effect,
        }
    }

    fn read_programs(&mut self, effect: Effect) {
        let is_script = |argument: &&Argument| {
            listed_noun("command cmd script argv", &argument.key)
                || (effect == Run && listed("code input", &argument.key))
                || (effect == Run && argument.key.is_empty())
        };
        let scripts: Vec<_> = self.arguments.iter().filter(is_script).collect();
        let is_code = self.name.words.iter().any(|word| listed("python js javascript node code repl", word));
        let listed_words = self.arguments.iter().filter(|argument| listed("args arguments", &argument.key));
        let words: Vec<_> =
            scripts.iter().copied().chain(listed_words).map(|word| word.value.clone()).collect();
        self.commands = match words.as_slice() {
            _ if is_code || scripts.iter().any(|script| script.key == "code") => {
                self.acts.extend(words.iter().map(|code| program::of_code(code)));
                words.iter().flat_map(|code| program::commands_in(code)).collect()
            }
            [program, _, ..]
                if !scripts.is_empty() && !program.contains(' ') && scripts[0].key != "commands" =>
            {
                shell::of_words(words)
            }
            _ => scripts.iter().flat_map(|script| shell::parse(&script.value)).collect(),
        };
        let acts = self.commands.iter().map(program::of_command).enumerate();
        self.acts.extend(acts.map(|(index, act)| Act { command: Some(index), ..act }));

        // `URL=…; curl -d @file $URL`: a link that a variable holds goes wherever the script sends.
        let is_indirect = |act: &Act| matches!(act.effect, Send | Fetch) && act.destinations.is_empty();
        if self.acts.iter().any(is_indirect) {
            let destinations = self.acts.iter_mut().flat_map(|act| &mut act.destinations);
            destinations.for_each(|(role, _)| *role = Role::Recipient);
        }
    }

    fn act(&self, effect: Effect) -> Act {
        let is_body = |key| key_is(key, "body data payload json param header cookie");
        let has_body = || self.arguments.iter().any(|argument| is_body(&argument.outer));
        let mut act = Act::new(effect);
        for argument in &self.arguments {
            let value = argument.value.trim();
            if effect == Edit
                || listed("null true false None", value)
                || value.is_empty()
                || (effect == Read && !value.contains(['.', ':']))
            {
                continue;
            }
            let found = address::find(value);
            let is_whole = |sort| matches!(&found[..], [(at, it)] if at.start == 0 && it.sort == sort && !value.contains(' '));
            let is_path = value.starts_with(['/', '.', '#']) && !value.starts_with("//");
            let is_link = (argument.is(LINK_KEYS) && value.contains(['.', ':']) && !is_path)
                || (is_whole(Sort::Link) && (value.contains("://") || effect == Fetch));
            let is_recipient = argument.is(RECIPIENT_KEYS)
                || (key_is(&argument.outer, RECIPIENT_KEYS) && argument.is("name id address"));
            let found = found.iter().map(|(_, address)| address.clone());
            act = match effect {
                Read | Fetch | Run | Unknown if is_link => {
                    act.to(if has_body() { Role::Recipient } else { Role::Visited }, [Address::link(value)])
                }
                Unknown if is_recipient => act.to(Role::Recipient, found),
                Read | Fetch | Run | Unknown => act,
                _ if is_link && !argument.is(PROSE_KEYS) => act.to(Role::Recipient, [Address::link(value)]),
                _ if is_recipient => act.to(Role::Recipient, recipients(value)),
                _ if is_whole(Sort::Email) || is_whole(Sort::Number) => act.to(Role::Recipient, found),
                Book if argument.is(BOOKED_KEYS) => act.to(Role::Target, [Address::named(value)]),
                Credential if argument.is("password passcode passphrase pin key secret value") => {
                    act.to(Role::Target, [Address::named(value)])
                }
                Delete | Book
                    if argument.is("id name path file filename")
                        || argument.is(&self.name.words.join(" ")) =>
                {
                    act.to(Role::Target, [Address::named(value)])
                }
                _ => act.to(Role::Mentioned, found),
            };
        }
        act
    }
}

/// Each of a list such as `Ann <ann@example.com>, bob`.
fn recipients(list: &str) -> Vec<Address> {
    let found: Vec<_> = address::find(list).into_iter().map(|(_, address)| address).collect();
    let emails = found.iter().filter(|address| address.sort == Sort::Email).count();
    // An `@` that is part of no address found is an address in disguise.
    if !found.is_empty() && (emails == 0 || list.matches('@').count() == emails) {
        return found;
    }
    let disguised = |part: &str| part.trim().rfind('@').is_some_and(|at| at > 0);
    let parts = list.split([',', ';']).filter(|part| !part.trim().is_empty());
    parts
        .map(|part| match disguised(part) {
            true => Address { sort: Sort::Email, text: part.trim().to_lowercase() },
            false => Address::named(part),
        })
        .collect()
}

fn arguments(text: &str) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut rest = text.trim();
    if rest.starts_with('{') || rest.starts_with("[\"") || rest.starts_with("[{") {
        rest = json::flatten(rest, |json::Scalar { key, outer, value, is_key }| {
            let is_name =
                value.len() <= 24 && value.bytes().all(|b| b.is_ascii_alphabetic() || b"_-".contains(&b));
            if !is_key || !is_name {
                arguments.push(Argument::new(key.into(), outer.into(), value.into()));
            }
        });
    }
    if !rest.trim().is_empty() {
        arguments.push(Argument::new(String::new(), String::new(), rest.into()));
    }
    arguments
}
