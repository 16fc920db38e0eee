//! The built-in red team: one pass over a code base.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use super::finding::{Class, Finding, Step};
use super::rules::Rules;
use super::taint::{self, Module};
use super::tree::{MAX_QUOTE_BYTES, Skipped, Source, Tree, is_test, shortened};
use super::{access, python, secrets};

/// Only reserved: the depth of real code touches a few hundred kilobytes of it.
const STACK_BYTES: usize = 512 << 20;
const MAX_NOTE_BYTES: usize = 72;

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
        let mut findings = Vec::from_iter(findings);
        keep_one_for_each_line(&mut findings);
        for mut finding in findings {
            if tree.get(&finding.file).is_some_and(|source| is_suppressed(source, &finding)) {
                self.suppressed += 1;
                continue;
            }
            // Cut only once masked, since a part of a secret would not be recognised.
            let shown = |file, text, bytes| shortened(&self.masked(file, text), bytes).replace('\r', "");
            let evidence = shown(&finding.file, &finding.evidence, MAX_QUOTE_BYTES);
            let path = finding.path.iter().map(|step| Step {
                code: shown(&step.file, &step.code, MAX_QUOTE_BYTES),
                note: shown(&step.file, &step.note, MAX_NOTE_BYTES),
                file: step.file.clone(),
                line: step.line,
            });
            (finding.evidence, finding.path) = (evidence, path.collect());
            finding.message = self.masked(&finding.file, &finding.message);
            self.findings.push(finding);
        }
        keep_one_for_each_line(&mut self.findings);
        let (mut repeats, mut taken) = (HashMap::<u64, u32>::default(), HashSet::default());
        for finding in &mut self.findings {
            let code: String = finding.evidence.split_whitespace().collect();
            let hash =
                xxhash_rust::xxh3::xxh3_64(format!("{}\n{}\n{code}", finding.class, finding.file).as_bytes());
            // Equal code gets the next number, and so does other code whose short hash is equal by chance.
            let number = repeats.entry(hash).or_insert(hash as u32);
            while !taken.insert((finding.class, *number)) {
                *number = number.wrapping_add(1);
            }
            finding.id = format!("{}-{number:08x}", finding.class);
        }
    }

    pub fn ids(&self) -> HashSet<&str> {
        self.findings.iter().map(|finding| &*finding.id).collect()
    }

    /// Text from a file, without the secrets found in that file.
    pub fn masked(&self, file: &str, text: &str) -> String {
        self.secrets.get(file).map_or_else(|| text.to_owned(), |mask| mask.apply(text))
    }
}

/// Sorts findings by place, and keeps the first of each class on a line.
fn keep_one_for_each_line(findings: &mut Vec<Finding>) {
    findings.sort_by(|a, b| (&a.file, a.line, a.class, a.column).cmp(&(&b.file, b.line, b.class, b.column)));
    findings.dedup_by(|a, b| (&a.file, a.line, a.class) == (&b.file, b.line, b.class));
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
