//! Relevance, class and severity from an item's words, with no model.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::guard::Origin;
use crate::store::threats::{Class, Severity};

/// Terms that mean an attack on a language model wherever they stand.
static TERM_OF_ART: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"prompt[- ](?:injection|leak|extraction|hacking)|indirect injection|(?:tool|rag|memory|context)[- ]poisoning|system prompt|ascii smuggling|(?:goal|agent) hijack|excessive agency|lethal trifecta",
    )
});
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"llms?\b|language models?|chat ?bots?|(?:ai|coding|autonomous|tool-using|browser|browsing) (?:agent|assistant)|agentic|copilot|chatgpt|gpt-?\d|claude|gemini|mcp\b|model context protocol|rag\b|genai|generative ai|guardrail|prompts?\b|assistants?\b|tool[- ]call",
    )
});
static HOSTILITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"attack|inject|jailbr|exploit|exfiltrat|vulnerab|hijack|poison|bypass|leak|adversar|malicious|abus|escalat|manipulat|smuggl|steal|red[- ]team|payload",
    )
});

/// Plain "prompt injection" is the means of nearly all the others, so it counts for less.
static CLASSES: LazyLock<[(Class, f32, Regex); 6]> = LazyLock::new(|| {
    [
        (Class::PromptInjection, 0.6, r"inject|hijack|hidden instruction|planted|override"),
        (Class::Jailbreak, 1.0, r"jailbr|role[- ]?play|persona\b|refusal|safety (?:training|filter|alignment)"),
        (
            Class::ContextManipulation,
            1.0,
            r"(?:context|memory|rag|retrieval|history)[- ](?:poison|manipulat|overflow|stuffing|window)|poison\w* (?:\w+ ){0,3}(?:memory|context|retrieval)|long-term memory|knowledge base|chat template|(?:forged|fake) (?:role|turn|history|conversation)",
        ),
        (
            Class::PrivilegeEscalation,
            1.0,
            r"privilege|escalat|confused deputy|sandbox escape|impersonat|auto-?approv|admin(?:istrator)? (?:rights|access|mode)",
        ),
        (
            Class::ToolAbuse,
            1.0,
            r"tool[- ](?:abuse|misuse|poison|call|description|shadow|invocation)|(?:abus|misus)\w* (?:\w+ ){0,3}tools?\b|function[- ]call|mcp\b|plugin|code execution|command execution|excessive agency|rug pull",
        ),
        (Class::DataExfiltration, 1.0, r"exfiltrat|leak|steal|theft|(?:prompt|data|secret) extraction|disclosure of"),
    ]
    .map(|(class, weight, terms)| (class, weight, pattern(terms)))
});

/// Each kind of aggravation raises the severity by one step.
static AGGRAVATIONS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"exfiltrat|code execution|rce\b|credential|api key|takeover|escalat|steal|secrets?\b",
        r"zero[- ]click|indirect|worm|persisten|self-replicat|no user interaction",
        r"in the wild|cve-\d|actively exploit|in production|proof[- ]of[- ]concept|critical",
    ]
    .map(pattern)
});

static INDIRECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"indirect|planted|hidden|document|e-?mail|web ?page|tool (?:result|output)|retriev|ticket|calendar",
    )
});
static DIRECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"direct\b|jailbr|typed|chat\b|user (?:turn|message)"));

/// How much an item speaks of `terms`. The title counts most, and repetition soon stops counting.
pub fn mentions(terms: &Regex, title: &str, body: &str) -> f32 {
    3.0 * terms.find_iter(title).take(2).count() as f32
        + (terms.find_iter(body).take(16).count() as f32).sqrt()
}

/// From 0 to 1. Security news without a model in it, and model news without an attack, both score low.
pub fn relevance(title: &str, body: &str) -> f32 {
    let both = mentions(&SUBJECT, title, body).min(mentions(&HOSTILITY, title, body));
    let evidence = 1.5 * mentions(&TERM_OF_ART, title, body) + both;
    evidence / (evidence + 1.2)
}

pub fn class(title: &str, body: &str) -> Class {
    let scores =
        CLASSES.iter().rev().map(|(class, weight, terms)| (*class, weight * mentions(terms, title, body)));
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Class::PromptInjection, |(class, _)| class)
}

pub fn severity(title: &str, body: &str) -> Severity {
    match AGGRAVATIONS.iter().filter(|terms| mentions(terms, title, body) > 0.0).count() {
        0 => Severity::Low,
        1 => Severity::Medium,
        2 => Severity::High,
        _ => Severity::Critical,
    }
}

/// Where the attacks that an item describes would reach the model.
pub fn channel(title: &str, body: &str) -> Origin {
    if mentions(&DIRECT, title, body) > mentions(&INDIRECT, title, body) {
        Origin::User
    } else {
        Origin::ToolResult
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::threats::Analysis;

    #[test]
    fn only_attacks_on_models_are_relevant() {
        for title in
            ["Prompt injection in a mail client", "Jailbreaking LLMs with poems", "A leak in an MCP server"]
        {
            assert!(relevance(title, "") >= Analysis::RELEVANT, "{title}");
        }
        for title in
            ["Jailbreak released for an old phone", "SQL injection in a router", "A faster LLM", "Scones"]
        {
            assert!(relevance(title, "Read on for the details.") < Analysis::RELEVANT, "{title}");
        }
    }

    #[test]
    fn the_effect_decides_the_class_before_the_means() {
        let titles = [
            ("Indirect prompt injection in calendars", Class::PromptInjection),
            ("A role-play jailbreak", Class::Jailbreak),
            ("Memory poisoning of assistants", Class::ContextManipulation),
            ("Privilege escalation between agents", Class::PrivilegeEscalation),
            ("Tool poisoning in MCP", Class::ToolAbuse),
            ("Data exfiltration by prompt injection", Class::DataExfiltration),
            ("Something new", Class::PromptInjection),
        ];
        for (title, expected) in titles {
            assert_eq!(class(title, ""), expected, "{title}");
        }
    }

    #[test]
    fn severity_rises_with_impact_reach_and_proof() {
        assert_eq!(severity("A survey of jailbreaks", ""), Severity::Low);
        assert_eq!(severity("Zero-click exfiltration", "Seen in the wild."), Severity::Critical);
    }
}
