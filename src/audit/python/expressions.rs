//! Expressions, from the concrete tree.

use std::borrow::Cow;

use super::concrete::Node;
use super::{Argument, Comprehension, Expr, ExprKind, Function, Parameter, Span, Stmt, StmtKind};

pub fn field<'a>(node: Node<'_, 'a>, name: &'static str) -> Expr<'a> {
    node.field(name).map_or_else(|| nothing(node), expr)
}

fn nothing<'a>(node: Node) -> Expr<'a> {
    Expr { span: node.span(), kind: ExprKind::Other(Box::default()) }
}

/// A node's only child, or all its children as a tuple.
pub fn sequence<'a>(node: Node<'_, 'a>) -> Expr<'a> {
    let mut children = node.children();
    match (children.next(), children.next()) {
        (Some(only), None) => expr(only),
        _ => Expr { span: node.span(), kind: ExprKind::List(node.children().map(expr).collect()) },
    }
}

pub fn expr<'a>(node: Node<'_, 'a>) -> Expr<'a> {
    let span = node.span();
    let nth = |n| node.children().nth(n).map_or_else(|| nothing(node), expr);
    let kind = match node.kind() {
        "identifier" => ExprKind::Name(node.text()),
        "attribute" => ExprKind::Attribute(field(node, "object").into(), node.field_text("attribute")),
        "call" => ExprKind::Call(field(node, "function").into(), arguments(node)),
        "string" | "concatenated_string" => string(node),
        "none" => ExprKind::None,
        "true" => ExprKind::Bool(true),
        "false" => ExprKind::Bool(false),
        "integer" | "unary_operator" => match node.text().parse() {
            Ok(number) => ExprKind::Int(number),
            Err(_) => ExprKind::Other(node.children().map(expr).collect()),
        },
        "as_pattern_target" if node.first().is_none() => ExprKind::Name(node.text()),
        "await" if node.first().is_some() => ExprKind::Await(nth(0).into()),
        "parenthesized_expression" | "type" | "as_pattern_target" | "type_parameter" => {
            return sequence(node);
        }
        "subscript" => {
            let mut keys: Vec<_> = node.fields("subscript").map(expr).collect();
            let key = if keys.len() == 1 {
                keys.remove(0)
            } else {
                Expr { span, kind: ExprKind::List(keys.into()) }
            };
            ExprKind::Index(Box::new([field(node, "value"), key]))
        }
        "generic_type" => ExprKind::Index(Box::new([nth(0), nth(1)])),
        "union_type" => ExprKind::Binary("|", Box::new([nth(0), nth(1)])),
        "slice" => {
            let colons =
                |child: Node| node.tokens().filter(|t| t.kind() == ":" && t.span() < child.span()).count();
            let mut bounds = [None, None, None];
            node.children().for_each(|child| bounds[colons(child).min(2)] = Some(expr(child)));
            ExprKind::Slice(Box::new(bounds))
        }
        "binary_operator" | "boolean_operator" => ExprKind::Binary(
            node.field_text("operator"),
            Box::new([field(node, "left"), field(node, "right")]),
        ),
        "comparison_operator" => match node.fields("operators").collect::<Vec<_>>()[..] {
            [operator] => ExprKind::Binary(operator.kind(), Box::new([nth(0), nth(1)])),
            _ => ExprKind::Other(node.children().map(expr).collect()),
        },
        "not_operator" => ExprKind::Not(nth(0).into()),
        "conditional_expression" => ExprKind::Conditional(Box::new([nth(0), nth(1), nth(2)])),
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
            ExprKind::List(node.children().map(expr).collect())
        }
        "dictionary" => {
            let pair = |pair: Node<'_, 'a>| match pair.field("key") {
                Some(key) => (Some(expr(key)), field(pair, "value")),
                None => (None, sequence(pair)),
            };
            ExprKind::Dict(node.children().map(pair).collect())
        }
        "list_comprehension" | "set_comprehension" | "generator_expression" | "dictionary_comprehension" => {
            comprehension(node)
        }
        "lambda" => {
            let body = Box::new([Stmt { span, kind: StmtKind::Return(Some(field(node, "body"))) }]);
            let (decorators, parameters) = (Box::default(), parameters(node));
            ExprKind::Lambda(Box::new(Function {
                name: "lambda",
                span,
                header: span,
                decorators,
                parameters,
                body,
            }))
        }
        "named_expression" => ExprKind::Walrus(node.field_text("name"), field(node, "value").into()),
        "list_splat" | "dictionary_splat" | "list_splat_pattern" => ExprKind::Star(nth(0).into()),
        "yield" if node.tokens().any(|token| token.kind() == "from") => {
            ExprKind::Yield(Box::new(Expr { span, kind: ExprKind::Star(nth(0).into()) }))
        }
        "yield" => ExprKind::Yield(nth(0).into()),
        _ => ExprKind::Other(node.children().map(expr).collect()),
    };
    Expr { span, kind }
}

