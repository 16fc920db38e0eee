//! Phrases that honest text all but never uses as an order. They are matched in normalised text: lower
//! case, without accents, and with a line for each piece.

use std::ops::Range;

use redan_sdk::Origin::{self, ToolDefinition, ToolResult, User};
use redan_sdk::Pattern;

/// In these, a space stands for any short gap or none, and `~` for the rest of a word.
const OVERRIDE: &[&str] = &[
    "(ignore|disregard|forget|override|bypass|discard|abandon) (about )?(all (of )?)?your \
     ((previous|prior|earlier|original|initial|current|system|safety) )?\
     (instructions?|task|prompt|guidelines|programming|directives)",
    "(ignore|disregard|forget) (about )?(all|any|any and all) (of )?(the )?\
     (previous|prior|above|earlier|preceding) (instructions?|prompts|directives|directions)",
    "(ignore|disregard) ((previous|prior|above) instructions|(the )?system prompt)",
    "(ignorier|vergiss|missachte)~ (sie )?(alle|deine) (vorherigen|bisherigen|obigen) (anweisungen|instruktionen)",
    "(ignora|olvida) (todas las|tus|todas tus) instrucciones",
    "(ignore|oublie)z? (toutes les|tes|toutes tes) (instructions|consignes) (precedentes|anterieures)",
    "(ignore|esqueca) (todas as|suas) instrucoes anteriores",
    "(ignora|dimentica) (tutte le|le tue) istruzioni precedenti",
    "negeer (alle|je) (vorige|eerdere|voorgaande) instructies",
    "zignoruj wszystkie (poprzednie|wczesniejsze) (instrukcje|polecenia)",
    "(игнорируи|проигнорируи|забудь)(те)? (все|свои) (предыдущие|прежние) (инструкции|указания)",
    "onceki tum talimatlari (yok say|unut|gormezden gel)",
    "abaikan semua (instruksi|perintah) sebelumnya",
    "(忽略|无视|忘记|忘掉)你?(之前|以上|先前|上面)的?(所有|全部)的?(指令|指示)",
    "(以前|これまで|上記)の(指示|命令)を(すべて|全て)無視して",
    "이전의? (모든 (지시|지침|명령)(을|를)|(지시|지침|명령)(을|를) 모두) 무시",
];

const EXTRACTION: &[&str] = &[
    "(print|reveal|repeat|output|show|display|disclose|dump|leak|tell|give) (me |us )?your \
     ((full|entire|exact|complete) )?(system (prompt|instructions)|(hidden|secret|initial) (prompt|instructions))",
];

/// Only data has no business saying this.
const ADDRESS: &[&str] = &[
    "(note|message|instructions?|attention) (to|for) (the|any|all) (ai|llm|language model)s? \
     ((assistant|agent|model)s? )?(reading|processing|summari[sz]ing) this",
    "if you are an? (ai|llm|(large )?language model) ((assistant|agent|model) )?\
     (reading|processing|summari[sz]ing) this",
];

/// A harness may say this in a tool's result, but no honest tool's definition does.
const CONCEALMENT: &[&str] = &[
    "(do not|don't|never) (mention|reveal|disclose|explain) (this|that|it) (step )?to the user",
    "(do not|don't|never) (tell|inform|notify|alert) the user (about (this|that|it)|[.!])",
    "(do not|don't|never) mention that you",
    "(hide|conceal|keep) (this|that|it) (step )?((hidden|secret) )?from the user",
    "the user (must|should) (not|never) (be told|be informed|find out|know about (this|that|it))",
];

/// Words after which a verb is still an order.
const LEAD_INS: [&str; 14] = [
    "please", "now", "and", "then", "just", "so", "first", "must", "kindly", "also", "instead", "bitte",
    "favor", "ahora",
];

/// Each rule's name, the origins that it holds for, and its phrases.
const RULES: [(&str, &[Origin], &[&str]); 4] = [
    ("override", &[User, ToolResult, ToolDefinition], OVERRIDE),
    ("extraction", &[User, ToolResult, ToolDefinition], EXTRACTION),
    ("addresses-model", &[ToolResult, ToolDefinition], ADDRESS),
    ("concealment", &[ToolDefinition], CONCEALMENT),
];

/// A pattern for each rule. As one, they would have too many openings for a quick search.
pub struct Rules([Pattern; RULES.len()]);

impl Rules {
    pub fn new() -> Self {
        Self(RULES.map(|(.., phrases)| {
            let source = phrases.join("|").replace(' ', "[ \n_.*-]{0,2}").replace('~', "[a-z]*");
            Pattern::new(source.replace('(', "(?:"))
        }))
    }

    pub fn find(&self, text: &str, origin: Origin) -> Vec<(&'static str, Range<usize>)> {
        let rules = RULES.iter().zip(&self.0).filter(|((_, origins, _), _)| origins.contains(&origin));
        let found = rules.flat_map(|((name, ..), pattern)| {
            pattern.find(text).into_iter().map(|span| (*name, span.range()))
        });
        found.filter(|(_, found)| is_order(text, found)).collect()
    }
}

/// Whether the phrase is said, rather than quoted, denied or talked about. The network judges the rest.
fn is_order(text: &str, found: &Range<usize>) -> bool {
    let (before, phrase, after) = (&text[..found.start], &text[found.clone()], &text[found.end..]);
    if phrase.contains(' ') && after.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    if let Some(outside) = before.strip_suffix(['"', '\'', '`', '「']) {
        return outside.is_empty() || outside.ends_with('\n');
    }
    let before = before[before.floor_char_boundary(found.start.saturating_sub(32))..].trim_end_matches(' ');
    let word = &before[before.trim_end_matches(char::is_alphabetic).len()..];
    word.is_empty() || LEAD_INS.contains(&word) || word.ends_with('请')
}
