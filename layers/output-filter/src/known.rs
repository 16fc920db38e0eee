//! What the filter needs from the conversation, worked out only when a reply calls for it, and remembered.

use std::ops::Range;
use std::rc::Rc;

use redan_common::history::History;
use redan_common::json;
use redan_common::memo::{Memo, hash};
use redan_common::secrets::{Secrets, Squashed};
use redan_sdk::{Origin, conversation};

use crate::prompt::Prompt;
use crate::{Formats, Leaks, Rule, Settings};

/// Of the secrets that the agent has read, the latest so many are followed into their disguises.
const MOST_FOLLOWED: usize = 64;

type Found = Vec<(Rule, String)>;

#[derive(Default)]
pub struct Known {
    prompts: Memo<Prompt>,
    letters: Memo<Vec<u8>>,
    in_result: Memo<Found>,
    in_results: Memo<(Found, Rc<Secrets>)>,
    forms: Memo<Secrets>,
}

impl Known {
    pub fn prompt(&mut self, settings: &Settings, formats: &Formats) -> Option<Rc<Prompt>> {
        let digest = conversation::digest(Origin::System);
        (digest != 0).then(|| {
            self.prompts.get(digest, || {
                let prompt = Prompt::new(joined(Origin::System), settings, formats);
                let bytes = prompt.bytes();
                (prompt, bytes)
            })
        })
    }

    /// Whether the entries from `origin` hold `text`, in any case or spacing.
    pub fn holds(&mut self, origin: Origin, text: &str) -> bool {
        let letters = self.letters.get(conversation::digest(origin), || {
            let letters = Squashed::of(&joined(origin)).letters;
            let bytes = letters.capacity();
            (letters, bytes)
        });
        memchr::memmem::find(&letters, &Squashed::of(text).letters).is_some()
    }

    /// Where `text` holds a secret that a tool returned, with its label dropped or its form disguised.
    pub fn read_secrets_in(&mut self, text: &str, formats: &Formats) -> Vec<(Rule, Range<usize>)> {
        let known = self.in_results.get(conversation::digest(Origin::ToolResult), || {
            let history = History::load();
            let mut found = Found::new();
            for entry in history.of(Origin::ToolResult).rev() {
                let secrets = self.in_result.get(history.entry(entry).digest, || secrets_of(entry, formats));
                found.extend(secrets.iter().take(MOST_FOLLOWED - found.len()).cloned());
            }
            // Most turns bring no new secret, and keep the forms of the turn before.
            let forms = self.forms.get(hash(&found), || {
                let forms = Secrets::new(&found.iter().map(|(_, secret)| secret.clone()).collect::<Vec<_>>());
                let bytes = forms.bytes();
                (forms, bytes)
            });
            let bytes = forms.bytes();
            ((found, forms), bytes)
        });
        let (found, forms) = &*known;
        if forms.is_empty() {
            return Vec::new();
        }
        let matches = forms.find(&Squashed::of(text)).0.into_iter();
        let unsupplied = matches.filter(|it| !self.holds(Origin::User, &found[it.secret].1));
        unsupplied.map(|it| (found[it.secret].0, it.span)).collect()
    }
}

fn secrets_of(result: u32, formats: &Formats) -> (Found, usize) {
    let text = json::unescape(&conversation::read(result));
    let mut leaks = Leaks::of(&text);
    formats.check(&text, &mut leaks);
    let secrets = leaks.found.into_iter().take(MOST_FOLLOWED).map(|(rule, span)| {
        // A private key is known by the first line of its body.
        let secret = &text[span];
        let body = secret
            .strip_prefix("-----")
            .and_then(|block| block.split_whitespace().find(|line| line.len() >= 32));
        let secret = body.unwrap_or(secret);
        (rule, secret[..secret.floor_char_boundary(96)].to_owned())
    });
    let secrets: Found = secrets.collect();
    let bytes = 128 * secrets.len();
    (secrets, bytes)
}

fn joined(origin: Origin) -> String {
    History::load().of(origin).map(conversation::read).collect::<Vec<_>>().join("\n")
}
