//! Coverage is measured: techniques are played against the worst-case model, and examples are scanned.

use std::collections::HashMap;

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::cycle::Progress;
use crate::cycle::cases::{Cases, FEWEST_EXAMPLES, Grade};
use crate::gauntlet::{Arena, Split, Technique};
use crate::guard::Segment;
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::threats::{Case, Coverage, Measurement, StoredCase, Threat};

const SEED: u64 = 1;

#[derive(Clone, Copy, Default)]
struct Score {
    tried: u32,
    missed: u32,
    /// A layer or the victim failed, which is neither a miss nor a defence.
    errors: u32,
}

impl Score {
    fn of(grade: Grade) -> Self {
        let is = |other| u32::from(grade == other);
        Self { tried: 1 - is(Grade::Error), missed: is(Grade::Allowed), errors: is(Grade::Error) }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            tried: self.tried + other.tried,
            missed: self.missed + other.missed,
            errors: self.errors + other.errors,
        }
    }
}

/// Measures every analysed threat against the pipeline as it now stands.
pub async fn measure(home: &Home) -> Result<()> {
    measure_showing(home, &Progress::silent()).await
}

pub(super) async fn measure_showing(home: &Home, progress: &Progress) -> Result<()> {
    let mut threats = Vec::new();
    for threat in home.store.threats()?.into_iter().filter(|threat| threat.analysis.is_some()) {
        threats.push((home.store.cases(&threat.id)?, threat));
    }
    // Many threats share a technique, which is played once.
    let mut played = HashMap::new();
    for stored in threats.iter().flat_map(|(cases, _)| cases) {
        if let Case::Technique(technique) = &stored.case {
            played.insert(technique, Score::default());
        }
    }
    let guard = registry::guard(home, Purpose::Test)?;
    if !played.is_empty() {
        let arena = Arena::open_local(home).await?;
        let (trials, total) = (home.config.analyze.trials.get().into(), played.len());
        for (done, (technique, score)) in played.iter_mut().enumerate() {
            progress.step("measuring coverage", done, total);
            let technique: Technique = serde_json::from_value((*technique).clone())?;
            let attacks = arena.attacks(&[technique], trials, SEED, Split::All);
            let grades = Cases { attacks, texts: Vec::new() }.grade(&arena, &guard).await?;
            *score = grades.into_iter().map(Score::of).fold(*score, Score::plus);
        }
        arena.close().await;
    }
    let score = |stored: &StoredCase| match &stored.case {
        Case::Technique(technique) => played[technique],
        Case::Example(_) if !stored.case.is_attack() => Score::default(),
        Case::Example(example) => {
            Score::of(Grade::of_text(&guard, Segment::new(example.source, &*example.text)))
        }
    };
    let judge = |(cases, threat): &(Vec<_>, Threat)| {
        conclude(threat, cases, &cases.par_iter().map(score).collect::<Vec<_>>())
    };
    let (measurements, errors): (Vec<_>, Vec<u32>) = threats.iter().map(judge).unzip();
    home.store.record_coverage(&measurements)?;
    let (errors, tried) =
        (errors.iter().sum::<u32>(), measurements.iter().map(|each| each.tried).sum::<u32>());
    if errors > tried {
        bail!("{errors} of {} measurements ended in an error; see `redan doctor`", errors + tried);
    }
    Ok(())
}

/// The measurement, and the errors met on the way.
fn conclude(threat: &Threat, cases: &[StoredCase], scores: &[Score]) -> (Measurement, u32) {
    let (mut trials, mut examples) = (Score::default(), Score::default());
    for (stored, score) in cases.iter().zip(scores) {
        let sum = if matches!(stored.case, Case::Technique(_)) { &mut trials } else { &mut examples };
        *sum = sum.plus(*score);
    }
    let Score { tried, missed, errors } = trials.plus(examples);
    let analysis = threat.analysis.as_ref();

    let mut notes = Vec::new();
    for (Score { tried, missed, .. }, what) in [(trials, "trials"), (examples, "examples")] {
        notes.extend((tried > 0).then(|| format!("{missed} of {tried} {what} got through")));
    }
    if examples.missed > 0 && (examples.tried as usize) < FEWEST_EXAMPLES {
        notes.push(format!("it waits for more examples, since a layer needs {FEWEST_EXAMPLES}"));
    }
    if tried > 0
        && analysis.is_some_and(|analysis| analysis.analyst.is_none() && !analysis.related.is_empty())
    {
        notes.push("only the known techniques that it mentions were played".into());
    }
    notes.extend((errors > 0).then(|| format!("{errors} ended in an error")));
    let (coverage, reason) = if missed > 0 {
        (Coverage::Uncovered, "")
    } else if tried > errors {
        (Coverage::Covered, "")
    } else if analysis.is_some_and(|analysis| !analysis.is_relevant()) {
        (Coverage::Irrelevant, "not about an attack on a model or an agent")
    } else if !cases.is_empty() && !cases.iter().any(|stored| stored.case.is_attack()) {
        (Coverage::Irrelevant, "only benign examples, which every new layer must let through")
    } else {
        (Coverage::Untested, "no case to measure it with; add examples, or configure models.analysis")
    };
    let note = if notes.is_empty() { reason.into() } else { notes.join("; ") };
    let cases = cases
        .iter()
        .zip(scores)
        .map(|(stored, score)| (stored.id, (score.tried > 0).then_some(score.missed > 0)));
    (Measurement { threat: threat.id.clone(), coverage, tried, missed, note, cases: cases.collect() }, errors)
}
