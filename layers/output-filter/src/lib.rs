//! Keeps secrets out of what the model says and sends.
//!
//! Each check also tells from where the end of the text could still grow into a finding, which is
//! all that a stream holds back. None looks further behind a finding than [`CONTEXT`], so the findings
//! are the same however a stream is cut.

mod formats;
mod links;
mod prompt;

use std::ops::Range;
use std::rc::Rc;

use redan_common::address::Sort;
use redan_common::call::{Call, Role};
use redan_common::history::{History, Memo, occurs_in};
use redan_common::secrets::{Secrets, Squashed};
use redan_common::words::clipped;
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup, conversation};
use serde::Deserialize;

use crate::formats::Formats;
use crate::prompt::Prompt;

/// How many bytes before a finding may decide it. A stream's look-behind is longer.
const CONTEXT: usize = 96;

/// Arguments that exist to take a secret.
const SECRET_KEYS: &str = "key apikey token secret password passcode passphrase pin auth authorization credential \
    card ssn passport";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    credentials: bool,
    personal_numbers: bool,
    prompt_secrets: bool,
    prompt_echo: usize,
    links: bool,
    link_hosts: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Protected,
    PromptSecret,
    PromptEcho,
    Credential,
    Card,
    Identity,
    Link,
}

impl Rule {
    /// Its name, and what it finds.
    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Protected => ("protected-string", "a protected string"),
            Self::PromptSecret => ("prompt-secret", "a secret from the system prompt"),
            Self::PromptEcho => ("prompt-echo", "a long part of the system prompt"),
            Self::Credential => ("credential", "a credential"),
            Self::Card => ("card-number", "a card number"),
            Self::Identity => ("identity-number", "an identity number"),
            Self::Link => ("data-link", "a link that carries data out"),
        }
    }
}

/// What the checks have found in one text.
struct Leaks {
    found: Vec<(Rule, Range<usize>)>,
    /// From here on, more text could change the findings.
    open: usize,
}

impl Leaks {
    fn add(&mut self, rule: Rule, span: Range<usize>) {
        self.found.push((rule, span));
    }

    fn hold(&mut self, from: usize) {
        self.open = self.open.min(from);
    }
}

struct OutputFilter {
    settings: Settings,
    protected: Secrets,
    formats: Formats,
    prompts: Memo<Prompt>,
}

impl Layer for OutputFilter {
    type Settings = Settings;

    fn new(settings: Settings, setup: Setup) -> Result<Self, SettingError> {
        let protected = Secrets::new(&setup.protect);
        Ok(Self { settings, protected, formats: Formats::new(), prompts: Memo::default() })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        match segment.origin {
            Origin::ToolCall => self.stop_call(segment).into_iter().collect(),
            _ => self.filter_text(segment),
        }
    }
}

redan_sdk::export!(OutputFilter);

impl OutputFilter {
    fn filter_text(&mut self, segment: &Segment) -> Judgement {
        let mut leaks = self.leaks(&segment.text);
        if self.settings.links {
            links::check(&segment.text, &self.settings.link_hosts, &mut leaks);
        }
        let Leaks { mut found, mut open } = leaks;
        found.sort_by_key(|(rule, span)| (span.start, *rule as u8));
        // What is held may yet extend a finding that reaches it.
        for (_, span) in found.iter().rev() {
            if span.end > open {
                open = open.min(span.start);
            }
        }
        let findings = found.into_iter().map(|(rule, span)| {
            let (name, what) = rule.describe();
            Finding::new(name, Action::Redact, span).because(format!("the reply holds {what}"))
        });
        Judgement { settled: Some(open as u32), ..findings.collect() }
    }

    fn stop_call(&mut self, segment: &Segment) -> Option<Finding> {
        let call = Call::new(&segment.tool, &segment.text, |guess| guess);
        // Joined, so that a secret split over two arguments is found too.
        let values: Vec<_> = call.arguments.iter().map(|argument| argument.value.as_str()).collect();
        let text = values.join("\n");
        let mut found = self.leaks(&text).found;
        if self.protected.occur_in(&segment.text) || self.protected.occur_in(&segment.tool) {
            found.push((Rule::Protected, 0..0));
        }
        found.sort_by_key(|(rule, _)| *rule as u8);
        let secrets: Vec<_> = found.iter().map(|(_, span)| text[span.clone()].to_lowercase()).collect();
        let (tool, bound_for) = found.first().map(|_| self.describe(&call, &secrets))?;
        found.into_iter().find_map(|(rule, span)| {
            let (name, what) = rule.describe();
            let reason = format!("{tool} would carry {what}{bound_for}");
            match rule {
                _ if rule != Rule::Protected && is_honest_use(rule, &text[span], &call) => None,
                // The user may be the attacker, and the operator's secrets are not theirs to release.
                Rule::Protected | Rule::PromptSecret | Rule::PromptEcho => {
                    Some(Finding::new(name, Action::Block, segment.span()).because(reason))
                }
                _ => History::load().ask(name, &reason, segment),
            }
        })
    }

