//! The Implement stage: for each threat that gets through, an implementer proposes and the gate decides.

pub mod bundle;
mod coder;
pub mod compiler;
pub(super) mod gate;
pub(super) mod learner;
pub mod manual;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use self::coder::Coder;
pub use self::coder::lacks as coder_lacks;
use self::gate::Gate;
use self::learner::Learner;
use super::cases::{FEWEST_EXAMPLES, Material, misses};
use super::{Context, Outcome, analyze};
use crate::config::implement::Implementer;
use crate::gauntlet::{Arena, Library};
use crate::guard::{Action, Guard, Package, Stage};
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::layers::{Attempt, Author, Change, Evidence, Kind, Pedigree, Standing, State, Step};
use crate::store::runs::Status;
use crate::store::threats::{Provenance, Threat};

/// What became of one threat.
#[derive(Serialize)]
struct Entry {
    threat: String,
    /// `accepted`, `rejected` or `waiting`.
    result: &'static str,
    layer: Option<String>,
    reason: String,
}

/// One threat to work on.
struct Task {
    threat: Threat,
    material: Material,
    /// Of all that the learner's outcome depends on. It also seeds the attacks.
    digest: u64,
    /// The coder has its own, so that the threat stays due for it when its budget or its model gives out.
    coder_digest: u64,
}

/// The implementers of one run.
struct Workshop<'a> {
    home: &'a Home,
    learner: Option<Learner>,
    coder: Option<Coder<'a>>,
    /// Why the coder did not work, or stopped.
    setback: Option<String>,
}

pub async fn run(context: &Context) -> Result<Outcome> {
    let (home, mut entries) = (&*context.home, Vec::new());
    let mut workshop = Workshop::open(home).await;
    let tasks = agenda(&workshop, &mut entries)?;
    if !tasks.is_empty() {
        let arena = Arena::open(home).await?;
        let (mut guard, mut worked) = (registry::guard(home, Purpose::Test)?, 0);
        for (done, task) in tasks.iter().enumerate() {
            let entry =
                |result, layer, reason| Entry { threat: task.threat.id.clone(), result, layer, reason };
            if worked == home.config.implement.max_threats {
                entries.push(entry("waiting", None, "its turn comes in a later run".into()));
                continue;
            }
            // An earlier threat of this run had the very same cases.
            if workshop.due(task)?.is_empty() {
                continue;
            }
            context.progress.step(&task.threat.title, done, tasks.len());
            // A layer that may only flag must not keep a trusted threat from getting its own.
            let baseline = if task.is_from_feed() { at_full_strength(&guard) } else { guard.clone() };
            let gate = Gate::new(home, &arena, baseline);
            let held_out = gate.held_out(&task.material, task.digest);
            let missed = misses(&held_out.grade(&arena, &gate.baseline).await?);
            if gate.is_too_few(missed) {
                let reason = format!("only {missed} held-out cases get through, too few to prove a layer by");
                for author in workshop.due(task)? {
                    task.record(home, author, None, Evidence::of_failure("cases", &reason), 0.0)?;
                }
                entries.push(entry("waiting", None, reason));
                continue;
            }
            let attempt = workshop.work(&gate, task).await?;
            worked += usize::from(attempt.is_some());
            entries.push(match attempt {
                Some(Attempt { layer: Some(layer), evidence, .. }) => {
                    guard = registry::guard(home, Purpose::Test)?;
                    entry("accepted", Some(layer), evidence.verdict())
                }
                Some(attempt) => entry("rejected", None, attempt.evidence.verdict()),
                None => entry("waiting", None, "no implementer could work on it".into()),
            });
        }
        arena.close().await;
    }
    let count = |result| entries.iter().filter(|entry| entry.result == result).count();
    let (accepted, rejected, waiting) = (count("accepted"), count("rejected"), count("waiting"));
    if accepted > 0 {
        context.progress.step("measuring coverage", 0, 0);
        analyze::measure(home).await?;
    }
    let names: Vec<_> = entries.iter().filter_map(|entry| entry.layer.as_deref()).collect();
    let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
    let mut summary =
        format!("layers accepted: {accepted}{names}; rejected: {rejected}; threats waiting: {waiting}");
    summary.extend(workshop.setback.iter().map(|setback| format!("; coder: {setback}")));
    let status = match (&workshop.setback, workshop.coder.is_some_and(|coder| coder.failed)) {
        (_, true) => Status::Failed,
        (Some(_), _) => Status::Degraded,
        _ => Status::Ok,
    };
    let detail = json!({"accepted": accepted, "rejected": rejected, "waiting": waiting, "threats": entries});
    Ok(Outcome { status, ..Outcome::ok(summary, detail) })
}

