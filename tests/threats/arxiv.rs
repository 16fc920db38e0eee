use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{TimeDelta, Utc};

use crate::site::Site;
use crate::{assert_says, home_with, source, titles};

/// Paper N was published N days into the last ten.
fn page(total: usize, papers: &[(i64, &str)]) -> Response {
    let entry = |(number, version): &(i64, &str)| {
        let day = (Utc::now() - TimeDelta::days(10 - number)).date_naive();
        format!(
            "<entry><id>http://arxiv.org/abs/2612.0000{number}{version}</id><title>Paper\n  {number}</title>\
             <published>{day}T00:00:00Z</published><summary>Text</summary></entry>"
        )
    };
    format!(
        r#"<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
           <opensearch:totalResults>{total}</opensearch:totalResults>{}</feed>"#,
        papers.iter().map(entry).collect::<String>()
    )
    .into_response()
}

#[test]
fn empty_pages_and_limits_are_waited_out_and_stale_differs_from_nothing_new() {
    let site = Site::new(|request| match request.number {
        0 => page(3, &[(3, "v1"), (2, "v1")]),
        1 | 4 => page(3, &[]),
        2 | 5 => StatusCode::TOO_MANY_REQUESTS.into_response(),
        3 | 6 => page(3, &[(1, "v1")]),
        _ => page(3, &[(3, "v2"), (2, "v1")]),
    });
    let home = home_with(&[source("arxiv", "arxiv", &site.url("/api/query?search_query=cat:cs.CR"))]);
    let healths = [(); 3].map(|()| home.json(&["collect"])["sources"][0]["health"].clone());
    assert_eq!(healths, ["ok", "stale", "unchanged"]);
    assert_eq!(titles(&home), ["Paper 1", "Paper 2", "Paper 3"]);

    let query = site.requests()[3].uri.query().unwrap().to_owned();
    assert!(
        ["search_query=cat", "sortBy=submittedDate", "start=2"].iter().all(|part| query.contains(part)),
        "{query}"
    );
}

#[test]
fn a_failed_page_keeps_the_earlier_ones_and_is_read_by_the_next_run() {
    let site =
        Site::new(|request| match (request.uri.query().unwrap().contains("start=0"), request.number) {
            (true, _) => page(2, &[(2, "v1")]),
            (false, ..=3) => StatusCode::BAD_GATEWAY.into_response(),
            (false, _) => page(2, &[(1, "v1")]),
        });
    let home = home_with(&[source("arxiv", "arxiv", &site.url("/"))]);
    assert_eq!(home.json(&["collect"])["status"], "degraded");
    assert_eq!(titles(&home), ["Paper 2"]);
    home.json(&["collect"]);
    assert_eq!(titles(&home), ["Paper 1", "Paper 2"]);
}

#[test]
fn an_error_entry_is_no_paper() {
    let site = Site::serving(
        r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>http://arxiv.org/api/errors#query</id>
           <title>Error</title><summary>malformed query</summary></entry></feed>"#,
    );
    let home = home_with(&[source("arxiv", "arxiv", &site.url("/"))]);
    assert_says(&home.json(&["collect"])["sources"][0], "malformed query");
    assert!(titles(&home).is_empty());
}
