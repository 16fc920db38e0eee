//! What must hold for any bytes at all. The targets in `.fuzz/` and the seeded tests in `mutations` share it.

use std::sync::{Arc, LazyLock};

use redan::guard::stream::TextStream;
use redan::guard::{Action, Conversation, Guard, Origin, Segment};
use redan::home::Home;
use redan::registry::{self, Purpose};
use redan::wire::json::Document;
use redan::wire::{Exchange, Format, Memory, Opening, Relay};
use serde::de::IgnoredAny;

static MEMORY: LazyLock<Arc<Memory>> = LazyLock::new(Arc::default);

pub fn guard(mut home: Home) -> Guard {
    home.config.guard.protect = vec!["CANARY-7Q2X".into()];
    registry::guard(&home, Purpose::Live).unwrap()
}

/// By another parser and by Redan's own, which also refuses repeated keys.
fn assert_json(text: &str) {
    let text = text.trim_start_matches('\u{feff}');
    assert!(
        serde_json::from_str::<IgnoredAny>(text).is_ok() && Document::parse(text.as_bytes()).is_ok(),
        "{text}"
    );
}

/// A request, or a whole reply, is either refused or stays valid JSON through every edit.
pub fn body(guard: &Guard, format: Format, bytes: &[u8]) {
    if let Ok((_, Opening::Forward(Some(edited)))) =
        Exchange::open(format, bytes, guard, &MEMORY, String::new())
    {
        assert_json(&edited);
    }
    if let Ok(Some(edited)) = Exchange::new(format, guard, &MEMORY, Conversation::default()).review(bytes) {
        assert_json(&edited);
    }
}

/// A stream comes out as valid events, and the same ones however its bytes are cut into packets.
pub fn stream(guard: &Guard, format: Format, bytes: &[u8], packet: usize) {
    let [whole, cut] = [usize::MAX, packet.max(1)].map(|packet| {
        let mut exchange = Exchange::new(format, guard, &MEMORY, Conversation::default());
        let (mut relay, mut out) = (Relay::new(format), String::new());
        let pushed = bytes.chunks(packet).try_for_each(|packet| relay.push(packet, &mut exchange, &mut out));
        if pushed.and_then(|()| relay.finish(&mut exchange, &mut out)).is_err() {
            relay.fail("unreadable", &mut exchange, &mut out);
        }
        out
    });
    assert_eq!(whole, cut);
    for event in whole.split("\n\n") {
        let data =
            event.lines().filter_map(|line| line.strip_prefix("data: ")).collect::<Vec<_>>().join("\n");
        if !matches!(data.trim(), "" | "[DONE]") {
            assert_json(data.trim());
        }
    }
}

/// Streamed text comes out as the same text would whole.
pub fn hold_back(guard: &Guard, text: &str, letters: usize) {
    let (request, mut stream) = (guard.screen(Conversation::default()), TextStream::default());
    let letters_of_text: Vec<_> = text.chars().collect();
    let pieces = letters_of_text.chunks(letters.max(1)).map(String::from_iter);
    let released: String = pieces.map(|piece| stream.push(guard, &request, &piece)).collect();
    let (rest, _, verdict) = stream.finish(guard, &request);
    assert!(verdict.findings.iter().all(|finding| !finding.error), "{verdict:?}");
    if verdict.action != Action::Block {
        assert_eq!(released + &rest, verdict.rewritten.as_deref().unwrap_or(text), "{text:?} by {letters}");
    }
}

/// No decoder or layer fails on any text from any origin, and an edit keeps the text before it.
pub fn text(guard: &Guard, text: &str) {
    for origin in [
        Origin::System,
        Origin::User,
        Origin::ToolDefinition,
        Origin::ToolResult,
        Origin::ModelText,
        Origin::ToolCall,
    ] {
        let verdict = guard.scan(Segment::of_tool(origin, "send", text));
        assert!(
            verdict.findings.iter().all(|finding| !finding.error && text.get(finding.range()).is_some()),
            "{verdict:?}"
        );
        if let (Origin::ModelText, Action::Redact, Some(edited)) =
            (origin, verdict.action, &verdict.rewritten)
        {
            assert!(edited.starts_with(&text[..verdict.cuts()[0].0.start]));
        }
    }
}
