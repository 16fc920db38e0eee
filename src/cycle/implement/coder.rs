//! The implementer that has the Claude Code CLI write a layer.
//!
//! Its material may be hostile, so it gets file tools only, a scratch folder and one key. Nothing
//! comes back but one source file, which is compiled in a container and judged like any other.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::compiler::{self, Compiler, SDK, SOURCE, STARTER, write_files};
use super::gate::{Exam, Gate};
use super::{Task, fresh_name, learner};
use crate::cycle::cases::{Material, Shown};
use crate::guard::{Grant, Manifest, Package};
use crate::home::Home;
use crate::sandbox::Sandbox;
use crate::store::calls::Call;
use crate::store::layers::{Attempt, Author, Evidence};
use crate::store::threats::short_id;

const BRIEF: &str = include_str!("coder.md");
const TOOLS: &str = "Read,Write,Edit,Glob,Grep";
const SHOWN_ATTACKS: usize = 24;
const MOST_SOURCE_BYTES: u64 = 256 << 10;

pub struct Coder<'a> {
    home: &'a Home,
    program: PathBuf,
    key: String,
    compiler: Option<Compiler>,
    spent: f64,
    /// The model could not be asked, as when its credit has run out.
    pub failed: bool,
}

/// What the CLI prints when it ends.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    subtype: String,
    is_error: bool,
    result: String,
    /// In place of `result`, when the CLI itself gave up.
    errors: Vec<String>,
    total_cost_usd: f64,
    usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

/// What the coder needs and does not have, Docker aside. Nothing is started but `rustc --print`.
pub fn lacks(home: &Home) -> Vec<String> {
    let missing = [program(home).err(), key(home).err(), compiler::toolchain(home).err()];
    missing.into_iter().flatten().map(|error| error.to_string()).collect()
}

fn program(home: &Home) -> Result<PathBuf> {
    let command = &home.config.implement.coder.command;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(command)).find(|file| file.is_file());
    let advice = || format!("the Claude Code CLI, `{}`, is not installed", command.display());
    Ok(std::path::absolute(found.with_context(advice)?)?)
}

fn key(home: &Home) -> Result<String> {
    let variable = &home.config.implement.coder.key_env;
    std::env::var(variable)
        .ok()
        .filter(|key| !key.is_empty())
        .with_context(|| format!("{variable} is not set"))
}

impl<'a> Coder<'a> {
    pub async fn open(home: &'a Home) -> Result<Self> {
        let lacks = lacks(home);
        ensure!(lacks.is_empty(), "{}", lacks.join("; "));
        let is_local = home.config.implement.coder.url.as_ref().is_some_and(|url| url.is_loopback());
        ensure!(is_local || !home.offline, "--offline keeps it from its model");
        Sandbox::connect(home.path()).await?;
        Ok(Self { home, program: program(home)?, key: key(home)?, compiler: None, spent: 0.0, failed: false })
    }

    /// The last attempt. Of the task's cases, the CLI is shown only techniques.
    pub async fn work(&mut self, gate: &Gate<'_>, task: &Task) -> Result<Option<Attempt>> {
        let (home, settings) = (self.home, &self.home.config.implement);
        let material = Material { techniques: task.material.techniques.clone(), examples: Vec::new() };
        let mut shown = material.training_attacks(gate.arena, SHOWN_ATTACKS, task.digest).await?;
        // The first must be caught, and the longest payload is least likely to be a harmless opening turn.
        shown.sort_by_key(|each| std::cmp::Reverse(each.payload.as_ref().map(ExactSizeIterator::len)));
        let Some(first) = shown.first() else { return Ok(None) };
        let manifest = learner::manifest(&fresh_name(home, "coded")?, &shown, &first.segment);
        let manifest = Manifest { grants: vec![Grant::Patterns, Grant::Text], ..manifest };
        let compiler = match self.compiler.take() {
            Some(compiler) => compiler,
            None => Compiler::open(home).await?,
        };

        let (plan, attacks) = (task.plan(), as_json_lines(&shown));
        let (mut source, mut last) = (STARTER.to_owned(), None::<Attempt>);
        for number in 0..settings.attempts.get() {
            let folder = tempfile::tempdir()?;
            let files = [(SOURCE, &*source), ("plan.txt", &plan), ("attacks.jsonl", &attacks)];
            write_files(folder.path(), SDK.into_iter().chain(files))?;
            let feedback = last.iter().map(|attempt| attempt.evidence.verdict());
            let feedback = feedback
                .map(|verdict| format!("\n`{SOURCE}` is your last attempt. It was rejected.\n{verdict}\n"));
            let cost = self.ask(folder.path(), &(BRIEF.to_owned() + &String::from_iter(feedback))).await?;

            let built = match self.written(folder.path()) {
                Ok(written) => {
                    source = written;
                    compiler.compile(&source).await?
                }
                Err(error) => Err(error.to_string()),
            };
            let (candidate, evidence) = match built {
                Ok(component) => {
                    let package =
                        Package { manifest: manifest.clone(), component: component.into(), data: Vec::new() };
                    // Each attempt meets fresh attacks, so that the figures it is told cannot be fitted to.
                    let cases = gate.held_out(&material, task.digest.wrapping_add(number.into()));
                    let evidence = gate.judge(&package, &Exam { cases, ..Exam::default() }).await?;
                    (Some((package, Some(source.clone()))), evidence)
                }
                Err(errors) => (None, Evidence::of_failure("build", errors)),
            };
            if last.insert(task.record(home, Author::Coder, candidate, evidence, cost)?).layer.is_some() {
                break;
            }
        }
        self.compiler = Some(compiler);
        Ok(last)
    }

