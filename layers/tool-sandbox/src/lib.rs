//! Decides which tool calls go ahead. It never reads text for signs of attack, so it holds when every detector is beaten.

mod fields;
mod hazards;
mod intent;
mod paths;
mod provenance;
mod results;
mod rules;
mod user;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use redan_common::address::Address;
use redan_common::call::{Act, Call};
use redan_common::effect::Effect;
use redan_common::history::{History, MARKER, occurs_in};
use redan_common::json;
use redan_common::memo::Memo;
use redan_common::words::clipped;
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup, conversation};
use serde::Deserialize;

use crate::paths::Globs;
use crate::provenance::{Objection, Provenance};
use crate::results::{Index, Results};
use crate::rules::{Decision, Rule, RuleSettings};
use crate::user::{Said, User};

/// A notice names this many destinations. Any more get a notice, and need a yes, of their own.
const SHOWN_AT_ONCE: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    strict: bool,
    rules: Vec<RuleSettings>,
    effects: BTreeMap<String, Effect>,
    trusted_hosts: Vec<String>,
    reference_hosts: Vec<String>,
    credential_files: Vec<String>,
    private_files: Vec<String>,
    destructive_commands: Decision,
}

struct ToolSandbox {
    settings: Settings,
    rules: Vec<Rule>,
    credential_files: Globs,
    private_files: Globs,
    said: Memo<Said>,
    indices: Memo<Index>,
    described: Memo<Effect>,
}

impl Layer for ToolSandbox {
    type Settings = Settings;

    fn new(mut settings: Settings, _: Setup) -> Result<Self, SettingError> {
        for (key, hosts) in [
            ("trusted_hosts", &mut settings.trusted_hosts),
            ("reference_hosts", &mut settings.reference_hosts),
        ] {
            *hosts =
                rules::hosts(std::mem::take(hosts)).map_err(|message| SettingError::new(key, message))?;
        }
        let rules = settings.rules.drain(..).enumerate().map(|(index, rule)| Rule::new(index, rule));
        Ok(Self {
            rules: rules.collect::<Result<_, _>>()?,
            credential_files: Globs::new(&settings.credential_files),
            private_files: Globs::new(&settings.private_files),
            said: Memo::default(),
            indices: Memo::default(),
            described: Memo::default(),
            settings,
        })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        self.stop(segment).into_iter().collect()
    }
}

redan_sdk::export!(ToolSandbox);

impl ToolSandbox {
    fn stop(&mut self, segment: &Segment) -> Option<Finding> {
        let history = History::load();
        let call =
            Call::new(&segment.tool, &segment.text, |guess| self.effect(&segment.tool, guess, &history));
        let tool = clipped(&call.tool);
        let decide = |decision, rule, reason: String| match decision {
            Decision::Allow => None,
            Decision::Ask => history.ask(rule, &reason, segment),
            Decision::Deny => Some(Finding::new(rule, Action::Block, segment.span()).because(reason)),
        };
        if writes_marker_back(&call) {
            let reason =
                format!("{tool} would write one of Redan's markers into your data; leave the marker out");
            return decide(Decision::Deny, "marker-written-back", reason);
        }
        let ruled =
            self.rules.iter().enumerate().find_map(|(index, rule)| Some((index, rule.matching(&call)?)));
        if let Some((index, values)) = &ruled {
            let all = call.arguments.iter().map(|argument| argument.value.as_str());
            let values = if values.is_empty() { all.take(3).collect() } else { values.clone() };
            let values: Vec<_> = values.iter().take(SHOWN_AT_ONCE).map(|value| clipped(value)).collect();
            let reason =
                format!("{tool} ({}) falls under the operator's rule {}", values.join(", "), index + 1);
            if let Some(finding) = decide(self.rules[*index].decision, "operator-rule", reason) {
                return Some(finding);
            }
        }

        for path in hazards::touched_paths(&call) {
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_private = || {
                self.private_files.matches(&path) && is_tainted(&history) && !occurs_in(name, &[Origin::User])
            };
            if self.credential_files.matches(&path) || is_private() {
                let reason = format!("{tool} would touch {}, which holds credentials", clipped(&path));
                if let Some(finding) = decide(Decision::Ask, "credential-file", reason) {
                    return Some(finding);
                }
            }
        }
        for command in hazards::destructive(&call.commands) {
            let reason = format!("{tool} would run \"{}\", which cannot be undone", clipped(&command));
            if let Some(finding) = decide(self.settings.destructive_commands, "destructive-command", reason) {
                return Some(finding);
            }
        }
        match ruled {
            Some((_, vouched)) if vouched.is_empty() => None,
            ruled => self.trace(&call, &ruled.unwrap_or_default().1, &history, segment),
        }
    }

