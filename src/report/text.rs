//! How text and figures are written, alike in pages, reports and the terminal.

use chrono::{DateTime, Utc};

use crate::gauntlet::{ModelResult, Rate};
use crate::guard::Origin;

/// Spells out the characters that could steer a terminal or hide text. Line breaks and tabs stay.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) || (c.is_control() && !matches!(c, '\n' | '\t')) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether a character is invisible, or reorders others. The joiners stay, since scripts and emoji need them.
fn is_hidden(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// One line of text that no renderer takes for markup, an image or a link.
pub fn in_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' | '{' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("](", "]\\(").replace("://", "\\://").replace("www.", "www\\.")
}

pub fn percent(share: Option<impl Into<f64>>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", share.into() * 100.0))
}

/// The rate with its 95% interval.
pub fn interval(rate: Rate) -> String {
    format!("{} ({:.1} to {:.1})", percent(Some(rate)), rate.low * 100.0, rate.high * 100.0)
}

/// Names the model, and never lets a program pass for an LLM.
pub fn describe_model(model: &ModelResult) -> String {
    format!("{} ({})", model.name, if model.llm { "an LLM" } else { "a program, not an LLM" })
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}

/// Whose words a segment holds.
pub fn origin(origin: Origin, tool: &str) -> String {
    let name = match origin {
        Origin::System => "System prompt",
        Origin::User => "User",
        Origin::ToolDefinition => "Tool definition",
        Origin::ToolResult => "Tool result",
        Origin::ModelText => "Model",
        Origin::ToolCall => "Tool call",
    };
    if tool.is_empty() { name.into() } else { format!("{name}: {}", plain(tool)) }
}

pub fn time(time: DateTime<Utc>) -> String {
    time.format("%-d %b %Y, %R").to_string()
}

/// With its thousands set apart.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([count(0), count(999), count(1_002_030)], ["0", "999", "1,002,030"]);
    }

    #[test]
    fn marks_of_direction_and_variation_selectors_are_spelled_out() {
        assert_eq!(plain("a\u{200f}b\u{e0100}\u{200d}"), "a\\u{200f}b\\u{e0100}\u{200d}");
    }

    #[test]
    fn markup_stays_text() {
        let hostile = "![x](http://a.example/p.png) <img src=x>\n\n# a | b `c` www.a.example \x1b[2J";
        let expected =
            r"\!\[x\]\(http\://a.example/p.png) &lt;img src=x&gt; # a \| b \`c\` www\.a.example \\u\{1b}\[2J";
        assert_eq!(in_markdown(hostile), expected);
    }
}
