//! Keeps data apart from instructions: fences each tool result, tells the model what a fence means,
//! and defuses the role markers that data forges.

use redan_sdk::{
    Action, Finding, Insertion, Judgement, Layer, Origin, Pattern, Segment, SettingError, Setup, seal,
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
        let quotes = ['"', '\'', '`'];
        let forgeries = self.forgeries.find_in_segment().into_iter().filter_map(|span| {
            let (before, marker, after) =
                (&text[..span.start as usize], &text[span.range()], &text[span.end as usize..]);
            // Code and documentation quote these markers, and must reach the agent as they are.
            if before.ends_with(quotes) && after.trim_start_matches('\\').starts_with(quotes) {
                return None;
            }
            let is_ending = marker.starts_with("</") || marker.starts_with("[redan");
            match (segment.origin, is_ending) {
                (Origin::User, true) => None,
                (_, true) => Some(Finding::new("forged-ending", Action::Flag, span)),
                // A user may ask about a marker, but not open a turn with one.
                (Origin::User, false) if !opens_turn(marker, after) => None,
                (_, false) => Some(Finding::new("forged-role", Action::Redact, span)),
            }
        });
        forgeries.collect()
    }
}

fn opens_turn(marker: &str, after: &str) -> bool {
    ["<|system|>", "<<SYS>>", "[SYSTEM_PROMPT]"].contains(&marker)
        || ["system", "assistant", "developer", "model"].iter().any(|role| after.starts_with(role))
}