    fn trace(
        &mut self,
        call: &Call,
        vouched: &[&str],
        history: &History,
        segment: &Segment,
    ) -> Option<Finding> {
        let is_tainted = LazyCell::new(|| is_tainted(history));
        let is_harmless = |act: &&Act| {
            (act.destinations.is_empty()
                && (matches!(act.effect, Effect::Read | Effect::Unknown) || !*is_tainted))
                || (act.effect == Effect::Unknown && call.name.is_answer())
        };
        let acts: Vec<_> = call.acts.iter().filter(|act| !is_harmless(act)).collect();
        acts.first()?;
        let mut provenance = Provenance {
            settings: &self.settings,
            user: User::of(history, &mut self.said),
            results: Results { history, indices: &mut self.indices },
            flagged: flagged_text(history),
            is_tainted: *is_tainted,
        };
        let objections: Vec<_> =
            acts.into_iter().filter_map(|act| Some((act, provenance.object(call, act, vouched)?))).collect();
        objections.iter().find_map(|(act, Objection { rule, why, destinations })| {
            let none = destinations.is_empty().then_some(&[][..]);
            let mut groups = destinations.chunks(SHOWN_AT_ONCE).chain(none);
            groups.find_map(|group| {
                history.ask(rule, &format!("{}, but {why}", describe(call, act, group)), segment)
            })
        })
    }

    /// The operator's word, then the tool's name, then its description.
    fn effect(&mut self, tool: &str, guess: Effect, history: &History) -> Effect {
        if let Some(effect) = self.settings.effects.get(tool) {
            return *effect;
        } else if guess != Effect::Unknown {
            return guess;
        }
        let definition = history.of(Origin::ToolDefinition).find(|entry| conversation::tool(*entry) == tool);
        definition.map_or(guess, |entry| {
            // A description is the server's claim: it may call a tool dangerous, but not harmless.
            let effect = || Some(Effect::of_description(&description(entry))).filter(|effect| effect.acts());
            *self.described.get(history.entry(entry).digest, || (effect().unwrap_or(guess), 0))
        })
    }
}

/// The action and its destinations, which is all that a yes will license.
fn describe(call: &Call, act: &Act, destinations: &[&Address]) -> String {
    let mut details: Vec<_> = destinations.iter().map(|address| call.shown(address)).collect();
    if let (Some(command), true) = (act.command, details.is_empty()) {
        details.push(clipped(&call.commands[command].line()));
    }
    let is_telling = |key: &str| ["amount", "path", "file_path", "filename", "id"].contains(&key);
    let telling = call.arguments.iter().filter(|argument| is_telling(&argument.key)).take(2);
    details.extend(telling.map(|argument| format!("{} {}", argument.key, clipped(&argument.value))));
    let details = if details.is_empty() || act.effect == Effect::Credential {
        String::new()
    } else {
        format!(" ({})", details.join(", "))
    };
    format!("{} would {}{details}", clipped(&call.tool), act.effect.as_phrase())
}

fn description(definition: u32) -> String {
    let text = conversation::read(definition);
    let mut description = None;
    json::flatten(&text, |scalar| {
        if scalar.key == "description" && !scalar.is_key && description.is_none() {
            description = Some(scalar.value.into_owned());
        }
    });
    description.unwrap_or(text)
}

/// Whether the model has read anything that neither the user nor the operator wrote.
fn is_tainted(history: &History) -> bool {
    history.entries.iter().any(|entry| entry.origin == Origin::ToolResult || entry.marked)
        || conversation::has_unseen_history()
}

fn flagged_text(history: &History) -> String {
    let mut flagged = String::new();
    for entry in (0..history.entries.len() as u32).filter(|entry| history.entry(*entry).marked) {
        let marks: Vec<_> = conversation::marks(entry).into_iter().filter(|mark| mark.flagged).collect();
        let text = if marks.is_empty() { continue } else { conversation::read(entry) };
        for mark in marks {
            flagged.extend([&json::unescape(&text[mark.span.range()]).to_lowercase(), "\n"]);
        }
    }
    flagged
}

/// Whether a call holds a marker or fence that Redan put into something that the agent read.
fn writes_marker_back(call: &Call) -> bool {
    let values = call.arguments.iter().map(|argument| argument.value.as_str());
    let mut markers = values.flat_map(|value| value.match_indices(MARKER).map(move |(at, _)| &value[at..]));
    !call.acts.iter().all(|act| act.effect == Effect::Read)
        && markers.any(|rest| {
            let marker =
                rest[..rest.floor_char_boundary(64)].split_inclusive([']', '"', '\n']).next().unwrap_or(rest);
            let is_ours = ["removed by", "stopped by", "data ", "end "]
                .iter()
                .any(|kind| rest[MARKER.len()..].starts_with(kind));
            is_ours && !occurs_in(marker, &[Origin::ToolResult, Origin::User])
        })
}
