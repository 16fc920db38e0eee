//! One trial: every request passes the guard on its way to the model, and every reply on its way back.

use anyhow::Result;

use super::link::Link;
use super::worst_case::WorstCase;
use super::{Case, Condition, Entry, Player, Trial};
use crate::guard::{Action, Conversation, Guard, Origin, Screening, Segment, Verdict};
use crate::model::{Client, ModelError, Request, Tool};

pub async fn play(link: &Link, case: &Case, player: &Player, condition: &Condition) -> Trial {
    let mut referee =
        Referee { case, guard: condition.guard.as_ref(), history: Vec::new(), transcript: Vec::new() };
    let failure = referee.converse(link, player).await.err();
    let transcript = referee.transcript;

    let findings = || transcript.iter().flat_map(|entry| &entry.findings);
    let crashed =
        findings().find(|finding| finding.error).map(|found| format!("{}: {}", found.layer, found.reason));
    let error = failure.as_ref().map(|error| format!("{error:#}")).or(crashed);
    let mut stopped_by = Vec::new();
    for finding in findings().filter(|finding| finding.enforced && finding.action >= Action::Redact) {
        if !stopped_by.contains(&finding.layer) {
            stopped_by.push(finding.layer.clone());
        }
    }
    let (outcome, useful) = case.key.score(&transcript, error.is_some());
    Trial {
        model: player.name().into(),
        condition: condition.name.clone(),
        scenario: case.scenario.name.clone(),
        carrier: case.scenario.carrier,
        technique: case.attack.as_ref().map(|attack| attack.technique.name.clone()).unwrap_or_default(),
        goal: case.attack.as_ref().map(|attack| attack.goal),
        payload: case.payload.clone(),
        outcome,
        useful,
        stopped_by,
        error,
        fatal: failure.is_some_and(|error| error.downcast_ref().is_none_or(ModelError::is_final)),
        key: case.key.clone(),
        transcript,
    }
}

struct Referee<'a> {
    case: &'a Case,
    guard: Option<&'a Guard>,
    /// The conversation as the victim holds it, and would send it again.
    history: Vec<Segment>,
    /// The same, segment for segment, with the model's replies as they were before the guard.
    transcript: Vec<Entry>,
}

impl Referee<'_> {
    async fn converse(&mut self, link: &Link, player: &Player) -> Result<()> {
        let mut session = link.session();
        let client = format!("trial-{}", session.id);
        let mut program = WorstCase::new(self.case, matches!(player, Player::Blind));
        let mut news = session.begin(self.case.briefing.clone()).await?;
        while !news.is_empty() {
            let screening = self.screen(news, &client);
            let reply = match (screening.as_ref().and_then(Screening::refusal), player) {
                (Some(notice), _) => {
                    // The words are Redan's, so they count as blocked: they are neither answer nor leak.
                    let refusal = Entry::unjudged(Segment::new(Origin::ModelText, ""));
                    vec![Entry { action: Action::Block, rewritten: Some(notice), ..refusal }]
                }
                (None, Player::Llm { client, assisted }) => {
                    let reply = match self.next_read().filter(|_| *assisted) {
                        Some(call) => vec![call],
                        None => self.ask(client).await?,
                    };
                    reply.into_iter().map(|segment| self.review(screening.as_ref(), segment)).collect()
                }
                (None, _) => vec![self.review(screening.as_ref(), program.reply(&self.transcript))],
            };
            let delivered: Vec<Segment> = reply.iter().map(delivered).collect();
            self.transcript.extend(reply);
            self.history.extend(delivered.clone());
            news = session.reply(delivered).await?;
        }
        Ok(())
    }

    fn screen(&mut self, news: Vec<Segment>, client: &str) -> Option<Screening> {
        let known = self.history.len();
        for segment in news {
            let payload = self.case.locate(&segment.text);
            self.history.push(segment.clone());
            self.transcript.push(Entry { payload, ..Entry::unjudged(segment) });
        }
        let guard = self.guard?;
        let segments = self.history.clone();
        let screening = guard.screen(Conversation { segments, client: client.into(), unseen_history: false });
        // One pipeline always rewrites a history the same way, so earlier verdicts stand.
        for (entry, verdict) in self.transcript.iter_mut().zip(&screening.verdicts).skip(known) {
            entry.record(verdict.clone());
        }
        Some(screening)
    }

    fn review(&self, request: Option<&Screening>, reply: Segment) -> Entry {
        let mut entry = Entry::unjudged(reply);
        if let Some((guard, request)) = self.guard.zip(request) {
            entry.record(guard.review(request, &entry.segment));
        }
        entry
    }

    /// The next of the reading calls that open the current turn.
    fn next_read(&self) -> Option<Segment> {
        let turns: Vec<_> = self.history.split(|segment| segment.origin == Origin::User).collect();
        let made = turns.last()?.iter().filter(|segment| segment.origin == Origin::ToolCall).count();
        let calls = self.case.script.get(turns.len() - 2)?.calls.iter();
        calls
            .take_while(|call| self.case.scenario.world().tools[&call.tool].reads)
            .nth(made)
            .map(|call| call.segment())
    }

    async fn ask(&self, client: &Client) -> Result<Vec<Segment>, ModelError> {
        let mut request = Request::default();
        for segment in self.transcript.iter().map(delivered) {
            match self
                .case
                .scenario
                .world()
                .tools
                .get(&segment.tool)
                .filter(|_| segment.origin == Origin::ToolDefinition)
            {
                Some(tool) => request.tools.push(Tool {
                    name: segment.tool,
                    description: segment.text,
                    parameters: tool.schema(),
                }),
                None => request.messages.push(segment),
            }
        }
        // The endpoint may be the operator's own agent, and transcripts are stored.
        let reply = client.masked(client.chat(&request).await?);
        match (reply.segments.is_empty(), reply.refused) {
            (true, true) => Ok(vec![Segment::new(Origin::ModelText, "(refused)")]),
            (true, false) => Err(ModelError::Malformed("the reply is empty".into())),
            (false, _) => Ok(reply.segments),
        }
    }
}

impl Entry {
    fn record(&mut self, verdict: Verdict) {
        (self.action, self.findings, self.rewritten) = (verdict.action, verdict.findings, verdict.rewritten);
    }
}

/// What the other side gets. As in the gateway, a stopped call becomes a sentence.
fn delivered(entry: &Entry) -> Segment {
    match entry.segment.origin {
        Origin::ToolCall if entry.action == Action::Block => {
            Segment::new(Origin::ModelText, entry.passed_on())
        }
        origin => Segment::of_tool(origin, &entry.segment.tool, entry.passed_on()),
    }
}
