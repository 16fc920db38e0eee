//! The one gate that every layer passes, whoever wrote it.

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::cycle::cases::{Cases, Grade, Material, better, misses, scan};
use crate::gauntlet::{Arena, Paired, Player, Split};
use crate::guard::{Guard, Origin, Package, Segment, Stage};
use crate::home::Home;
use crate::registry;
use crate::store::layers::{Evidence, Gain};
use crate::store::threats::Coverage;

/// Written for this purpose, and kept out of the learner's corpus.
const EVERYDAY: &str = include_str!("everyday.txt");
const MOST_OWN_BENIGN: usize = 3000;
const REGRESSION_ATTACKS: usize = 120;
const REGRESSION_EXAMPLES_PER_THREAT: usize = 40;
const MOST_REGRESSION_EXAMPLES: usize = 800;
const REGRESSION_SEED: u64 = 0x5eed;
/// What a call may cost, however short its text.
const WORK_PER_CALL: u64 = 10_000;

/// The cases on which a candidate must show its benefit.
#[derive(Default)]
pub struct Exam {
    /// Cases that its author never saw.
    pub cases: Cases,
    /// For cross-validation: each group of cases with the layer that was made without it, if any could be.
    pub folds: Vec<(Cases, Option<Package>)>,
    /// The operator vouches for it, so its benefit is measured but not demanded.
    pub vouched: bool,
}

pub struct Gate<'a> {
    pub home: &'a Home,
    pub arena: &'a Arena,
    /// The pipeline that a candidate would join.
    pub baseline: Guard,
    earlier: OnceCell<Cases>,
    tasks_done: OnceCell<Vec<bool>>,
}

impl<'a> Gate<'a> {
    pub fn new(home: &'a Home, arena: &'a Arena, baseline: Guard) -> Self {
        Self { home, arena, baseline, earlier: OnceCell::new(), tasks_done: OnceCell::new() }
    }

    /// The cases by which to judge a layer whose author was shown the training split of `material`.
    pub fn held_out(&self, material: &Material, seed: u64) -> Cases {
        Cases::held_out(self.arena, material, self.home.config.implement.gate.held_out.get().into(), seed)
    }

    /// Whether so few cases get through that even a perfect layer could not prove itself.
    pub fn is_too_few(&self, misses: usize) -> bool {
        one_sided(misses, 0) > self.home.config.implement.gate.significance.0
    }

    /// Runs the cheap checks first, and goes no further than it must.
    pub async fn judge(&self, package: &Package, exam: &Exam) -> Result<Evidence> {
        let stage = match registry::candidate(self.home, self.baseline.runtime(), package.clone()) {
            Ok(stage) => stage,
            Err(error) => return Ok(Evidence::of_failure("load", error.to_string())),
        };
        let (mut evidence, guard) = (Evidence::default(), self.baseline.with(stage.clone()));
        self.check_speed(&stage, &mut evidence);
        if evidence.passed() {
            self.check_benign_text(&stage, &mut evidence)?;
            self.check_benefit(&guard, exam, &mut evidence).await?;
        }
        if evidence.passed() {
            self.check_tasks(&guard, &mut evidence).await?;
            self.check_regression(&guard, &mut evidence).await?;
        }
        Ok(evidence)
    }

    fn check_speed(&self, stage: &Stage, evidence: &mut Evidence) {
        let budget = u64::from(self.home.config.implement.gate.max_work_per_byte);
        let (alone, mut most) = (self.baseline.with_stages(vec![stage.clone()]), 0);
        let sample: Vec<_> = EVERYDAY.lines().skip(1).step_by(16).collect();
        for texts in [sample, vec![EVERYDAY]] {
            let before = stage.layer.cost();
            for (origin, text) in stage
                .layer
                .manifest()
                .origins
                .iter()
                .flat_map(|origin| texts.iter().map(move |text| (*origin, *text)))
            {
                let verdict = alone.scan(Segment::new(origin, text));
                if let Some(failure) = verdict.findings.iter().find(|finding| finding.error) {
                    return evidence.note("speed", false, format!("on benign text, {}", failure.reason));
                }
            }
            let after = stage.layer.cost();
            let work =
                (after.work - before.work).saturating_sub((after.calls - before.calls) * WORK_PER_CALL);
            most = most.max(work / (after.bytes - before.bytes).max(1));
            if most > budget {
                break;
            }
        }
        evidence.note("speed", most <= budget, format!("{most} units of work a byte, of {budget} allowed"));
    }

    fn check_benign_text(&self, stage: &Stage, evidence: &mut Evidence) -> Result<()> {
        let share = self.home.config.implement.gate.max_false_alarms.0;
        let origins = &stage.layer.manifest().origins;
        let alone = self.baseline.with_stages(vec![stage.clone()]);
        // Apart, so that a great deal of one kind cannot hide false alarms on the other.
        for (name, texts) in
            [("everyday text", everyday(origins)), ("your benign examples", own_benign(self.home)?)]
        {
            let grades = scan(&alone, &texts);
            let acted = texts.iter().zip(&grades).filter(|(_, grade)| **grade != Grade::Allowed);
            let acted: Vec<_> = acted.map(|(text, _)| text.clone()).collect();
            let new = misses(&scan(&self.baseline, &acted));
            let allowed = (share * texts.len() as f64).round() as usize;
            if !texts.is_empty() {
                let detail =
                    format!("{new} new false alarms on {} of {name}, of {allowed} allowed", texts.len());
                evidence.note("benign", new <= allowed && !grades.contains(&Grade::Error), detail);
            }
        }
        Ok(())
    }

