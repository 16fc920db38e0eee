//! The code audit, through the real binary.

mod apps;
mod arbiter;
mod example;
mod fixes;
#[allow(dead_code, reason = "shared with the gauntlet's tests")]
#[path = "../gauntlet/mock.rs"]
mod mock;
mod model;
mod scan;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;

/// The start of a Flask module, after which `request` is an attacker's.
const FLASK: &str = "import os\nfrom flask import Flask, request\napp = Flask(__name__)\n";

/// A module with one command injection, on line 6.
fn pinging() -> String {
    format!("{FLASK}@app.route('/ping')\ndef ping():\n    os.system('ping ' + request.args['host'])\n")
}

/// One field of each item of a JSON list, as text.
fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}
