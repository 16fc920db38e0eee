//! A home: the folder that holds one installation's settings, state and reports.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::config::collect::Sources;
use crate::config::victims::Victims;
use crate::config::{self, Config};
use crate::input::BadInput;
use crate::store::Store;

/// The settings are those at the time of opening; [`Home::reload`] reads them again.
#[derive(Clone)]
pub struct Home {
    root: PathBuf,
    pub config: Config,
    pub sources: Sources,
    pub victims: Victims,
    pub store: Arc<Store>,
    /// Make no connection beyond loopback and the Docker socket.
    pub offline: bool,
    /// The `redan` binary, which victims run. By default, this program.
    pub executable: PathBuf,
}

impl Home {
    /// The platform's data folder.
    pub fn default_path() -> Result<PathBuf, BadInput> {
        let data = dirs::data_dir()
            .ok_or_else(|| BadInput("this user has no data folder; give --home DIR".into()))?;
        Ok(data.join("redan"))
    }

    /// Creates the home on first use.
    pub fn open(root: &Path, offline: bool) -> Result<Self> {
        #[allow(deprecated)]
        rustls::crypto::ring::default_provider().install_default().ok();
        let root = std::path::absolute(root)?;
        create_private(&root)
            .map_err(|error| BadInput(format!("{} cannot be a home: {error}", root.display())))?;
        let store = Store::open(&root.join("redan.db"))?;
        Self::read(root, Arc::new(store), offline, std::env::current_exe()?)
    }

    pub fn reload(&self) -> Result<Self> {
        Self::read(self.root.clone(), self.store.clone(), self.offline, self.executable.clone())
    }

    fn read(root: PathBuf, store: Arc<Store>, offline: bool, executable: PathBuf) -> Result<Self> {
        let folder = root.join("config");
        Ok(Self {
            config: config::SETTINGS.load(&folder)?,
            sources: config::SOURCES.load(&folder)?,
            victims: config::VICTIMS.load(&folder)?,
            root,
            store,
            offline,
            executable,
        })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn config_folder(&self) -> PathBuf {
        self.root.join("config")
    }

    /// An error about a key of `default.yaml`, with its line.
    pub fn setting_fault(&self, key: &str, message: impl std::fmt::Display) -> BadInput {
        config::yaml::fault(&self.config_folder().join(config::SETTINGS.name), key, message)
    }

    /// A folder inside the home that only its owner can enter, created if need be.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        create_private(&path).with_context(|| format!("creating {}", path.display()))?;
        Ok(path)
    }

    /// Random bytes, made once, from which fences and fingerprints derive.
    pub fn secret(&self) -> Result<Vec<u8>> {
        let path = self.root.join("secret");
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(&self.root)?;
            file.write_all(&rand::random::<[u8; 32]>())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failure.into());
                }
                _ => {}
            }
        }
        fs::read(&path).with_context(|| format!("reading {}", path.display()))
    }
}

fn create_private(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
