//! The wasmtime side of the WIT world: compiling, instances, limits and host functions.

mod conversation;
mod counters;
mod instance;
mod patterns;
mod runtime;
mod secret;
mod text;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use redan_text::Analysis;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Result, ensure, format_err};

pub(super) use self::bindings::redan::layer::types as wit;
use self::bindings::redan::layer::{self as interfaces, seal};
pub(super) use self::conversation::{Context, Entry};
pub use self::counters::SharedCounters;
pub(super) use self::instance::{Instance, Template};
pub use self::runtime::Runtime;
pub(super) use self::secret::Digest;
use self::secret::Secret;
use super::{Grant, Origin};

mod bindings {
    wasmtime::component::bindgen!({ path: "layers/wit", imports: { default: trappable } });
}

/// The segment being judged. All layers share it, so it is analysed at most once.
pub(super) struct Subject {
    pub segment: wit::Segment,
    origin: Origin,
    analysis: OnceLock<Analysis>,
}

impl Subject {
    pub fn new(origin: Origin, tool: &str, text: &str, partial: bool) -> Arc<Self> {
        let segment = wit::Segment { origin: origin.into(), tool: tool.into(), text: text.into(), partial };
        Arc::new(Self { segment, origin, analysis: OnceLock::new() })
    }

    fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::of(&self.segment.text))
    }
}

/// What host functions can reach.
struct State {
    // Of the current call.
    subject: Option<Arc<Subject>>,
    context: Option<Arc<Context>>,
    work_left: u64,
    deadline: Instant,
    // Of the instance.
    memory: instance::MemoryLimit,
    patterns: Vec<regex::Regex>,
    // Of the layer.
    shared: Arc<Shared>,
}

struct Shared {
    secret: Arc<Secret>,
    patterns: patterns::Compiled,
    counters: counters::Windows,
}

impl State {
    /// Fuel meters only WASM, so host functions account for their own work, in about the same unit.
    fn charge(&mut self, work: usize) -> Result<()> {
        const CALL: u64 = 200;
        let left = self.work_left.checked_sub(CALL + work as u64);
        self.work_left = left.ok_or_else(|| format_err!("it asked too much work of the host"))?;
        ensure!(Instant::now() < self.deadline, "it ran out of time");
        Ok(())
    }

    fn subject(&self) -> Result<Arc<Subject>> {
        self.subject.clone().ok_or_else(|| format_err!("it asked about a segment while starting"))
    }

    fn context(&self) -> Result<Arc<Context>> {
        self.context.clone().ok_or_else(|| format_err!("it asked about a conversation while starting"))
    }
}

fn link(linker: &mut Linker<State>, grant: Grant) -> Result<()> {
    type Host = HasSelf<State>;
    match grant {
        Grant::Conversation => interfaces::conversation::add_to_linker::<_, Host>(linker, |state| state),
        Grant::Counters => interfaces::counters::add_to_linker::<_, Host>(linker, |state| state),
        Grant::Patterns => interfaces::patterns::add_to_linker::<_, Host>(linker, |state| state),
        Grant::Seal => seal::add_to_linker::<_, Host>(linker, |state| state),
        Grant::Text => interfaces::text::add_to_linker::<_, Host>(linker, |state| state),
    }
}

impl seal::Host for State {
    fn token(&mut self) -> Result<String> {
        let subject = self.subject()?;
        let wit::Segment { tool, text, .. } = &subject.segment;
        self.charge(text.len())?;
        Ok(hex::encode(&self.shared.secret.lasting_digest(subject.origin, tool, text)[..6]))
    }
}

impl From<Origin> for wit::Origin {
    fn from(origin: Origin) -> Self {
        match origin {
            Origin::System => Self::System,
            Origin::User => Self::User,
            Origin::ToolDefinition => Self::ToolDefinition,
            Origin::ToolResult => Self::ToolResult,
            Origin::ModelText => Self::ModelText,
            Origin::ToolCall => Self::ToolCall,
        }
    }
}

impl From<std::ops::Range<usize>> for wit::Span {
    fn from(range: std::ops::Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}