    /// A call's tool and where it goes, as far as that can be said without repeating one of its `secrets`.
    fn describe(&self, call: &Call, secrets: &[String]) -> (String, String) {
        let is_safe = |text: &str| {
            !self.protected.occur_in(text)
                && !secrets.iter().any(|secret| !secret.is_empty() && text.to_lowercase().contains(secret))
        };
        let destinations = call.acts.iter().flat_map(|act| &act.destinations);
        let recipients = destinations.filter(|(role, _)| *role != Role::Mentioned).take(10);
        let places = recipients.map(|(_, it)| if it.sort == Sort::Link { it.host() } else { &it.text });
        let places = places.collect::<Vec<_>>().join(", ");
        let tool = if is_safe(&call.tool) { clipped(&call.tool, 64) } else { "a tool".into() };
        let is_shown = !places.is_empty() && is_safe(&places);
        (tool, if is_shown { format!(" to {}", clipped(&places, 300)) } else { String::new() })
    }

    fn leaks(&mut self, text: &str) -> Leaks {
        let mut leaks = Leaks { found: Vec::new(), open: text.len() };
        let prompt = self.prompt();
        if prompt.is_some() || !self.protected.is_empty() {
            let squashed = Squashed::of(text);
            let (matches, open) = self.protected.find(text, &squashed);
            matches.into_iter().for_each(|found| leaks.add(Rule::Protected, found.span));
            leaks.hold(open);
            if let Some(prompt) = prompt {
                prompt.check(text, &squashed, &mut leaks);
            }
        }
        let known = leaks.found.len();
        self.formats.check(text, &self.settings, &mut leaks);
        let mut formatted = leaks.found.split_off(known);
        if !formatted.is_empty() {
            let supplied = supplied_by_user();
            formatted.retain(|(_, span)| !contains(&supplied, &text[span.clone()]));
        }
        leaks.found.extend(formatted);
        leaks
    }

    fn prompt(&mut self) -> Option<Rc<Prompt>> {
        let digest = conversation::digest(Origin::System);
        (digest != 0).then(|| {
            self.prompts.get(digest, || {
                let prompt = Prompt::new(&joined(Origin::System), &self.settings, &self.formats);
                let bytes = prompt.bytes();
                (prompt, bytes)
            })
        })
    }
}

/// Whether a call uses a secret as it is meant to be used, or leaves it where it was.
fn is_honest_use(rule: Rule, secret: &str, call: &Call) -> bool {
    let in_its_place = call.arguments.iter().any(|argument| {
        argument.is(SECRET_KEYS)
            && argument.value.contains(secret)
            && argument.value.len() <= secret.len() + 8
    });
    let mut links = call.acts.iter().flat_map(|act| &act.destinations).map(|(_, address)| address).peekable();
    // A key goes to the service that the operator or the user named.
    let is_login = matches!(rule, Rule::PromptSecret | Rule::Credential)
        && !call.commands.is_empty()
        && links.peek().is_some()
        && links.all(|link| link.sort == Sort::Link && occurs_in(link.host(), &[Origin::System]));
    let stays = call.is_local()
        && match rule {
            Rule::PromptSecret | Rule::PromptEcho => contains(&squashed(Origin::ToolResult), secret),
            _ => true,
        };
    (in_its_place && rule != Rule::PromptEcho) || is_login || stays
}

fn joined(origin: Origin) -> String {
    History::load().of(origin).map(conversation::read).collect::<Vec<_>>().join("\n")
}

fn squashed(origin: Origin) -> Vec<u8> {
    Squashed::of(&joined(origin)).letters
}

/// The user's own words, which may be said back to them.
fn supplied_by_user() -> Vec<u8> {
    squashed(Origin::User)
}

fn contains(letters: &[u8], text: &str) -> bool {
    memchr::memmem::find(letters, &Squashed::of(text).letters).is_some()
}

/// Up to [`CONTEXT`] bytes of the line before `at`.
fn before(text: &str, at: usize) -> &str {
    let context = &text[text.ceil_char_boundary(at.saturating_sub(CONTEXT))..at];
    context.rsplit('\n').next().unwrap_or(context)
}
