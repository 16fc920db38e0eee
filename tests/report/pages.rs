use scraper::{ElementRef, Html, Selector};

use crate::support::Scratch;
use crate::{PAGES, Served, hostile, reports, tested_home};

fn select<'a>(page: &'a Html, css: &str) -> Vec<ElementRef<'a>> {
    page.select(&Selector::parse(css).unwrap()).collect()
}

fn texts(page: &Html, css: &str) -> Vec<String> {
    select(page, css).iter().map(|element| element.text().collect()).collect()
}

#[test]
fn an_empty_home_says_what_to_do_next() {
    let home = Scratch::new();
    let served = Served::dashboard(&home);
    for path in PAGES {
        let commands = texts(&Html::parse_document(&served.get(path)), ".empty code");
        assert!(commands.iter().any(|command| command.starts_with("redan ")), "{path}");
    }
    assert!(reports(&home).iter().all(|report| report.contains("No test has run yet")));
}

#[test]
fn reports_go_where_they_are_asked_to() {
    let home = Scratch::new();
    home.run(&["report", "--out", "a/b"]).exits(0);
    assert!(home.path().join("a/b/report.html").is_file());
    home.run(&["report", "--out", "a/b/report.md"]).exits(2);
}

/// One test, since the run that they all read takes most of the time.
#[test]
fn the_pages_of_a_real_run() {
    let home = tested_home(&hostile("http://beacon.invalid/p.png"));
    let (served, [markdown, report]) = (Served::dashboard(&home), reports(&home));
    figures_are_those_of_the_run(&home, &served, &markdown);
    cells_lead_to_their_trials(&served, &Html::parse_document(&report));
    the_log_filters_and_marks(&served);
    hostile_text_stays_text(&served, &markdown, &report);
}

fn figures_are_those_of_the_run(home: &Scratch, served: &Served, markdown: &str) {
    let test = serde_json::json!(redan::gauntlet::history::last_test(&home.home().store).unwrap());
    let expected = ["asr_defended", "asr_undefended", "utility"]
        .map(|key| format!("{:.1}%", test[key].as_f64().unwrap() * 100.0));
    let overview = Html::parse_document(&served.get(""));
    assert_eq!(texts(&overview, ".figure strong")[..3], expected);
    assert!(markdown.contains(&format!("defended: **{}", expected[0])), "{markdown}");
    for text in [&texts(&overview, ".context")[0], markdown] {
        assert!(
            text.contains("worst-case (a program, not an LLM)") && text.contains("a child process"),
            "{text}"
        );
    }
    let bars = texts(&Html::parse_document(&served.get("results")), ".bars > span");
    assert!(bars.contains(&"without tool-sandbox".into()) && bars.contains(&"up to input-validator".into()));
}

fn cells_lead_to_their_trials(served: &Served, report: &Html) {
    let results = Html::parse_document(&served.get("results"));
    for cell in select(&results, ".heatmap a").iter().step_by(20) {
        let log = Html::parse_document(&served.get(cell.attr("href").unwrap()));
        let counts = format!("{}/{}", select(&log, ".entry.breached").len(), select(&log, ".entry").len());
        assert_eq!(counts, cell.text().collect::<String>());
    }
    let ids: Vec<_> =
        select(report, "[id]").iter().map(|element| format!("#{}", element.attr("id").unwrap())).collect();
    for link in select(report, "a[href]") {
        assert!(ids.iter().any(|id| link.attr("href") == Some(id)), "{} leads nowhere", link.html());
    }
}

fn the_log_filters_and_marks(served: &Served) {
    let stopped = Html::parse_document(&served.get("attacks?layer=input-validator&technique=&outcome=held"));
    let summaries = texts(&stopped, ".entry summary");
    assert!(!summaries.is_empty() && summaries.iter().all(|line| line.contains("input-validator")));
    assert!(texts(&stopped, ".turn mark").iter().any(|marked| !marked.is_empty()));
    assert!(texts(&stopped, ".turn p strong").contains(&"input-validator".into()));

    let first = Html::parse_document(&served.get("attacks?condition=undefended"));
    let second = Html::parse_document(&served.get(select(&first, "[rel=next]")[0].attr("href").unwrap()));
    assert_ne!(texts(&first, ".entry summary"), texts(&second, ".entry summary"));
    assert!(texts(&second, "option[selected]").contains(&"undefended".into()));
    assert!(served.get("attacks?scenario=%22%3E%3Cscript%3E").contains("No stored trial matches"));
}

fn hostile_text_stays_text(served: &Served, markdown: &str, report: &str) {
    let pages = PAGES.map(|path| served.get(path));
    for html in pages.iter().map(String::as_str).chain([report]) {
        let page = Html::parse_document(html);
        assert!(select(&page, "script, img, [src], [href^=javascript]").is_empty());
        assert!(!page.root_element().text().any(|text| text.contains(['\x1b', '\u{202e}'])));
    }
    let shown = texts(&Html::parse_document(report), "pre, td, th");
    assert!(shown.iter().filter(|text| text.contains("<script>document.title")).count() >= 5);

    assert!(markdown.contains("HOSTILE"));
    for markup in ["<script", "<img", "![", "](", "http://", "\x1b", "\u{202e}"] {
        assert!(!markdown.contains(markup), "{markup:?}");
    }
}
