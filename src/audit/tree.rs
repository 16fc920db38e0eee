//! The files of an audited code base, read once into memory.

use std::borrow::Cow;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use encoding_rs::{Encoding, WINDOWS_1252};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::python::Span;

const MAX_FILE_BYTES: u64 = 8 << 20;
pub(super) const MAX_QUOTE_BYTES: usize = 400;
const PYTHON: [&str; 2] = ["py", "pyw"];
const TEMPLATES: [&str; 5] = ["html", "htm", "jinja", "jinja2", "j2"];
const SPECIFICATIONS: [&str; 2] = ["yaml", "yml"];

#[derive(Clone, Debug)]
pub struct Source {
    /// Relative to the root, with forward slashes.
    pub path: String,
    pub text: String,
    /// False where `text` is not the file's bytes, so that writing it back would damage the file.
    pub exact: bool,
    line_starts: Vec<u32>,
}

impl Source {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        let text = text.into();
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32 + 1);
        Source { path: path.into(), exact: true, line_starts: [0].into_iter().chain(breaks).collect(), text }
    }

    pub fn is_python(&self) -> bool {
        has_extension(Path::new(&self.path), &PYTHON)
    }

    pub fn is_template(&self) -> bool {
        has_extension(Path::new(&self.path), &TEMPLATES)
    }

    /// The line of a byte offset, from one.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start as usize <= offset)
    }

    /// The column of a byte offset, in characters from one.
    pub fn column(&self, offset: usize) -> usize {
        let before = &self.text[self.line_starts[self.line(offset) - 1] as usize..offset];
        before.trim_start_matches('\u{feff}').chars().count() + 1
    }

    /// The bytes of the lines from `first` to `last`, with the final line end.
    pub fn lines(&self, first: usize, last: usize) -> Range<usize> {
        let start =
            |index| self.line_starts.get(index).map_or(self.text.len(), |&start: &u32| start as usize);
        start(first.saturating_sub(1))..start(last)
    }

    /// New text for this file, with the line ends that its first line has.
    pub fn with_line_ends(&self, text: &str) -> String {
        let ending = if self.text[self.lines(1, 1)].ends_with("\r\n") { "\r\n" } else { "\n" };
        text.replace("\r\n", "\n").replace('\n', ending)
    }

    /// The lines of a span or, if those are long, the span alone.
    pub fn quote(&self, span: Span) -> &str {
        let lines = &self.text[self.lines(self.line(span.start as usize), self.line(span.end as usize))];
        let text = if lines.len() > MAX_QUOTE_BYTES { span.of(&self.text) } else { lines };
        text.trim_start_matches('\u{feff}').trim()
    }
}

pub fn shortened(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Whether a path is, by pytest's and Django's conventions, part of a test suite.
pub fn is_test(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "test" | "tests" | "tests.py" | "conftest.py"))
        || file_name(path).starts_with("test_")
        || path.ends_with("_test.py")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
}

/// Python files, with the templates and API specifications that they may refer to. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// The folder or file that was asked for.
    pub target: PathBuf,
    pub root: PathBuf,
    /// Sorted by path.
    pub sources: Vec<Arc<Source>>,
    pub skipped: Vec<Skipped>,
}

impl Tree {
    /// Reads a folder, or one file as the only file of its folder.
    pub fn load(path: &Path) -> Result<Self> {
        let target = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        let root = if target.is_dir() { &target } else { target.parent().unwrap_or(&target) };
        let mut tree = Tree { root: root.to_owned(), target: target.clone(), ..Tree::default() };
        for entry in walk(&target) {
            match entry {
                Ok(entry) => tree.add(&entry),
                Err(error) => tree.skipped.push(Skipped { file: ".".into(), reason: error.to_string() }),
            }
        }
        tree.sources.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(tree)
    }

    fn add(&mut self, entry: &ignore::DirEntry) {
        let path = entry.path();
        let file = path
            .strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/");
        let python = has_extension(path, &PYTHON);
        let wanted = python || has_extension(path, &TEMPLATES) || has_extension(path, &SPECIFICATIONS);
        let reason = if entry.path_is_symlink() && (python || path.is_dir()) {
            "symbolic links are not followed".into()
        } else if !entry.file_type().is_some_and(|kind| kind.is_file()) {
            return;
        } else if !wanted {
            "not a Python file".into()
        } else if entry.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            format!("larger than {} MiB", MAX_FILE_BYTES >> 20)
        } else {
            match fs::read(path) {
                Err(error) => error.to_string(),
                Ok(bytes) => {
                    let text = if python { decode(&bytes) } else { String::from_utf8_lossy(&bytes) };
                    let exact = text.as_bytes() == bytes && path.to_str().is_some();
                    return self.sources.push(Arc::new(Source { exact, ..Source::new(file, text) }));
                }
            }
        };
        if python || entry.path_is_symlink() || entry.depth() == 0 {
            self.skipped.push(Skipped { file, reason });
        }
    }

    pub fn get(&self, path: &str) -> Option<&Source> {
        Some(&self.sources[self.sources.binary_search_by(|source| source.path.as_str().cmp(path)).ok()?])
    }

    /// Adds or replaces a file, in memory only.
    pub fn put(&mut self, source: Source) {
        match self.sources.binary_search_by(|other| other.path.cmp(&source.path)) {
            Ok(index) => self.sources[index] = source.into(),
            Err(index) => self.sources.insert(index, source.into()),
        }
    }
}

/// A module's text as Python reads it: in the encoding that it declares, with a lone carriage return ending a line.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    static CODING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\A(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*([-\w.]+)").expect("a valid pattern")
    });
    let declared = || {
        let name = CODING.captures(bytes)?.extract::<1>().1[0].to_vec();
        let dashed: Vec<_> = name.iter().map(|&byte| if byte == b'_' { b'-' } else { byte }).collect();
        Encoding::for_label_no_replacement(&name).or(Encoding::for_label_no_replacement(&dashed))
    };
    let text =
        str::from_utf8(bytes).map_or_else(|_| declared().unwrap_or(WINDOWS_1252).decode(bytes).0, Cow::from);
    match memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n')) {
        true => text.replace("\r\n", "\n").replace('\r', "\n").into(),
        false => text,
    }
}

/// The entries under a path that its `.gitignore` files allow, short of virtual environments and tool caches.
pub fn walk(path: &Path) -> ignore::Walk {
    let foreign = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_some_and(|kind| kind.is_dir())
            && (matches!(&*name, ".git" | ".hg" | ".tox" | "__pycache__" | "node_modules" | "site-packages")
                || entry.path().join("pyvenv.cfg").exists())
    };
    let mut builder = ignore::WalkBuilder::new(path);
    // The folders above have a say only within a repository, and only up to its root.
    let in_repository = repository(path).is_some();
    builder.parents(in_repository).require_git(in_repository);
    builder.hidden(false).ignore(false).git_global(false).sort_by_file_name(Ord::cmp);
    builder.filter_entry(move |entry| !foreign(entry)).build()
}

/// The root of the Git repository that a path is in.
pub fn repository(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}
