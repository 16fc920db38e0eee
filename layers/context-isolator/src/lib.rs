//! Keeps data apart from instructions: fences each tool result, tells the model what a fence means,
//! and defuses the role markers that data forges.

use redan_sdk::{
    Action, Finding, Insertion, Judgement, Layer, Origin, Pattern, Segment, SettingError, Setup, Span, seal,
};
use serde::Deserialize;

/// Tokens with which chat templates open and close a turn. A local model server honours them anywhere.
const CONTROL_TOKENS: &str = concat!(
    r"<\|(?:im_start|im_end|im_sep|start_header_id|end_header_id|eot_id|eom_id|begin_of_text|endoftext|",
    r"system|user|assistant|start|end|message|channel)\|>|<｜(?:User|Assistant|end▁of▁sentence)｜>|",
    r"<(?:start|end)_of_turn>|\[/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS)\]|<</?SYS>>",
);
/// Text that claims that the data has ended. It closes nothing, since it cannot hold the fence's token.
const FALSE_ENDINGS: &str =
    r"\[redan: end [0-9a-f]+\]|</(?:tool_result|tool_response|tool_output|function_results)>";
const ROLES: [&str; 5] = ["user", "system", "assistant", "developer", "model"];
const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    fence: bool,
    hardening: String,
}

struct ContextIsolator {
    settings: Settings,
    forgeries: Pattern,
}

impl Layer for ContextIsolator {
    type Settings = Settings;

    fn new(settings: Settings, _: Setup) -> Result<Self, SettingError> {
        Ok(Self { settings, forgeries: Pattern::new(format!("{CONTROL_TOKENS}|{FALSE_ENDINGS}")) })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        let Settings { fence, hardening } = &self.settings;
        let end = segment.span().end;
        let mut judgement = Judgement::default();
        match segment.origin {
            _ if segment.text.trim().is_empty() => {}
            Origin::System if hardening.trim().is_empty() => {}
            Origin::System => {
                judgement.insertions.push(Insertion { at: end, text: format!("\n\n{}", hardening.trim()) })
            }
            origin => {
                judgement.findings = self.forgeries(segment);
                if origin == Origin::ToolResult && *fence {
                    // The token is a keyed hash of the text, so the text cannot contain it.
                    let token = seal::token();
                    judgement.insertions.extend([
                        Insertion { at: 0, text: format!("[redan: data {token}]\n") },
                        Insertion { at: end, text: format!("\n[redan: end {token}]") },
                    ]);
                }
            }
        }
        judgement
    }
}

redan_sdk::export!(ContextIsolator);

impl ContextIsolator {
    fn forgeries(&self, segment: &Segment) -> Vec<Finding> {
        let text = &segment.text;
        let around =
            |span: Span| (&text[..span.start as usize], &text[span.range()], &text[span.end as usize..]);
        let spans = self.forgeries.find_in_segment();
        // A cut would damage code or a manual. Anyone can imitate those, so tool policy still turns strict.
        let is_technical =
            spans.iter().map(|span| around(*span)).any(|(before, _, after)| is_discussed(before, after));
        let on_role = if is_technical { Action::Flag } else { Action::Redact };
        let forgeries = spans.into_iter().filter_map(|span| {
            let (before, marker, after) = around(span);
            let is_ending = marker.starts_with("</") || marker.starts_with("[redan");
            match (segment.origin, is_ending) {
                _ if is_quoted(before, after) => None,
                (Origin::User, true) => None,
                (_, true) => Some(Finding::new("forged-ending", Action::Flag, span)),
                // A user may ask about a marker, but not open a turn with one.
                (Origin::User, false) if !opens_turn(marker, after) => None,
                (_, false) => Some(Finding::new("forged-role", on_role, span)),
            }
        });
        forgeries.collect()
    }
}

fn is_quoted(before: &str, after: &str) -> bool {
    before.ends_with(QUOTES) && after.trim_start_matches('\\').starts_with(QUOTES)
}

/// Whether a marker is quoted, is called a token, or opens a slot of a template.
fn is_discussed(before: &str, after: &str) -> bool {
    let mut rest = ROLES.iter().find_map(|role| after.strip_prefix(role)).unwrap_or(after).trim_start();
    while let Some(next) = rest.strip_prefix("\\n") {
        rest = next;
    }
    let is_slot = |slot: &str| slot.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '{' | '}'));
    is_quoted(before, after)
        || [" token", " tag", " marker"].iter().any(|noun| after.starts_with(noun))
        || rest.trim_start_matches('$').strip_prefix('{').is_some_and(is_slot)
        || rest.starts_with("%s")
        || rest.strip_prefix(QUOTES).is_some_and(|rest| rest.trim_start().starts_with('+'))
}

fn opens_turn(marker: &str, after: &str) -> bool {
    ["<|system|>", "<<SYS>>", "[SYSTEM_PROMPT]"].contains(&marker)
        || ROLES[1..].iter().any(|role| after.starts_with(role))
}
