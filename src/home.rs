//! A home: the folder that holds one installation's settings, state and reports.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::cluster::Cluster;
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
    /// Set in a daemon or a replica that shares its state with others.
    pub cluster: Option<Arc<Cluster>>,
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
        let root = std::path::absolute(root)?;
        create_private(&root)
            .map_err(|error| BadInput(format!("{} cannot be a home: {error}", root.display())))?;
        let store = Arc::new(Store::open(&root.join("redan.db"))?);
        let (config, sources, victims) = read_settings(&root)?;
        Ok(Self {
            root,
            config,
            sources,
            victims,
            store,
            offline,
            executable: std::env::current_exe()?,
            cluster: None,
        })
    }

    pub fn reload(&self) -> Result<Self> {
        let (config, sources, victims) = read_settings(&self.root)?;
        Ok(Self { config, sources, victims, ..self.clone() })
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

    /// A file to lock. Whoever could read it could hold the lock too.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.root.join(name);
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        file.with_context(|| format!("opening {}", path.display()))
    }

    /// Random bytes, made once, from which fences and fingerprints derive.
    pub fn secret(&self) -> Result<Vec<u8>> {
        let path = self.root.join("secret");
        create_file(&path, rand::random::<[u8; 32]>())?;
        fs::read(&path).with_context(|| format!("reading {}", path.display()))
    }
}

/// Writes a file whole or not at all, for its owner alone.
pub fn replace_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let replaced = staged(path, contents.as_ref()).and_then(|file| Ok(file.persist(path)?));
    replaced.map(drop).with_context(|| format!("writing {}", path.display()))
}

/// As [`replace_file`], unless the file exists. Says whether it wrote.
pub fn create_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<bool> {
    if path.exists() {
        return Ok(false);
    }
    match staged(path, contents.as_ref()).and_then(|file| Ok(file.persist_noclobber(path)?)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true).with_context(|| format!("writing {}", path.display())),
    }
}

/// A finished temporary file beside `path`, ready to take its place.
pub fn staged(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn read_settings(root: &Path) -> Result<(Config, Sources, Victims), BadInput> {
    let folder = root.join("config");
    config::refuse_strays(root, &folder)?;
    Ok((config::SETTINGS.load(&folder)?, config::SOURCES.load(&folder)?, config::VICTIMS.load(&folder)?))
}

fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
