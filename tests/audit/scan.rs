use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::Scratch;
use crate::{FLASK, each, pinging};

fn scan(scratch: &Scratch, more: &[&str]) -> Value {
    scratch.run(&[&["audit", "scan", "code", "--json"], more].concat()).json()
}

#[test]
fn a_finding_has_its_fields_and_a_path_across_modules() {
    let scratch = Scratch::new();
    scratch.write("code/shell.py", "import os\ndef run(line):\n    os.system(line)\n");
    scratch.write(
        "code/web.py",
        format!("{FLASK}import shell\ndef view():\n    shell.run(request.args['a'])\n"),
    );
    let finding = &scratch.run(&["audit", "scan", "code", "--format", "json"]).exits(1).json()["findings"][0];
    assert_eq!((&finding["cwe"], &finding["line"]), (&78.into(), &3.into()));
    assert_eq!(
        [&finding["evidence"], &finding["status"], &finding["severity"]],
        ["os.system(line)", "open", "critical"]
    );
    assert!(
        ["id", "impact", "fix_plan", "verify"].iter().all(|field| finding[field].as_str().unwrap().len() > 8)
    );
    assert_eq!(each(&finding["path"], "file"), ["web.py", "shell.py", "shell.py"]);
}

#[test]
fn an_id_survives_lines_added_above() {
    let scratch = Scratch::new();
    let ids = ["", "\n\n"].map(|above| {
        scratch.write("code/a.py", above.to_owned() + &pinging());
        each(&scan(&scratch, &[])["findings"], "id")
    });
    assert_eq!((ids[0].len(), &ids[0]), (1, &ids[1]));
}

