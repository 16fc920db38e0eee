//! tree-sitter's tree, copied into a flat array in one pass, because each call into its API is costly.

use std::cell::RefCell;
use std::sync::LazyLock;

use tree_sitter::{Language, Parser};

use super::Span;

/// Several times what CPython's own parser accepts in brackets, and it bounds every recursion over the tree.
const MAX_DEPTH: usize = 2000;

static LANGUAGE: LazyLock<Language> = LazyLock::new(|| tree_sitter_python::LANGUAGE.into());
static KINDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    (0..LANGUAGE.node_kind_count() as u16).map(|id| LANGUAGE.node_kind_for_id(id).unwrap_or("")).collect()
});
static FIELDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    (0..=LANGUAGE.field_count() as u16).map(|id| LANGUAGE.field_name_for_id(id).unwrap_or("")).collect()
});

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&LANGUAGE).expect("the grammar matches the library");
        parser
    });
}

fn kind(id: u16) -> &'static str {
    KINDS.get(usize::from(id)).unwrap_or(&"")
}

struct Entry {
    kind: u16,
    field: u16,
    named: bool,
    span: Span,
    /// The index after this node's last descendant.
    next: usize,
}

pub struct Tree<'a> {
    text: &'a str,
    entries: Vec<Entry>,
}

impl<'a> Tree<'a> {
    /// The parser reads `spelling`, which has the offsets of `text`.
    pub fn parse(text: &'a str, spelling: &str) -> Result<Self, String> {
        let tree =
            PARSER.with_borrow_mut(|parser| parser.parse(spelling, None)).ok_or("the parser gave up")?;
        let mut cursor = tree.walk();
        let line = |node: tree_sitter::Node| {
            memchr::memchr_iter(b'\n', &text.as_bytes()[..node.start_byte()]).count() + 1
        };
        if cursor.node().has_error() {
            while cursor.goto_first_child() {
                while !cursor.node().has_error() && cursor.goto_next_sibling() {}
            }
            return Err(format!("syntax error near line {}", line(cursor.node())));
        }
        let mut entries = Vec::with_capacity(cursor.node().descendant_count());
        // The index and depth of each node that the cursor is in.
        let mut open = Vec::<(usize, usize)>::new();
        loop {
            let node = cursor.node();
            let named = node.is_named();
            let depth = open.last_mut().map_or(0, |(_, depth)| {
                // Each `elif`, `case` or `for` of a comprehension is analysed inside the one before it.
                *depth += usize::from(named && kind(node.kind_id()).ends_with("_clause"));
                *depth + 1
            });
            open.push((entries.len(), depth));
            entries.push(Entry {
                kind: node.kind_id(),
                field: cursor.field_id().map_or(0, |id| id.get()),
                named: named && !node.is_extra(),
                span: Span { start: node.start_byte() as u32, end: node.end_byte() as u32 },
                next: 0,
            });
            if depth > MAX_DEPTH {
                return Err(format!("line {} nests more than {MAX_DEPTH} deep", line(node)));
            }
            if named && cursor.goto_first_child() {
                continue;
            }
            while let Some((index, _)) = open.pop() {
                entries[index].next = entries.len();
                if cursor.goto_next_sibling() {
                    break;
                }
                if !cursor.goto_parent() {
                    return Ok(Tree { text, entries });
                }
            }
        }
    }

    pub fn root(&self) -> Node<'_, 'a> {
        Node { tree: self, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t, 'a> {
    tree: &'t Tree<'a>,
    index: usize,
}

impl<'t, 'a> Node<'t, 'a> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.index]
    }

    pub fn kind(self) -> &'static str {
        kind(self.entry().kind)
    }

    pub fn span(self) -> Span {
        self.entry().span
    }

    pub fn text(self) -> &'a str {
        self.span().of(self.tree.text)
    }

    /// Every child, punctuation and comments included.
    pub fn tokens(self) -> impl Iterator<Item = Self> {
        let (tree, end) = (self.tree, self.entry().next);
        let within = move |index| (index < end).then_some(Node { tree, index });
        std::iter::successors(within(self.index + 1), move |node| within(node.entry().next))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.tokens().filter(|node| node.entry().named)
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn child(self, kind: &str) -> Option<Self> {
        self.children().find(|node| node.kind() == kind)
    }

    pub fn fields(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.tokens().filter(move |node| FIELDS[usize::from(node.entry().field)] == name)
    }

    pub fn field(self, name: &'static str) -> Option<Self> {
        self.fields(name).next()
    }

    pub fn field_text(self, name: &'static str) -> &'a str {
        self.field(name).map_or("", Node::text)
    }
}
