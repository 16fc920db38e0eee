//! ruff, bandit and pytest, each on a fresh copy. Only pytest runs the audited code.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use serde_json::Value;

use crate::audit::Auditor;
use crate::audit::tree::{self, Tree};
use crate::sandbox::{Outcome, Sandbox, Spec, TREE};

const MAX_COPY_BYTES: u64 = 2 << 30;
/// The audited code's own settings for the checkers are ignored, since a patch or an author could loosen them.
const RUFF: &str = "ruff check --isolated --no-cache --ignore-noqa --select E9,F --output-format json .";
const BANDIT: &str = "bandit --ini /dev/null --recursive --quiet --severity-level medium --format json .";
const PYTEST: &str = "-m pytest -q -rA --tb=no --show-capture=no --color=no --continue-on-collection-errors";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    #[serde(rename = "not run")]
    NotRun,
}

/// A rule that a file breaks, or a test that fails.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure {
    pub rule: String,
    pub file: String,
    pub line: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub tool: &'static str,
    pub status: Status,
    pub exit_status: Option<i64>,
    /// Where it ran, or why it did not.
    pub note: String,
    pub failures: Vec<Failure>,
    #[serde(rename = "tests_passed", serialize_with = "count", skip_serializing_if = "BTreeSet::is_empty")]
    pub passed: BTreeSet<String>,
}

fn count<S: serde::Serializer>(tests: &BTreeSet<String>, serializer: S) -> Result<S::Ok, S::Error> {
    tests.len().serialize(serializer)
}

impl Check {
    pub fn new(tool: &'static str, exit_status: i64, note: &str, failures: Vec<Failure>) -> Self {
        let status = if exit_status == 0 { Status::Passed } else { Status::Failed };
        Check {
            tool,
            status,
            exit_status: Some(exit_status),
            note: note.into(),
            failures,
            passed: BTreeSet::new(),
        }
    }

    fn or_not_run(tool: &'static str, check: Result<Check>) -> Self {
        check.unwrap_or_else(|error| Check {
            status: Status::NotRun,
            exit_status: None,
            ..Check::new(tool, 0, &format!("{error:#}"), Vec::new())
        })
    }
}

impl Auditor<'_> {
    pub(super) async fn run_tools(&self, tree: &Tree) -> Result<Vec<Check>> {
        let (copy, tree) = (tempfile::tempdir()?, tree.clone());
        let folder = copy.path().canonicalize()?;
        let target = folder.clone();
        tokio::task::spawn_blocking(move || copy_tree(&tree, &target)).await??;
        let (ruff, bandit) = tokio::join!(
            self.lint("ruff", RUFF, &folder, ["", "/code", "/location/row"]),
            self.lint("bandit", BANDIT, &folder, ["/results", "/test_id", "/line_number"]),
        );
        let pytest = self.pytest(&folder).await;
        Ok(vec![
            Check::or_not_run("ruff", ruff),
            Check::or_not_run("bandit", bandit),
            Check::or_not_run("pytest", pytest),
        ])
    }

    /// Runs a checker that prints JSON. The pointers lead to its list of results, and to each one's rule and line.
    async fn lint(
        &self,
        tool: &'static str,
        command: &str,
        folder: &Path,
        [list, rule, line]: [&str; 3],
    ) -> Result<Check> {
        let command: Vec<_> = command.split(' ').collect();
        let (outcome, place, root) = match self.on_host(&command, folder).await {
            Ok(outcome) => (outcome, "on the host", folder),
            Err(error) => match self.in_container(&command, folder).await {
                Ok(outcome) => (outcome, "in a container", Path::new(TREE)),
                Err(_) => return Err(error),
            },
        };
        let status = outcome.status.context("it ran out of time")?;
        let report: Value =
            serde_json::from_slice(&outcome.stdout).ok().with_context(|| last_words(&outcome))?;
        let failure = |result: &Value| {
            let text = |pointer| result.pointer(pointer).and_then(Value::as_str);
            let file = Path::new(text("/filename").unwrap_or("").trim_start_matches("./"));
            let file = file.strip_prefix(root).unwrap_or(file).display().to_string();
            let rule = text(rule).unwrap_or("unreadable").into();
            Failure { rule, file, line: result.pointer(line).and_then(Value::as_u64) }
        };
        let results =
            report.pointer(list).and_then(Value::as_array).context("its report has an unknown form")?;
        // bandit lists apart the files that its Python cannot parse, and exits 0 all the same.
        let unread = report["errors"].as_array().into_iter().flatten();
        Ok(Check::new(tool, status, place, results.iter().chain(unread).map(failure).collect()))
    }

    async fn pytest(&self, folder: &Path) -> Result<Check> {
        let command: Vec<_> =
            [&*self.home.config.audit.python].into_iter().chain(PYTEST.split(' ')).collect();
        let (outcome, place) = match self.options.on_host {
            true => (self.on_host(&command, folder).await?, "on the host"),
            false => (
                self.in_container(&command, folder).await.context("tests need a container, or --on-host")?,
                "in a container",
            ),
        };
        let status = outcome.status.context("it ran out of time")?;
        ensure!(status != 5, "there are no tests");
        let output = String::from_utf8_lossy(&outcome.stdout);
        let mut check = Check::new("pytest", status, place, Vec::new());
        for line in output.rsplit_once("short test summary info").map_or("", |(_, summary)| summary).lines() {
            match line.split_once(' ') {
                Some(("PASSED", test)) => drop(check.passed.insert(test.into())),
                Some(("FAILED" | "ERROR", rest)) => {
                    let test = rest.split(" - ").next().unwrap_or(rest);
                    check.failures.push(Failure {
                        rule: test.into(),
                        file: test.split("::").next().unwrap_or(test).into(),
                        line: None,
                    });
                }
                _ => {}
            }
        }
        // Status 4 is pytest's own complaint, such as a `conftest.py` that no longer imports.
        ensure!(status == 4 || !check.passed.is_empty() || !check.failures.is_empty(), last_words(&outcome));
        Ok(check)
    }

    async fn in_container(&self, command: &[&str], folder: &Path) -> Result<Outcome> {
        let settings = &self.home.config.audit;
        let mut spec = Spec::new(&settings.image, command.iter().copied());
        let mounts = settings.mounts.iter().map(|path| self.home.config_folder().join(path));
        spec.read_only = mounts.map(|path| (path.clone(), path.display().to_string())).collect();
        Sandbox::connect(self.home.path()).await?.run(&spec, folder, settings.timeout).await
    }

    /// Runs a command with none of this process's keys, and ends all that it started.
    async fn on_host(&self, command: &[&str], folder: &Path) -> Result<Outcome> {
        let kept = std::env::vars_os().filter(|(name, _)| {
            ["PATH", "HOME", "LANG", "VIRTUAL_ENV", "PYTHONPATH"].iter().any(|it| name == it)
        });
        let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
        let mut child = tokio::process::Command::new(command[0]);
        child
            .args(&command[1..])
            .current_dir(folder)
            .env_clear()
            .envs(kept)
            .process_group(0)
            .kill_on_drop(true);
        let mut child =
            match child.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn() {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    bail!("{} is not installed", command[0])
                }
                spawned => spawned?,
            };
        let group = child.id().and_then(|id| Pid::from_raw(id as i32));
        let status =
            tokio::time::timeout(self.home.config.audit.timeout, child.wait()).await.ok().transpose()?;
        group.map(|group| kill_process_group(group, Signal::KILL));
        let status = status.map(|status| status.code().unwrap_or(-1).into());
        Ok(Outcome { status, stdout: fs::read(stdout)?, stderr: fs::read(stderr)? })
    }
}

