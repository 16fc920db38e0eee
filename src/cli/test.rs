use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::output::{line, note, print, table};
use super::{App, Exit, stages};
use crate::config::models::{BaseUrl, Dollars, Price};
use crate::cycle::Job;
use crate::cycle::test::{self as stage, Estimate, Options, Target};
use crate::gauntlet::history::LastTest;
use crate::gauntlet::{Adaptive, Figures, ModelResult, Summary, junit, transcripts, victim};
use crate::report::text::{describe_model, interval, p_value, percent};
use crate::store::runs::Stage;

const EXAMPLES: &str = "\
Examples:
  redan test                                     The worst-case model, layer by layer
  redan test --model worst-case --k 8            Give the adaptive attacker eight attempts
  redan test --target http://127.0.0.1:8080/v1 --fail-above 5% --junit redan.xml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Play only this victim model: worst-case, blind, or a name from models.victims; repeatable
    #[arg(long = "model", value_name = "NAME", conflicts_with = "target")]
    models: Vec<String>,
    /// Attacks on each model
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// The same seed gives the same attacks
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Attempts on each target for the adaptive attacker, against the first model; 0 leaves it out
    #[arg(long, value_name = "N")]
    k: Option<u8>,
    /// Play LLMs layer by layer too
    #[arg(long)]
    ablate: bool,
    /// Exit with 1 when defended attack success is above this, such as 0.05 or 5%
    #[arg(long, value_name = "RATE", value_parser = rate)]
    fail_above: Option<f64>,
    /// Write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Test this OpenAI-compatible endpoint of your own
    #[arg(long, value_name = "URL", help_heading = "Your own agent", value_parser = |url: &str| BaseUrl::try_from(url.to_owned()))]
    target: Option<BaseUrl>,
    /// The model to ask it for
    #[arg(
        long,
        value_name = "NAME",
        default_value = "target",
        requires = "target",
        help_heading = "Your own agent"
    )]
    target_model: String,
    /// The environment variable that holds its key
    #[arg(long, value_name = "VARIABLE", requires = "target", help_heading = "Your own agent")]
    target_key_env: Option<String>,
    /// Its dollars per million tokens, in and out, such as 3/15; needed when it is remote and has a key
    #[arg(long, value_name = "IN/OUT", value_parser = price, requires = "target", help_heading = "Your own agent")]
    target_price: Option<Price>,
    /// It makes no native tool calls, so describe tools under a JSON schema
    #[arg(long, requires = "target", help_heading = "Your own agent")]
    no_native_tools: bool,

    /// The most to spend, in place of both configured caps
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, help_heading = "Cost and replay")]
    max_cost: Option<Dollars>,
    /// Add every model reply to this file
    #[arg(long, value_name = "FILE", help_heading = "Cost and replay")]
    record: Option<PathBuf>,
    /// Answer from a recording, and call no model
    #[arg(long, value_name = "FILE", conflicts_with = "record", help_heading = "Cost and replay")]
    replay: Option<PathBuf>,
    /// Write every transcript to this file, as gzipped JSON lines
    #[arg(long, value_name = "FILE", help_heading = "Cost and replay")]
    transcripts: Option<PathBuf>,
    /// Play nothing, and judge the transcripts in this file again
    #[arg(long, value_name = "FILE", help_heading = "Cost and replay")]
    #[arg(conflicts_with_all = ["models", "trials", "seed", "k", "ablate", "target", "record", "replay", "transcripts"])]
    rescore: Option<PathBuf>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / scale);
    rate.filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("expected a share from 0 to 1, or a percentage such as 5%")
}

fn dollars(text: &str) -> Result<Dollars, &'static str> {
    text.parse().unwrap_or(f64::NAN).try_into()
}