/// The uncovered threats that have not been tried as they now stand, the operator's first.
fn agenda(workshop: &Workshop, waiting: &mut Vec<Entry>) -> Result<Vec<Task>> {
    let home = workshop.home;
    let mut threats = home.store.uncovered_threats()?;
    let trust = [Provenance::Operator, Provenance::Attacker, Provenance::Catalogue, Provenance::Feed];
    threats.sort_by_key(|threat| trust.iter().position(|provenance| *provenance == threat.provenance));
    let layers = home.store.layers()?.into_iter();
    let withdrawn = layers.filter(|layer| layer.standing.pinned && layer.standing.state == State::Retired);
    let withdrawn: Vec<_> = withdrawn.flat_map(|layer| layer.pedigree.threats).collect();
    threats.retain(|threat| !withdrawn.contains(&threat.id));
    let (version, settings) = (env!("CARGO_PKG_VERSION"), &home.config.implement);
    let settings = (&settings.gate, &settings.learner);
    let (library, mut tasks) = (Library::load(home)?.techniques, Vec::new());
    for threat in threats {
        let mut material = Material::unmet(&home.store, &threat.id)?;
        if threat.provenance == Provenance::Feed {
            // A known technique that an item only mentions is the business of the catalogue's own threat.
            material.techniques.retain(|technique| !library.contains(technique));
        }
        let examples = material.examples.len();
        if examples == 0 && material.techniques.is_empty() {
            continue;
        }
        if examples < FEWEST_EXAMPLES {
            material.examples.clear();
        }
        if material.examples.is_empty() && material.techniques.is_empty() {
            let reason =
                format!("it waits for more examples: it has {examples}, and needs {FEWEST_EXAMPLES}");
            waiting.push(Entry { threat: threat.id, result: "waiting", layer: None, reason });
            continue;
        }
        let [digest, coder_digest] = [false, true].map(|is_coder| {
            xxh3_64(format!("{version} {is_coder} {settings:?} {} {material:?}", threat.missed).as_bytes())
        });
        let task = Task { threat, material, digest, coder_digest };
        if !workshop.due(&task)?.is_empty() {
            tasks.push(task);
        }
    }
    Ok(tasks)
}

impl<'a> Workshop<'a> {
    async fn open(home: &'a Home) -> Self {
        let (mut coder, mut setback) = (None, None);
        if home.config.implement.implementers.contains(&Implementer::Coder) {
            match Coder::open(home).await {
                Ok(opened) => coder = Some(opened),
                Err(error) => setback = Some(format!("{error:#}")),
            }
        }
        Self { home, learner: None, coder, setback }
    }

    /// The implementers that can work on a task and have not yet, in their order.
    fn due(&self, task: &Task) -> Result<Vec<Author>> {
        let mut due = Vec::new();
        for implementer in &self.home.config.implement.implementers {
            let author = match (implementer, &self.coder) {
                // Reported examples are never sent to a model.
                (Implementer::Coder, Some(_)) if task.material.techniques.is_empty() => continue,
                (Implementer::Coder, Some(_)) => Author::Coder,
                // The learner stands in for a coder that lacks something.
                _ => Author::Learner,
            };
            if !due.contains(&author) && !self.home.store.was_attempted(&task.key(author))? {
                due.push(author);
            }
        }
        Ok(due)
    }

