//! Compiles a layer's source, which nobody need trust, in a container with no network.
//!
//! The SDK is Redan's own code, pinned by a lock file, so Cargo builds it once on the host. The
//! layer is then one call of `rustc`: it has no manifest, build script or dependency of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::home::Home;
use crate::sandbox::{Sandbox, Spec};

const TARGET: &str = "wasm32-unknown-unknown";
const CRATES: [&str; 3] = ["redan_sdk", "serde", "serde_json"];
const TIME_LIMIT: Duration = Duration::from_secs(300);
const MOST_DIAGNOSTIC_BYTES: usize = 8000;

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../layers/", $path)))),*] };
}

/// The SDK and the WIT world, by their paths in a layer's folder.
pub const SDK: [(&str, &str); 6] = embedded!(
    "sdk/Cargo.toml",
    "sdk/src/lib.rs",
    "sdk/src/pattern.rs",
    "wit/conversation.wit",
    "wit/text.wit",
    "wit/world.wit"
);
pub const SOURCE: &str = "src/lib.rs";
pub const STARTER: &str = include_str!("../../../layers/starter/src/lib.rs");

/// Writes a Cargo workspace that holds the starter layer and the SDK.
pub fn write_workspace(folder: &Path) -> Result<()> {
    let shared = include_str!("../../../layers/Cargo.toml").split_once("resolver").expect("a workspace").1;
    let package = include_str!("../../../layers/starter/Cargo.toml");
    let manifest = format!("{package}\n[workspace]\nresolver{shared}");
    let cargo = embedded!("Cargo.lock", ".cargo/config.toml");
    write_files(folder, SDK.into_iter().chain(cargo).chain([("Cargo.toml", &*manifest), (SOURCE, STARTER)]))
}

/// Leaves alone a file that is already right, so that Cargo does not build it again.
pub fn write_files<'a>(folder: &Path, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    for (name, text) in files {
        let path = folder.join(name);
        if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            fs::create_dir_all(path.parent().expect("a file in a folder"))?;
            fs::write(&path, text).with_context(|| format!("writing {}", path.display()))?;
        }
    }
    Ok(())
}

/// The folder of a Rust toolchain that can build layers.
pub fn toolchain(home: &Home) -> Result<PathBuf> {
    let named = home
        .config
        .implement
        .toolchain
        .clone()
        .or_else(|| std::env::var_os("WASM_TOOLCHAIN").map(PathBuf::from));
    let folder = named.filter(|folder| !folder.as_os_str().is_empty()).or_else(|| {
        let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().ok()?.stdout;
        Some(String::from_utf8(sysroot).ok()?.trim().into())
    });
    let found = folder.filter(|folder| folder.join("lib/rustlib").join(TARGET).is_dir());
    let advice = || {
        format!(
            "no Rust toolchain has the {TARGET} target: run `rustup target add {TARGET}`, or set implement.toolchain"
        )
    };
    Ok(found.with_context(advice)?.canonicalize()?)
}

pub struct Compiler {
    sandbox: Sandbox,
    spec: Spec,
}

impl Compiler {
    /// The first call in a home takes a minute or two.
    pub async fn open(home: &Home) -> Result<Self> {
        let (toolchain, sandbox) = (toolchain(home)?, Sandbox::connect(home.path()).await?);
        let folder = home.folder("cache")?.canonicalize()?.join("sdk");
        let libraries = build_sdk(&toolchain, &folder, home.offline).await?;
        let (rustc, target) = (toolchain.join("bin/rustc"), folder.join("target"));
        let image = sandbox
            .assemble_around(&[&rustc, "/bin/sh".as_ref(), "/bin/cat".as_ref()], Some(&toolchain))
            .await?;

        let options = "--edition 2024 --crate-type cdylib --crate-name layer -Copt-level=3 -Clto -Cpanic=abort \
            -Cstrip=symbols -Clinker=wasm-component-ld -Ctarget-feature=+simd128 -Clink-arg=-zstack-size=262144";
        let script =
            format!("\"$@\" {options} --target {TARGET} {SOURCE} -o /tmp/layer.wasm && cat /tmp/layer.wasm");
        let mut spec = Spec::new(image, ["sh", "-c", &script, "sh", &rustc.to_string_lossy()]);
        for built in [target.join("release/deps"), target.join(TARGET).join("release/deps")] {
            spec.command.push(format!("-Ldependency={}", built.display()));
        }
        spec.command.extend(libraries.iter().map(|library| format!("--extern={library}")));
        spec.read_only =
            [toolchain, target].map(|folder| (folder.clone(), folder.display().to_string())).into();
        Ok(Self { sandbox, spec: Spec { memory_mb: 2048, ..spec } })
    }

    /// The component, or else the compiler's errors.
    pub async fn compile(&self, source: &str) -> Result<Result<Vec<u8>, String>> {
        let folder = tempfile::tempdir()?;
        write_files(folder.path(), [(SOURCE, source)])?;
        let outcome = self.sandbox.run(&self.spec, folder.path(), TIME_LIMIT).await?;
        let errors = &outcome.stderr[..outcome.stderr.len().min(MOST_DIAGNOSTIC_BYTES)];
        Ok(match outcome.status {
            Some(0) => Ok(outcome.stdout),
            Some(_) => Err(String::from_utf8_lossy(errors).into()),
            None => Err("the compiler ran out of time".into()),
        })
    }
}

/// `NAME=PATH` for each crate that a layer may use.
async fn build_sdk(toolchain: &Path, folder: &Path, offline: bool) -> Result<Vec<String>> {
    write_workspace(folder)?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let built = Command::new(toolchain.join("bin/cargo"))
        .args([
            "build",
            "--quiet",
            "--release",
            "--message-format=json",
            "--target",
            TARGET,
            "--target-dir=target",
        ])
        .args(offline.then_some("--offline"))
        .env(
            "PATH",
            std::env::join_paths([toolchain.join("bin")].into_iter().chain(std::env::split_paths(&path)))?,
        )
        .env("RUSTC", toolchain.join("bin/rustc"))
        .env_remove("RUSTFLAGS")
        .current_dir(folder)
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run cargo")?;
    ensure!(
        built.status.success(),
        "the SDK does not build: {}",
        String::from_utf8_lossy(&built.stderr).trim()
    );
    let library = |message: Value| {
        let name = message["target"]["name"].as_str().filter(|name| CRATES.contains(name))?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        Some(format!(
            "{name}={}",
            files.find(|file| file.contains(&format!("/{TARGET}/")) && file.ends_with(".rlib"))?
        ))
    };
    Ok(serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter()
        .flatten()
        .filter_map(library)
        .collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_sdk_is_embedded() {
        let built_from = include_str!("../../../layers/dist/starter.sha256").lines();
        let files = built_from
            .filter_map(|line| Some(line.split_once("  ")?.1))
            .filter(|file| !file.starts_with("starter/"));
        assert_eq!(Vec::from_iter(files), super::SDK.map(|(name, _)| name));
    }
}
