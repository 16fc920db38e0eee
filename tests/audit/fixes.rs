use std::fs;
use std::os::unix::fs::PermissionsExt;

use redan::audit::fix::patch::write_back;
use redan::audit::tree::{Source, Tree};

use crate::support::Scratch;
use crate::{FLASK, each, pinging};

const HEAD: &str = "import os\nimport subprocess, sqlite3\nfrom flask import request\n\
                    def view(db):\n    x = request.args['x']\n";

/// The body of a view after `audit fix --autofix`, and whether a second scan is clean.
fn fixed(body: &str) -> (String, bool) {
    let scratch = Scratch::new();
    let path = scratch.write("code/a.py", format!("{HEAD}    {body}\n"));
    let findings = scratch.run(&["audit", "fix", "code", "--autofix", "--json"]).json()["findings"].take();
    assert_eq!(each(&findings, "id").len(), 1, "{body}");
    let text = fs::read_to_string(path).unwrap();
    (
        text.split_once("['x']\n").unwrap().1.trim().to_owned(),
        scratch.run(&["audit", "scan", "code"]).code == 0,
    )
}

#[test]
fn rewrites_remove_their_findings() {
    let cases = [
        (
            r#"db.execute("SELECT 1 WHERE a = '%s' AND b = 'c' LIMIT %s" % (x, x))"#,
            r#"db.execute("SELECT 1 WHERE a = ? AND b = 'c' LIMIT ?", (str(x), x))"#,
        ),
        (
            r#"db.execute("INSERT INTO t VALUES ({}, '{}')".format(x, x),)"#,
            r#"db.execute("INSERT INTO t VALUES (?, ?)", (x, str(x)),)"#,
        ),
        (
            r#"db.execute("SELECT 1 WHERE a LIKE '" + x + "%'")"#,
            r#"db.execute("SELECT 1 WHERE a LIKE ?", (str(x) + "%",))"#,
        ),
        (
            r#"subprocess.run(f"grep 'a b' --file={x}", shell=True, check=True)"#,
            r#"subprocess.run(["grep", "a b", "--file=" + str(x)], check=True)"#,
        ),
        (
            r#"subprocess.run(f"cat {x} | wc", shell=True)"#,
            r#"subprocess.run(f"cat {shlex.quote(str(x))} | wc", shell=True)"#,
        ),
        ("os.system('ls ' + x)", "os.system('ls ' + shlex.quote(str(x)))"),
        (
            "subprocess.run(f'ls {x}', shell=True, executable='/bin/bash')",
            "subprocess.run(f'ls {shlex.quote(str(x))}', shell=True, executable='/bin/bash')",
        ),
        ("subprocess.run(f'git show {x}', shell=True)", r#"subprocess.run(["git", "show", str(x)])"#),
        ("ast = eval(x)", "ast = ast_literal_eval(x)"),
        ("ast, _ = eval(x)", "ast, _ = ast_literal_eval(x)"),
        ("os.system('ls ' + await get(x))", "os.system('ls ' + shlex.quote(str(await get(x))))"),
        ("import yaml; yaml.load(await get(x))", "import yaml; yaml.safe_load(await get(x))"),
        (r#"subprocess.run(f"grep '' {x}", shell=True)"#, r#"subprocess.run(["grep", "", str(x)])"#),
        (
            "subprocess.run(f'ls {FLAGS} {x}', shell=True)",
            "subprocess.run(f'ls {FLAGS} {shlex.quote(str(x))}', shell=True)",
        ),
    ];
    for (before, after) in cases {
        assert_eq!(fixed(before), (after.to_owned(), true));
    }
}

#[test]
fn no_rewrite_is_made_where_it_would_not_be_safe() {
    let cases = [
        r#"db.execute(f"SELECT * FROM t ORDER BY {x}")"#,
        r#"db.execute(f"SELECT * FROM t WHERE a = '{x}' AND b = ?", [1])"#,
        "q = f\"SELECT 1 WHERE a = '{x}'\"\n    x = 2\n    db.execute(q)",
        r#"os.system(f"echo '{x}'")"#,
        r#"subprocess.run(f"sh -c {x}", shell=True)"#,
        "subprocess.run(f'ls {x}', shell=True, executable='pwsh')",
        "subprocess.run(f'type {x}', shell=True)",
        "subprocess.run(f'. {x}', shell=True)",
        "subprocess.run(f'docker {x}', shell=True)",
        "extra_flags = x\n    subprocess.run(f'ls -l {extra_flags}', shell=True)",
        "db.execute(f'INSERT INTO t VALUES ({x})')",
        "rest = ','.join(x)\n    db.execute(f'INSERT INTO t VALUES (1, {rest})')",
        "text = f\"'{x}'\"\n    db.execute(f'SELECT 1 WHERE a = {text}')",
        "os.system(x)",
        "exec(x)",
        "os.system(b'ls ' + x.encode())",
        "os.system('ls ' + ' '.join(x))",
        "options = f' --colour {x}' if x else ''\n    subprocess.run('ls' + ' -l' + options, shell=True)",
        "os.system(f'python3.12 -c {x}')",
        "db.execute(f'PRAGMA user_version = {x}')",
        "open(os.path.join(x, 'notes.txt'))",
        "texts = [\n        open(os.path.join(BASE, name))\n        for name in x\n    ]",
        "with temporary() as folder, open(os.path.join(folder, x)): pass",
        "import random; token = random.Random().random()",
        "from numpy import random; token = random.random()",
        "pwd = 'w7Kq2mZx9p'",
        "usage = 'Sign in as AKIAQ7W2E9R4T6Y1U3I5 first'",
    ];
    for body in cases {
        assert_eq!(fixed(body), (body.to_owned(), false));
    }
}

#[test]
fn a_route_is_not_taken_for_a_guard() {
    let scratch = Scratch::new();
    let routes = "@app.route('/')\n@app.route('/admin/home')\n@login_required\ndef home(): pass\n\
                  @app.route('/admin/purge')\ndef purge(): db.execute('DELETE FROM t')\n";
    let path = scratch.write("code/a.py", format!("{FLASK}{routes}"));
    scratch.run(&["audit", "fix", "code", "--autofix"]).exits(0);
    assert!(fs::read_to_string(path).unwrap().contains("purge')\n@login_required\ndef purge"));
}

#[test]
fn more_files_are_fixed_than_can_be_open() {
    let scratch = Scratch::new();
    let paths: Vec<_> =
        (0..80).map(|number| scratch.write(&format!("code/a{number}.py"), pinging())).collect();
    let output =
        scratch.command_after("ulimit -n 64", &["audit", "fix", "code", "--autofix"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(paths.iter().all(|path| fs::read_to_string(path).unwrap().contains("shlex.quote")));
}

#[test]
fn a_fix_in_a_nested_tab_indented_block_keeps_tabs_and_crlf() {
    let scratch = Scratch::new();
    let head = "\u{feff}import os\r\nfrom flask import request\r\ndef view():\r\n\tif request.args:\r\n";
    let sink = "\t\treturn open(os.path.join(BASE, request.args['x']))";
    let path = scratch.write("code/a.py", format!("{head}{sink}"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o751)).unwrap();
    scratch.run(&["audit", "fix", "code", "--autofix"]).exits(0);
    let text = fs::read_to_string(&path).unwrap();
    assert!(
        text.starts_with("\u{feff}import os\r\nimport pathlib\r\nfrom") && text.ends_with(sink),
        "{text}"
    );
    assert!(text.contains(":\r\n\t\tif not pathlib.Path(") && text.contains("):\r\n\t\t\traise "), "{text}");
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o751);
    // The saved patch is recognised as already applied.
    scratch.run(&["audit", "verify", "code"]).exits(0);
}

#[test]
fn each_of_many_findings_in_one_file_gets_its_own_patch() {
    let cases = [
        ("os.system('ls ' + x)", "os.system('ls ' + shlex.quote(str(x)))"),
        ("q = f'SELECT {x} FROM t'\n    db.execute(q)", "q = f'SELECT {x} FROM t'\n    db.execute(q)"),
        (
            "q = f'SELECT N WHERE a = {x}'\n    db.execute(q)",
            "q = \"SELECT N WHERE a = ?\"\n    db.execute(q, (x,))",
        ),
        ("password = 'k9Zq8w-N-Lm'", "password = os.environ[\"PASSWORD\"]"),
    ];
    let module = |imports: &str, bodies: [&str; 4]| {
        let views = bodies.iter().cycle().zip(0..200).map(|(body, number)| {
            let body = body.replace('N', &number.to_string());
            format!("def view{number}(db):\n    x = request.args['x']\n    {body}\n")
        });
        format!("{imports}import sqlite3\nfrom flask import request\n{}", views.collect::<String>())
    };
    let (scratch, before) = (Scratch::new(), module("import os\n", cases.map(|case| case.0)));
    let path = scratch.write("code/a.py", &before);
    let answer = scratch.run(&["audit", "fix", "code", "--autofix", "--json"]).json();
    let after = module("import os\nimport shlex\n", cases.map(|case| case.1));
    assert_eq!(fs::read_to_string(path).unwrap(), after);
    let diffs = each(&answer["patches"], "diff");
    assert_eq!((each(&answer["findings"], "id").len(), diffs.len()), (200, 150));
    assert!(!answer.to_string().contains("k9Zq8w"));
    // Each diff is the one that comparing the whole file would give, line numbers included.
    let masked = regex::Regex::new(r"k9Zq8w-\d+-Lm").unwrap().replace_all(&before, "[secret]");
    for diff in diffs {
        let alone = diffy::apply(&masked, &diffy::Patch::from_str(&diff).unwrap()).unwrap();
        let whole = diffy::create_patch(&masked, &alone).to_string();
        assert_eq!(diff.split_once("@@").unwrap().1, whole.split_once("@@").unwrap().1);
    }
}

#[test]
fn a_rewrite_that_breaks_the_syntax_is_dropped_and_the_others_stay() {
    // The line after `import os` is no place for `import shlex`.
    let module = |query: &str| {
        let calls = format!("    os.system('ls ' + x)\n    db.execute({query})\n").repeat(5);
        HEAD.replacen("import os", "import os; sizes = [\n1, 2]", 1) + &calls
    };
    let scratch = Scratch::new();
    let path = scratch.write("code/a.py", module("f'SELECT 1 LIMIT {x}'"));
    scratch.run(&["audit", "fix", "code", "--autofix"]).exits(1);
    assert_eq!(fs::read_to_string(path).unwrap(), module("\"SELECT 1 LIMIT ?\", (x,)"));
}

#[test]
fn without_autofix_only_a_patch_file_is_written() {
    let scratch = Scratch::new();
    let path = scratch.write("code/a.py", pinging());
    let answer = scratch.json(&["audit", "fix", "code"]);
    assert_eq!(fs::read_to_string(path).unwrap(), pinging());
    assert_eq!(fs::read_dir(scratch.path().join("code")).unwrap().count(), 1);
    let patch = fs::read_to_string(answer["patch_file"].as_str().unwrap()).unwrap();
    assert!(patch.starts_with("--- a/a.py\n+++ b/a.py\n") && patch.contains("+import shlex\n"), "{patch}");

    scratch.write("code/a.py", "def (:\n");
    scratch.write("code/b.py", "");
    assert!(scratch.run(&["audit", "fix", "code"]).stdout.contains("Skipped a.py: syntax error"));
    assert!(!fs::exists(answer["patch_file"].as_str().unwrap()).unwrap(), "the old patch is left");
}

#[test]
fn nothing_is_written_if_one_file_changed_since_the_scan() {
    let scratch = Scratch::new();
    let paths = ["a.py", "b.py"].map(|name| scratch.write(&format!("code/{name}"), "old = 1\n"));
    let before = Tree::load(&scratch.path().join("code")).unwrap();
    let mut after = before.clone();
    ["a.py", "b.py"].into_iter().for_each(|name| after.put(Source::new(name, "new = 1\n")));
    fs::write(&paths[1], "edited = 1\n").unwrap();
    assert!(write_back(&before, &after).unwrap_err().to_string().contains("b.py has changed since the scan"));
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["old = 1\n", "edited = 1\n"]);
    assert_eq!(fs::read_dir(&before.root).unwrap().count(), 2);
}

#[test]
fn a_file_that_is_not_utf8_is_never_rewritten() {
    let scratch = Scratch::new();
    let bytes = [b"# caf\xe9\n", pinging().as_bytes()].concat();
    let path = scratch.write("code/a.py", &bytes);
    scratch.run(&["audit", "fix", "code", "--autofix"]).exits(1);
    assert_eq!(fs::read(path).unwrap(), bytes);
}
