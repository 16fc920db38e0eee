//! `examples/vuln_app`, from its answer key to its mended tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::each;
use crate::support::{Ran, Scratch};

const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vuln_app");

fn venv() -> PathBuf {
    std::env::var("REDAN_TEST_AUDIT_VENV").expect("source .ci/setup.d/audit.sh").into()
}

fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// `audit run` on a copy of the example, with the tools on the `PATH`.
fn run(scratch: &Scratch, more: &[&str]) -> Value {
    shell(&format!("cp -r '{APP}' '{}/app'", scratch.path().display()));
    let args = ["audit", "run", "app", "--json", "--out", "out", "--answer-key", "app/answer_key.json"];
    let path = format!("{}/bin:{}", venv().display(), std::env::var("PATH").unwrap());
    let output = scratch.command(&[&args, more].concat()).env("PATH", path).output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    let sittings = record["verification"].as_array().unwrap();
    let (before, after) = (&sittings[0]["before"], &sittings[sittings.len() - 1]["after"]);
    assert_eq!(each(before, "status"), ["failed", "passed", "failed", "failed"], "{before}");
    assert_eq!(each(after, "status"), ["passed"; 4], "{after}");
    assert_eq!((each(&before[3]["failures"], "rule").len(), &after[3]["tests_passed"]), (12, &17.into()));
    record
}

#[test]
fn the_scan_matches_the_answer_key() {
    let key: Value = serde_json::from_str(include_str!("../../examples/vuln_app/answer_key.json")).unwrap();
    let findings = Scratch::new().run(&["audit", "scan", APP, "--json"]).exits(1).json()["findings"].take();
    for field in ["file", "line", "cwe"] {
        assert_eq!(each(&findings, field), each(&key, field));
    }
}

#[test]
#[ignore = "needs Python"]
fn the_loop_mends_it_with_no_model() {
    let scratch = Scratch::new();
    let record = run(&scratch, &["--on-host", "--autofix"]);
    // The first patch for the secret leaves the application unable to start, and the tests say so.
    let rulings = record["verification"][0]["rulings"].as_array().unwrap();
    let rejected: Vec<_> = rulings.iter().filter(|ruling| ruling["verdict"] == "rejected").collect();
    assert!(rejected.len() == 1 && rejected[0]["reasons"].to_string().contains("pytest no longer passes"));
    let scorecard = &record["scorecard"];
    assert_eq!(
        (&scorecard["loop"]["confirmed_findings"], &scorecard["loop"]["verification_pass_rate"]),
        (&12.into(), &1.0.into())
    );
    assert!(scorecard["difference"]["verification_pass_rate"].as_f64().unwrap() > 0.0);

    let out = scratch.path().join("out");
    assert!(out.join(format!("runs/{}.json", record["run_id"].as_str().unwrap())).exists());
    assert!(
        std::fs::read_to_string(out.join("REPORT.md")).unwrap().contains("| Fixes applied | 12 | 12 | 0 |")
    );
    scratch.run(&["audit", "scan", "app"]).exits(0);
    shell(&format!("cd '{}/app' && git apply --check --reverse ../out/fix.patch", scratch.path().display()));
}

#[test]
#[ignore = "needs Python"]
fn a_file_that_a_checker_cannot_parse_is_recorded() {
    let scratch = Scratch::with_settings("audit: {image: redan-no-such-image}");
    scratch.write("code/old.py", "print 'a'\n");
    let mut command = scratch.command(&["audit", "verify", "code", "--json"]);
    let answer = Ran::from(command.env("PATH", venv().join("bin")).output().unwrap()).json();
    let failures = |tool: usize| each(&answer["verification"]["before"][tool]["failures"], "rule");
    assert_eq!([failures(1), failures(2)], [["invalid-syntax"], ["unreadable"]]);
}

#[test]
#[ignore = "needs Docker and Python"]
fn its_tests_run_in_a_container() {
    // An image of nothing but the links into /usr. Python and its packages are mounted.
    let image = format!("redan-audit-test-{}", std::process::id());
    shell(&format!("cd / && tar -c bin lib* | docker import - {image}"));
    let python = venv().join("bin/python");
    let prefix = shell(&format!("{} -c 'import sys; print(sys.base_prefix)'", python.display()));
    let mounts = std::collections::BTreeSet::from([PathBuf::from("/usr"), Path::new(&prefix).into(), venv()]);
    let settings = serde_json::json!({"audit": {"image": image, "python": python, "mounts": mounts}});
    let result = std::panic::catch_unwind(|| run(&Scratch::with_settings(&settings.to_string()), &[]));
    shell(&format!("docker rmi {image}"));
    assert_eq!(result.unwrap()["verification"][0]["after"][3]["note"], "in a container");
}
