//! Statements.

use std::rc::Rc;

use super::arguments::Call;
use super::branches::Exit;
use super::flow::{Hop, either};
use super::heap::{ClassInfo, Key, Shape};
use super::roots::Root;
use super::value::{Closure, Kind, Value};
use super::{Frame, Machine, id_of};
use crate::audit::python::{Class, Expr, ExprKind, Function, Span, Stmt, StmtKind};

const MAX_ANCESTORS: usize = 24;

impl<'a> Machine<'a> {
    pub(super) fn block(&mut self, block: &'a [Stmt<'a>]) {
        for statement in block {
            if self.exit.is_some() {
                return;
            }
            if self.stack.len() <= 1 {
                self.refuel();
            }
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) {
        match &statement.kind {
            StmtKind::Expr(expr) => drop(self.eval(expr)),
            StmtKind::Assign { targets, annotation, value: Some(value) } => {
                let value = self.eval(value);
                let value = self.typed(value, annotation.as_deref());
                if let Some(name) = targets[0].label().filter(|name| self.rules.misuses.mentions(name)) {
                    let call = Call::new(statement.span, [value.clone()]);
                    self.check_misuse(&format!("<setting>.{name}"), &Value::default(), &call);
                }
                targets.iter().for_each(|target| self.assign(target, value.clone()));
            }
            StmtKind::Update { target, operator, value } => {
                let (old, operand) = (self.eval(target), self.eval(value));
                let new = self.arithmetic(operator, old, operand);
                self.assign(target, new);
            }
            StmtKind::If { test, yes, no } => {
                let answers = self.test(test);
                self.fork(answers, test, |machine, answer| machine.block(if answer { yes } else { no }));
            }
            StmtKind::For { target, items, body, after } => {
                let items = self.eval(items);
                self.for_loop(target, &items, |machine| machine.block(body), after);
            }
            StmtKind::While { test, body, after } => self.while_loop(test, body, after),
            StmtKind::Try { body, handlers, otherwise, finally } => {
                self.try_block([body, otherwise, finally], handlers)
            }
            StmtKind::With { items, body } => {
                for (manager, target) in items {
                    let value = self.eval(manager);
                    let entered =
                        self.special(&value, &["__enter__", "__aenter__"], Call::new(manager.span, []));
                    target
                        .iter()
                        .for_each(|target| self.assign(target, entered.clone().unwrap_or(value.clone())));
                }
                self.block(body);
            }
            StmtKind::Match { subject, cases } => {
                let value = self.eval(subject);
                self.match_cases(subject, &value, cases);
            }
            StmtKind::Function(function) => self.define_function(function),
            StmtKind::Class(class) => self.define_class(class),
            StmtKind::Import(imports) => imports.iter().for_each(|import| self.import(import)),
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Kind::None.into(), |value| self.eval(value));
                self.give_back(value, statement.span);
            }
            StmtKind::Raise(error) => {
                let error = error.as_ref().map(|error| self.eval(error)).unwrap_or_default();
                self.raised = std::mem::take(&mut self.raised).join(error);
                self.exit = Some(Exit::Raise);
            }
            StmtKind::Assert(test) => {
                let facts = self.test(test).yes.unwrap_or_default();
                self.assume(&facts, test);
            }
            StmtKind::Delete(target) => self.delete(target),
            StmtKind::Outer(names) => self.frame.outer.extend(names),
            StmtKind::Break => self.exit = Some(Exit::Break),
            StmtKind::Continue => self.exit = Some(Exit::Continue),
            StmtKind::Assign { value: None, .. } | StmtKind::Pass => {}
        }
    }

    pub(super) fn give_back(&mut self, mut value: Value<'a>, span: Span) {
        if self.exit.is_some() {
            return;
        }
        if self.live {
            self.check_returned(&value, span);
            value.taint = value.taint.through(Hop::Returned, self.place(span));
        }
        self.frame.returned = Some(Value::any(self.frame.returned.take().into_iter().chain([value])));
        self.frame.proven = either(&self.frame.proven, &Some(self.checked.clone()));
        self.exit = Some(Exit::Return);
    }

    pub(super) fn assign(&mut self, target: &'a Expr<'a>, mut value: Value<'a>) {
        if !value.taint.is_clean() {
            self.news += 1;
            self.check_named(target.span.of(&self.source().text), &value);
            value.taint = value.taint.through(Hop::Assigned, self.place(target.span));
        }
        match &target.kind {
            ExprKind::Name(name) => self.set_variable(name, value),
            ExprKind::Attribute(object, name) => {
                let object = self.eval(object);
                self.set_attribute(&object, (*name).into(), value);
            }
            ExprKind::Index(parts) => {
                let (container, key) = (self.eval(&parts[0]), self.eval(&parts[1]));
                self.set_item(&container, &key, value, target.span);
            }
            ExprKind::List(targets) => self.unpack(targets, &value),
            _ => {}
        }
    }

    fn unpack(&mut self, targets: &'a [Expr<'a>], value: &Value<'a>) {
        let star = targets.iter().position(|target| matches!(target.kind, ExprKind::Star(_)));
        for (index, target) in targets.iter().enumerate() {
            let from_end = index as i64 - targets.len() as i64;
            if let ExprKind::Star(inner) = &target.kind {
                let rest =
                    self.slice(value, Some((Some(index as i64), Some(from_end + 1).filter(|&end| end < 0))));
                self.assign(inner, rest);
            } else {
                let position = if star.is_some_and(|star| index > star) { from_end } else { index as i64 };
                let item = self.item(value, &Kind::Int(position).into(), target.span);
                self.assign(target, item);
            }
        }
    }

    fn delete(&mut self, target: &'a Expr<'a>) {
        match &target.kind {
            ExprKind::Index(parts) => {
                let (container, key) = (self.eval(&parts[0]), self.eval(&parts[1]));
                self.call_method(&container, "pop".into(), Call::new(target.span, [key]));
            }
            _ => self.assign(target, Value::default()),
        }
    }

    pub(super) fn closure(&self, function: &'a Function<'a>) -> Closure<'a> {
        let Frame { module, scope, .. } = self.frame;
        let (scope, owner) = self.heap.class(scope).map_or((scope, None), |class| (class.scope, Some(scope)));
        Closure { function, module, scope, owner, bound: Vec::new(), wraps: None }
    }

    /// Whether a definition met now is one to analyse by itself: each is, once, where its parent is the root.
    pub(super) fn is_new(&mut self, id: super::FunctionId) -> bool {
        self.stack.len() <= usize::from(self.root.is_some()) && self.defined.insert(id)
    }

    fn define_function(&mut self, function: &'a Function<'a>) {
        let closure = self.closure(function);
        if closure.owner.is_none() && self.is_new(id_of(function)) {
            self.pending.push(Root::Function(closure.clone()));
        }
        let mut value = Value::from(closure);
        for decorator in function.decorators.iter().rev() {
            let applied = self.decorator(function, decorator);
            if let Kind::Function(_) = applied.kind
                && let Kind::Function(wrapper) =
                    self.call(&applied, Call::new(decorator.span, [value.clone()])).kind
            {
                value = Closure { wraps: Some(function), ..(*wrapper).clone() }.into();
            }
        }
        // A property's setter must not replace its getter.
        if !function
            .decorators
            .iter()
            .any(|decorator| matches!(decorator.label(), Some("setter" | "deleter")))
        {
            self.set_variable(function.name, value);
        }
    }

    fn define_class(&mut self, class: &'a Class<'a>) {
        let (mut ancestors, mut foreign) = (Vec::new(), Vec::new());
        for base in &class.bases {
            let base = if let ExprKind::Index(generic) = &base.kind { &generic[0] } else { base };
            match self.eval(base).kind.choices()[0].clone() {
                Kind::Library { path, .. } => foreign.push(path),
                Kind::Object(id) => {
                    let Some(info) = self.heap.class(id) else { continue };
                    // A shared ancestor comes after all its heirs, as in Python's own order.
                    ancestors.retain(|known| *known != id && !info.ancestors.contains(known));
                    ancestors.extend([id].iter().chain(&info.ancestors));
                    foreign.extend(info.foreign.iter().cloned());
                }
                _ => {}
            }
        }
        ancestors.truncate(MAX_ANCESTORS);
        foreign.truncate(MAX_ANCESTORS);
        let (module, scope) = (self.frame.module, self.frame.scope);
        let id =
            self.heap.create(Shape::Class(Rc::new(ClassInfo { class, module, scope, ancestors, foreign })));
        self.within(Frame { module, scope: id, ..Frame::default() }, |machine| machine.block(&class.body));
        if self.is_new(std::ptr::from_ref(class).cast()) {
            self.pending.push(Root::Class(id));
        }
        self.heap.set(scope, Key::name(class.name), Kind::Object(id).into());
    }
}
