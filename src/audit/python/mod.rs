//! Python source as a small syntax tree that borrows from the text.

mod concrete;
mod expressions;
mod respell;
mod statements;

use std::borrow::Cow;
use std::ops::Range;

/// Parses a module, or says why it cannot be read. Needs the stack that [`super::scan::on_deep_stack`] gives.
pub fn parse(text: &str) -> Result<Block<'_>, String> {
    let tree = concrete::Tree::parse(text, text)
        .or_else(|reason| concrete::Tree::parse(text, &respell::respelled(text).ok_or(reason)?))?;
    Ok(statements::block(tree.root()))
}

/// Byte offsets into a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn of(self, text: &str) -> &str {
        &text[self.range()]
    }

    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

pub type Block<'a> = Box<[Stmt<'a>]>;

#[derive(Debug)]
pub struct Stmt<'a> {
    pub span: Span,
    pub kind: StmtKind<'a>,
}

#[derive(Debug)]
pub enum StmtKind<'a> {
    Expr(Expr<'a>),
    /// `a = b = value` has two targets, and `a: int` no value.
    Assign {
        targets: Box<[Expr<'a>]>,
        annotation: Option<Box<Expr<'a>>>,
        value: Option<Expr<'a>>,
    },
    Update {
        target: Box<Expr<'a>>,
        operator: &'a str,
        value: Expr<'a>,
    },
    If {
        test: Expr<'a>,
        yes: Block<'a>,
        no: Block<'a>,
    },
    For {
        target: Box<Expr<'a>>,
        items: Box<Expr<'a>>,
        body: Block<'a>,
        after: Block<'a>,
    },
    While {
        test: Expr<'a>,
        body: Block<'a>,
        after: Block<'a>,
    },
    Try {
        body: Block<'a>,
        handlers: Box<[Handler<'a>]>,
        otherwise: Block<'a>,
        finally: Block<'a>,
    },
    With {
        items: Box<[(Expr<'a>, Option<Expr<'a>>)]>,
        body: Block<'a>,
    },
    Match {
        subject: Expr<'a>,
        cases: Box<[Case<'a>]>,
    },
    Function(Box<Function<'a>>),
    Class(Box<Class<'a>>),
    Import(Box<[Import<'a>]>),
    Return(Option<Expr<'a>>),
    Raise(Option<Expr<'a>>),
    Assert(Expr<'a>),
    Delete(Expr<'a>),
    /// `global` or `nonlocal`.
    Outer(Box<[&'a str]>),
    Break,
    Continue,
    Pass,
}

#[derive(Debug)]
pub struct Handler<'a> {
    pub name: Option<&'a str>,
    pub body: Block<'a>,
}

#[derive(Debug)]
pub struct Case<'a> {
    /// The literals that the pattern accepts; empty for any other pattern.
    pub literals: Vec<Expr<'a>>,
    pub captures: Vec<&'a str>,
    pub irrefutable: bool,
    pub guard: Option<Expr<'a>>,
    pub body: Block<'a>,
}

/// `import module as alias`, or `from module import name as alias`. A relative module keeps its dots.
#[derive(Debug)]
pub struct Import<'a> {
    pub module: &'a str,
    pub name: Option<&'a str>,
    pub alias: Option<&'a str>,
}

#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    /// From the first decorator to the end of the body.
    pub span: Span,
    /// From `def` to the end of the name.
    pub header: Span,
    pub decorators: Box<[Expr<'a>]>,
    pub parameters: Box<[Parameter<'a>]>,
    pub body: Block<'a>,
}

#[derive(Debug)]
pub struct Parameter<'a> {
    pub name: &'a str,
    pub span: Span,
    /// One for `*args`, two for `**kwargs`.
    pub stars: u8,
    pub annotation: Option<Expr<'a>>,
    pub default: Option<Expr<'a>>,
}

#[derive(Debug)]
pub struct Class<'a> {
    pub name: &'a str,
    /// From the first decorator to the end of the body.
    pub span: Span,
    pub bases: Box<[Expr<'a>]>,
    pub body: Block<'a>,
}

#[derive(Debug)]
pub struct Expr<'a> {
    pub span: Span,
    pub kind: ExprKind<'a>,
}

#[derive(Debug)]
pub enum ExprKind<'a> {
    Name(&'a str),
    None,
    Bool(bool),
    Int(i64),
    /// A string or bytes literal, with its common escapes decoded.
    Str(Cow<'a, str>),
    /// An f-string or adjacent literals: `Str` parts and interpolated expressions.
    Format(Box<[Expr<'a>]>),
    Attribute(Box<Expr<'a>>, &'a str),
    Index(Box<[Expr<'a>; 2]>),
    Slice(Box<[Option<Expr<'a>>; 3]>),
    Call(Box<Expr<'a>>, Box<[Argument<'a>]>),
    /// Arithmetic, comparisons, `and` and `or`.
    Binary(&'a str, Box<[Expr<'a>; 2]>),
    Not(Box<Expr<'a>>),
    Await(Box<Expr<'a>>),
    /// The value if true, the test, and the value if false.
    Conditional(Box<[Expr<'a>; 3]>),
    /// A list, tuple or set, or a template string, which keeps its parts apart.
    List(Box<[Expr<'a>]>),
    /// A pair with no key is `**mapping`.
    Dict(Box<[(Option<Expr<'a>>, Expr<'a>)]>),
    Comprehension(Box<Comprehension<'a>>),
    Lambda(Box<Function<'a>>),
    Walrus(&'a str, Box<Expr<'a>>),
    /// `*items` or `**mapping`.
    Star(Box<Expr<'a>>),
    /// `yield from x` holds `Star(x)`.
    Yield(Box<Expr<'a>>),
    /// A float, an ellipsis, or anything else whose parts matter only for their own sake.
    Other(Box<[Expr<'a>]>),
}

#[derive(Debug)]
pub struct Argument<'a> {
    pub name: Option<&'a str>,
    pub value: Expr<'a>,
}

#[derive(Debug)]
pub struct Comprehension<'a> {
    pub key: Option<Expr<'a>>,
    pub element: Expr<'a>,
    /// `for target in expression`, or with no target `if expression`.
    pub clauses: Vec<(Option<Expr<'a>>, Expr<'a>)>,
}

impl<'a> Expr<'a> {
    /// The last name in `a.b`, `a.b()` or `a["b"]`: what the code calls this thing.
    pub fn label(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) | ExprKind::Attribute(_, name) => Some(name),
            ExprKind::Call(inner, _) | ExprKind::Await(inner) => inner.label(),
            ExprKind::Index(parts) => parts[1].literal().or_else(|| parts[0].label()),
            _ => None,
        }
    }

    pub fn literal(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Str(text) => Some(text),
            _ => None,
        }
    }

    /// The expressions directly inside this one, short of a lambda's body.
    pub fn children(&self) -> Vec<&Expr<'a>> {
        use ExprKind::*;
        match &self.kind {
            Name(_) | None | Bool(_) | Int(_) | Str(_) | Lambda(_) => Vec::new(),
            Format(parts) | List(parts) | Other(parts) => parts.iter().collect(),
            Attribute(inner, _)
            | Not(inner)
            | Await(inner)
            | Walrus(_, inner)
            | Star(inner)
            | Yield(inner) => vec![inner],
            Index(parts) | Binary(_, parts) => parts.iter().collect(),
            Conditional(parts) => parts.iter().collect(),
            Slice(parts) => parts.iter().flatten().collect(),
            Call(callee, arguments) => {
                [&**callee].into_iter().chain(arguments.iter().map(|a| &a.value)).collect()
            }
            Dict(pairs) => pairs.iter().flat_map(|(key, value)| key.iter().chain([value])).collect(),
            Comprehension(it) => {
                it.key.iter().chain([&it.element]).chain(it.clauses.iter().map(|c| &c.1)).collect()
            }
        }
    }
}

impl<'a> Stmt<'a> {
    /// The expressions and the blocks directly inside this statement.
    pub fn children(&self) -> (Vec<&Expr<'a>>, Vec<&[Stmt<'a>]>) {
        use StmtKind::*;
        match &self.kind {
            Expr(value) | Assert(value) | Delete(value) | Update { value, .. } => (vec![value], vec![]),
            Assign { value, .. } | Return(value) | Raise(value) => (value.iter().collect(), vec![]),
            If { test, yes: body, no: after } | While { test, body, after } => {
                (vec![test], vec![body, after])
            }
            For { items, body, after, .. } => (vec![items], vec![body, after]),
            Try { body, handlers, otherwise, finally } => {
                let blocks =
                    [body].into_iter().chain(handlers.iter().map(|h| &h.body)).chain([otherwise, finally]);
                (vec![], blocks.map(|block| &**block).collect())
            }
            With { items, body } => (items.iter().map(|item| &item.0).collect(), vec![body]),
            Match { subject, cases } => (vec![subject], cases.iter().map(|case| &*case.body).collect()),
            Function(function) => (function.decorators.iter().collect(), vec![&function.body]),
            Class(class) => (vec![], vec![&class.body]),
            Import(_) | Outer(_) | Break | Continue | Pass => (vec![], vec![]),
        }
    }
}

/// Calls `visit` on every statement of a block, outer ones first.
pub fn walk<'t, 'a>(block: &'t [Stmt<'a>], visit: &mut impl FnMut(&'t Stmt<'a>)) {
    for statement in block {
        visit(statement);
        statement.children().1.into_iter().for_each(|inner| walk(inner, visit));
    }
}
