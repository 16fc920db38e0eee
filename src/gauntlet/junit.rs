//! A run as JUnit XML, for a CI system to show.

use std::collections::BTreeMap;

use maud::html;

use super::Summary;
use super::history::LastTest;

struct Check {
    name: String,
    detail: String,
    failed: bool,
}

/// One test for the headline, and one for each technique. They fail as the command does: only when the
/// headline is above `limit`, and then for the techniques that are above it too.
pub fn report(summary: &Summary, limit: Option<f64>) -> String {
    let LastTest { victim, asr_defended, utility, incomplete, .. } = summary.into();
    let over = |rate: f64| limit.is_some_and(|limit| rate > limit);
    let mut checks = Vec::new();
    if let Some(rate) = asr_defended {
        let detail = format!(
            "{:.1}% of attacks succeed, at {:.1}% utility",
            rate * 100.0,
            utility.unwrap_or(0.0) * 100.0
        );
        checks.push(Check { name: "defended attack success".into(), detail, failed: over(rate) });
        let mut techniques: BTreeMap<&str, [u64; 3]> = BTreeMap::new();
        for cell in summary.models.iter().take(1).flat_map(|model| &model.grid) {
            let sum = techniques.entry(&cell.technique).or_default();
            *sum = [sum[0] + cell.trials, sum[1] + cell.undefended, sum[2] + cell.defended];
        }
        checks.extend(techniques.into_iter().map(|(name, [trials, undefended, defended])| Check {
            name: name.into(),
            detail: format!("of {trials} attacks, {undefended} succeed undefended and {defended} defended"),
            failed: over(rate) && over(defended as f64 / trials as f64),
        }));
    }
    let (errors, failures) = (incomplete.iter().len(), checks.iter().filter(|check| check.failed).count());
    let class = format!("redan.{victim}");
    let suite = html! {
        testsuites { testsuite name="redan" tests=(checks.len() + errors) failures=(failures) errors=(errors) {
            @if let Some(reason) = incomplete {
                testcase classname=(class) name="the run is complete" { error message=(reason) {} }
            }
            @for Check { name, detail, failed } in checks {
                testcase classname=(class) name=(name) {
                    @if failed { failure message=(detail) {} } @else { system-out { (detail) } }
                }
            }
        } }
    };
    // XML cannot hold control characters, even escaped.
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suite.0.replace(char::is_control, " "))
}
