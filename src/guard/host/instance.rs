//! One running copy of a layer, under fuel, memory and time limits that grow with its input.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::component::Linker;
use wasmtime::{ResourceLimiter, Result, Store, ensure};

use super::bindings::{Layer as Exports, LayerPre};
use super::counters::Windows;
use super::patterns::Compiled;
use super::runtime::ENGINE;
use super::{Context, Runtime, Shared, State, Subject, link, wit};
use crate::guard::Package;

const FUEL_TO_START: u64 = 1_000_000_000;
const FUEL_PER_CALL: u64 = 50_000_000;
const FUEL_PER_BYTE: u64 = 5_000;
const MEMORY: usize = 64 << 20;
const MEMORY_PER_BYTE: usize = 32;
/// WASM memory never shrinks, so an instance that has grown past this is not kept.
const MEMORY_KEPT_WARM: usize = 12 << 20;
/// A backstop for host work that costs more than it is charged, such as a quadratic search.
const TIME_PER_CALL: Duration = Duration::from_secs(30);

/// A compiled component, linked to the host interfaces that it is granted and no others.
pub struct Template {
    linked: LayerPre<State>,
    shared: Arc<Shared>,
}

impl Template {
    pub fn new(runtime: &Runtime, package: &Package) -> Result<Self> {
        let mut linker = Linker::new(&ENGINE);
        linker.allow_shadowing(true);
        for grant in &package.manifest.grants {
            link(&mut linker, *grant)?;
        }
        let component = runtime.compile(&package.component)?;
        let counters = Windows::new(&package.manifest.name, runtime.counters.clone());
        let shared =
            Arc::new(Shared { secret: runtime.secret.clone(), patterns: Compiled::default(), counters });
        Ok(Self { linked: LayerPre::new(linker.instantiate_pre(&component)?)?, shared })
    }

    pub fn start(&self, setup: &wit::Setup) -> Result<Result<Instance, wit::SettingError>> {
        let state = State {
            subject: None,
            context: None,
            work_left: FUEL_TO_START,
            deadline: Instant::now() + TIME_PER_CALL,
            memory: MemoryLimit { used: 0, limit: MEMORY },
            patterns: Vec::new(),
            shared: self.shared.clone(),
        };
        let mut store = Store::new(&ENGINE, state);
        store.limiter(|state| &mut state.memory);
        store.set_fuel(FUEL_TO_START)?;
        let exports = self.linked.instantiate(&mut store)?;
        Ok(exports.call_configure(&mut store, setup)?.map(|()| Instance { store, exports }))
    }
}

pub struct Instance {
    store: Store<State>,
    exports: Exports,
}

impl Instance {
    /// The layer's judgement, and the fuel and host work that it took.
    pub fn inspect(
        &mut self,
        subject: &Arc<Subject>,
        context: Option<&Arc<Context>>,
    ) -> Result<(wit::Judgement, u64)> {
        let bytes = subject.segment.text.len() + context.map_or(0, |context| context.bytes());
        let budget = FUEL_PER_CALL + FUEL_PER_BYTE * bytes as u64;
        self.store.set_fuel(budget)?;
        let state = self.store.data_mut();
        state.subject = Some(subject.clone());
        state.context = context.cloned();
        state.work_left = budget;
        state.deadline = Instant::now() + TIME_PER_CALL;
        state.memory.limit = MEMORY + MEMORY_PER_BYTE * bytes;

        let judgement = self.exports.call_inspect(&mut self.store, &subject.segment)?;

        let fuel_left = self.store.get_fuel()?;
        let state = self.store.data_mut();
        (state.subject, state.context) = (None, None);
        Ok((judgement, 2 * budget - fuel_left - state.work_left))
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.store.data().memory.used <= MEMORY_KEPT_WARM
    }
}

/// Counts all of an instance's memories and tables together.
pub(super) struct MemoryLimit {
    used: usize,
    limit: usize,
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.used = self.used.saturating_add(desired - current);
        ensure!(self.used <= self.limit, "it asked for more than {} MB of memory", self.limit >> 20);
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory_growing(0, (desired - current).saturating_mul(size_of::<usize>()), None)
    }

    fn memories(&self) -> usize {
        4
    }
}
