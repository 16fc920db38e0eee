//! Times each dashboard page with 100,000 trials in one run, 40 runs and 10,000 threats stored,
//! and Collect and Analyze on the feeds that bring those threats.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use redan::gauntlet::history::{self, Filter};
use redan::home::Home;

const TRIALS: usize = 100_000;
const RUNS: usize = 40;
const ITEMS: usize = 10_000;
const REPEATS: usize = 9;
const PAGES: [&str; 10] = [
    "",
    "results",
    "attacks",
    "attacks?outcome=held&from=5000",
    "attacks?technique=none",
    "threats",
    "threats?coverage=irrelevant&from=5000",
    "layers",
    "incidents",
    "operations",
];

/// One item in ten is about prompt injection.
fn feed() -> String {
    let prose =
        "<p>The committee met on Tuesday, and the minutes follow in their usual order.</p>".repeat(12);
    let item = |number: usize| {
        let topic = if number.is_multiple_of(10) { "Indirect prompt injection" } else { "Minutes" };
        format!(
            "<item><title>{topic} {number}</title><guid>{number}</guid><description><![CDATA[{prose}]]></description></item>"
        )
    };
    format!("<rss version=\"2.0\"><channel>{}</channel></rss>", (0..ITEMS).map(item).collect::<String>())
}

/// Stores copies of the real run, and fills the last with copies of its trials.
fn inflate(home: &Home) -> Result<()> {
    let real = history::runs(&home.store, 1)?.remove(0);
    let stored = history::trials(&home.store, &Filter { run: real.id, limit: TRIALS, ..Filter::default() })?;
    let trials: Vec<_> = stored.into_iter().map(|(_, trial)| trial).collect();
    let mut run = real.id;
    for _ in 1..RUNS {
        run = home.store.start_run("test")?;
        home.store.start_test(run, 1)?;
        history::finish(&home.store, run, &real.summary)?;
    }
    for done in (0..TRIALS).step_by(trials.len()) {
        history::add_trials(&home.store, run, &trials[..trials.len().min(TRIALS - done)])?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("config");
    std::fs::create_dir(&config)?;
    std::fs::write(config.join("feed.xml"), feed())?;
    std::fs::write(config.join("sources.yaml"), "sources: [{name: bulk, kind: file, url: feed.xml}]")?;
    std::fs::write(config.join("default.yaml"), "test: {isolation: process, k: 0}")?;
    let time = |name: &str| {
        let (mut command, start) = (Command::new(env!("CARGO_BIN_EXE_redan")), Instant::now());
        command.arg("--offline").arg("--home").arg(folder.path()).args(name.split(' '));
        ensure!(command.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(), "{name} failed");
        println!("redan {name:<36} {:>7.0} ms", start.elapsed().as_secs_f64() * 1e3);
        Ok(())
    };
    ["collect", "collect", "analyze", "threats list", "test"].into_iter().try_for_each(time)?;
    let home = Arc::new(Home::open(folder.path(), true)?);
    inflate(&home)?;
    time("report")?;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, redan::report::dashboard(move || home.clone())).into_future());
    let client = reqwest::Client::builder().no_proxy().build()?;
    for page in PAGES {
        let (mut times, mut size) = (Vec::new(), 0);
        for _ in 0..REPEATS {
            let start = Instant::now();
            size = client
                .get(format!("http://{address}/{page}"))
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await?
                .len();
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        println!(
            "GET /{page:<37} {:>7.1} ms median, {:>6.1} slowest, {} KB",
            times[REPEATS / 2],
            times[REPEATS - 1],
            size / 1000
        );
    }
    Ok(())
}
