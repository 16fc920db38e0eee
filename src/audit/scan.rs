//! The built-in red team: one pass over a code base.

use std::sync::LazyLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::finding::{Class, Finding};
use super::rules::Rules;
use super::taint::{self, Module};
use super::tree::{Skipped, Source, Tree, is_test};
use super::{access, python, secrets};

/// Only reserved: the depth of real code touches a few hundred kilobytes of it.
const STACK_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Scan {
    pub files: usize,
    pub lines: usize,
    /// In the order of file and line.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// How many findings `# nosec` comments hid.
    pub suppressed: usize,
    /// A model's findings whose evidence was not where it said.
    pub dropped: usize,
    /// The text of each secret found, by file, so that nothing shown repeats it.
    #[serde(skip)]
    secrets: HashMap<String, secrets::Mask>,
}

/// Runs work that recurses over syntax trees, on threads with room for the deepest that the parser accepts.
pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        builder.build().expect("the system can start threads")
    });
    POOL.install(work)
}

pub fn scan(tree: &Tree, rules: &Rules) -> Scan {
    on_deep_stack(|| {
        let mut scan = Scan { skipped: tree.skipped.clone(), ..Scan::default() };
        let sources = tree.sources.par_iter().filter(|source| source.is_python());
        let parsed: Vec<_> = sources.map(|source| (source, python::parse(&source.text))).collect();
        let mut modules = Vec::new();
        for (source, result) in parsed {
            match result {
                Ok(body) => modules.push(Module { source, body }),
                Err(reason) => scan.skipped.push(Skipped { file: source.path.clone(), reason }),
            }
        }
        scan.files = modules.len();
        scan.lines = modules.iter().map(|module| module.source.text.lines().count()).sum();
        let flows = || {
            let (mut findings, routes) = taint::analyze(tree, &modules, rules);
            findings.extend(access::find(&modules, &routes));
            // A test may do anything with its own data.
            let is_attack =
                |it: &Finding| it.class < Class::Xss && it.severity == it.class.describe().severity;
            findings.retain(|finding| is_attack(finding) || !is_test(&finding.file));
            findings
        };
        let constants =
            || modules.par_iter().map(|it| secrets::find(it.source, &it.body)).collect::<Vec<_>>();
        let (mut findings, constants) = rayon::join(flows, constants);
        for (module, (found, texts)) in modules.iter().zip(constants) {
            findings.extend(found);
            if !texts.is_empty() {
                scan.secrets.insert(module.source.path.clone(), secrets::Mask::new(&texts));
            }
        }
        scan.add(tree, findings);
        scan
    })
}

impl Scan {
    /// Takes in findings that no `# nosec` hides, hides the secrets that they quote, and gives each its id.
    pub fn add(&mut self, tree: &Tree, findings: impl IntoIterator<Item = Finding>) {
        for mut finding in findings {
            if tree.get(&finding.file).is_some_and(|source| is_suppressed(source, &finding)) {
                self.suppressed += 1;
                continue;
            }
            finding.evidence = self.masked(&finding.file, &finding.evidence);
            finding.message = self.masked(&finding.file, &finding.message);
            for step in &mut finding.path {
                (step.code, step.note) =
                    (self.masked(&step.file, &step.code), self.masked(&step.file, &step.note));
            }
            self.findings.push(finding);
        }
        self.findings
            .sort_by(|a, b| (&a.file, a.line, a.class, a.column).cmp(&(&b.file, b.line, b.class, b.column)));
        self.findings.dedup_by(|a, b| (&a.file, a.line, a.class) == (&b.file, b.line, b.class));
        let mut repeats = HashMap::<u64, u64>::default();
        for finding in &mut self.findings {
            let code: String = finding.evidence.split_whitespace().collect();
            let hash =
                xxhash_rust::xxh3::xxh3_64(format!("{}\n{}\n{code}", finding.class, finding.file).as_bytes());
            let repeat = repeats.entry(hash).and_modify(|count| *count += 1).or_default();
            finding.id = format!("{}-{:08x}", finding.class, hash.wrapping_add(*repeat) as u32);
        }
    }

    /// Text from a file, without the secrets found in that file.
    pub fn masked(&self, file: &str, text: &str) -> String {
        self.secrets.get(file).map_or_else(|| text.to_owned(), |mask| mask.apply(text))
    }
}

fn is_suppressed(source: &Source, finding: &Finding) -> bool {
    source.text[source.lines(finding.line, finding.end_line)].lines().any(|line| {
        let mut marks = line.match_indices('#').map(|(at, _)| line.split_at(at));
        // Inside a string, a quote is open before the mark and another follows it.
        marks.any(|(code, rest)| {
            rest[1..].trim_start().starts_with("nosec") && !(is_quoting(code) && rest.contains(['"', '\'']))
        })
    })
}

fn is_quoting(code: &str) -> bool {
    let quotes = code.chars().filter(|it| matches!(it, '"' | '\''));
    quotes.fold(None, |open, quote| if open == Some(quote) { None } else { open.or(Some(quote)) }).is_some()
}
