//! What the rewrites ask of a whole file, worked out once for all its findings.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::queries;
use super::site::words;
use crate::audit::access::may_check;
use crate::audit::python::{self, Expr, ExprKind, Span, Stmt, StmtKind};
use crate::audit::tree::Source;

#[derive(Default)]
pub struct Outline<'t> {
    /// The names that anything but a plain `import name` gives a meaning to.
    pub taken: HashSet<&'t str>,
    /// The imports at the top level.
    pub imports: Vec<&'t Stmt<'t>>,
    /// The decorators that could guard another route, each with the end of a function that has it.
    pub guards: Vec<(&'t str, u32)>,
    /// By the span of the function, or `None` for the module.
    pub scopes: HashMap<Option<Span>, Scope<'t>>,
    /// That of the SQL driver which the file imports, or else the code base.
    pub placeholder: Option<&'static str>,
    searches: RefCell<HashMap<(Option<Span>, String), bool>>,
}

/// The variables of a function or module, with those of the functions inside it.
#[derive(Default)]
pub struct Scope<'t> {
    pub assignments: HashMap<&'t str, Vec<&'t Stmt<'t>>>,
    pub uses: HashMap<&'t str, usize>,
}

impl<'t> Outline<'t> {
    pub fn new(source: &'t Source, module: &'t [Stmt<'t>], usual_placeholder: Option<&'static str>) -> Self {
        let placeholder = queries::placeholder([&*source.text]).or(usual_placeholder);
        let imports = module.iter().filter(|it| matches!(it.kind, StmtKind::Import(_))).collect();
        let mut outline = Outline { imports, placeholder, ..Outline::default() };
        outline.scopes.insert(None, Scope::new(source, module));
        python::walk(module, &mut |statement| match &statement.kind {
            StmtKind::Import(imports) => {
                outline.taken.extend(imports.iter().filter_map(|it| it.alias.or(it.name)))
            }
            StmtKind::Assign { targets, .. } => targets.iter().for_each(|it| outline.take(it)),
            StmtKind::For { target, .. } => outline.take(target),
            StmtKind::With { items, .. } => items.iter().flat_map(|it| &it.1).for_each(|it| outline.take(it)),
            StmtKind::Class(class) => outline.taken.extend([class.name]),
            StmtKind::Function(function) => {
                outline.taken.extend(function.parameters.iter().map(|it| it.name).chain([function.name]));
                outline.scopes.insert(Some(function.span), Scope::new(source, &function.body));
                // A decorator that passes the user in would need a new parameter too.
                if function.parameters.first().is_none_or(|first| !first.name.ends_with("user")) {
                    let decorators = function.decorators.iter().skip(1).filter(|it| may_check(it));
                    outline.guards.extend(decorators.map(|it| (it.span.of(&source.text), function.span.end)));
                }
            }
            _ => {}
        });
        // A repeat matters only if it ends sooner, as a nested function does.
        let mut soonest = HashMap::<&str, u32>::default();
        outline.guards.retain(|&(code, end)| {
            let known = soonest.entry(code).or_insert(end);
            *known = end.min(*known);
            *known == end
        });
        outline
    }

    fn take(&mut self, target: &Expr<'t>) {
        match &target.kind {
            ExprKind::Name(name) => self.taken.extend([name]),
            ExprKind::List(_) | ExprKind::Star(_) => {
                target.children().into_iter().for_each(|it| self.take(it))
            }
            _ => {}
        }
    }

    /// The result of a search for `subject` in a span, or else in the file. It is run only once.
    pub fn search(&self, span: Option<Span>, subject: &str, run: impl FnOnce() -> bool) -> bool {
        *self.searches.borrow_mut().entry((span, subject.into())).or_insert_with(run)
    }
}

impl<'t> Scope<'t> {
    fn new(source: &'t Source, body: &'t [Stmt<'t>]) -> Self {
        let mut scope = Scope::default();
        python::walk(body, &mut |statement| {
            let targets = match &statement.kind {
                StmtKind::Assign { targets, .. } => &targets[..],
                StmtKind::Update { target, .. } | StmtKind::For { target, .. } => {
                    std::slice::from_ref(&**target)
                }
                _ => &[],
            };
            let names: HashSet<_> = targets.iter().flat_map(|it| words(it.span.of(&source.text))).collect();
            for name in names {
                scope.assignments.entry(name).or_default().push(statement);
            }
            statement.children().0.into_iter().for_each(|expr| scope.count_uses(expr));
        });
        scope
    }

    fn count_uses(&mut self, expr: &'t Expr<'t>) {
        if let ExprKind::Name(name) = expr.kind {
            *self.uses.entry(name).or_default() += 1;
        }
        expr.children().into_iter().for_each(|child| self.count_uses(child));
    }
}
