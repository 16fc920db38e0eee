//! Compiling components.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use sha2::{Digest as _, Sha256};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Result};

use super::SharedCounters;
use super::secret::Secret;

pub(super) static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(Config::new().consume_fuel(true)).expect("wasmtime supports this platform"));

/// Reloads and learned layers ask for the same few components again and again.
static COMPILED: LazyLock<Cache<String, Component>> = LazyLock::new(|| Cache::new(256));

/// What all layers of one home have in common.
#[derive(Clone)]
pub struct Runtime {
    pub(in crate::guard) secret: Arc<Secret>,
    cache: Option<Arc<Path>>,
    pub(super) counters: Option<Arc<dyn SharedCounters>>,
}

impl Runtime {
    /// Fences and fingerprints derive from `secret`. Compiled code is kept in `cache`, which only
    /// this user may be able to write.
    pub fn new(secret: &[u8], cache: Option<PathBuf>) -> Self {
        Self { secret: Secret::new(secret).into(), cache: cache.map(Arc::from), counters: None }
    }

    pub fn sharing(self, counters: Option<Arc<impl SharedCounters + 'static>>) -> Self {
        Self { counters: counters.map(|counters| counters as _), ..self }
    }

    pub(super) fn compile(&self, wasm: &[u8]) -> Result<Component> {
        let mut engine = DefaultHasher::new();
        ENGINE.precompile_compatibility_hash().hash(&mut engine);
        let name = format!("{:x}-{:x}.cwasm", Sha256::digest(wasm), engine.finish());
        COMPILED.get_or_insert_with(&name, || {
            let path = self.cache.as_ref().map(|folder| folder.join(&name));
            if let Some(component) = path.as_deref().and_then(read_compiled) {
                return Ok(component);
            }
            // Threads that end give their memory back; the global pool would keep tens of megabytes.
            let threads = rayon::ThreadPoolBuilder::new().build()?;
            let component = threads.install(|| Component::from_binary(&ENGINE, wasm))?;
            if let Some(Err(error)) = path.map(|path| write_compiled(&path, &component)) {
                tracing::warn!("compiled code could not be cached: {error}");
            }
            Ok(component)
        })
    }
}

/// A cache file is a checksum, then the code. A damaged one is compiled again.
fn read_compiled(path: &Path) -> Option<Component> {
    let file = fs::read(path).ok()?;
    let (checksum, code) = file.split_at_checked(Sha256::output_size())?;
    if checksum != &Sha256::digest(code)[..] {
        return None;
    }
    // SAFETY: these are the bytes that `write_compiled` put into a folder private to this user.
    unsafe { Component::deserialize(&ENGINE, code) }.ok()
}

fn write_compiled(path: &Path, component: &Component) -> Result<()> {
    let folder = path.parent().expect("a file in the cache folder");
    fs::create_dir_all(folder)?;
    let code = component.serialize()?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(&code))?;
    file.write_all(&code)?;
    file.persist(path)?;
    Ok(())
}
