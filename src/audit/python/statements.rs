//! Statements, from the concrete tree.

use super::concrete::Node;
use super::expressions::{expr, field, parameters, sequence};
use super::{Block, Case, Class, Expr, ExprKind, Function, Handler, Import, Span, Stmt, StmtKind};

pub fn block<'a>(node: Node<'_, 'a>) -> Block<'a> {
    node.children().map(|child| Stmt { span: child.span(), kind: statement(child) }).collect()
}

/// The block directly under a statement or clause.
fn body<'a>(node: Option<Node<'_, 'a>>) -> Block<'a> {
    node.and_then(|node| node.child("block")).map(block).unwrap_or_default()
}

fn statement<'a>(node: Node<'_, 'a>) -> StmtKind<'a> {
    let value = || node.first().map(expr);
    match node.kind() {
        "expression_statement" => match node.first() {
            Some(inner) if inner.kind().ends_with("assignment") => statement(inner),
            _ => StmtKind::Expr(sequence(node)),
        },
        "assignment" => {
            let mut targets = vec![field(node, "left")];
            let mut right = node.field("right");
            while let Some(inner) = right.filter(|inner| inner.kind() == "assignment") {
                targets.push(field(inner, "left"));
                right = inner.field("right");
            }
            let annotation = node.field("type").map(expr).map(Box::new);
            StmtKind::Assign { targets: targets.into(), annotation, value: right.map(expr) }
        }
        "augmented_assignment" => StmtKind::Update {
            target: field(node, "left").into(),
            operator: node.field_text("operator").trim_end_matches('='),
            value: field(node, "right"),
        },
        "if_statement" => {
            let clauses: Vec<_> = node.fields("alternative").collect();
            let no =
                clauses.into_iter().rfold(Block::default(), |no, clause| match clause.field("condition") {
                    None => body(Some(clause)),
                    Some(test) => {
                        let kind = StmtKind::If { test: expr(test), yes: body(Some(clause)), no };
                        Box::new([Stmt { span: Span { end: node.span().end, ..clause.span() }, kind }])
                    }
                });
            StmtKind::If { test: field(node, "condition"), yes: body(Some(node)), no }
        }
        "for_statement" => StmtKind::For {
            target: field(node, "left").into(),
            items: field(node, "right").into(),
            body: body(Some(node)),
            after: body(node.field("alternative")),
        },
        "while_statement" => StmtKind::While {
            test: field(node, "condition"),
            body: body(Some(node)),
            after: body(node.field("alternative")),
        },
        "try_statement" => StmtKind::Try {
            body: body(Some(node)),
            handlers: node.children().filter(|child| child.kind() == "except_clause").map(handler).collect(),
            otherwise: body(node.child("else_clause")),
            finally: body(node.child("finally_clause")),
        },
        "with_statement" => {
            let items =
                node.child("with_clause").into_iter().flat_map(Node::children).filter_map(Node::first);
            StmtKind::With { items: items.map(with_item).collect(), body: body(Some(node)) }
        }
        "match_statement" => StmtKind::Match {
            subject: field(node, "subject"),
            cases: node.field("body").into_iter().flat_map(Node::children).map(case).collect(),
        },
        "function_definition" | "class_definition" => definition(node, node.span(), Box::default()),
        "decorated_definition" => {
            let decorators = node.children().filter(|child| child.kind() == "decorator");
            let decorators = decorators.filter_map(Node::first).map(expr).collect();
            node.field("definition")
                .map_or(StmtKind::Pass, |inner| definition(inner, node.span(), decorators))
        }
        "import_statement" | "import_from_statement" | "future_import_statement" => imports(node),
        "return_statement" => StmtKind::Return(value()),
        "raise_statement" => StmtKind::Raise(value()),
        "assert_statement" => value().map_or(StmtKind::Pass, StmtKind::Assert),
        "delete_statement" => value().map_or(StmtKind::Pass, StmtKind::Delete),
        "global_statement" | "nonlocal_statement" => {
            StmtKind::Outer(node.children().map(Node::text).collect())
        }
        "break_statement" => StmtKind::Break,
        "continue_statement" => StmtKind::Continue,
        "print_statement" | "exec_statement" => StmtKind::Expr(sequence(node)),
        _ => StmtKind::Pass,
    }
}

