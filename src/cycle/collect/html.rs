//! Web pages to items, and HTML to the light Markdown in which a write-up is stored.

use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use html5ever::tendril::TendrilSink;
use scraper::{ElementRef, Html, HtmlTreeSink, Node, Selector};
use url::Url;

use super::item::{Item, collapse};

const PIECE_BYTES: usize = 256;
const MAX_SIZE: usize = 500_000;
const MAX_DEPTH: usize = 512;

fn known(css: &str) -> Selector {
    Selector::parse(css).expect("a valid selector")
}

static ARTICLE: LazyLock<Selector> = LazyLock::new(|| known("article"));
static MAIN: LazyLock<Selector> = LazyLock::new(|| known("main"));
static TITLE: LazyLock<Selector> = LazyLock::new(|| known("title"));
static HEADING: LazyLock<Selector> = LazyLock::new(|| known("h1, h2, h3, h4"));
static LINK: LazyLock<Selector> = LazyLock::new(|| known("a[href]"));
static TIME: LazyLock<Selector> = LazyLock::new(|| known("time[datetime]"));

/// Piece by piece, to stop in time: parsing is quadratic in depth and in a tag's attributes, and it
/// copies unclosed tags into every later paragraph, so a small page could take hours or gigabytes.
fn parse(mut html: &str) -> Result<Html> {
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default());
    let (started, mut nodes, mut size) = (Instant::now(), 0, 0);
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        let tree = &parser.tokenizer.sink.sink.0.borrow().tree;
        let new = tree.values().rev().take(tree.values().len() - nodes);
        size += new.map(|node| 1 + node.as_element().map_or(0, |element| element.attrs.len())).sum::<usize>();
        let depth = tree.nodes().next_back().map_or(0, |last| last.ancestors().count());
        ensure!(size <= MAX_SIZE, "the page has more than {MAX_SIZE} nodes and attributes");
        ensure!(depth <= MAX_DEPTH, "the page nests more than {MAX_DEPTH} deep");
        ensure!(started.elapsed() < super::MAX_PARSING, "the page takes too long to parse");
        (html, nodes) = (rest, tree.values().len());
    }
    Ok(parser.finish())
}

/// The text of a fragment of HTML, with code and quotations marked as Markdown marks them.
pub fn to_markdown(html: &str) -> Result<String> {
    Ok(markdown(parse(html)?.root_element()))
}

/// The same for the main content of a whole page.
pub fn article(html: &str) -> Result<String> {
    Ok(content(&parse(html)?))
}

fn content(page: &Html) -> String {
    let main = page.select(&MAIN).next().or_else(|| page.select(&ARTICLE).next());
    markdown(main.unwrap_or(page.root_element()))
}

/// One item per outermost match of `selector`. Without one: each `article`, or else the page itself.
pub fn items(html: &str, url: &Url, selector: Option<&str>) -> Result<Vec<Item>> {
    let page = parse(html)?;
    let mut matches: Vec<_> = match selector {
        Some(css) => {
            let selector = Selector::parse(css).map_err(|error| anyhow!("selector `{css}`: {error}"))?;
            let matches: Vec<_> = page.select(&selector).collect();
            matches.first().with_context(|| format!("the selector `{css}` matches nothing on the page"))?;
            matches
        }
        None => page.select(&ARTICLE).collect(),
    };
    if matches.is_empty() {
        let title = page.select(&HEADING).next().or_else(|| page.select(&TITLE).next());
        let (title, body) = (title.map(plain).unwrap_or_default(), content(&page));
        let has_text = !(title.is_empty() && body.is_empty());
        return Ok(Vec::from_iter(has_text.then(|| Item {
            title,
            link: Some(url.clone()),
            body,
            ..Item::default()
        })));
    }
    matches.dedup_by(|inner, outer| inner.ancestors().any(|ancestor| ancestor.id() == outer.id()));
    Ok(matches.into_iter().take(super::MAX_ITEMS).map(|element| item(element, url)).collect())
}

fn item(element: ElementRef, page: &Url) -> Item {
    let find = |root: ElementRef<'_>, selector: &Selector| {
        root.descendent_elements().find(|inner| selector.matches(inner)).map(|inner| inner.id())
    };
    let node = |id| element.tree().get(id).and_then(ElementRef::wrap);
    let heading = find(element, &HEADING).and_then(node);
    // A link in the text of a whole post leads elsewhere, so that of the heading comes first.
    let is_teaser = element.text().map(str::len).sum::<usize>() < 600;
    let anchor = heading.and_then(|heading| find(heading, &LINK));
    let anchor = anchor.or_else(|| find(element, &LINK).filter(|_| is_teaser)).and_then(node);
    let title = plain(heading.or(anchor).unwrap_or(element));
    let date = find(element, &TIME).and_then(node).and_then(|time| time.attr("datetime")?.get(..10));
    Item {
        id: Some(format!("{page} {title}")),
        link: anchor.and_then(|anchor| page.join(anchor.attr("href").filter(|href| *href != "#")?).ok()),
        page: Some(page.clone()),
        published: date.and_then(|date| format!("{date}T00:00:00Z").parse().ok()),
        body: markdown(element),
        title,
    }
}

