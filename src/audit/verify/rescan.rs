//! The red team's second look, at patched code. Findings that are still there keep their ids.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashSet;

use crate::audit::Auditor;
use crate::audit::finding::{Author, Class, Finding};
use crate::audit::fix::patch::{self, Edit, Patch};
use crate::audit::scan::Scan;
use crate::audit::tree::Tree;

impl Auditor<'_> {
    /// The code with the patches made, and its findings.
    pub(in crate::audit) async fn rescan(
        &self,
        tree: &Tree,
        scan: &Scan,
        patches: &[&Patch],
    ) -> Result<(Tree, Scan)> {
        let patched = patch::applied(tree, patches.iter().copied());
        let edits = patch::by_file(patches.iter().copied());
        let claimed = scan.findings.iter().filter(|finding| finding.found_by == Author::Model);
        let (touched, untouched): (Vec<_>, Vec<_>) = claimed.partition(|it| edits.contains_key(&*it.file));
        let reread: HashSet<_> = touched.iter().map(|finding| &*finding.file).collect();
        let mut again = self.analyze(&patched).await?;
        self.consult_red_team(&patched, &mut again, |file| reread.contains(file)).await?;
        again.add(&patched, untouched.into_iter().cloned());
        carry_ids(tree, scan, &edits, &mut again.findings);
        // A model's second reading differs from its first by chance, so only what it repeats counts.
        let known = scan.ids();
        again.findings.retain(|it| it.found_by != Author::Model || known.contains(&*it.id));
        Ok((patched, again))
    }
}

/// Gives each finding the id of the finding whose code became its code.
fn carry_ids(tree: &Tree, scan: &Scan, edits: &BTreeMap<&str, Vec<&Edit>>, findings: &mut [Finding]) {
    let mut unclaimed: BTreeMap<(&str, Class, usize), &str> =
        scan.findings.iter().map(|it| ((&*it.file, it.class, it.line), &*it.id)).collect();
    for findings in findings.chunk_by_mut(|a, b| a.file == b.file) {
        let source = tree.get(&findings[0].file);
        let moves = Moves::new(edits.get(&*findings[0].file).map_or(&[], Vec::as_slice));
        for finding in findings {
            let id = source.and_then(|source| {
                let old = moves.origin(finding.span.start as usize);
                let (first, last) = (source.line(old.start), source.line(old.end));
                let place = |line| (&*source.path, finding.class, line);
                let (&found, _) = unclaimed.range(place(first)..=place(last)).next()?;
                unclaimed.remove(&found)
            });
            finding.id = id.map_or_else(|| format!("{}-new", finding.id), str::to_owned);
        }
    }
}

/// The bytes that each of a file's edits replaced, and those that it wrote, in order.
struct Moves(Vec<[Range<usize>; 2]>);

impl Moves {
    fn new(edits: &[&Edit]) -> Self {
        let (mut old_end, mut new_end) = (0, 0);
        let moves = edits.iter().map(|edit| {
            let old = edit.range.start.max(old_end)..edit.range.end.max(old_end);
            let start = new_end + old.start - old_end;
            (old_end, new_end) = (old.end, start + edit.text.len());
            [old, start..new_end]
        });
        Moves(moves.collect())
    }

    /// Where the byte at an offset came from.
    fn origin(&self, offset: usize) -> Range<usize> {
        let at = match self.0[..self.0.partition_point(|[_, new]| new.start <= offset)].last() {
            Some([old, new]) if new.contains(&offset) => return old.clone(),
            Some([old, new]) => old.end + offset - new.end,
            None => offset,
        };
        at..at
    }
}