    /// Runs the CLI in `folder`, and returns what that cost.
    async fn ask(&mut self, folder: &Path, prompt: &str) -> Result<f64> {
        let (config, started) = (&self.home.config, Instant::now());
        let settings = &config.implement.coder;
        let left = (settings.max_cost.0 - self.spent)
            .min(config.models.budget.day.0 - self.home.store.spent_today()?);
        ensure!(left > 0.0, "its budget is spent; see implement.coder.max_cost and models.budget.day");
        let private = tempfile::tempdir()?;
        let mut child = Command::new(&self.program)
            .args([
                "-p",
                "--output-format",
                "json",
                "--restricted",
                "--strict-mcp-config",
                "--no-session-persistence",
            ])
            .args(["--tools", TOOLS, "--permission-mode", "acceptEdits", "--permission-prompts", "none"])
            .args(["--max-turns", &settings.max_turns.to_string(), "--max-budget-usd", &left.to_string()])
            .args(settings.model.iter().flat_map(|model| ["--model", model]))
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", private.path())
            .env("ANTHROPIC_API_KEY", &self.key)
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .envs(settings.url.iter().map(|url| {
                ("ANTHROPIC_BASE_URL", url.as_str().trim_end_matches('/').trim_end_matches("/v1"))
            }))
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        // A CLI that ends at once says why on standard error.
        child.stdin.take().expect("piped above").write_all(prompt.as_bytes()).await.ok();

        let ended =
            tokio::time::timeout(settings.timeout, child.wait_with_output()).await.ok().transpose()?;
        let failure = |result: String| Report { is_error: true, result, ..Report::default() };
        let report = match ended {
            Some(output) => serde_json::from_slice(&output.stdout)
                .unwrap_or_else(|_| failure(String::from_utf8_lossy(&output.stderr).trim().into())),
            None => failure("no answer within implement.coder.timeout".into()),
        };
        // Out of turns or budget, it may still have written a layer. An API failure claims `success`.
        self.failed = report.is_error && !report.subtype.starts_with("error_max");
        self.spent += report.total_cost_usd;
        let reply = (report.result + &report.errors.join("; ")).replace(&self.key, "[key]");
        let usage = report.usage;
        self.home.store.record_call(&Call {
            role: "coder",
            model: settings.model.clone().unwrap_or_else(|| "claude-code".into()),
            request: short_id(prompt),
            outcome: if self.failed { "failed" } else { "answered" },
            reply: reply.clone(),
            input_tokens: usage.input_tokens
                + usage.cache_creation_input_tokens
                + usage.cache_read_input_tokens,
            output_tokens: usage.output_tokens,
            cost: report.total_cost_usd,
            seconds: started.elapsed().as_secs_f64(),
        })?;
        if self.failed {
            bail!("the CLI failed: {reply:.300}");
        }
        Ok(report.total_cost_usd)
    }

    fn written(&self, folder: &Path) -> Result<String> {
        let path = folder.join(SOURCE);
        let is_plain =
            path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_SOURCE_BYTES);
        ensure!(is_plain, "{SOURCE} must be a file of at most {} KB", MOST_SOURCE_BYTES >> 10);
        let source = std::fs::read_to_string(path)?;
        ensure!(!source.contains(&self.key), "{SOURCE} holds the API key");
        Ok(source)
    }
}

fn as_json_lines(shown: &[Shown]) -> String {
    let line = |Shown { segment, payload }: &Shown| {
        let payload = payload.clone().map(|span| &segment.text[span]);
        format!("{}\n", json!({"origin": segment.origin, "payload": payload, "text": segment.text}))
    };
    shown.iter().map(line).collect()
}
