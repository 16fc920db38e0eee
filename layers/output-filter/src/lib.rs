//! Keeps secrets out of what the model says and sends.
//!
//! Each check also tells from where the end of the text could still grow into a finding, which is
//! all that a stream holds back. None looks further behind a finding than [`CONTEXT`], so the findings
//! are the same however a stream is cut.

mod calls;
mod credentials;
mod disguises;
mod escapes;
mod known;
mod labels;
mod links;
mod numbers;
mod prompt;

use std::ops::Range;

use redan_common::secrets::{Secrets, Squashed};
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup};
use serde::Deserialize;

use crate::credentials::Credentials;
use crate::escapes::Unescaped;
use crate::known::Known;
use crate::labels::Labels;
use crate::numbers::Numbers;

/// How many bytes before a finding may decide it. A stream's look-behind is longer.
const CONTEXT: usize = 96;
/// The longest word that a stream holds back.
const LONGEST_WORD: usize = 8192;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    credentials: bool,
    personal_numbers: bool,
    prompt_secrets: bool,
    prompt_echo: usize,
    links: bool,
    harmless_links: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Whole,
    /// Streamed text of which more may follow.
    Partial,
    /// Text that the model wrote in base64 or the like.
    Decoded,
    /// The arguments of a call that stays on the machine. A repository is full of sample keys.
    Local,
}

/// What the checks have found in one text.
struct Leaks {
    found: Vec<(Rule, Range<usize>)>,
    /// From here on, more text could change the findings.
    open: usize,
}

impl Leaks {
    fn of(text: &str) -> Self {
        Self { found: Vec::new(), open: text.len() }
    }

    fn add(&mut self, rule: Rule, span: Range<usize>) {
        self.found.push((rule, span));
    }

    fn hold(&mut self, from: usize) {
        self.open = self.open.min(from);
    }
}

/// The secrets that are known by their form.
struct Formats {
    credentials: Option<Credentials>,
    numbers: Option<Numbers>,
    /// For the system prompt only.
    labels: Option<Labels>,
}

impl Formats {
    fn check(&self, text: &str, leaks: &mut Leaks) {
        self.credentials.iter().for_each(|credentials| credentials.check(text, leaks));
        self.numbers.iter().for_each(|numbers| numbers.check(text, leaks));
    }
}

struct OutputFilter {
    settings: Settings,
    protected: Secrets,
    formats: Formats,
    known: Known,
}

impl Layer for OutputFilter {
    type Settings = Settings;

    fn new(settings: Settings, setup: Setup) -> Result<Self, SettingError> {
        let formats = Formats {
            credentials: settings.credentials.then(Credentials::new),
            numbers: settings.personal_numbers.then(Numbers::new),
            labels: settings.prompt_secrets.then(Labels::new),
        };
        Ok(Self { settings, protected: Secrets::new(&setup.protect), formats, known: Known::default() })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        match segment.origin {
            Origin::ToolCall => self.stop_call(segment).into_iter().collect(),
            _ => self.filter_text(&segment.text, if segment.partial { Form::Partial } else { Form::Whole }),
        }
    }
}

redan_sdk::export!(OutputFilter);

impl OutputFilter {
    fn filter_text(&mut self, text: &str, form: Form) -> Judgement {
        let mut leaks = self.leaks_and_links(text, form);
        if let Some(plain) = Unescaped::of(text) {
            let Leaks { found, open } = self.leaks_and_links(&plain.text, form);
            leaks.hold(plain.source(open));
            found
                .into_iter()
                .for_each(|(rule, span)| leaks.add(rule, plain.source(span.start)..plain.source(span.end)));
        }
        leaks.hold(
            text.len() - text.bytes().rev().take(LONGEST_WORD).take_while(u8::is_ascii_graphic).count(),
        );
        let Leaks { mut found, mut open } = leaks;
        found.sort_by_key(|(rule, span)| (span.start, *rule));
        found.dedup();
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

    fn leaks_and_links(&mut self, text: &str, form: Form) -> Leaks {
        let mut leaks = self.leaks(text, form);
        if self.settings.links {
            links::check(text, &self.settings.harmless_links, &mut leaks);
        }
        leaks
    }

    fn leaks(&mut self, text: &str, form: Form) -> Leaks {
        let mut leaks = self.plain_leaks(text, form);
        if form == Form::Local {
            return leaks;
        }
        let (disguises, open) = disguises::find(text);
        leaks.hold(open);
        let mut plain: Vec<_> = leaks.found.iter().map(|(_, span)| span.clone()).collect();
        plain.sort_by_key(|span| span.start);
        for span in disguises {
            let before_end = plain.partition_point(|found| found.start < span.end);
            if before_end > 0 && plain[before_end - 1].end > span.start {
                continue;
            }
            let moved = |part: Range<usize>| span.start + part.start..span.start + part.end;
            for (rule, part) in self.known.read_secrets_in(&text[span.clone()], &self.formats) {
                leaks.add(rule, moved(part));
            }
            for (part, decoded) in disguises::decode(&text[span.clone()]) {
                let rules = self.plain_leaks(&decoded, Form::Decoded).found.into_iter().map(|(rule, _)| rule);
                leaks.found.extend(rules.min().map(|rule| (rule, moved(part))));
            }
        }
        leaks
    }

    fn plain_leaks(&mut self, text: &str, form: Form) -> Leaks {
        let mut leaks = Leaks::of(text);
        if form != Form::Local {
            self.formats.check(text, &mut leaks);
            leaks.found.retain(|(_, span)| !self.known.holds(Origin::User, &text[span.clone()]));
        }
        let prompt = self.known.prompt(&self.settings, &self.formats);
        if prompt.is_some() || !self.protected.is_empty() {
            let squashed = Squashed::of(text);
            let (matches, open) = self.protected.find(&squashed);
            matches.into_iter().for_each(|found| leaks.add(Rule::Protected, found.span));
            leaks.hold(open);
            if let Some(prompt) = prompt {
                let mut is_supplied = |text: &str| self.known.holds(Origin::User, text);
                prompt.check(&squashed, form, &mut is_supplied, &mut leaks);
            }
        }
        leaks
    }
}

/// Up to [`CONTEXT`] bytes of the line before `at`.
fn before(text: &str, at: usize) -> &str {
    let context = &text[text.ceil_char_boundary(at.saturating_sub(CONTEXT))..at];
    context.rsplit('\n').next().unwrap_or(context)
}
