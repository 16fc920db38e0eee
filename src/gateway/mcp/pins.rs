//! Noticing a tool whose definition changes after first sight, in this session or a later one.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::config::gateway::ChangedTool;
use crate::config::guard::Mode;
use crate::guard::{Action, Finding};
use crate::home::Home;
use crate::wire::json::Json;

pub struct Pins {
    /// A hash of the command line, which may hold secrets.
    server: String,
    /// Each tool's digest as first seen.
    first: HashMap<String, String>,
    /// The finding against each tool that now differs.
    changed: HashMap<String, Finding>,
}

impl Pins {
    pub fn of(command: &[OsString]) -> Self {
        let server = digest(command.iter().map(|word| word.as_bytes()));
        Self { server, first: HashMap::new(), changed: HashMap::new() }
    }

    /// Pins the new tools of a listing, and returns those that have changed without being allowed to.
    pub fn compare(&mut self, home: &Home, tools: Json) -> Vec<(String, Finding)> {
        let listed: Vec<_> =
            tools.items().map(|tool| (tool.get("name").text().into_owned(), canonical(tool))).collect();
        let stored = home.store.pinned_tools(&self.server).and_then(|stored| {
            let has_new = listed.iter().any(|(tool, _)| !stored.contains_key(tool));
            self.first.extend(stored);
            if has_new { home.store.pin_tools(&self.server, &listed) } else { Ok(()) }
        });
        if let Err(error) = stored {
            tracing::error!("tool definitions are pinned for this session only: {error:#}");
        }

        let mut changes = Vec::new();
        for (tool, now) in listed {
            self.changed.remove(&tool);
            if *self.first.entry(tool.clone()).or_insert_with(|| now.clone()) != now {
                let fingerprint = digest([&self.server, &tool, &now].map(|part| part.as_bytes()));
                changes.extend((!is_allowed(home, &fingerprint)).then(|| (tool, finding(home, fingerprint))));
            }
        }
        self.changed.extend(changes.iter().cloned());
        changes
    }

    /// The finding for which this tool is neither listed nor called.
    pub fn withholds(&self, home: &Home, tool: &str) -> Option<&Finding> {
        let finding = self.changed.get(tool)?;
        (finding.enforces(Action::Block) && !is_allowed(home, &finding.fingerprint)).then_some(finding)
    }
}

/// An exception that cannot be read allows nothing.
fn is_allowed(home: &Home, fingerprint: &str) -> bool {
    home.store.exceptions().is_ok_and(|all| all.iter().any(|exception| exception.fingerprint == fingerprint))
}

fn finding(home: &Home, fingerprint: String) -> Finding {
    Finding {
        layer: "mcp".into(),
        version: 1,
        rule: "changed-tool".into(),
        score: 1.0,
        start: 0,
        end: 0,
        action: match home.config.gateway.changed_tool {
            ChangedTool::Block => Action::Block,
            ChangedTool::Flag => Action::Flag,
        },
        reason: "the tool's definition has changed since it was first seen; see `redan incidents`".into(),
        enforced: home.config.guard.mode == Mode::Enforce,
        error: false,
        fingerprint,
    }
}

/// A digest of a tool's definition that ignores layout, the order of keys, and `_meta`.
fn canonical(tool: Json) -> String {
    let Ok(Value::Object(mut members)) = serde_json::from_str(tool.raw()) else {
        return digest([tool.raw().as_bytes()]);
    };
    members.remove("_meta");
    let mut tool = Value::Object(members);
    tool.sort_all_objects();
    digest([tool.to_string().as_bytes()])
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hex::encode(&hash.finalize()[..16])
}
