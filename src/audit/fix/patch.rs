//! Patches: edits in memory, unified diffs in files, and the one place that writes into an audited tree.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{excerpt, unified};
use crate::audit::finding::Author;
use crate::audit::scan::Scan;
use crate::audit::tree::{Source, Tree};
use crate::home::staged;
use crate::input::{BadInput, read_text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub file: String,
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    /// Equal edits, such as two patches adding one import, are made once.
    fn overlaps(&self, other: &Edit) -> bool {
        self != other
            && self.file == other.file
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// The edits accepted so far, filed under each block of text that they touch, so that few need comparing.
#[derive(Default)]
pub(super) struct Claims(HashMap<(String, usize), HashSet<Edit>>);

impl Claims {
    /// Accepts the edits, unless one overlaps an earlier one.
    pub fn claim(&mut self, edits: &[Edit]) -> bool {
        const BLOCK_BYTES: usize = 256;
        let filed = edits.iter().flat_map(|edit| {
            let blocks = edit.range.start / BLOCK_BYTES..=edit.range.end / BLOCK_BYTES;
            blocks.map(move |block| ((edit.file.clone(), block), edit))
        });
        let clashes = filed
            .clone()
            .any(|(key, edit)| self.0.get(&key).into_iter().flatten().any(|it| edit.overlaps(it)));
        if !clashes {
            for (key, edit) in filed {
                self.0.entry(key).or_default().insert(edit.clone());
            }
        }
        !clashes
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Patch {
    pub id: String,
    /// The finding that it is meant to remove. A patch file may be meant for any.
    pub finding: Option<String>,
    pub author: Author,
    pub round: usize,
    pub rationale: String,
    /// For reading: secrets are masked in it.
    pub diff: String,
    #[serde(skip)]
    pub edits: Vec<Edit>,
}

impl Patch {
    /// Whether its finding is among those that remain.
    pub fn misses(&self, remaining: &HashSet<&str>) -> bool {
        self.finding.as_deref().is_some_and(|id| remaining.contains(id))
    }

    pub fn described(self, tree: &Tree, scan: &Scan) -> Self {
        let files = excerpt::of(tree, &self);
        let diff = files.iter().map(|(file, parts)| scan.masked(file, &excerpt::diff(file, parts))).collect();
        Patch { diff, ..self }
    }
}

/// Each file's edits, in order and without repeats.
pub fn by_file<'p>(patches: impl IntoIterator<Item = &'p Patch>) -> BTreeMap<&'p str, Vec<&'p Edit>> {
    let mut files = BTreeMap::<&str, Vec<&Edit>>::new();
    for edit in patches.into_iter().flat_map(|patch| &patch.edits) {
        files.entry(&edit.file).or_default().push(edit);
    }
    for edits in files.values_mut() {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end, &edit.text));
        edits.dedup();
    }
    files
}

/// A range of a text, with the edits inside it made.
pub(super) fn edited(old: &str, range: Range<usize>, edits: &[&Edit]) -> String {
    let (mut new, mut done) = (String::new(), range.start);
    for edit in edits {
        new.extend([&old[done..edit.range.start.max(done)], &edit.text]);
        done = done.max(edit.range.end);
    }
    new + &old[done..range.end]
}

/// The tree with the patches made, in memory.
pub fn applied<'p>(tree: &Tree, patches: impl IntoIterator<Item = &'p Patch>) -> Tree {
    let mut result = tree.clone();
    for (file, edits) in by_file(patches) {
        let old = text_of(tree, file);
        result.put(Source::new(file, edited(old, 0..old.len(), &edits)));
    }
    result
}

pub fn text_of<'t>(tree: &'t Tree, file: &str) -> &'t str {
    tree.get(file).map_or("", |source| &source.text)
}

/// The files that differ in `after`, each with its text before.
pub fn changes<'t>(before: &'t Tree, after: &'t Tree) -> impl Iterator<Item = (&'t str, &'t Source)> {
    let pairs = after.sources.iter().map(|source| (text_of(before, &source.path), &**source));
    pairs.filter(|(old, new)| !std::ptr::eq(*old, &*new.text) && *old != new.text)
}

/// A unified diff that `git apply` and `patch -p1` accept.
pub fn diff(before: &Tree, after: &Tree) -> String {
    let one =
        |(old, new): (&str, &Source)| unified::header(&new.path) + &unified::hunks(old, &new.text, [0, 0]);
    changes(before, after).map(one).collect()
}

