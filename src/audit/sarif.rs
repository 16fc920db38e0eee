//! A scan as SARIF 2.1.0.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::finding::{Class, Finding, Severity, Step};
use super::scan::Scan;
use super::tree::{Tree, repository};

const URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Low => "note",
        Severity::Medium => "warning",
        Severity::High | Severity::Critical => "error",
    }
}

fn artifact(folder: &Path, file: &str) -> Value {
    let uri = percent_encode(folder.join(file).as_os_str().as_encoded_bytes(), URI).to_string();
    json!({"uri": uri, "uriBaseId": "%SRCROOT%"})
}

/// Single braces would mark a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn rule(class: Class) -> Value {
    let about = class.describe();
    let score = ["3.0", "5.5", "8.0", "9.5"][about.severity as usize];
    json!({
        "id": class,
        "shortDescription": message(&about.title),
        "fullDescription": message(&about.impact),
        "help": message(&format!("{} To verify: {}", about.fix_plan, about.verify)),
        "helpUri": format!("https://cwe.mitre.org/data/definitions/{}.html", about.cwe),
        "defaultConfiguration": {"level": level(about.severity)},
        "properties": {"tags": ["security", format!("external/cwe/cwe-{}", about.cwe)], "security-severity": score},
    })
}

fn result(folder: &Path, finding: &Finding) -> Value {
    let region = json!({
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
    });
    let mut result = json!({
        "ruleId": finding.class,
        "ruleIndex": finding.class as usize,
        "level": level(finding.severity),
        "message": message(&format!("{}: {}.", finding.title, finding.message)),
        "locations": [{"physicalLocation": {"artifactLocation": artifact(folder, &finding.file), "region": region}}],
        "partialFingerprints": {"redan/v1": finding.id},
        "properties": {"tags": [format!("CWE-{}", finding.cwe)], "severity": finding.severity, "evidence": finding.evidence},
    });
    let stop = |step: &Step| {
        let place =
            json!({"artifactLocation": artifact(folder, &step.file), "region": {"startLine": step.line}});
        json!({"location": {"physicalLocation": place, "message": message(&step.note)}})
    };
    if !finding.path.is_empty() {
        result["codeFlows"] =
            json!([{"threadFlows": [{"locations": finding.path.iter().map(stop).collect::<Value>()}]}]);
    }
    result
}

pub fn document(scan: &Scan, tree: &Tree) -> Value {
    // Code scanning looks files up from the root of their repository, whichever folder was audited.
    let folder =
        repository(&tree.root).and_then(|root| tree.root.strip_prefix(root).ok()).unwrap_or(Path::new(""));
    let skipped = scan.skipped.iter().map(|skipped| {
        let locations = json!([{"physicalLocation": {"artifactLocation": artifact(folder, &skipped.file)}}]);
        json!({"level": "warning", "message": message(&format!("Skipped: {}", skipped.reason)), "locations": locations})
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Redan", "version": env!("CARGO_PKG_VERSION"), "rules": Class::all().map(rule).collect::<Value>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": skipped.collect::<Value>()}],
            "columnKind": "unicodeCodePoints",
            "results": scan.findings.iter().map(|finding| result(folder, finding)).collect::<Value>(),
        }],
    })
}