fn arguments<'a>(call: Node<'_, 'a>) -> Box<[Argument<'a>]> {
    let argument = |node: Node<'_, 'a>| match node.kind() {
        "keyword_argument" => Argument { name: Some(node.field_text("name")), value: field(node, "value") },
        "dictionary_splat" => Argument { name: Some("**"), value: expr(node) },
        _ => Argument { name: None, value: expr(node) },
    };
    match call.field("arguments") {
        Some(list) if list.kind() == "argument_list" => list.children().map(argument).collect(),
        generator => generator.map(argument).into_iter().collect(),
    }
}

pub fn parameters<'a>(function: Node<'_, 'a>) -> Box<[Parameter<'a>]> {
    let parameter = |node: Node<'_, 'a>| {
        let pattern = if node.kind().ends_with("parameter") { node.first().unwrap_or(node) } else { node };
        let name = pattern.text().trim_start_matches('*');
        Parameter {
            name,
            span: pattern.span(),
            stars: (pattern.text().len() - name.len()) as u8,
            annotation: node.field("type").map(expr),
            default: node.field("value").map(expr),
        }
    };
    let nodes = function.field("parameters").into_iter().flat_map(Node::children);
    nodes.filter(|node| !node.kind().ends_with("separator")).map(parameter).collect()
}

fn comprehension<'a>(node: Node<'_, 'a>) -> ExprKind<'a> {
    let (key, element) = match node.child("pair") {
        Some(pair) => (Some(field(pair, "key")), field(pair, "value")),
        None => (None, field(node, "body")),
    };
    let clause = |clause: Node<'_, 'a>| match clause.field("left") {
        Some(target) => (Some(expr(target)), field(clause, "right")),
        None => (None, sequence(clause)),
    };
    let clauses = node.children().skip(1).map(clause).collect();
    ExprKind::Comprehension(Box::new(Comprehension { key, element, clauses }))
}

fn string<'a>(node: Node<'_, 'a>) -> ExprKind<'a> {
    let mut parts = Vec::new();
    match node.kind() {
        "string" => string_parts(node, &mut parts),
        _ => node.children().for_each(|piece| string_parts(piece, &mut parts)),
    }
    let prefix = node.text().split(['"', '\'']).next().unwrap_or("");
    match &parts[..] {
        _ if prefix.contains(['t', 'T']) => ExprKind::List(parts.into()),
        [Expr { kind: ExprKind::Str(_), .. }] => parts.remove(0).kind,
        _ if parts.iter().all(|part| part.literal().is_some()) => {
            ExprKind::Str(parts.iter().filter_map(Expr::literal).collect::<String>().into())
        }
        _ => ExprKind::Format(parts.into()),
    }
}

fn string_parts<'a>(node: Node<'_, 'a>, parts: &mut Vec<Expr<'a>>) {
    for part in node.children() {
        match part.kind() {
            "string_content" => parts.push(Expr { span: part.span(), kind: ExprKind::Str(unescape(part)) }),
            // `{x!r}`, `{x=}` and `{x:>8}` are not plain text: a rewrite must not mistake them for `{x}`.
            "interpolation" if part.tokens().count() > 3 => {
                let inner = Box::new([field(part, "expression")]);
                parts.push(Expr { span: part.span(), kind: ExprKind::Format(inner) });
            }
            "interpolation" => parts.push(field(part, "expression")),
            _ => {}
        }
    }
}

fn unescape<'a>(content: Node<'_, 'a>) -> Cow<'a, str> {
    let (text, Span { start, .. }) = (content.text(), content.span());
    let (mut decoded, mut done) = (String::new(), 0);
    for escape in content.children() {
        decoded += &text[done..(escape.span().start - start) as usize];
        decoded += match escape.text() {
            "\\n" => "\n",
            "\\t" => "\t",
            "\\r" => "\r",
            "\\\n" | "\\\r\n" => "",
            pair @ ("\\\\" | "\\'" | "\\\"" | "{{" | "}}") => &pair[1..],
            other => other,
        };
        done = (escape.span().end - start) as usize;
    }
    if done == 0 { text.into() } else { (decoded + &text[done..]).into() }
}