fn definition<'a>(node: Node<'_, 'a>, span: Span, decorators: Box<[Expr<'a>]>) -> StmtKind<'a> {
    let (name, body) = (node.field_text("name"), body(Some(node)));
    if node.kind() == "class_definition" {
        let bases = node.field("superclasses").into_iter().flat_map(Node::children);
        let bases = bases.filter(|base| base.kind() != "keyword_argument").map(expr).collect();
        return StmtKind::Class(Box::new(Class { name, span, bases, body }));
    }
    let header = Span { start: node.span().start, ..node.field("name").unwrap_or(node).span() };
    StmtKind::Function(Box::new(Function {
        name,
        span,
        header,
        decorators,
        parameters: parameters(node),
        body,
    }))
}

fn imports<'a>(node: Node<'_, 'a>) -> StmtKind<'a> {
    let from = match node.kind() {
        "future_import_statement" => Some("__future__"),
        _ => node.field("module_name").map(Node::text),
    };
    let import = |item: Node<'_, 'a>| {
        let (name, alias) = (item.field("name").unwrap_or(item).text(), item.field("alias").map(Node::text));
        Import { module: from.unwrap_or(name), name: from.map(|_| name), alias }
    };
    StmtKind::Import(node.fields("name").chain(node.child("wildcard_import")).map(import).collect())
}

fn handler<'a>(node: Node<'_, 'a>) -> Handler<'a> {
    let name = node.field("alias").or_else(|| node.child("as_pattern")?.field("alias"));
    Handler { name: name.map(Node::text), body: body(Some(node)) }
}

fn with_item<'a>(node: Node<'_, 'a>) -> (Expr<'a>, Option<Expr<'a>>) {
    match (node.kind(), node.first()) {
        ("parenthesized_expression", Some(inner)) => with_item(inner),
        ("as_pattern", Some(value)) => (expr(value), node.field("alias").map(expr)),
        _ => (expr(node), None),
    }
}

fn case<'a>(node: Node<'_, 'a>) -> Case<'a> {
    let patterns: Vec<_> = node.children().filter(|child| child.kind() == "case_pattern").collect();
    let mut captures = Vec::new();
    patterns.iter().for_each(|&pattern| collect_captures(pattern, &mut captures));
    let only = patterns.first().filter(|_| patterns.len() == 1);
    let choices = only.and_then(|pattern| pattern.first()).map_or(Vec::new(), |inner| match inner.kind() {
        "union_pattern" => inner.children().collect(),
        _ => vec![inner],
    });
    let mut literals: Vec<_> = choices.into_iter().map(expr).collect();
    let is_literal = |choice: &Expr| matches!(choice.kind, ExprKind::Str(_) | ExprKind::Int(0..));
    if !literals.iter().all(is_literal) || only.is_some_and(|pattern| pattern.text().starts_with('-')) {
        literals.clear();
    }
    Case {
        irrefutable: only.is_some_and(|pattern| pattern.text() == "_" || captures == [pattern.text()]),
        guard: node.field("guard").and_then(Node::first).map(expr),
        body: body(Some(node)),
        literals,
        captures,
    }
}

fn collect_captures<'a>(node: Node<'_, 'a>, captures: &mut Vec<&'a str>) {
    match node.kind() {
        "identifier" | "dotted_name" => captures.extend(Some(node.text()).filter(|name| !name.contains('.'))),
        kind => {
            let skipped = usize::from(matches!(kind, "class_pattern" | "keyword_pattern"));
            node.children().skip(skipped).for_each(|child| collect_captures(child, captures));
        }
    }
}
