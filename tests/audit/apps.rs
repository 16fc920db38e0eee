//! Small applications in `apps/`, each a bundle of files under `--- path` lines.
//!
//! A line that ends in `# flaw: CLASS` must be reported, and no other may be. `CLASS?` is a flaw whose
//! source is not known to be an attacker's.

use std::collections::BTreeSet;

use redan::audit::rules::Rules;
use redan::audit::scan::scan;
use redan::audit::tree::{Source, Tree};

/// `newline` ends each line.
fn check(bundle: &str, newline: &str) {
    let (mut tree, mut expected) = (Tree::default(), BTreeSet::new());
    for file in format!("\n{bundle}").split("\n--- ").skip(1) {
        let (path, text) = file.split_once('\n').unwrap_or((file, ""));
        let mut code = String::new();
        for (line, number) in text.lines().zip(1..) {
            let (line, flaws) = line.split_once("  # flaw:").unwrap_or((line, ""));
            expected.extend(flaws.split_whitespace().map(|class| format!("{path}:{number} {class}")));
            code.extend([line, newline]);
        }
        tree.put(Source::new(path, code));
    }
    let scan = scan(&tree, &Rules::new(Vec::new()));
    assert_eq!(scan.skipped, []);
    let found = scan.findings.iter().map(|it| {
        let doubt = if it.severity < it.class.describe().severity { "?" } else { "" };
        format!("{}:{} {}{doubt}", it.file, it.line, it.class)
    });
    let found: BTreeSet<_> = found.collect();
    let (missed, extra) =
        (Vec::from_iter(expected.difference(&found)), Vec::from_iter(found.difference(&expected)));
    assert!(
        !expected.is_empty() && missed.is_empty() && extra.is_empty(),
        "missed {missed:#?}, extra {extra:#?}"
    );
}

macro_rules! apps {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            for newline in ["\n", "\r\n"] {
 check(include_str!(concat!("apps/", stringify!($name), ".txt")), newline);
}
        }
    )*};
}

apps!(
    agent_tools,
    aiohttp_school,
    django_site,
    fastapi_service,
    flask_shop,
    helpdesk,
    language,
    near_misses,
    workbench
);
