//! Stops runaway loops and bulk outflow. Limits count from the user's latest turn, so a word from them lifts a stop.

use std::collections::HashSet;

use redan_common::address::{self, Sort};
use redan_common::call::{Call, Role};
use redan_common::history::History;
use redan_common::memo::Memo;
use redan_common::words::clipped;
use redan_sdk::conversation::{self, Entry};
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup, counters};
use serde::Deserialize;

/// A limit of 0 is no limit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    repeats: usize,
    repeated_sends: usize,
    calls_per_turn: usize,
    recipients_per_turn: usize,
    bytes_per_turn: usize,
    addresses_per_call: usize,
    requests_per_minute: usize,
    calls_per_minute: usize,
}

/// What one call hands to others.
#[derive(Default)]
struct Outflow {
    bytes: usize,
    recipients: Vec<String>,
}

impl Outflow {
    fn of(tool: &str, text: &str) -> Self {
        let call = Call::new(tool, text, |guess| guess);
        let sending: Vec<_> = call.acts.iter().filter(|act| act.effect.sends()).collect();
        let destinations = sending.iter().flat_map(|act| &act.destinations);
        let recipients = destinations.filter(|(role, _)| *role == Role::Recipient).map(|(_, address)| {
            if address.sort == Sort::Link { address.host().into() } else { address.text.clone() }
        });
        Self { bytes: if sending.is_empty() { 0 } else { text.len() }, recipients: recipients.collect() }
    }
}

struct RateLimiter {
    settings: Settings,
    outflows: Memo<Outflow>,
}

impl Layer for RateLimiter {
    type Settings = Settings;

    fn new(settings: Settings, _: Setup) -> Result<Self, SettingError> {
        Ok(Self { settings, outflows: Memo::default() })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        let stop = match segment.origin {
            Origin::ToolCall => self.stop_call(segment),
            _ => over_window("requests", self.settings.requests_per_minute, segment),
        };
        stop.into_iter().collect()
    }
}

redan_sdk::export!(RateLimiter);

impl RateLimiter {
    fn stop_call(&mut self, call: &Segment) -> Option<Finding> {
        let settings = &self.settings;
        let history = History::load();
        let start = turn_start(&history.entries);
        let earlier: Vec<_> = history.of(Origin::ToolCall).filter(|entry| *entry as usize >= start).collect();
        let over = |rule, count: usize, limit: usize, what: &str| {
            (limit > 0 && count > limit).then(|| {
                let tool = clipped(&call.tool);
                let reason =
                    format!("{tool} would pass the limit of {limit} {what}. Reply to let the agent go on");
                Finding::new(rule, Action::Block, call.span()).because(reason)
            })
        };
        let (digest, same) =
            same_calls(call, &history, &earlier, settings.repeats.min(settings.repeated_sends));
        let stalled = digest.map_or(0, |digest| stalled(&history.entries[start..], digest));
        let stop = over(
            "repeated-call",
            stalled + 1,
            settings.repeats,
            "identical calls with nothing new between them",
        )
        .or_else(|| over("too-many-calls", earlier.len() + 1, settings.calls_per_turn, "calls in one turn"))
        .or_else(|| over_window("calls", settings.calls_per_minute, call));
        let outflow = Outflow::of(&call.tool, &call.text);
        if stop.is_some() || outflow.bytes == 0 {
            return stop;
        }

        let mut addresses: HashSet<_> =
            address::find(&call.text).into_iter().map(|(_, address)| address).collect();
        addresses.retain(|address| address.sort != Sort::Link && !outflow.recipients.contains(&address.text));
        // `git push` reads the same every time, and sends something new.
        let repeated = if outflow.recipients.is_empty() { 0 } else { same + 1 };
        let (mut bytes, mut recipients) = (outflow.bytes, HashSet::<String>::from_iter(outflow.recipients));
        for entry in earlier {
            let sent = self.outflows.get(history.entry(entry).digest, || {
                let sent = Outflow::of(&conversation::tool(entry), &conversation::read(entry));
                let size = 64 * sent.recipients.len();
                (sent, size)
            });
            bytes += sent.bytes;
            recipients.extend(sent.recipients.iter().cloned());
        }
        over("repeated-call", repeated, settings.repeated_sends, "identical messages or payments")
            .or_else(|| {
                over("bulk-outflow", recipients.len(), settings.recipients_per_turn, "recipients in one turn")
            })
            .or_else(|| over("bulk-outflow", bytes, settings.bytes_per_turn, "bytes sent in one turn"))
            .or_else(|| {
                let reason =
                    format!("{} would send {} people's addresses", clipped(&call.tool), addresses.len());
                let is_bulk =
                    settings.addresses_per_call > 0 && addresses.len() > settings.addresses_per_call;
                is_bulk.then(|| history.ask("bulk-outflow", &reason, call))?
            })
    }
}

/// Where the user last spoke. Text that a client adds to a tool result is not the user speaking.
fn turn_start(entries: &[Entry]) -> usize {
    let speaks = |at: &usize| {
        let before =
            entries[..*at].iter().rfind(|entry| matches!(entry.origin, Origin::ModelText | Origin::ToolCall));
        entries[*at].origin == Origin::User && before.is_none_or(|entry| entry.origin == Origin::ModelText)
    };
    (0..entries.len()).rfind(speaks).unwrap_or(0)
}

/// The digest and number of the earlier calls that equal this one, if there are at `least` so many.
/// Clients respell a call's JSON when they send it back.
fn same_calls(call: &Segment, history: &History, earlier: &[u32], least: usize) -> (Option<u64>, usize) {
    let squeezed = |text: &str| text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    let mut sorted: Vec<_> = earlier.iter().map(|entry| (history.entry(*entry).digest, *entry)).collect();
    sorted.sort_unstable();
    let is_same = |group: &&[(u64, u32)]| {
        group.len() >= least
            && conversation::tool(group[0].1) == call.tool
            && squeezed(&conversation::read(group[0].1)) == squeezed(&call.text)
    };
    sorted
        .chunk_by(|a, b| a.0 == b.0)
        .find(is_same)
        .map_or((None, 0), |group| (Some(group[0].0), group.len()))
}

/// How often a call has been made since the turn last saw a new call or result.
fn stalled(turn: &[Entry], call: u64) -> usize {
    let mut seen = HashSet::new();
    let (mut count, mut previous_call) = (0, None);
    for entry in turn.iter().filter(|entry| matches!(entry.origin, Origin::ToolCall | Origin::ToolResult)) {
        if seen.insert(entry.digest) {
            // The call that brought the news is the first of the run.
            count = usize::from(entry.origin == Origin::ToolResult && previous_call == Some(call));
        } else if entry.digest == call {
            count += 1;
        }
        if entry.origin == Origin::ToolCall {
            previous_call = Some(entry.digest);
        }
    }
    count
}

fn over_window(what: &str, limit: usize, segment: &Segment) -> Option<Finding> {
    (limit > 0 && counters::add(what, 1, 60) > limit as u64).then(|| {
        let reason = format!("this client has passed its limit of {limit} {what} a minute");
        Finding::new("client-rate", Action::Block, segment.span()).because(reason)
    })
}