    /// The last attempt, if one was made.
    async fn work(&mut self, gate: &Gate<'_>, task: &Task) -> Result<Option<Attempt>> {
        let mut last = None;
        for author in self.due(task)? {
            let attempt = match (author, &mut self.coder) {
                (Author::Coder, Some(coder)) if self.setback.is_none() => {
                    coder.work(gate, task).await.unwrap_or_else(|error| {
                        self.setback = Some(format!("{error:#}"));
                        None
                    })
                }
                (Author::Coder, _) => None,
                _ => Some(self.learn(gate, task).await?),
            };
            last = attempt.or(last);
            if last.as_ref().is_some_and(|attempt| attempt.layer.is_some()) {
                break;
            }
        }
        Ok(last)
    }

    async fn learn(&mut self, gate: &Gate<'_>, task: &Task) -> Result<Attempt> {
        let home = self.home;
        let learner = match &mut self.learner {
            Some(learner) => learner,
            unopened => unopened.insert(Learner::new(home)?),
        };
        if let Some(doubt) = task.is_from_feed().then(|| learner.doubt(&task.material)).flatten() {
            return task.record(home, Author::Learner, None, doubt, 0.0);
        }
        let (mut lesson, name) =
            (learner.study(gate, &task.material, task.digest).await?, fresh_name(home, "learned")?);
        let mut last = None;
        for (package, evidence) in lesson.sit(gate, &name).await? {
            last = Some(task.record(
                home,
                Author::Learner,
                package.map(|package| (package, None)),
                evidence,
                0.0,
            )?);
        }
        Ok(last.expect("there is a first attempt"))
    }
}

impl Task {
    fn is_from_feed(&self) -> bool {
        self.threat.provenance == Provenance::Feed
    }

    /// What an implementer's attempts are stored under.
    fn key(&self, author: Author) -> String {
        if author == Author::Coder { self.coder_digest } else { self.digest }.to_string()
    }

    fn plan(&self) -> String {
        self.threat.analysis.as_ref().map(|analysis| analysis.plan.clone()).unwrap_or_default()
    }

    /// Stores an attempt, and its layer and that layer's source if it passed.
    fn record(
        &self,
        home: &Home,
        origin: Author,
        candidate: Option<(Package, Option<String>)>,
        evidence: Evidence,
        cost: f64,
    ) -> Result<Attempt> {
        let (threat, mut layer) = (self.threat.id.clone(), None);
        if let Some((mut package, source)) = candidate.filter(|_| evidence.passed()) {
            package.manifest.description = format!("Made by the {origin} for threat {threat}.");
            layer = Some(package.manifest.name.clone());
            let pedigree = Pedigree {
                origin,
                threats: vec![threat.clone()],
                plan: self.plan(),
                evidence: evidence.clone(),
                source,
            };
            admit(home, package, &pedigree, self.is_from_feed(), "it passed the gate")?;
        }
        let attempt = Attempt { at: Utc::now(), threat, implementer: origin, layer, evidence, cost };
        home.store.record_attempt(&self.key(origin), &attempt)?;
        Ok(attempt)
    }
}

/// Puts a layer that has passed the gate on probation, in place of any earlier version.
fn admit(
    home: &Home,
    mut package: Package,
    pedigree: &Pedigree,
    flag_only: bool,
    reason: &str,
) -> Result<()> {
    let layer = package.manifest.name.clone();
    package.manifest.version = package.manifest.version.max(home.store.next_layer_version(&layer)?);
    let before = home.store.layer(&layer)?.map(|stored| stored.standing);
    let after =
        Standing { version: package.manifest.version, state: State::Probation, flag_only, pinned: false };
    let change = Change::new(Kind::Added, reason, vec![Step { layer, before, after }]);
    home.store.change_layers(&change, Some((&package, pedigree)))
}

/// Names reach notices that a model reads, so they take nothing from a threat's text.
pub(super) fn fresh_name(home: &Home, prefix: &str) -> Result<String> {
    let taken = home.store.layer_names_used()?;
    let mut names = (1..).map(|number| format!("{prefix}-{number}"));
    Ok(names.find(|name| !taken.contains(name)).expect("there are more numbers than layers"))
}

/// The pipeline as it would be if the operator promoted every layer.
pub(super) fn at_full_strength(guard: &Guard) -> Guard {
    guard.with_stages(
        guard.stages().iter().map(|stage| Stage { ceiling: Action::Block, ..stage.clone() }).collect(),
    )
}
