//! Trials a second and peak memory of `redan test` in Docker, from 1,000 to 100,000 trials. Linux only.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PLAIN: &str = "test: {isolation: docker, blind_trials: 0, ablation: none, k: 0}";

fn main() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("config")).unwrap();
    // The first run compiles the layers and assembles the image.
    measure(home.path(), PLAIN, 10);
    println!(
        "{:<14} {:>8} {:>8} {:>8} {:>10} {:>8}",
        "run", "trials", "seconds", "CPU s", "trials/s", "peak MB"
    );
    let runs = [
        ("plain", PLAIN, 500),
        ("plain", PLAIN, 5_000),
        ("plain", PLAIN, 50_000),
        ("default", "test: {isolation: docker}", 0),
    ];
    for (name, settings, attacks) in runs {
        let (trials, seconds, cpu, peak) = measure(home.path(), settings, attacks);
        println!("{name:<14} {trials:>8} {seconds:>8.1} {cpu:>8.1} {:>10.0} {peak:>8.0}", trials / seconds);
    }
}

/// Trials played, seconds, the host process's CPU seconds, and its peak megabytes. With 0 attacks, the default.
fn measure(home: &Path, settings: &str, attacks: u32) -> (f64, f64, f64, f64) {
    fs::write(home.join("config/default.yaml"), settings).unwrap();
    let output = home.join("output");
    let mut command = Command::new(env!("CARGO_BIN_EXE_redan"));
    command.arg("--home").arg(home).args(["--offline", "--json", "test"]);
    command.args((attacks > 0).then(|| format!("--trials={attacks}")));
    let started = Instant::now();
    let mut child = command.stdout(fs::File::create(&output).unwrap()).stderr(Stdio::null()).spawn().unwrap();
    let (mut cpu, mut peak) = (0.0, 0.0);
    while child.try_wait().unwrap().is_none() {
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap_or_default();
        let kilobytes = read("status")
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        let ticks: f64 =
            read("stat").split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
        (cpu, peak) = (f64::max(cpu, ticks / 100.0), f64::max(peak, kilobytes.unwrap_or(0.0) / 1024.0));
        std::thread::sleep(Duration::from_millis(10));
    }
    let seconds = started.elapsed().as_secs_f64();
    let result: serde_json::Value = serde_json::from_slice(&fs::read(output).unwrap()).unwrap();
    assert!(result["sandbox"] == "docker" && result["errors"] == 0, "{}", result["summary"]);
    (result["figures"]["trials"].as_f64().unwrap(), seconds, cpu, peak)
}
