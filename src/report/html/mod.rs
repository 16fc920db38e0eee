//! The pages. They hold no script and fetch nothing; `maud` escapes whatever is spliced into them.

mod attacks;
mod charts;
mod overview;
mod results;
mod threats;
mod transcript;
mod widgets;

use anyhow::Result;
use chrono::Utc;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;

use self::widgets::table_card;
use super::standing::Standing;
use super::text::time;
use super::{layers, tables};
use crate::home::Home;
use crate::store::threats::Coverage;

/// A second line of defence: should markup ever slip through, it can neither run nor load anything.
pub const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'";
/// A redan: two faces of a rampart that meet in a point.
const LOGO: &str = "M2 18h4l6-12 6 12h4";
const INCIDENTS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Overview,
    Results,
    Attacks,
    Threats,
    Layers,
    Incidents,
    Operations,
}

impl Page {
    pub const ALL: [Self; 7] = [
        Self::Overview,
        Self::Results,
        Self::Attacks,
        Self::Threats,
        Self::Layers,
        Self::Incidents,
        Self::Operations,
    ];

    /// Its name in addresses, its title, and the outline of its icon.
    fn label(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Overview => ("overview", "Overview", "M3 4v16h18M7 9l4 5 4-3 5 4"),
            Self::Results => {
                ("results", "Test results", "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z")
            }
            Self::Attacks => ("attacks", "Attack log", "M4 6h16M4 12h16M4 18h10"),
            Self::Threats => ("threats", "Threats", "M12 3 2 20h20zM12 10v4M12 17v.1"),
            Self::Layers => ("layers", "Layers", "M12 3 3 8l9 5 9-5zM3 13l9 5 9-5M3 17l9 5 9-5"),
            Self::Incidents => ("incidents", "Incidents", "M13 2 4 14h7l-1 8 10-13h-7z"),
            Self::Operations => ("operations", "Operations", "M12 3a9 9 0 1 0 .01 0M12 7v5l3 3"),
        }
    }

    pub fn title(self) -> &'static str {
        self.label().1
    }

    pub fn path(self) -> &'static str {
        if self == Self::Overview { "" } else { self.label().0 }
    }
}

/// A dashboard page's query. A form sends an empty string for "any".
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choices {
    run: Option<i64>,
    model: String,
    condition: String,
    scenario: String,
    technique: String,
    outcome: String,
    layer: String,
    coverage: Option<Coverage>,
    /// Rows to skip.
    from: u32,
}

/// What a page is drawn from.
struct View<'a> {
    home: &'a Home,
    standing: &'a Standing,
    /// `None` in the report, which is one file and cannot ask for more.
    choices: Option<&'a Choices>,
}

impl View<'_> {
    /// Relative, so that the pages work under any prefix.
    fn link(&self, page: Page, query: &[(&str, &str)]) -> String {
        if self.choices.is_none() {
            return format!("#{}", page.label().0);
        }
        let chosen = query.iter().filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(chosen).finish();
        format!("./{}{}{query}", page.path(), if query.is_empty() { "" } else { "?" })
    }

    fn section(&self, page: Page) -> Result<Markup> {
        let home = self.home;
        let content = match page {
            Page::Overview => overview::page(self)?,
            Page::Results => results::page(self),
            Page::Attacks => attacks::page(self)?,
            Page::Threats => threats::page(self)?,
            Page::Layers => html! {
                (table_card(&layers::table(home)?))
                (table_card(&layers::history(home)?))
            },
            Page::Incidents => table_card(&tables::incidents(&home.store, INCIDENTS)?),
            Page::Operations => html! {
                .split { (table_card(&tables::stages(&home.store)?)) (table_card(&tables::schedule(home))) }
                (table_card(&tables::spending(&home.store)?))
                (table_card(&tables::audits(&home.store)?))
                (table_card(&tables::runs(&home.store)?))
            },
        };
        Ok(html! { section.page id=(page.label().0) tabindex="-1" { h1 { (page.title()) } (content) } })
    }

    /// `current` is the only page, or else all are shown.
    fn document(&self, current: Option<Page>) -> Result<String> {
        let pages = Page::ALL.into_iter().filter(|page| current.is_none_or(|current| current == *page));
        let sections = pages.map(|page| self.section(page)).collect::<Result<Vec<_>>>()?;
        let icon = format!(
            "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E\
             %3Cpath d='{LOGO}' fill='none' stroke='royalblue' stroke-width='3'/%3E%3C/svg%3E"
        );
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="referrer" content="no-referrer";
                    title { (current.map_or("Report", Page::title)) " · Redan" }
                    link rel="icon" href=(icon);
                    style { (PreEscaped(include_str!("style.css"))) @if current.is_none() { (PreEscaped(marking())) } }
                }
                body.report[current.is_none()] {
                    @if current.is_some() { a.skip href="#main" { "Skip to the content" } }
                    header { div {
                        .brand { (outline(LOGO)) "Redan" }
                        nav aria-label="Pages" {
                            @for page in Page::ALL {
                                a href=(self.link(page, &[])) aria-current=[(current == Some(page)).then_some("page")] {
                                    (outline(page.label().2)) (page.title())
                                }
                            }
                        }
                    } }
                    main #main tabindex="-1" {
                        @for section in sections { (section) }
                        footer { "Redan " (env!("CARGO_PKG_VERSION")) " · drawn " (time(Utc::now())) " · all times are UTC" }
                    }
                }
            }
        };
        Ok(document.into_string())
    }
}

fn outline(path: &str) -> Markup {
    html! { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
}

/// The rule that marks the report's current page in the menu.
fn marking() -> String {
    let selector =
        |page: Page| format!("body:has(#{0}:target, #{0} :target) nav [href='#{0}']", page.label().0);
    Page::ALL.map(selector).join(",") + ",body:not(:has(:target)) header nav a:first-child { --current: 1 }"
}

pub fn page(home: &Home, page: Page, choices: &Choices) -> Result<String> {
    let needs_tests = matches!(page, Page::Overview | Page::Results);
    let standing = if needs_tests { Standing::load(&home.store)? } else { Standing::default() };
    View { home, standing: &standing, choices: Some(choices) }.document(Some(page))
}

pub fn report(home: &Home, standing: &Standing) -> Result<String> {
    View { home, standing, choices: None }.document(None)
}