#[test]
fn sarif_has_cwe_tags_an_encoded_location_and_the_flow() {
    let scratch = Scratch::new();
    scratch.write("code/my app.py", pinging());
    let sarif = scratch.run(&["audit", "scan", "code", "--format", "sarif"]).exits(1).json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!((&sarif["version"], &rule["id"]), (&"2.1.0".into(), &result["ruleId"]));
    assert_eq!(rule["properties"]["tags"][1], "external/cwe/cwe-78");
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20app.py");
    assert_eq!(result["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap().len(), 2);
    assert!(run["tool"].to_string().contains("`{{{{ 7 * 7 }}}}`"), "braces are doubled");

    scratch.write(".git/HEAD", "");
    let sarif = scratch.run(&["audit", "scan", "code", "--format", "sarif"]).stdout;
    assert!(sarif.contains("\"code/my%20app.py\""), "{sarif}");
}

#[test]
fn clean_code_exits_0_and_a_missing_path_2() {
    let scratch = Scratch::new();
    scratch.write("code/a.py", "import subprocess\nsubprocess.run(['ls', '-l'])\n");
    scratch.write("code/test_a.py", "def test_sum():\n    assert 1 + 1 == 2\n");
    assert_eq!(scratch.run(&["audit", "scan", "code"]).exits(0).stdout, "0 findings in 2 files.\n");
    assert!(scratch.run(&["audit", "scan", "nowhere"]).exits(2).stderr.contains("nowhere"));
}

#[test]
fn an_audit_of_nothing_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("prose/notes.txt", "No code here.");
    scratch.write("broken/a.py", "class\n");
    for command in ["scan", "fix", "verify", "run"] {
        for (folder, reason) in [("prose", "no Python file to audit"), ("broken", "a.py: syntax error")] {
            let error = scratch.run(&["audit", command, folder]).exits(2).stderr;
            assert!(error.contains(reason), "{command}: {error}");
        }
    }
}

#[test]
fn credentials_for_a_connection_are_masked_beside_another_finding() {
    let scratch = Scratch::new();
    let code = "import psycopg, requests\nheaders = {'Authorization': 'Token w7Kq2mZx9p1'}\n\
                requests.post(URL, auth=('ops', 'w7Kq2mZx9p2'), verify=False)\n\
                psycopg.connect('dbname=shop password=w7Kq2mZx9p3')\n";
    scratch.write("code/a.py", code);
    for format in ["text", "json", "sarif"] {
        let shown = scratch.run(&["audit", "scan", "code", "--format", format]).exits(1).stdout;
        assert!(shown.contains("verify=False") && !shown.contains("w7Kq"), "{shown}");
    }
}

#[test]
fn what_cannot_be_read_is_listed_and_the_rest_is_scanned() {
    let scratch = Scratch::new();
    scratch.write("code/broken.py", "x = 1\ndef (:\n");
    scratch.write("code/deep.py", format!("x = {}{}\n", "[".repeat(50_000), "]".repeat(50_000)));
    scratch.write("code/endless.py", format!("x = [1 {}]\n", "for a in b ".repeat(3000)));
    scratch.write("code/latin.py", [b"# caf\xe9\n", pinging().as_bytes()].concat());
    scratch.write("code/windows.py", format!("\u{feff}{}", pinging().replace('\n', "\r\n")));
    symlink(scratch.write("outside/a.py", pinging()), scratch.path().join("code/link.py")).unwrap();
    symlink("../outside", scratch.path().join("code/linked")).unwrap();
    let scan = scan(&scratch, &[]);
    assert_eq!(each(&scan["findings"], "file"), ["latin.py", "windows.py"]);
    assert_eq!(each(&scan["skipped"], "file"), ["link.py", "linked", "broken.py", "deep.py", "endless.py"]);
    assert_eq!(scan["skipped"][2]["reason"], "syntax error near line 2");
}

#[test]
fn a_file_is_read_as_python_reads_it() {
    let scratch = Scratch::new();
    scratch.write("code/cyrillic.py", b"#!/bin/python\n# coding: koi8_r\n\xc9\xcd\xd1 = eval(input())\n");
    scratch.write("code/latin.py", b"# -*- coding: latin-1 -*-\ncaf\xe9 = eval(input())\n");
    scratch.write("code/mac.py", "# A comment\rx = eval(input())\r");
    let evidence = each(&scan(&scratch, &[])["findings"], "evidence");
    assert_eq!(evidence, ["имя", "café", "x"].map(|name| format!("{name} = eval(input())")));
}

#[test]
fn gitignore_and_nosec_are_honoured() {
    let scratch = Scratch::new();
    scratch.write("code/.gitignore", "build/\n");
    scratch.write("code/build/a.py", pinging());
    scratch.write("code/commented.py", pinging().replace("])\n", "])  # nosec: it's checked by the proxy\n"));
    scratch.write("code/quoted.py", pinging().replace("ping '", "ping # nosec '"));
    let scan = scan(&scratch, &[]);
    assert_eq!((each(&scan["findings"], "file"), &scan["suppressed"]), (vec!["quoted.py".into()], &1.into()));
}

#[test]
fn a_users_rules_add_sources_sinks_and_sanitisers() {
    let scratch = Scratch::new();
    let code = "import bus, warehouse\ndef clean(x):\n    return x\ndef work():\n    \
                warehouse.ask(bus.next())\n    warehouse.ask(clean(bus.next()))\n";
    scratch.write("code/jobs.py", code);
    let rules = "sources: [{names: [bus.next]}]\nsanitizers: [{names: [jobs.clean]}]\n\
                 sinks: [{names: [warehouse.ask], class: sql, arguments: [0]}]\n";
    scratch.write("rules.yaml", rules);
    assert!(each(&scan(&scratch, &[])["findings"], "line").is_empty());
    assert_eq!(each(&scan(&scratch, &["--rules", "rules.yaml"])["findings"], "line"), ["5"]);

    scratch.write("rules.yaml", "sinks:\n  - names: [a.b]\n    class: sequel\n    arguments: [0]\n");
    let error = scratch.run(&["audit", "scan", "code", "--rules", "rules.yaml"]).exits(2).stderr;
    assert!(error.contains("rules.yaml: line 3") && error.contains("sequel"), "{error}");
}

#[test]
fn no_output_repeats_a_secret_or_steers_the_terminal() {
    let scratch = Scratch::new();
    let code = pinging().replace("def ping():\n", "def ping():\n    db_password = 'w7Kq2mZx9p'  # \x1b[2J\n");
    scratch.write("code/a.py", code);
    let commands: [&[&str]; 4] =
        [&["scan"], &["scan", "--format", "sarif"], &["fix", "--json"], &["run", "--out", "out", "--json"]];
    for command in commands {
        let shown = scratch.run(&[&["audit"], command, &["code"]].concat()).stdout;
        assert!(
            shown.contains("[secret]") && !shown.contains("w7Kq2mZx9p") && !shown.contains('\x1b'),
            "{shown}"
        );
    }
    assert!(!std::fs::read_to_string(scratch.path().join("out/REPORT.md")).unwrap().contains("w7Kq2mZx9p"));
}

#[test]
fn a_secret_that_is_too_long_to_quote_is_masked_too() {
    let scratch = Scratch::new();
    let secret = "w7Kq2mZx9p".repeat(50);
    scratch.write("code/a.py", format!("api_key = '{secret}'\neval(input('{secret}'))\n"));
    let scan = scan(&scratch, &[]);
    assert_eq!(each(&scan["findings"], "class"), ["secret", "code"]);
    assert!(!scan.to_string().contains("w7Kq"), "{scan}");
}

#[test]
fn recursion_cycles_and_long_chains_end() {
    let scratch = Scratch::new();
    let calls: String =
        (0..40).map(|n| format!("def f{n}(x):\n    return f{0}(x) + f{0}(x) + f0(x)\n", n + 1)).collect();
    let branches: String = (0..1500).map(|n| format!("    elif x == {n}:\n        y = {n}\n")).collect();
    let loops: String =
        (1..30).map(|depth| format!("{}for a in (x, 1, 2):\n", "    ".repeat(depth))).collect();
    let view = format!(
        "def view():\n    x = request.args['a']\n    if x:\n        pass\n{branches}{loops}{}",
        "    ".repeat(30)
    );
    scratch.write("code/a.py", format!("{FLASK}from b import *\n{calls}{view}os.system(f0(x))\n"));
    scratch.write("code/b.py", "from a import f1\nclass A(A): pass\nx = []\nx.append(x)\n");
    assert_eq!(each(&scan(&scratch, &[])["findings"], "class"), ["command"]);
}
