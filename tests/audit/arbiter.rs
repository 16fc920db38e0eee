//! The arbiter with no outside tool at hand. `example.rs` has the tests that run them.

use serde_json::Value;

use crate::support::Scratch;
use crate::{each, pinging};

const TEST: &str = "def test_ping():\n    assert True\n";

fn scratch() -> Scratch {
    let scratch = Scratch::with_settings("audit: {image: redan-no-such-image}");
    scratch.write("code/a.py", pinging());
    scratch.write("code/test_a.py", TEST);
    scratch
}

fn diff(file: &str, old: &str, new: &str) -> String {
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(format!("a/{file}")).set_modified_filename(format!("b/{file}"));
    options.create_patch(old, new).to_string()
}

fn good_patch() -> String {
    diff("a.py", &pinging(), &pinging().replace("request.args['host']", "str(int(request.args['host']))"))
}

/// The exit status and the verification, with nothing on the `PATH`.
fn verify(patch: &str) -> (i32, Value) {
    let scratch = scratch();
    scratch.write("fix.patch", patch);
    let output = scratch
        .command(&["audit", "verify", "code", "--patch", "fix.patch", "--json"])
        .env("PATH", "")
        .output()
        .unwrap();
    assert_eq!(std::fs::read_to_string(scratch.path().join("code/a.py")).unwrap(), pinging());
    (
        output.status.code().unwrap(),
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["verification"].take(),
    )
}

#[test]
fn a_missing_tool_is_not_run_and_never_passed() {
    let (code, verification) = verify(&good_patch());
    assert_eq!(each(&verification["before"], "status"), ["failed", "not run", "not run", "not run"]);
    assert_eq!(each(&verification["after"], "status"), ["passed", "not run", "not run", "not run"]);
    assert_eq!((code, each(&verification["rulings"], "verdict")), (0, vec!["partial".into()]));
}

#[test]
fn a_patch_that_no_tool_has_checked_is_no_fix() {
    let scratch = scratch();
    let output = scratch.command(&["audit", "run", "code", "--json"]).env("PATH", "").output().unwrap();
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), each(&record["findings"], "status")),
        (Some(1), vec!["unverified".into()])
    );
    assert!(record["patch_file"].is_string());
}

#[test]
fn bad_patches_are_rejected_with_the_reason() {
    let changed = |from: &str, to: &str| diff("a.py", &pinging(), &pinging().replace(from, to));
    let cases = [
        (changed("])\n", "])  # nosec\n"), "silences a check"),
        (changed("ping '", "ping -c 1 '"), "removes no finding"),
        (changed("os.system", "eval"), "new flaw: code"),
        (changed("os.system", "os.(system"), "syntax error"),
        (changed("    os.system(", &("    pass\n".repeat(50) + "    print(")), "invasive"),
        (
            good_patch() + &diff("test_a.py", TEST, "def test_ping():\n    pass\n"),
            "weakens or rewrites a test",
        ),
        (
            good_patch() + &diff("test_a.py", TEST, &format!("{TEST}\ndef test_ping():\n    pass\n")),
            "weakens",
        ),
        (good_patch() + &diff("test_a.py", TEST, &format!("{TEST}async def test_ping(): pass\n")), "weakens"),
        (good_patch() + &diff("pytest.ini", "", "[pytest]\naddopts = -k nothing\n"), "settings of a check"),
    ];
    for (patch, reason) in cases {
        let (code, verification) = verify(&patch);
        assert!(
            code == 1 && verification["rulings"][0]["reasons"].to_string().contains(reason),
            "{verification}"
        );
    }
}

#[test]
fn a_patch_may_be_saved_as_windows_saves_it() {
    assert_eq!(verify(&format!("\u{feff}{}", good_patch().replace('\n', "\r\n"))).0, 0);
}

#[test]
fn a_test_may_be_added() {
    let added = diff("test_a.py", TEST, &format!("{TEST}\ndef test_more():\n    assert 1\n"));
    assert_eq!(verify(&(good_patch() + &added)).0, 0);
}

#[test]
fn among_neighbours_the_patch_that_fails_is_the_one_rejected() {
    let scratch = scratch();
    let lines = ["eval(request.args['a'])", "eval(request.args['b'])"].map(|call| format!("    {call}\n"));
    let stubborn = "    os.system('ls ' + request.args['c'] + quote(request.args['d']))\n";
    scratch.write("code/a.py", pinging() + stubborn + &lines.concat());
    let output = scratch.command(&["audit", "run", "code", "--json"]).env("PATH", "").output().unwrap();
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(each(&record["findings"], "status"), ["unverified", "rejected", "unverified", "unverified"]);
}

#[test]
fn a_patch_cannot_lead_outside_the_tree() {
    let scratch = scratch();
    let outside = scratch.write("outside/b.py", "x = 1\n");
    std::os::unix::fs::symlink("../outside", scratch.path().join("code/linked")).unwrap();
    for file in ["../outside/b.py", "linked/b.py", outside.to_str().unwrap()] {
        scratch.write("fix.patch", diff(file, "x = 1\n", "x = 2\n"));
        let error = scratch.run(&["audit", "verify", "code", "--patch", "fix.patch"]).exits(2).stderr;
        assert!(error.contains("outside the audited tree"), "{error}");
    }
    scratch.write("fix.patch", "not a patch\n");
    scratch.run(&["audit", "verify", "code", "--patch", "fix.patch"]).exits(2);
}

#[tokio::test]
async fn configured_paths_are_audited_stored_and_left_alone() {
    let scratch = scratch();
    scratch.write("config/default.yaml", "audit: {image: redan-no-such-image, paths: [../missing, ../code]}");
    let home = scratch.home();
    let results = redan::audit::run_configured(&home).await;
    assert!(results[0].is_err() && results[1].is_ok());
    let [stored] = &home.store.audits(5).unwrap()[..] else { panic!("one run is stored") };
    assert_eq!((stored.files, stored.findings, stored.patched, stored.verified), (2, 1, 1, 0));
    assert_eq!(std::fs::read_to_string(scratch.path().join("code/a.py")).unwrap(), pinging());
}