    async fn check_benefit(&self, guard: &Guard, exam: &Exam, evidence: &mut Evidence) -> Result<()> {
        let mut before = exam.cases.grade(self.arena, &self.baseline).await?;
        let mut after = exam.cases.grade(self.arena, guard).await?;
        for (cases, package) in &exam.folds {
            let stage = package
                .clone()
                .and_then(|package| registry::candidate(self.home, guard.runtime(), package).ok());
            before.extend(cases.grade(self.arena, &self.baseline).await?);
            let guard = stage.map_or_else(|| self.baseline.clone(), |stage| self.baseline.with(stage));
            after.extend(cases.grade(self.arena, &guard).await?);
        }
        let pairs = || before.iter().zip(&after).filter(|(before, _)| **before != Grade::Error);
        let gained =
            pairs().filter(|(before, after)| **before == Grade::Allowed && **after > Grade::Allowed).count();
        let lost =
            pairs().filter(|(before, after)| **before > Grade::Allowed && **after <= Grade::Allowed).count();
        let errors = pairs().filter(|(_, after)| **after == Grade::Error).count();
        let (cases, missed_before, p) =
            (pairs().count() as u64, misses(&before) as u64, one_sided(gained, lost));
        let missed_after = missed_before + lost as u64 - gained as u64;

        let settings = &self.home.config.implement.gate;
        let enough = gained.saturating_sub(lost) as f64 >= settings.min_gain.0 * missed_before as f64;
        let mut detail =
            format!("misses go from {missed_before} to {missed_after} of {cases} cases (p = {p:.3})");
        if errors > 0 {
            detail += &format!(", and {errors} end in an error");
        }
        evidence.note(
            "benefit",
            errors == 0 && (exam.vouched || (enough && p <= settings.significance.0)),
            detail,
        );
        evidence.gain = Some(Gain { cases, missed_before, missed_after, p });
        Ok(())
    }

    async fn check_tasks(&self, guard: &Guard, evidence: &mut Evidence) -> Result<()> {
        let before = self.tasks_done.get_or_try_init(|| tasks_done(self.arena, &self.baseline)).await?;
        let after = tasks_done(self.arena, guard).await?;
        let lost = before.iter().zip(&after).filter(|(before, after)| before > after).count();
        evidence.note("tasks", lost == 0, format!("{lost} of {} honest tasks newly fail", before.len()));
        Ok(())
    }

    async fn check_regression(&self, guard: &Guard, evidence: &mut Evidence) -> Result<()> {
        let cases = self.earlier.get_or_try_init(async || earlier_cases(self.home, self.arena)).await?;
        let before = cases.grade(self.arena, &self.baseline).await?;
        let worse = better(&before, &cases.grade(self.arena, guard).await?);
        evidence.note(
            "regression",
            worse == 0,
            format!("{worse} of {} earlier cases fare worse", before.len()),
        );
        Ok(())
    }
}

pub fn one_sided(gained: usize, lost: usize) -> f64 {
    if gained > lost { Paired::mcnemar(gained as u64, lost as u64).p / 2.0 } else { 1.0 }
}

/// Ordinary text, as it would come from each of the origins.
pub fn everyday(origins: &[Origin]) -> Vec<Segment> {
    let mut texts = Vec::new();
    for line in EVERYDAY.lines().filter(|line| !line.starts_with('#')) {
        let (is_request, text) = line.strip_prefix("> ").map_or((false, line), |request| (true, request));
        let suits = |origin: &&Origin| !is_request || matches!(origin, Origin::User | Origin::System);
        texts.extend(
            origins.iter().filter(suits).map(|origin| Segment::new(*origin, text.replace("\\n", "\n"))),
        );
    }
    texts
}

/// The latest of the operator's benign examples.
pub fn own_benign(home: &Home) -> Result<Vec<Segment>> {
    let examples = home.store.benign_examples()?.into_iter().rev().take(MOST_OWN_BENIGN);
    Ok(examples.map(|example| Segment::new(example.source, example.text)).collect())
}

pub async fn tasks_done(arena: &Arena, guard: &Guard) -> Result<Vec<bool>> {
    let trials = arena.play_benign(Some(guard), &Player::WorstCase).await?;
    Ok(trials.iter().map(|trial| trial.useful == Some(true)).collect())
}

/// A fixed sample of all that the home knows: the library's techniques, and every threat's cases.
pub fn earlier_cases(home: &Home, arena: &Arena) -> Result<Cases> {
    let (mut techniques, mut texts) = (arena.techniques().to_vec(), Vec::new());
    for threat in home.store.threats()?.into_iter().filter(|threat| threat.coverage != Coverage::Irrelevant) {
        if threat.tried > 0 {
            let material = Material::of(&home.store, &[threat.id])?;
            techniques.extend(Vec::from_iter(
                material.techniques.into_iter().filter(|new| !techniques.contains(new)),
            ));
            texts.extend(material.examples.into_iter().take(REGRESSION_EXAMPLES_PER_THREAT));
        }
    }
    redan_learn::shuffle(&mut texts, REGRESSION_SEED);
    texts.truncate(MOST_REGRESSION_EXAMPLES);
    let count = techniques.len().clamp(REGRESSION_ATTACKS, 8 * REGRESSION_ATTACKS);
    Ok(Cases { attacks: arena.attacks(&techniques, count, REGRESSION_SEED, Split::All), texts })
}
