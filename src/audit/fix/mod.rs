//! The blue team: a patch for each finding, from a built-in rewrite or from a model.

mod commands;
pub(super) mod excerpt;
mod outline;
pub mod patch;
mod queries;
mod rewrites;
mod site;
mod unified;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use self::outline::Outline;
use self::patch::{Claims, Patch};
use self::site::{Rewrite, Site};
use super::finding::{Author, Class, Finding};
use super::scan::{Scan, on_deep_stack};
use super::tree::{Skipped, Tree};
use super::{Actor, Auditor, python};

pub(super) const PATCH_FILE: &str = "fix.patch";

/// Why the arbiter rejected each earlier patch, by finding.
pub type Objections = BTreeMap<String, Vec<String>>;

#[derive(Serialize)]
pub struct Fixes {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    pub patches: Vec<Patch>,
    /// All the patches as one unified diff, unless there are none.
    pub patch_file: Option<PathBuf>,
    #[serde(skip)]
    pub fixed: Tree,
}

impl Auditor<'_> {
    /// Proposes patches and saves those that pass review and a second scan. No outside tool is run.
    pub async fn fix(&self) -> Result<Fixes> {
        let scan = self.attack().await?;
        let mut patches = self.propose(&self.tree, &scan, &Objections::new(), 1).await?;
        let mut reviews = self.review(&self.tree, &scan, &patches).into_iter();
        patches.retain(|_| reviews.next().expect("one for each patch").is_empty());
        if !patches.is_empty() {
            let (_, again) = self.rescan(&self.tree, &scan, &Vec::from_iter(&patches)).await?;
            let remaining = again.ids();
            patches.retain(|patch| !patch.misses(&remaining));
        }
        let fixed = patch::applied(&self.tree, &patches);
        let Scan { findings, skipped, .. } = scan;
        Ok(Fixes { patch_file: self.save_patch(&fixed)?, findings, skipped, patches, fixed })
    }

    /// With nothing to save, an earlier patch is deleted: it could be taken for this audit's.
    pub(super) fn save_patch(&self, fixed: &Tree) -> Result<Option<PathBuf>> {
        let diff = patch::diff(&self.tree, fixed);
        if !diff.is_empty() {
            return self.save(PATCH_FILE, &diff).map(Some);
        }
        let stale = self.folder()?.join(PATCH_FILE);
        if stale.exists() {
            fs::remove_file(&stale).with_context(|| format!("deleting {}", stale.display()))?;
        }
        Ok(None)
    }

    /// Patches that can all be applied together. A finding gets its next untried rewrite, then the model.
    pub(super) async fn propose(
        &self,
        tree: &Tree,
        scan: &Scan,
        objections: &Objections,
        round: usize,
    ) -> Result<Vec<Patch>> {
        let (mut patches, mut claims) = (Vec::new(), Claims::default());
        for (finding, rewrites) in scan.findings.iter().zip(built_in(tree, &scan.findings)) {
            let earlier = objections.get(&finding.id).map_or(&[][..], Vec::as_slice);
            let (author, (edits, rationale)) = match rewrites.into_iter().nth(earlier.len()) {
                Some(rewrite) => (Author::BuiltIn, (rewrite.edits, rewrite.rationale.to_owned())),
                None => match self.consult_blue_team(tree, scan, finding, earlier).await? {
                    Some(proposal) => (Author::Model, proposal),
                    None => continue,
                },
            };
            if !claims.claim(&edits) {
                self.note(Actor::Blue, &finding.id, "postponed", "another patch changes the same code");
                continue;
            }
            let id = format!("{}/{round}", finding.id);
            self.note(Actor::Blue, &id, "proposed", &rationale);
            let patch = Patch {
                id,
                finding: Some(finding.id.clone()),
                author,
                round,
                rationale,
                edits,
                diff: String::new(),
            };
            patches.push(patch.described(tree, scan));
        }
        Ok(patches)
    }
}

/// The rewrites for each finding, the best first.
fn built_in(tree: &Tree, findings: &[Finding]) -> Vec<Vec<Rewrite>> {
    on_deep_stack(|| {
        let mut all = Vec::new();
        let has_queries = findings.iter().any(|finding| finding.class == Class::Sql);
        let placeholder =
            queries::placeholder(tree.sources.iter().filter(|_| has_queries).map(|it| &*it.text));
        for findings in findings.chunk_by(|a, b| a.file == b.file) {
            let source = tree.get(&findings[0].file).filter(|source| source.exact);
            let parsed = source.and_then(|source| Some((source, python::parse(&source.text).ok()?)));
            let outline = parsed.as_ref().map(|(source, body)| Outline::new(source, body, placeholder));
            all.extend(findings.iter().map(|finding| {
                let file = parsed.as_ref().zip(outline.as_ref());
                let site =
                    file.and_then(|((source, body), outline)| Site::new(source, body, outline, finding.span));
                site.map_or(Vec::new(), |site| rewrites::for_class(finding.class, &site))
            }));
        }
        all
    })
}
