//! A loaded layer: warm instances, remembered judgements, and checks on what it answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::{Map, Value};

use super::host::{Context, Digest, Instance, Runtime, Subject, Template, wit};
use super::package::is_identifier;
use super::{Action, Example, Guard, Manifest, Package, Segment, Stage};

const REMEMBERED_BYTES: u64 = 4 << 20;
const MOST_IDLE_INSTANCES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// `key` is a path into the layer's own settings.
    #[error("layer {layer}: {key}: {message}")]
    Setting { layer: String, key: String, message: String },
    #[error("layer {layer} is refused: {reason}")]
    Refused { layer: String, reason: String },
}

/// What a layer starts with. The default suits any layer that is not built in.
#[derive(Clone, Default)]
pub struct Setup {
    pub settings: Map<String, Value>,
    /// Strings that must never leave. Only for built-in layers.
    pub protect: Vec<String>,
    /// A built-in layer may insert text, and explain itself in its own words.
    pub built_in: bool,
}

/// The work that a layer has done since it was loaded. Remembered judgements cost nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub calls: u64,
    pub bytes: u64,
    /// Fuel plus host work: the same on every machine.
    pub work: u64,
    pub time: Duration,
}

pub struct Layer {
    manifest: Manifest,
    hash: String,
    built_in: bool,
    template: Template,
    setup: wit::Setup,
    idle: Mutex<(Vec<Instance>, Cost)>,
    remembered: Cache<Digest, Arc<wit::Judgement>, JudgementSize>,
}

impl Layer {
    /// Compiles and starts a layer. One that is not built in must also pass its own examples.
    pub fn load(runtime: &Runtime, package: Package, setup: Setup) -> Result<Arc<Self>, LoadError> {
        let name = package.manifest.name.clone();
        let refused = |reason: String| LoadError::Refused { layer: name.escape_debug().to_string(), reason };
        if !is_identifier(&name) {
            return Err(refused("a name is at most 64 lower-case letters, digits and hyphens".into()));
        }
        let template = Template::new(runtime, &package).map_err(|error| refused(format!("{error:#}")))?;
        let (hash, built_in) = (package.hash(), setup.built_in);
        let setup = wit::Setup {
            settings: Value::from(setup.settings).to_string(),
            protect: setup.protect,
            data: package.data,
        };
        let first = template.start(&setup).map_err(|error| refused(explain(&error)))?;
        let first = first.map_err(|wit::SettingError { key, message }| LoadError::Setting {
            layer: name.clone(),
            key,
            message,
        })?;
        let layer = Arc::new(Self {
            manifest: package.manifest,
            hash,
            built_in,
            template,
            setup,
            idle: Mutex::new((vec![first], Cost::default())),
            remembered: Cache::with_weighter(4096, REMEMBERED_BYTES, JudgementSize),
        });
        if !built_in {
            layer.check_examples(runtime).map_err(refused)?;
        }
        Ok(layer)
    }

    /// Refuses a layer that gives one answer to everything.
    pub fn check_examples(self: &Arc<Self>, runtime: &Runtime) -> Result<(), String> {
        let guard = Guard::new(runtime.clone(), vec![Stage::new(self.clone())]);
        let examples = &self.manifest.examples;
        for (kind, examples, should_act) in [("good", &examples.good, false), ("bad", &examples.bad, true)] {
            if examples.is_empty() {
                return Err(format!("its manifest has no {kind} example"));
            }
            for (number, Example { origin, tool, text, after }) in (1..).zip(examples) {
                let verdict = guard.scan_after(after.clone(), Segment::of_tool(*origin, tool, text));
                if let Some(failure) = verdict.findings.iter().find(|finding| finding.error) {
                    return Err(format!("on {kind} example {number}, {}", failure.reason));
                }
                if (verdict.action != Action::Allow) != should_act {
                    let fault = if should_act { "lets through" } else { "acts on" };
                    return Err(format!("it {fault} its own {kind} example {number}"));
                }
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// See [`Package::hash`].
    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn is_built_in(&self) -> bool {
        self.built_in
    }

    pub fn cost(&self) -> Cost {
        self.idle().1
    }

    pub(super) fn recall_or(
        &self,
        digest: Digest,
        judge: impl FnOnce() -> Result<wit::Judgement, String>,
    ) -> Result<Arc<wit::Judgement>, String> {
        if let Some(remembered) = self.remembered.get(&digest) {
            return Ok(remembered);
        }
        judge().map(Arc::new).inspect(|new| self.remembered.insert(digest, new.clone()))
    }

    /// An error says how the layer failed. The instance is dropped then, since its state is suspect.
    pub(super) fn judge(
        &self,
        subject: &Arc<Subject>,
        context: Option<&Arc<Context>>,
    ) -> Result<wit::Judgement, String> {
        let warm = self.idle().0.pop();
        let mut instance = match warm {
            Some(instance) => instance,
            None => self
                .template
                .start(&self.setup)
                .map_err(|error| explain(&error))?
                .map_err(|_| "it did not start")?,
        };
        let started = Instant::now();
        let (mut judgement, work) = instance.inspect(subject, context).map_err(|error| explain(&error))?;
        let time = started.elapsed();
        self.vet(&mut judgement, &subject.segment.text)?;

        let (instances, cost) = &mut *self.idle();
        cost.calls += 1;
        cost.bytes += subject.segment.text.len() as u64;
        cost.work += work;
        cost.time += time;
        if instance.is_worth_keeping() && instances.len() < MOST_IDLE_INSTANCES {
            instances.push(instance);
        }
        Ok(judgement)
    }

    fn vet(&self, judgement: &mut wit::Judgement, text: &str) -> Result<(), &'static str> {
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        for finding in &mut judgement.findings {
            let span = finding.span.start as usize..finding.span.end as usize;
            require(text.get(span).is_some(), "it returned a span that is not in the text")?;
            require(is_identifier(&finding.rule), "it returned a malformed rule name")?;
            require((0.0..=1.0).contains(&finding.score), "it returned a score outside 0 to 1")?;
            if !self.built_in {
                finding.reason.clear();
            }
        }
        require(self.built_in || judgement.insertions.is_empty(), "it tried to insert text")?;
        let mut offsets = judgement.insertions.iter().map(|insertion| insertion.at).chain(judgement.settled);
        require(
            offsets.all(|at| text.is_char_boundary(at as usize)),
            "it returned an offset that is not in the text",
        )
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, (Vec<Instance>, Cost)> {
        self.idle.lock().expect("nothing panics under this lock")
    }
}

/// The cause alone: a backtrace would repeat names that the layer's author chose.
fn explain(error: &wasmtime::Error) -> String {
    match error.downcast_ref::<wasmtime::Trap>() {
        Some(wasmtime::Trap::OutOfFuel) => "it ran out of fuel".into(),
        Some(trap) => format!("it crashed ({trap})"),
        None => error.root_cause().to_string(),
    }
}

#[derive(Clone)]
struct JudgementSize;

impl Weighter<Digest, Arc<wit::Judgement>> for JudgementSize {
    fn weight(&self, _: &Digest, judgement: &Arc<wit::Judgement>) -> u64 {
        160 * (1 + judgement.findings.len() + judgement.insertions.len()) as u64
    }
}