fn last_words(outcome: &Outcome) -> String {
    let streams = [&outcome.stderr, &outcome.stdout].map(|stream| String::from_utf8_lossy(stream));
    let line = streams.iter().find_map(|text| text.trim().lines().last()).unwrap_or("no output");
    format!("it gave no result: {}", tree::shortened(line, 200))
}

/// Copies the files on disk that are not ignored, then lays the tree's own text over them.
fn copy_tree(tree: &Tree, to: &Path) -> Result<()> {
    let place = |file: &Path| {
        let path = to.join(file);
        fs::create_dir_all(path.parent().unwrap_or(to)).map(|()| path)
    };
    let mut copied = 0;
    for entry in tree::walk(&tree.target).flatten() {
        let Ok(real) = entry.path().canonicalize() else { continue };
        let name = entry.path().strip_prefix(&tree.root)?;
        if real.starts_with(&tree.root) && real.is_file() {
            copied += fs::copy(&real, place(name)?).with_context(|| format!("copying {}", real.display()))?;
            ensure!(
                copied <= MAX_COPY_BYTES,
                "the tree is larger than {} GiB: list its data in .gitignore",
                MAX_COPY_BYTES >> 30
            );
        } else if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            fs::create_dir_all(to.join(name))?;
        }
    }
    for source in tree.sources.iter().filter(|source| source.exact) {
        let path = place(source.path.as_ref())?;
        if fs::read(&path).map_or(!source.text.is_empty(), |text| text != source.text.as_bytes()) {
            fs::remove_file(&path).ok();
            fs::write(path, &source.text)?;
        }
    }
    Ok(())
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.status.serialize(&mut *formatter)?;
        let rules: BTreeSet<_> = self.failures.iter().map(|failure| &*failure.rule).collect();
        match (self.exit_status, self.tool) {
            (None, _) => Ok(()),
            (Some(exit), "pytest") => {
                write!(formatter, " (exit {exit}): {} pass, {} fail", self.passed.len(), rules.len())
            }
            (Some(exit), _) if rules.is_empty() => write!(formatter, " (exit {exit})"),
            (Some(exit), "redan") => write!(formatter, " (exit {exit}): {} findings", self.failures.len()),
            (Some(exit), _) => write!(formatter, " (exit {exit}): {}", Vec::from_iter(rules).join(" ")),
        }
    }
}
