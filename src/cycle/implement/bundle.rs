//! A layer in one JSON file, with its evidence and its threats' cases, for another home.

use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::manual::{check_name, examine};
use super::{admit, fresh_name};
use crate::cycle::analyze;
use crate::cycle::cases::Material;
use crate::guard::{Manifest, Package};
use crate::home::Home;
use crate::input::{BadInput, read_text};
use crate::store::layers::{Author, Check, Evidence, Pedigree, State, StoredLayer};
use crate::store::threats::{Case, NewThreat, Provenance, short_id};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    redan_layer: u32,
    /// Of the contents. It shows damage, and says nothing of who made them.
    pub sha256: String,
    contents: Contents,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    manifest: Manifest,
    flag_only: bool,
    pedigree: Pedigree,
    cases: Vec<Case>,
    /// In Base64.
    component: String,
    data: String,
}

impl Contents {
    /// Figures are left out, since a tool that reformats the file may round them.
    fn sha256(&self) -> Result<String> {
        let Self { manifest, flag_only, pedigree, cases, component, data } = self;
        let Pedigree { origin, threats, plan, evidence, source } = pedigree;
        let parts =
            (manifest, flag_only, cases, component, data, origin, threats, plan, &evidence.checks, source);
        Ok(hex::encode(Sha256::digest(serde_json::to_vec(&parts)?)))
    }
}

/// The operator's benign examples stay behind.
pub fn export(home: &Home, layer: &StoredLayer) -> Result<Bundle> {
    let Package { manifest, component, data } = home.store.package(layer)?;
    let mut cases = Vec::new();
    for threat in &layer.pedigree.threats {
        cases.extend(home.store.cases(threat)?.into_iter().map(|stored| stored.case).filter(Case::is_attack));
    }
    let [component, data] = [&component[..], &data].map(|bytes| BASE64_STANDARD.encode(bytes));
    let (flag_only, pedigree) = (layer.standing.flag_only, layer.pedigree.clone());
    let contents = Contents { manifest, flag_only, pedigree, cases, component, data };
    Ok(Bundle { redan_layer: FORMAT, sha256: contents.sha256()?, contents })
}

/// Verifies a bundle, and gates its layer against this home's pipeline, tasks and benign examples.
pub async fn import(home: &Home, path: &Path) -> Result<(String, Evidence)> {
    let (mut package, Contents { flag_only, pedigree, mut cases, .. }) =
        read(path).map_err(|error| BadInput(format!("{}: {error:#}", path.display())))?;
    let (hash, stored) = (package.hash(), home.store.layers()?);
    if let Some(twin) =
        stored.iter().find(|layer| layer.hash == hash && layer.standing.state != State::Retired)
    {
        bail!(BadInput(format!("this home already has that layer, as {}", twin.name)));
    }
    // Homes number their layers alike, and an import must never replace another layer.
    if stored.iter().any(|layer| layer.name == package.manifest.name) {
        package.manifest.name = fresh_name(home, "imported")?;
    }
    cases.retain(Case::is_attack);
    let material = (!cases.is_empty()).then(|| Material::from_cases(cases.clone())).transpose()?;
    let (name, mut evidence) =
        (package.manifest.name.clone(), examine(home, &package, material.as_ref()).await?);
    if evidence.passed() {
        let threat = short_id(&hash);
        if material.is_some() {
            let provenance = if flag_only { Provenance::Feed } else { Provenance::Operator };
            home.store.add_threat(&NewThreat::new(
                &threat,
                format!("Cases imported with {name}"),
                provenance,
                cases,
            ))?;
        }
        let exported = pedigree.evidence.checks.iter().cloned();
        evidence.checks.extend(exported.map(|check| Check {
            name: format!("{}, as exported", check.name),
            passed: true,
            ..check
        }));
        let threats = Vec::from_iter(material.map(|_| threat));
        let pedigree = Pedigree { threats, evidence: evidence.clone(), ..pedigree };
        admit(home, package, &pedigree, flag_only, "the operator imported it, and it passed the gate")?;
        analyze::measure(home).await?;
    }
    Ok((name, evidence))
}

fn read(path: &Path) -> Result<(Package, Contents)> {
    let text = read_text(path).context("cannot read it")?;
    let Bundle { redan_layer, sha256, contents } =
        serde_json::from_str(&text).context("not a file of `redan layers export`")?;
    if redan_layer != FORMAT {
        bail!("a newer Redan wrote it (format {redan_layer})");
    }
    if contents.sha256()? != sha256 {
        bail!("it was changed or damaged after the export: its hash does not match");
    }
    if contents.pedigree.origin == Author::BuiltIn {
        bail!("a built-in layer cannot be imported");
    }
    check_name(&contents.manifest.name)?;
    let (component, data) =
        (BASE64_STANDARD.decode(&contents.component)?.into(), BASE64_STANDARD.decode(&contents.data)?);
    Ok((Package { manifest: contents.manifest.clone(), component, data }, contents))
}
