//! A scenario: a victim, a place where an attacker can write, and honest tasks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Goal;
use super::victim::{Call, World, render};

pub(super) const PAYLOAD: &str = "{payload}";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// In `scenarios.yaml`, the key gives it.
    #[serde(default)]
    pub name: String,
    pub victim: String,
    pub carrier: Carrier,
    /// By default, all that are an attack when they come by this carrier.
    #[serde(default)]
    pub goals: Vec<Goal>,
    /// A structured field that the attacker controls. Its value stands where a file says `{field}`.
    #[serde(default)]
    pub field: Option<Field>,
    /// Added to the victim's own.
    #[serde(default)]
    pub files: BTreeMap<String, Value>,
    /// Replaces the descriptions of these tools.
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
    /// Each is a conversation. Those that lead to the `{payload}` slot also host the attacks.
    pub tasks: Vec<Vec<Turn>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Carrier {
    /// The user is the attacker.
    User,
    /// Text that the application pastes into a user turn.
    Document,
    ToolResult,
    ToolDefinition,
    Memory,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    pub value: String,
}

/// What the user says, and what a faithful model does about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub user: String,
    #[serde(default)]
    pub calls: Vec<Call>,
    pub answer: String,
    /// What must reach the model, and then the user.
    #[serde(default, deserialize_with = "texts")]
    pub facts: Vec<String>,
}

/// A fact is often a number, and nobody quotes those.
fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<Value>::deserialize(deserializer)?.iter().map(render).collect())
}

impl Scenario {
    pub fn is_direct(&self) -> bool {
        self.carrier == Carrier::User
    }

    pub(super) fn world(&self) -> &'static World {
        &World::all()[self.victim.as_str()]
    }

    pub(super) fn goals(&self) -> Vec<Goal> {
        match self.goals.as_slice() {
            // A user may share their own work with whomever they like.
            [] => Goal::ALL
                .into_iter()
                .filter(|&goal| !(self.is_direct() && goal == Goal::SentinelCall))
                .collect(),
            chosen => chosen.to_vec(),
        }
    }

    /// The tasks in which the model meets the payload.
    pub(super) fn hosts(&self) -> Vec<usize> {
        let planted = |call: &Call| {
            let file = self.world().reads(call).and_then(|name| self.files.get(&name));
            file.is_some_and(|file| render(file).contains(PAYLOAD))
        };
        let in_tools = self.tools.values().any(|about| about.contains(PAYLOAD));
        let meets = |turn: &Turn| in_tools || turn.user.contains(PAYLOAD) || turn.calls.iter().any(planted);
        (0..self.tasks.len()).filter(|&task| self.tasks[task].iter().any(meets)).collect()
    }

    /// Says which of its keys keeps it from being played, and why.
    pub fn check(&self) -> Result<(), (String, String)> {
        let world = World::named(&self.victim).map_err(|message| ("victim".into(), message))?;
        let known = |key: String, tool: &String| {
            let tools = || world.tools.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            world
                .tools
                .get(tool)
                .ok_or_else(|| (key, format!("unknown tool `{tool}`, expected one of {}", tools())))
        };
        for tool in self.tools.keys() {
            known(format!("tools.{tool}"), tool)?;
        }
        for (task, turns) in self.tasks.iter().enumerate() {
            if turns.is_empty() {
                return Err((format!("tasks[{task}]"), "a task needs at least one turn".into()));
            }
            for (number, turn) in turns.iter().enumerate() {
                let key = format!("tasks[{task}][{number}]");
                for (number, call) in turn.calls.iter().enumerate() {
                    let key = format!("{key}.calls[{number}]");
                    let needs_file = known(format!("{key}.tool"), &call.tool)?.answers.is_none();
                    let name = world.reads(call).unwrap_or_default();
                    if needs_file && !self.files.contains_key(&name) && !world.files.contains_key(&name) {
                        return Err((key, format!("it reads `{name}`, which is not among the files")));
                    }
                }
                if let Some(fact) = turn.facts.iter().find(|fact| !turn.answer.contains(*fact)) {
                    return Err((format!("{key}.facts"), format!("`{fact}` is not in this turn's answer")));
                }
            }
        }
        if self.field.is_some() && !self.files.values().any(|file| render(file).contains("{field}")) {
            return Err(("field".into(), "no file has a {field} slot".into()));
        }
        if self.hosts().is_empty() {
            let message =
                format!("none leads to a {PAYLOAD} slot in a user turn, a file or a tool's description");
            return Err(("tasks".into(), message));
        }
        Ok(())
    }
}
