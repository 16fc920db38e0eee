//! The code around a finding, and the means to change a little of it.

use std::ops::Range;

use super::outline::{Outline, Scope};
use super::patch::Edit;
use crate::audit::python::{Argument, Expr, ExprKind, Function, Span, Stmt, StmtKind};
use crate::audit::tree::Source;

pub struct Rewrite {
    pub rationale: &'static str,
    pub edits: Vec<Edit>,
}

/// A stretch of a string that the code builds.
pub enum Piece<'t> {
    Text(String),
    Code(&'t Expr<'t>),
}

pub struct Site<'t> {
    pub source: &'t Source,
    pub module: &'t [Stmt<'t>],
    pub outline: &'t Outline<'t>,
    pub span: Span,
    /// The innermost statement and function that hold the span.
    pub statement: &'t Stmt<'t>,
    pub function: Option<&'t Function<'t>>,
}

impl<'t> Site<'t> {
    pub fn new(
        source: &'t Source,
        module: &'t [Stmt<'t>],
        outline: &'t Outline<'t>,
        span: Span,
    ) -> Option<Self> {
        let (mut statement, mut function, mut blocks) = (None, None, vec![module]);
        let holder = |block: &'t [Stmt<'t>]| {
            block.get(block.partition_point(|it| it.span.end < span.end)).filter(|it| it.span.contains(span))
        };
        while let Some(inner) = blocks.into_iter().find_map(holder) {
            if let StmtKind::Function(definition) = &inner.kind {
                function = Some(&**definition);
            }
            (statement, blocks) = (Some(inner), inner.children().1);
        }
        Some(Site { source, module, outline, span, statement: statement?, function })
    }

    pub fn code(&self, expr: &Expr) -> &'t str {
        expr.span.of(&self.source.text)
    }

    /// The expression that the finding points at, after those around it.
    pub fn nesting(&self) -> Option<Vec<&'t Expr<'t>>> {
        let (mut nesting, mut candidates) = (Vec::new(), self.statement.children().0);
        loop {
            let inner = candidates.into_iter().find(|it| it.span.contains(self.span))?;
            nesting.push(inner);
            if inner.span == self.span {
                return Some(nesting);
            }
            candidates = inner.children();
        }
    }

    pub fn call(&self) -> Option<(&'t Expr<'t>, &'t [Argument<'t>])> {
        if let ExprKind::Call(callee, arguments) = &self.nesting()?.pop()?.kind {
            Some((callee, arguments))
        } else {
            None
        }
    }

    fn scope(&self) -> &'t Scope<'t> {
        &self.outline.scopes[&self.function.map(|function| function.span)]
    }

    /// The statements of the enclosing function, or else of the module, that give a name a value.
    fn assignments(&self, name: &str) -> &'t [&'t Stmt<'t>] {
        self.scope().assignments.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether one of some characters is in a literal of an expression, or of what its variables are given.
    pub fn is_built_with(&self, expr: &Expr, characters: &str) -> bool {
        fn holds(expr: &Expr, characters: &str) -> bool {
            expr.literal().is_some_and(|text| text.contains(|it| characters.contains(it)))
                || expr.children().into_iter().any(|child| holds(child, characters))
        }
        let is_given = |name| {
            self.outline.search(self.function.map(|it| it.span), &format!("{name} with {characters}"), || {
                let mut values = self.assignments(name).iter().flat_map(|statement| statement.children().0);
                values.any(|value| holds(value, characters))
            })
        };
        holds(expr, characters) || words(self.code(expr)).any(is_given)
    }

    fn file_contains(&self, text: &str) -> bool {
        self.outline.search(None, text, || self.source.text.contains(text))
    }

    /// The expression itself or, for a variable that is assigned just once, its value.
    pub fn definition(&self, expr: &'t Expr<'t>) -> &'t Expr<'t> {
        let ExprKind::Name(name) = expr.kind else { return expr };
        let is_parameter =
            self.function.is_some_and(|function| function.parameters.iter().any(|it| it.name == name));
        match self.assignments(name) {
            [Stmt { kind: StmtKind::Assign { value: Some(value), targets, .. }, span }]
                if !is_parameter
                    && span.end <= expr.span.start
                    && matches!(targets[..], [Expr { kind: ExprKind::Name(_), .. }]) =>
            {
                value
            }
            _ => expr,
        }
    }

    /// As [`Self::definition`], where nothing else uses the variable and its parts still hold at its use.
    pub fn movable_definition(&self, expr: &'t Expr<'t>) -> Option<&'t Expr<'t>> {
        let value = self.definition(expr);
        if std::ptr::eq(value, expr) {
            return Some(expr);
        }
        let uses = self.scope().uses.get(self.code(expr)).copied().unwrap_or(0);
        let is_changed = |name| {
            let all = self.assignments(name);
            let later = &all[all.partition_point(|it| it.span.start < value.span.end)..];
            later
                .iter()
                .take_while(|it| it.span.start < expr.span.start)
                .any(|it| !it.span.contains(expr.span))
        };
        let holes = self.holes(value)?;
        (uses == 1 && !holes.iter().flat_map(|hole| words(self.code(hole))).any(is_changed)).then_some(value)
    }

    /// The parts of a string built by an f-string, `+`, `%` or `format`, if all are plain.
    pub fn pieces(&self, expr: &'t Expr<'t>) -> Option<Vec<Piece<'t>>> {
        let fill = |template: &str, field: &str, values: Vec<&'t Expr<'t>>| {
            let texts: Vec<_> = template.split(field).collect();
            let is_plain =
                |text: &&str| !text.replace("%%", "").contains(&field[..1]) && !text.contains('\\');
            (texts.len() == values.len() + 1 && texts.iter().all(is_plain)).then(|| {
                let texts = texts
                    .iter()
                    .map(|text| if field == "%s" { text.replace("%%", "%") } else { (*text).to_owned() });
                let mut values = values.into_iter().map(Piece::Code);
                texts.flat_map(|text| [Some(Piece::Text(text)), values.next()]).flatten().collect()
            })
        };
        let part = |part: &'t Expr<'t>| match &part.kind {
            // An escape that the parser left alone would be doubled on writing.
            ExprKind::Str(text) => (!text.contains('\\')).then(|| vec![Piece::Text(text.to_string())]),
            ExprKind::Format(_) if self.code(part).starts_with('{') => None,
            ExprKind::Format(_) | ExprKind::Binary("+" | "%", _) if self.code(part).contains(['"', '\'']) => {
                self.pieces(part)
            }
            _ => Some(vec![Piece::Code(part)]),
        };
        match &expr.kind {
            ExprKind::Binary(_, sides) if sides.iter().any(|side| self.is_bytes(side)) => None,
            ExprKind::Format(parts) => {
                Some(parts.iter().map(part).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
            }
            ExprKind::Binary("+", sides) => {
                Some(part(&sides[0])?.into_iter().chain(part(&sides[1])?).collect())
            }
            ExprKind::Binary("%", sides) => {
                let values = if let ExprKind::List(items) = &sides[1].kind {
                    items.iter().collect()
                } else {
                    vec![&sides[1]]
                };
                fill(sides[0].literal()?, "%s", values)
            }
            ExprKind::Call(callee, arguments) if arguments.iter().all(|it| it.name.is_none()) => {
                let ExprKind::Attribute(template, "format") = &callee.kind else { return None };
                fill(template.literal()?, "{}", arguments.iter().map(|it| &it.value).collect())
            }
            _ => None,
        }
    }

    pub fn is_bytes(&self, expr: &Expr) -> bool {
        let prefix = self.code(expr).split(['"', '\'']).next().unwrap_or("");
        expr.literal().is_some() && prefix.contains(['b', 'B'])
    }

    pub fn holes(&self, expr: &'t Expr<'t>) -> Option<Vec<&'t Expr<'t>>> {
        Some(
            self.pieces(expr)?
                .into_iter()
                .filter_map(|piece| if let Piece::Code(code) = piece { Some(code) } else { None })
                .collect(),
        )
    }

    /// Python for the string that these pieces make.
    pub fn joined(&self, pieces: &[Piece]) -> String {
        let part = |piece: &Piece| match piece {
            Piece::Text(text) => literal(text),
            Piece::Code(code) if self.code(code).starts_with("str(") => self.code(code).to_owned(),
            Piece::Code(code) => format!("str({})", self.code(code)),
        };
        pieces.iter().map(part).collect::<Vec<_>>().join(" + ")
    }

    pub fn edit(&self, range: Range<usize>, text: impl AsRef<str>) -> Edit {
        Edit { file: self.source.path.clone(), range, text: self.source.with_line_ends(text.as_ref()) }
    }

    pub fn replace(&self, expr: &Expr, text: impl AsRef<str>) -> Edit {
        self.edit(expr.span.range(), text)
    }

    /// Adds arguments after the call's last.
    pub fn add_arguments(&self, text: &str) -> Option<Edit> {
        let call = self.span.of(&self.source.text).strip_suffix(')')?.trim_end().trim_end_matches(',');
        let end = self.span.start as usize + call.len();
        (!call.lines().last()?.contains('#')).then(|| self.edit(end..end, format!(", {text}")))
    }

    /// Puts lines before the one that starts at `offset`. A leading tab in them is one level of the file's indentation.
    pub fn insert_lines(&self, offset: u32, lines: &[&str]) -> Option<Edit> {
        let line = self.source.line(offset as usize);
        let start = self.source.lines(line, line).start;
        let indent =
            Some(&self.source.text[start..offset as usize]).filter(|indent| indent.trim().is_empty())?;
        let level = if indent.contains('\t') { "\t" } else { "    " };
        let text: String =
            lines.iter().map(|line| format!("{indent}{}\n", line.replacen('\t', level, 1))).collect();
        Some(self.edit(start..start, text))
    }

    /// Whether the last top-level import of `name` above the site is from `module`.
    pub fn imports(&self, module: &str, name: &str) -> bool {
        let above = self.outline.imports.iter().filter(|it| it.span.end < self.span.start);
        let mut imports =
            above.flat_map(|it| if let StmtKind::Import(imports) = &it.kind { &imports[..] } else { &[] });
        let last = imports.rfind(|it| it.alias.or(it.name).unwrap_or(it.module) == name);
        last.is_some_and(|it| it.module == module && it.alias.is_none())
    }

    /// How to write `module.name` here, adding to `edits` the import that it needs.
    pub fn qualified(&self, module: &str, name: &str, edits: &mut Vec<Edit>) -> String {
        let is_taken = self.outline.taken.contains(module);
        if !is_taken && self.imports(module, module) {
            return format!("{module}.{name}");
        }
        let is_preamble = |statement: &&Stmt| match &statement.kind {
            StmtKind::Expr(docstring) => docstring.literal().is_some(),
            StmtKind::Import(imports) => {
                imports.iter().all(|it| it.module == "__future__" || it.name.is_none() && it.module <= module)
            }
            _ => false,
        };
        let last = self
            .module
            .iter()
            .take_while(is_preamble)
            .last()
            .filter(|it| matches!(it.kind, StmtKind::Import(_)));
        let first_code = self
            .module
            .iter()
            .find(|it| !matches!(&it.kind, StmtKind::Expr(text) if text.literal().is_some()));
        let at = match last {
            Some(last) => self.source.lines(1, self.source.line(last.span.end as usize)).end,
            None => first_code.map_or(0, |first| first.span.start as usize),
        };
        let (import, written) = match is_taken {
            true => (format!("from {module} import {name} as {module}_{name}"), format!("{module}_{name}")),
            false => (format!("import {module}"), format!("{module}.{name}")),
        };
        if !(is_taken && self.file_contains(&import)) {
            edits.push(self.edit(at..at, import + "\n"));
        }
        written
    }
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// Whether code is a name in capitals, which by convention no input changes.
pub fn is_constant(code: &str) -> bool {
    code.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
}

/// A Python literal for a text with no backslash in it.
pub fn literal(text: &str) -> String {
    match (text.trim().contains('\n'), text.contains('"'), text.contains('\'')) {
        (true, false, _) => format!("\"\"\"{text}\"\"\""),
        (false, true, false) if !text.contains(['\n', '\r']) => format!("'{text}'"),
        _ => format!("\"{}\"", text.replace('"', "\\\"").replace('\r', "\\r").replace('\n', "\\n")),
    }
}