/// A path in the tree that no link or `..` leads out of.
fn inside(root: &Path, file: &str) -> Result<PathBuf, BadInput> {
    let path = root.join(file);
    let is_plain = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let is_linked = path.ancestors().take_while(|&part| part != root).any(Path::is_symlink);
    if is_plain && !is_linked && !file.is_empty() {
        Ok(path)
    } else {
        Err(BadInput(format!("{file} is outside the audited tree, or behind a symbolic link")))
    }
}

/// Reads a patch file. Returns the tree before it, which differs from `tree` if it has been applied already.
pub fn read(tree: &Tree, path: &Path) -> Result<(Tree, Patch), BadInput> {
    let text = read_text(path)?;
    // Its carriage returns are the code's own, or else those of the editor that saved it.
    parse(tree, path, &text).or_else(|error| parse(tree, path, &text.replace("\r\n", "\n")).or(Err(error)))
}

fn parse(tree: &Tree, path: &Path, text: &str) -> Result<(Tree, Patch), BadInput> {
    let bad = |problem: &dyn std::fmt::Display| BadInput(format!("{}: {problem}", path.display()));
    let (mut before, mut edits, mut seen) = (tree.clone(), Vec::new(), HashSet::default());
    for part in PatchSet::parse(text, ParseOptions::unidiff()) {
        let part = part.map_err(|error| bad(&error))?;
        let bare = |name: &str, prefix| {
            name.strip_prefix(prefix).unwrap_or(name).trim_start_matches("./").to_owned()
        };
        let (file, Some(hunks)) = (
            match part.operation() {
                FileOperation::Create(name) => bare(name, "b/"),
                FileOperation::Modify { modified, .. } => bare(modified, "b/"),
                _ => return Err(bad(&"a fix may not delete or rename a file")),
            },
            part.patch().as_text(),
        ) else {
            return Err(bad(&"a fix may not change a binary file"));
        };
        if !seen.insert(file.clone()) {
            return Err(bad(&format!("it changes {file} twice")));
        }
        let on_disk = match fs::read_to_string(inside(&tree.root, &file).map_err(|error| bad(&error))?) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(bad(&format!("{file}: {error}")));
            }
            text => text.unwrap_or_default(),
        };
        let current = tree.get(&file).map_or(on_disk, |source| source.text.clone());
        let (old, new) = match (diffy::apply(&current, hunks), diffy::apply(&current, &hunks.reverse())) {
            (Ok(new), _) => (current, new),
            (_, Ok(old)) => (old, current),
            (Err(error), _) => {
                return Err(bad(&format!("it does not fit {file}, which may have changed since: {error}")));
            }
        };
        let [old, new] = [old, new].map(|text| Source::new(&file, text));
        edits.extend(unified::changes(&old.text, &new.text).into_iter().map(|[removed, added]| Edit {
            file: file.clone(),
            range: old.lines(removed.start + 1, removed.end),
            text: new.text[new.lines(added.start + 1, added.end)].into(),
        }));
        before.put(old);
    }
    let id = path.file_name().unwrap_or_default().display().to_string();
    let (rationale, diff) = (format!("from {}", path.display()), String::new());
    Ok((before, Patch { id, finding: None, author: Author::User, round: 1, rationale, diff, edits }))
}

/// Writes the changes to disk, and returns the files changed. If any differs from `before`, none is written.
pub fn write_back(before: &Tree, after: &Tree) -> Result<Vec<String>> {
    let mut ready = Vec::new();
    for (old, new) in changes(before, after) {
        let path = inside(&before.root, &new.path)?;
        let file = staged(&path, new.text.as_bytes())
            .with_context(|| format!("cannot write beside {}", path.display()))?;
        let metadata =
            fs::metadata(&path).with_context(|| format!("{} has gone since the scan", new.path))?;
        file.as_file().set_permissions(metadata.permissions())?;
        // Only root can give a file away, and anyone else's files are their own already.
        fchown(file.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok();
        // Closed now, since a fix may change more files than a process can hold open.
        ready.push((file.into_temp_path(), path, old, &new.path));
    }
    for (_, path, old, name) in &ready {
        if fs::read(path)? != old.as_bytes() {
            bail!("{name} has changed since the scan, so no file was written");
        }
    }
    ready.into_iter().map(|(file, path, _, name)| Ok(file.persist(path).map(|()| name.clone())?)).collect()
}