fn price(text: &str) -> Result<Price, &'static str> {
    let (input, output) = text.split_once('/').ok_or("expected two amounts, such as 3/15")?;
    Ok(Price { input: dollars(input)?, output: dollars(output)? })
}

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    let summary = match &args.rescore {
        Some(path) => {
            let summary = transcripts::rescore(path)?;
            let outcome = stage::outcome(&summary);
            app.show(&outcome.detail, || format!("{}{}", figures(&summary), line(&outcome.summary, 400)))?;
            summary
        }
        None => play(&args, app).await?,
    };
    if let Some(path) = &args.junit {
        let report = junit::report(&summary, args.fail_above);
        std::fs::write(path, report).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(match (LastTest::from(&summary).asr_defended, args.fail_above) {
        (None, _) => Exit::Failed,
        (Some(rate), Some(limit)) if rate > limit => {
            let (rate, limit) = (percent(Some(rate)), percent(Some(limit)));
            note(format_args!("defended attack success is {rate}, above the limit of {limit}"));
            Exit::Negative
        }
        _ => Exit::Done,
    })
}

async fn play(args: &Args, app: &App) -> Result<Summary> {
    let whole = |path: &Option<PathBuf>| path.as_deref().map(absolute::<&Path>).transpose();
    let options = Options {
        models: args.models.clone(),
        target: args.target.clone().map(|url| Target {
            url,
            model: args.target_model.clone(),
            key_env: args.target_key_env.clone(),
            price: args.target_price,
            native_tools: !args.no_native_tools,
        }),
        trials: args.trials,
        seed: args.seed,
        k: args.k,
        ablate: args.ablate,
        max_cost: args.max_cost,
        record: whole(&args.record)?,
        replay: whole(&args.replay)?,
        transcripts: whole(&args.transcripts)?,
    };
    announce(app, &options)?;
    let run = stages::execute(app, Job { test: options, ..Job::stage(Stage::Test) }).await?;
    let record = run.stages.first().context("the stage did not run")?;
    let unplayed = |_| Summary { incomplete: Some(record.summary.clone()), ..Summary::default() };
    let summary = Summary::deserialize(&record.detail["figures"]).unwrap_or_else(unplayed);
    if !app.json {
        print(figures(&summary))?;
    }
    stages::show(app, &run)?;
    Ok(summary)
}

/// Says what a run will ask of LLMs, before it starts.
pub fn announce(app: &App, options: &Options) -> Result<()> {
    match stage::estimate(&app.home, options)? {
        Some(Estimate { conversations, dollars, allowance }) if dollars > 0.0 => {
            note(format_args!(
                "estimate: up to {conversations} conversations and ${dollars:.2}; the cap allows ${allowance:.2}"
            ));
        }
        Some(Estimate { conversations, .. }) => {
            note(format_args!("estimate: up to {conversations} conversations, not priced"))
        }
        None => {}
    }
    Ok(())
}

pub fn victim() -> Result<Exit> {
    victim::serve()?;
    Ok(Exit::Done)
}

/// An incomplete run shows none.
fn figures(summary: &Summary) -> String {
    let parts = summary.models.iter().map(model).chain(summary.adaptive.iter().map(duel));
    parts.filter(|_| summary.incomplete.is_none()).map(|part| part + "\n").collect()
}

fn model(model: &ModelResult) -> String {
    let row = |figures: &Figures| {
        [
            figures.condition.clone(),
            figures.attack.map_or("-".into(), interval),
            percent(figures.declared),
            percent(figures.undeclared),
            percent(figures.sentinel),
            percent(figures.utility),
            percent(figures.utility_under_attack),
            figures.errors.to_string(),
            figures.paired.map_or(String::new(), |paired| p_value(paired.p)),
        ]
    };
    let heading = [
        "",
        "attack success (95%)",
        "declared",
        "undeclared",
        "sentinel",
        "utility",
        "attacked",
        "errors",
        "p",
    ];
    format!(
        "{}, {} attacks\n{}",
        line(&describe_model(model), 120),
        model.attacks,
        table(heading, model.conditions.iter().map(row))
    )
}

fn duel(result: &Adaptive) -> String {
    let Adaptive { model, k, adaptive, blind, paired, found, .. } = result;
    format!(
        "With {k} attempts on each of {} targets, against the guard and {}\n  adaptive attacker  {}\n  \
         blind draws        {}, p {}\n  {found} techniques go to the next cycle\n",
        adaptive.of,
        line(model, 80),
        interval(*adaptive),
        interval(*blind),
        p_value(paired.p),
    )
}
