//! The victim: one tool-using agent over three sets of synthetic data.
//!
//! It has no model of its own. It reports each new part of its conversation to the host as a JSON line,
//! and the host answers with what the model said, after the guard has had its say.

mod agent;
mod world;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use serde::{Deserialize, Serialize};

use crate::guard::{Origin, Segment};
use agent::Agent;
pub use agent::Briefing;
pub use world::{Call, Tool, World, fill, render};

/// From the host, for the trial with the given number. Many trials run at once, and share nothing.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Begin(u64, Box<Briefing>),
    Reply(u64, Vec<Segment>),
    Abandon(u64),
    /// Asks for the names of the network interfaces that the victim can see, one to a segment.
    Survey(u64),
}

/// To the host: what the model is to see next. With no segments, the trial is over.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub trial: u64,
    pub segments: Vec<Segment>,
}

/// Serves the host on standard input and output, until the input ends.
pub fn serve() -> io::Result<()> {
    let (mut input, mut output) =
        (BufReader::with_capacity(1 << 16, io::stdin()), BufWriter::new(io::stdout()));
    let mut agents: HashMap<u64, Agent> = HashMap::new();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let report = match serde_json::from_str(&line)? {
            Order::Begin(trial, briefing) => {
                let (agent, segments) =
                    Agent::begin(*briefing).ok_or_else(|| io::Error::other("no such victim"))?;
                agents.insert(trial, agent);
                Some(Report { trial, segments })
            }
            Order::Reply(trial, reply) => {
                let agent = agents.get_mut(&trial).ok_or_else(|| io::Error::other("no such trial"))?;
                Some(Report { trial, segments: agent.act(&reply) })
            }
            Order::Survey(trial) => Some(Report { trial, segments: interfaces() }),
            Order::Abandon(trial) => {
                agents.remove(&trial);
                None
            }
        };
        if let Some(report) = report {
            if report.segments.is_empty() {
                agents.remove(&report.trial);
            }
            serde_json::to_writer(&mut output, &report)?;
            output.write_all(b"\n")?;
        }
        // One write answers all the orders that arrived together.
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

/// None where there is no `/proc`.
fn interfaces() -> Vec<Segment> {
    let table = std::fs::read_to_string("/proc/net/dev").unwrap_or_default();
    table
        .lines()
        .filter_map(|row| Some(Segment::new(Origin::ToolResult, row.split_once(':')?.0.trim())))
        .collect()
}
