use std::os::unix::fs::PermissionsExt;

use redan::config::Config;
use redan::config::guard::Mode;

use crate::support::Scratch;

#[test]
fn a_mistake_names_file_line_and_key() {
    for (file, yaml, expected) in [
        ("default.yaml", "guard:\n  mode: enforce\n  protec: [a]", "line 3: guard.protec: unknown field"),
        ("default.yaml", "\ngaurd: {}", "line 2: gaurd: unknown field"),
        ("default.yaml", "guard:\n  mode: enforcing", "line 2: guard.mode: unknown variant"),
        (
            "default.yaml",
            "guard:\n  protect:\n    - a\n    - {b: 1}",
            "line 4: guard.protect[1]: invalid type",
        ),
        (
            "default.yaml",
            "scheduler:\n\n  cycle: every day",
            "line 3: scheduler.cycle: `every day` is not a cron",
        ),
        (
            "default.yaml",
            "scheduler: {cycle: '0 0 31 2 *'}",
            "line 1: scheduler.cycle: `0 0 31 2 *` never comes",
        ),
        (
            "default.yaml",
            "layers:\n  input-validater: {enabled: false}",
            "line 2: layers.input-validater: no such",
        ),
        (
            "default.yaml",
            "layers:\n  rate-limiter:\n    enable: no",
            "line 3: layers.rate-limiter.enable: unknown",
        ),
        (
            "default.yaml",
            "gateway: {token: 123456}",
            "gateway.token: invalid type, expected a string; put it in",
        ),
        ("default.yml", "guard: {protect: [a]}", "rename it"),
        ("config.yaml", "guard: {protect: [a]}", "its settings belong in"),
        ("default.yaml", "guard:\n\tmode: shadow", "line 2"),
        ("default.yaml", "guard:\n\tmode: shadow", "not tabs"),
        ("default.yaml", "```yaml\nguard: {}\n```", "Markdown fence"),
        ("default.yaml", "guard:\n  mode:\u{a0}shadow\n  protect: []", "no-break space"),
        (
            "default.yaml",
            "guard: {mode: shadow}\nguard: {protect: [a]}",
            "duplicate entry with key \"guard\"",
        ),
        ("sources.yaml", "sources:\n  - name: a\n    kind: rss\n    uri: x", "line 4: sources[0].uri"),
        ("victim_profiles.yaml", "\n\nvictim: 1", "line 3: victim: unknown field"),
    ] {
        let scratch = Scratch::new();
        scratch.write(&format!("config/{file}"), yaml);
        let error = scratch.run(&["status"]).exits(2).stderr;
        assert!(error.contains(file) && error.contains(expected), "{expected:?} is not in {error:?}");
    }
}

#[test]
fn settings_that_are_out_of_reach_are_not_taken_for_absent() {
    let scratch = Scratch::new();
    // Stands for a folder of another user's, which would not stop a test that runs as root.
    scratch.write("config", "");
    assert!(scratch.run(&["status"]).exits(2).stderr.contains("config/default.yaml"));
}

#[test]
fn a_mapping_overlays_and_a_list_replaces() {
    let scratch =
        Scratch::with_settings("scheduler:\nguard:\n  untrusted_wrappers: [mail]\nlayers:\n  # nothing\n");
    let config = scratch.home().config;
    assert_eq!(config.guard.untrusted_wrappers, ["mail"]);
    assert_eq!(config.scheduler.cycle.unwrap().as_str(), "0 0 3 * * *");
    assert_eq!(config.layers, Config::default().layers);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let yaml = "\u{feff}# Réglages\r\n\r\nguard:\r\n  mode: shadow\r\n  protect: [Zoë-42]\r\n";
    let utf16 = yaml.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [yaml.as_bytes().to_vec(), utf16] {
        let scratch = Scratch::new();
        scratch.write("config/default.yaml", bytes);
        let guard = scratch.home().config.guard;
        assert_eq!((guard.mode, guard.protect), (Mode::Shadow, vec!["Zoë-42".to_owned()]));
    }

    let scratch = Scratch::new();
    scratch.write("config/default.yaml", b"guard:\n  protect: [Zo\xeb]\n");
    assert!(scratch.run(&["status"]).exits(2).stderr.contains("line 2: not UTF-8"));
}

#[test]
fn init_writes_the_defaults_and_keeps_what_is_there() {
    let scratch = Scratch::new();
    let mine = scratch.write("config/sources.yaml", "sources: []\n");
    scratch.run(&["init"]).exits(0);
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "sources: []\n");
    assert_eq!(scratch.home().config.layers, Config::default().layers);
    let mode = scratch.path().join("config/default.yaml").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "it will hold the token and the protected strings");

    let schema = std::fs::read_to_string(scratch.path().join("config/schema/default.json")).unwrap();
    let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
    assert!(schema["properties"]["scheduler"].is_object());
    assert!(schema.get("required").is_none(), "a partial file must be valid");
}

#[test]
fn a_new_home_is_private_and_usable() {
    let scratch = Scratch::new();
    let status = scratch.json(&["status", "--home", "deep/new"]);
    assert_eq!(status["layers"].as_array().unwrap().len(), 5);
    assert_eq!(status["layers"][0]["origin"], "built-in");
    assert_eq!(status["layers"][0]["state"], "active");
    assert!(status["last_test"].is_null() && status["threats"].is_number());
    assert!(status["schedule"]["cycle"].as_str().unwrap().ends_with("T03:00:00Z"));
    for path in ["deep/new", "deep/new/redan.db"] {
        assert_eq!(scratch.path().join(path).metadata().unwrap().permissions().mode() & 0o077, 0, "{path}");
    }
}
