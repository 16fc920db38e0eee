//! Layers that users write: a folder to start from, and its way through the gate.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use super::compiler::{Compiler, SOURCE, STARTER, write_files, write_workspace};
use super::gate::{Exam, Gate, earlier_cases};
use super::{admit, analyze};
use crate::config::yaml;
use crate::cycle::cases::Material;
use crate::gauntlet::Arena;
use crate::guard::{self, Manifest, Package};
use crate::home::Home;
use crate::input::{BadInput, read_bytes, read_text};
use crate::registry::{self, Purpose};
use crate::store::layers::{Author, Evidence, Pedigree};

const MANIFEST: &str = "layer.yaml";
const DATA: &str = "data.txt";
const SEED: u64 = 7;

/// Writes a working layer, with the SDK beside it, into a new or empty folder.
pub fn scaffold(name: &str, folder: &Path) -> Result<()> {
    check_name(name)?;
    if fs::read_dir(folder).map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        bail!(BadInput(format!("{} already exists, and is not an empty folder", folder.display())));
    }
    write_workspace(folder)?;
    let manifest =
        include_str!("../../../layers/starter/layer.yaml").replacen("starter", &format!("{name:?}"), 1);
    write_files(folder, [(MANIFEST, &*manifest), (DATA, include_str!("../../../layers/starter/data.txt"))])
}

/// Builds the layer in `folder`, unless a built `component` is given, and puts it through the gate.
/// With a `threat`, it must prove its benefit on that threat's cases.
pub async fn add(
    home: &Home,
    folder: &Path,
    component: Option<&Path>,
    threat: Option<&str>,
) -> Result<(String, Evidence)> {
    let manifest: Manifest = yaml::read(&folder.join(MANIFEST))?;
    check_name(&manifest.name).map_err(|error| yaml::fault(&folder.join(MANIFEST), "name", error))?;
    let threats = Vec::from_iter(threat.map(String::from));
    if let Some(threat) = threat
        && home.store.threat(threat)?.is_none()
    {
        bail!(BadInput(format!("there is no threat {threat}; see `redan threats list`")));
    }
    let data =
        if folder.join(DATA).exists() { read_text(&folder.join(DATA))?.into_bytes() } else { Vec::new() };
    let source = component.is_none().then(|| read_text(&folder.join(SOURCE))).transpose()?;
    let component = match (component, &source) {
        (Some(path), _) => read_bytes(path)?.into(),
        (_, Some(source)) if !source.split_whitespace().eq(STARTER.split_whitespace()) => {
            let built = Compiler::open(home).await?.compile(source).await?;
            built
                .map_err(|errors| BadInput(format!("{} does not compile:\n{errors}", folder.display())))?
                .into()
        }
        _ => include_bytes!("../../../layers/dist/starter.wasm")[..].into(),
    };
    let material = threat.map(|_| Material::of(&home.store, &threats)).transpose()?;
    let package = Package { manifest, component, data };
    let (name, evidence) = (package.manifest.name.clone(), examine(home, &package, material.as_ref()).await?);
    if evidence.passed() {
        let pedigree = Pedigree {
            origin: Author::User,
            threats,
            plan: String::new(),
            evidence: evidence.clone(),
            source,
        };
        admit(home, package, &pedigree, false, "the operator added it, and it passed the gate")?;
        analyze::measure(home).await?;
    }
    Ok((name, evidence))
}

/// Gates a layer against the pipeline without its own earlier version. With no material, the operator
/// vouches for its benefit: it may guard against something of which Redan has no case.
pub(super) async fn examine(home: &Home, package: &Package, material: Option<&Material>) -> Result<Evidence> {
    let baseline = registry::guard_without(home, Purpose::Test, &package.manifest.name)?;
    let arena = Arena::open(home).await?;
    let gate = Gate::new(home, &arena, baseline);
    let cases = match material {
        Some(material) => gate.held_out(material, SEED),
        None => earlier_cases(home, &arena)?,
    };
    let exam = Exam { cases, folds: Vec::new(), vouched: material.is_none() };
    let evidence = gate.judge(package, &exam).await;
    arena.close().await;
    evidence
}

pub(super) fn check_name(name: &str) -> Result<(), BadInput> {
    if guard::built_in().any(|package| package.manifest.name == name) {
        return Err(BadInput(format!("{name} is the name of a built-in layer")));
    }
    let fault = || {
        BadInput(format!(
            "{name:?} is no name for a layer: use at most 64 lower-case letters, digits and hyphens"
        ))
    };
    guard::is_identifier(name).then_some(()).ok_or_else(fault)
}
