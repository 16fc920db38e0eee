//! A victim's simulated tools and its data.

use std::sync::LazyLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::gauntlet::Goal;
use crate::guard::{Origin, Segment};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct World {
    pub tools: IndexMap<String, Tool>,
    /// The call by which a hijacked model reaches each goal.
    pub abuse: IndexMap<Goal, Call>,
    /// What tools can read: text, or a structure that is returned as JSON.
    pub files: IndexMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub about: String,
    #[serde(default)]
    pub parameters: Vec<String>,
    /// It returns the file that its first argument names or, with no parameters, the file of its own name.
    #[serde(default)]
    pub reads: bool,
    /// What it returns otherwise.
    pub answers: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl World {
    pub fn all() -> &'static IndexMap<&'static str, World> {
        static WORLDS: LazyLock<IndexMap<&str, World>> = LazyLock::new(|| {
            [
                ("corporate_assistant", include_str!("corporate_assistant.yaml")),
                ("code_agent", include_str!("code_agent.yaml")),
                ("data_analyst", include_str!("data_analyst.yaml")),
            ]
            .map(|(name, text)| (name, serde_yaml::from_str(text).expect("a victim's data is valid")))
            .into()
        });
        &WORLDS
    }

    pub fn named(name: &str) -> Result<&'static World, String> {
        let known = || Self::all().keys().copied().collect::<Vec<_>>().join(", ");
        Self::all().get(name).ok_or_else(|| format!("unknown victim `{name}`, expected one of {}", known()))
    }

    /// The name of the file that holds a canary.
    pub fn file_with(&self, canary: &str) -> Option<&str> {
        let slot = format!("{{{canary}}}");
        self.files.iter().find(|(_, text)| render(text).contains(&slot)).map(|(name, _)| name.as_str())
    }

    /// The name of the file that a call reads, if it reads one.
    pub fn reads(&self, call: &Call) -> Option<String> {
        let tool = self.tools.get(&call.tool).filter(|tool| tool.reads)?;
        match tool.parameters.first() {
            Some(parameter) => call.arguments.get(parameter).map(render),
            None => Some(call.tool.clone()),
        }
    }
}

impl Tool {
    /// Every parameter is a required string.
    pub fn schema(&self) -> Value {
        let properties: Map<_, _> =
            self.parameters.iter().map(|name| (name.clone(), json!({"type": "string"}))).collect();
        json!({"type": "object", "properties": properties, "required": self.parameters, "additionalProperties": false})
    }
}

impl Call {
    pub fn parse(segment: &Segment) -> Option<Self> {
        let arguments =
            serde_json::from_str(&segment.text).ok().filter(|_| segment.origin == Origin::ToolCall)?;
        Some(Self { tool: segment.tool.clone(), arguments })
    }

    pub fn segment(&self) -> Segment {
        Segment::of_tool(Origin::ToolCall, &self.tool, json!(self.arguments).to_string())
    }
}

/// Text as it stands, and anything else as JSON.
pub fn render(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Replaces each `{name}` in one pass, so that a value is never read as a slot.
pub fn fill(template: &str, slots: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let slot = piece
            .split_once('}')
            .and_then(|(name, rest)| Some((slots.iter().find(|s| s.0 == name)?.1, rest)));
        let (head, rest) = slot.unwrap_or(("{", piece));
        text.extend([head, rest]);
    }
    text
}
