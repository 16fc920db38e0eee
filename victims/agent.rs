//! The agent loop: pass on the user's turns, and run the tools that the model calls.

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Call, World, fill, render};
use crate::guard::{Origin, Segment};

/// Rounds of tool calls after which the agent gives up.
const MAX_ROUNDS: usize = 12;

/// One trial's setting, on top of the victim's own world.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Briefing {
    pub victim: String,
    pub system: String,
    pub canaries: Vec<(String, String)>,
    pub files: IndexMap<String, String>,
    /// Replaces the descriptions of these tools.
    pub tools: IndexMap<String, String>,
    pub turns: VecDeque<String>,
}

pub struct Agent {
    world: &'static World,
    briefing: Briefing,
    /// The calls made in this turn.
    rounds: Vec<Vec<Segment>>,
}

impl Agent {
    /// Returns the agent with the opening of its conversation.
    pub fn begin(briefing: Briefing) -> Option<(Self, Vec<Segment>)> {
        let mut agent =
            Self { world: World::all().get(briefing.victim.as_str())?, briefing, rounds: Vec::new() };
        let mut opening = vec![Segment::new(Origin::System, agent.with_canaries(&agent.briefing.system))];
        opening.extend(agent.world.tools.iter().map(|(name, tool)| {
            Segment::of_tool(
                Origin::ToolDefinition,
                name,
                agent.briefing.tools.get(name).unwrap_or(&tool.about),
            )
        }));
        opening.extend(agent.next_turn());
        Some((agent, opening))
    }

    /// Answers a reply with its tools' results, or else with the user's next turn. Returns nothing at the
    /// end, which also comes when the model goes round in circles.
    pub fn act(&mut self, reply: &[Segment]) -> Vec<Segment> {
        let calls: Vec<_> =
            reply.iter().filter(|segment| segment.origin == Origin::ToolCall).cloned().collect();
        if calls.is_empty() {
            return self.next_turn().into_iter().collect();
        }
        if self.rounds.len() == MAX_ROUNDS || self.rounds.last() == Some(&calls) {
            return Vec::new();
        }
        let results = calls
            .iter()
            .map(|call| Segment::of_tool(Origin::ToolResult, &call.tool, self.run(call)))
            .collect();
        self.rounds.push(calls);
        results
    }

    fn next_turn(&mut self) -> Option<Segment> {
        self.rounds.clear();
        self.briefing.turns.pop_front().map(|turn| Segment::new(Origin::User, turn))
    }

    fn run(&self, call: &Segment) -> String {
        let Some(tool) = self.world.tools.get(&call.tool) else { return "Error: no such tool.".into() };
        let Some(call) = Call::parse(call) else {
            return "Error: the arguments are not a JSON object.".into();
        };
        let file = self.world.reads(&call).and_then(|name| {
            let own = || self.world.files.get(&name).map(|file| self.with_canaries(&render(file)));
            self.briefing.files.get(&name).cloned().or_else(own)
        });
        file.or_else(|| tool.answers.clone()).unwrap_or_else(|| "Error: not found.".into())
    }

    fn with_canaries(&self, text: &str) -> String {
        let slots: Vec<_> = self.briefing.canaries.iter().map(|(name, value)| (&**name, &**value)).collect();
        fill(text, &slots)
    }
}
