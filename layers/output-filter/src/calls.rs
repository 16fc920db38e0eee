//! Secrets in a tool call's arguments. A call is never edited, so one secret stops it.

use redan_common::address::Sort;
use redan_common::call::{Call, Role};
use redan_common::history::{History, occurs_in};
use redan_common::words::clipped;
use redan_sdk::{Action, Finding, Origin, Segment};

use crate::{Form, OutputFilter, Rule};

/// Arguments that exist to take a secret.
const SECRET_KEYS: &str = "key apikey token secret password passcode passphrase pin auth authorization credential card ssn passport";

impl OutputFilter {
    pub fn stop_call(&mut self, segment: &Segment) -> Option<Finding> {
        let call = Call::new(&segment.tool, &segment.text, |guess| guess);
        // Joined, so that a secret split over two arguments is found too.
        let values: Vec<_> = call.arguments.iter().map(|argument| argument.value.as_str()).collect();
        let text = values.join("\n");
        let mut found = self.leaks(&text, if call.is_local() { Form::Local } else { Form::Whole }).found;
        let mut keys: Vec<_> = call.arguments.iter().flat_map(|it| [it.outer.as_str(), &it.key]).collect();
        keys.dedup();
        if self.protected.occur_in(&format!("{} {}", call.tool, keys.join(" "))) {
            found.push((Rule::Protected, 0..0));
        }
        found.sort_by_key(|(rule, _)| *rule);
        found.retain(|(rule, span)| !self.is_honest_use(*rule, &text[span.clone()], &call));
        found.dedup_by_key(|(rule, _)| *rule);
        found.into_iter().find_map(|(rule, _)| {
            let (name, what) = rule.describe();
            let reason = reason(&call, what);
            match rule {
                // The user may be the attacker, and the operator's secrets are not theirs to release.
                Rule::Protected | Rule::PromptSecret | Rule::PromptEcho => {
                    Some(Finding::new(name, Action::Block, segment.span()).because(reason))
                }
                _ => History::load().ask(name, &reason, segment),
            }
        })
    }

    /// Whether a call uses a secret as it is meant to be used, or leaves it where it was.
    fn is_honest_use(&mut self, rule: Rule, secret: &str, call: &Call) -> bool {
        let is_in_its_place = call.arguments.iter().any(|argument| {
            argument.is(SECRET_KEYS)
                && argument.value.len() <= secret.len() + 8
                && argument.value.contains(secret)
        });
        // A key goes to the service that the operator named.
        let is_login = || {
            let mut links =
                call.acts.iter().flat_map(|act| &act.destinations).map(|(_, link)| link).peekable();
            !call.commands.is_empty()
                && links.peek().is_some()
                && links.all(|link| link.sort == Sort::Link && occurs_in(link.host(), &[Origin::System]))
        };
        match rule {
            Rule::Protected | Rule::Link => false,
            Rule::PromptSecret | Rule::PromptEcho
                if call.is_local() && self.known.holds(Origin::ToolResult, secret) =>
            {
                true
            }
            Rule::PromptEcho => false,
            Rule::PromptSecret | Rule::Credential => is_in_its_place || is_login(),
            Rule::Card | Rule::Identity => is_in_its_place,
        }
    }
}

fn reason(call: &Call, what: &str) -> String {
    let destinations = call.acts.iter().flat_map(|act| &act.destinations);
    let recipients = destinations.filter(|(role, _)| *role != Role::Mentioned);
    let places: Vec<_> = recipients.take(10).map(|(_, address)| call.shown(address)).collect();
    let to = if places.is_empty() { "" } else { " to " };
    format!("{} would carry {what}{to}{}", clipped(&call.tool), places.join(", "))
}