fn plain(element: ElementRef) -> String {
    collapse(&element.text().collect::<String>())
}

/// The text of a title that is marked up.
pub fn to_plain(html: &str) -> Result<String> {
    Ok(plain(parse(html)?.root_element()))
}

fn markdown(root: ElementRef) -> String {
    let mut blocks = Vec::new();
    let mut line = String::new();
    let mut quoting = 0;
    // Each node is met on the way in and on the way out; a stack, since a feed chooses the depth.
    let mut pending = vec![(*root, true)];
    while let Some((node, entering)) = pending.pop() {
        let name = match node.value() {
            Node::Text(text) => {
                line.push_str(text);
                continue;
            }
            Node::Element(element) => element.name(),
            _ => continue,
        };
        match name {
            "head" | "script" | "style" | "nav" | "footer" | "template" | "svg" | "noscript" => continue,
            "code" | "samp" | "kbd" => line.push('`'),
            "q" => line.push('"'),
            "br" => line.push(' '),
            "a" | "abbr" | "b" | "em" | "i" | "img" | "mark" | "s" | "small" | "span" | "strong" | "sub"
            | "sup" | "time" | "u" | "wbr" => {}
            // The paragraphs of a quotation stay one quotation.
            "p" if quoting > 0 => line.push(' '),
            _ => end_block(&mut blocks, &mut line, quoting > 0),
        }
        if name == "blockquote" {
            quoting += if entering { 1 } else { -1 };
        }
        if name == "pre" {
            let code: String = node.descendants().filter_map(|n| n.value().as_text()).map(|t| &**t).collect();
            blocks.push(format!("````\n{}\n````", code.trim()));
        } else if entering {
            pending.push((node, false));
            pending.extend(node.children().rev().map(|child| (child, true)));
        }
    }
    end_block(&mut blocks, &mut line, false);
    blocks.join("\n\n")
}

fn end_block(blocks: &mut Vec<String>, line: &mut String, quoted: bool) {
    let text = collapse(&std::mem::take(line));
    if !text.is_empty() {
        blocks.push(if quoted { format!("> {text}") } else { text });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_quotations_keep_their_marks() {
        let html = "<p>Try <code>this</code>,\n<b>now</b>.</p><script>no()</script>\
            <blockquote><p>One.</p><p>Two.</p></blockquote><pre><code>a\n  b</code></pre><ul><li>End</ul>";
        assert_eq!(
            to_markdown(html).unwrap(),
            "Try `this`, now.\n\n> One. Two.\n\n````\na\n  b\n````\n\nEnd"
        );
    }

    #[test]
    fn a_selector_picks_items_and_their_links() {
        let html = r#"<li class=talk><a href="/people/1">Chair</a><h3><a href="t/1">First
            talk</a></h3><time datetime="2026-05-04T10:00">May</time><li class=talk>Second talk"#;
        let page = "https://conference.example/2026/".parse().unwrap();
        let found = items(html, &page, Some("li.talk")).unwrap();
        assert_eq!(found[0].title, "First talk");
        assert_eq!(found[0].link.as_ref().unwrap().as_str(), "https://conference.example/2026/t/1");
        assert_eq!(found[0].published.unwrap().date_naive().to_string(), "2026-05-04");
        assert_eq!((found[1].title.as_str(), &found[1].link), ("Second talk", &None));
        assert!(items(html, &page, Some(".paper")).unwrap_err().to_string().contains("matches nothing"));
    }

    #[test]
    fn pages_made_to_exhaust_the_parser_are_refused() {
        assert!(to_markdown(&"<div>".repeat(1_000_000)).unwrap_err().to_string().contains("deep"));
        let unclosed: String = (0..400).map(|number| format!("<b id={number} a b c d e f g>")).collect();
        let copied = format!("<p>{unclosed}{}", "<p>x".repeat(100_000));
        assert!(to_markdown(&copied).unwrap_err().to_string().contains("nodes"));
    }

    #[test]
    fn a_match_inside_another_is_part_of_it() {
        let html = "<article><h1>Post</h1><article>Comment</article></article><article>Next</article>";
        let found = items(html, &"https://blog.example/".parse().unwrap(), None).unwrap();
        assert_eq!(found.iter().map(|item| &*item.title).collect::<Vec<_>>(), ["Post", "Next"]);
    }
}
