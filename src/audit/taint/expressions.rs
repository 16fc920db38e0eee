//! Expressions.

use super::Machine;
use super::arguments::Call;
use super::flow::{Taint, Test};
use super::heap::{Key, Shape};
use super::value::{Kind, Value};
use crate::audit::python::{Comprehension, Expr, ExprKind};

impl<'a> Machine<'a> {
    pub(super) fn eval(&mut self, expr: &'a Expr<'a>) -> Value<'a> {
        self.steps += 1;
        let mut value = self.compute(expr);
        self.checked.apply(&mut value.taint);
        value
    }

    fn compute(&mut self, expr: &'a Expr<'a>) -> Value<'a> {
        match &expr.kind {
            ExprKind::Name(name) => self.variable(name),
            ExprKind::None => Kind::None.into(),
            // A flag set or returned after a check carries that check's proof.
            ExprKind::Bool(answer) => Test::certain(*answer, self.checked.clone()).into(),
            ExprKind::Int(number) => Kind::Int(*number).into(),
            ExprKind::Str(text) => Value::string(&**text),
            ExprKind::Format(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.eval(part)).collect();
                self.concatenate(&parts)
            }
            ExprKind::Attribute(object, name) => {
                let object = self.eval(object);
                self.attribute(&object, (*name).into(), expr.span)
            }
            ExprKind::Index(parts) if parts[0].label() == Some("Annotated") => self.eval(&parts[1]),
            ExprKind::Index(parts) => {
                let container = self.eval(&parts[0]);
                let ExprKind::Slice(bounds) = &parts[1].kind else {
                    let key = self.eval(&parts[1]);
                    return self.item(&container, &key, expr.span);
                };
                let bounds =
                    bounds.each_ref().map(|bound| bound.as_ref().map(|bound| self.eval(bound).as_int()));
                let known = bounds[2].is_none() && !bounds.contains(&Some(None));
                self.slice(&container, known.then(|| (bounds[0].flatten(), bounds[1].flatten())))
            }
            ExprKind::Call(callee, arguments) => self.call_expression(expr, callee, arguments),
            ExprKind::Binary(operator @ ("and" | "or"), parts) => {
                self.short_circuit(*operator == "and", parts).0
            }
            ExprKind::Binary(operator, parts) => {
                let (left, right) = (self.eval(&parts[0]), self.eval(&parts[1]));
                match self.compare(operator, &left, &right) {
                    Some(test) => test.into(),
                    None => self.arithmetic(operator, left, right),
                }
            }
            ExprKind::Not(inner) => self.test(inner).negated_unless(false).into(),
            ExprKind::Conditional(parts) => {
                let (answers, mut values) = (self.test(&parts[1]), Vec::new());
                self.fork(answers, &parts[1], |machine, yes| {
                    values.push(machine.eval(&parts[if yes { 0 } else { 2 }]))
                });
                Value::any(values)
            }
            ExprKind::List(items) => {
                let list = self.new_list([]);
                items.iter().for_each(|item| self.push_expression(list, item));
                Kind::Object(list).into()
            }
            ExprKind::Dict(pairs) => {
                let id = self.heap.create(Shape::Dict);
                for (key, value) in pairs {
                    let (key, value) = (key.as_ref().map(|key| self.eval(key)), self.eval(value));
                    match key {
                        Some(key) => self.set_item(&Kind::Object(id).into(), &key, value, expr.span),
                        None => self.update(id, &value),
                    }
                }
                Kind::Object(id).into()
            }
            ExprKind::Comprehension(comprehension) => {
                let id = if comprehension.key.is_some() {
                    self.heap.create(Shape::Dict)
                } else {
                    self.new_list([])
                };
                let inner = self.heap.create(Shape::Scope { parent: Some(self.frame.scope) });
                let outer = std::mem::replace(&mut self.frame.scope, inner);
                self.comprehend(comprehension, 0, id);
                self.frame.scope = outer;
                Kind::Object(id).into()
            }
            ExprKind::Lambda(function) => self.closure(function).into(),
            ExprKind::Walrus(name, value) => {
                let value = self.eval(value);
                self.set_variable(name, value.clone());
                value
            }
            ExprKind::Star(inner) | ExprKind::Await(inner) => self.eval(inner),
            ExprKind::Yield(item) => {
                self.frame.yielded.into_iter().for_each(|list| self.push_expression(list, item));
                Value::default()
            }
            ExprKind::Slice(_) => Value::default(),
            ExprKind::Other(parts) => {
                parts.iter().for_each(|part| drop(self.eval(part)));
                Value::default()
            }
        }
    }

    fn push_expression(&mut self, list: usize, item: &'a Expr<'a>) {
        let value = self.eval(item);
        if let ExprKind::Star(_) = item.kind { self.extend(list, &value) } else { self.append(list, value) }
    }

    fn comprehend(&mut self, comprehension: &'a Comprehension<'a>, clause: usize, result: usize) {
        let next = |machine: &mut Self| machine.comprehend(comprehension, clause + 1, result);
        match comprehension.clauses.get(clause) {
            Some((Some(target), items)) => {
                let items = self.eval(items);
                self.for_loop(target, &items, next, &[]);
            }
            Some((None, test)) => {
                let answers = self.test(test);
                self.fork(answers, test, |machine, yes| {
                    if yes {
                        next(machine);
                    }
                });
            }
            None => match &comprehension.key {
                None => self.push_expression(result, &comprehension.element),
                Some(key) => {
                    let (name, value) = (self.eval(key), self.eval(&comprehension.element));
                    self.set_item(&Kind::Object(result).into(), &name, value, key.span);
                }
            },
        }
    }

    pub(super) fn arithmetic(&mut self, operator: &str, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        if let (Kind::Int(a), Kind::Int(b)) = (&left.kind, &right.kind) {
            let exact = match operator {
                "+" => a.checked_add(*b),
                "-" => a.checked_sub(*b),
                "*" => a.checked_mul(*b),
                "//" if *b > 0 => a.checked_div_euclid(*b),
                "%" if *b > 0 => a.checked_rem_euclid(*b),
                _ => None,
            };
            return exact.map_or(Kind::Number, Kind::Int).into();
        }
        let is_list = |value: &Value<'a>| matches!(self.shape_of(value), Some(Shape::List));
        let is_text = |value: &Value| value.kind.outline().is_some();
        let is_number = |value: &Value| matches!(value.kind, Kind::Int(_) | Kind::Number);
        match operator {
            "+" if is_list(&left) || is_list(&right) => {
                let list = self.new_list([]);
                [left, right].iter().for_each(|part| self.extend(list, part));
                Kind::Object(list).into()
            }
            "|" if matches!(self.shape_of(&left), Some(Shape::Dict)) => {
                let dict = self.heap.create(Shape::Dict);
                [left, right].iter().for_each(|part| self.update(dict, part));
                Kind::Object(dict).into()
            }
            // A chain of library objects, such as `prompt | model`, can do what any of them can.
            "|" if left.kind.is_reference() && right.kind.is_reference() => left.join(right),
            "+" if is_text(&left) || is_text(&right) => self.concatenate(&[left, right]),
            "+" if !right.taint.is_clean() && !is_number(&left) => self.concatenate(&[left, right]),
            "%" if !is_number(&left) && !is_number(&right) || is_text(&left) => {
                self.percent_format(&left, &right)
            }
            "/" if !is_number(&left) && !is_number(&right) => Value::library("pathlib.Path", true)
                .with(&left.taint)
                .with(&right.taint.map(|flow| flow.resolved = false)),
            _ => {
                let mut taint = Taint::default();
                [&left, &right].into_iter().for_each(|value| taint.add(&self.deep_taint(value)));
                Value { kind: if is_number(&left) { Kind::Number } else { Kind::Unknown }, taint }
            }
        }
    }

    /// Gives a value of unknown kind the type of its annotation.
    pub(super) fn typed(&mut self, value: Value<'a>, annotation: Option<&'a Expr<'a>>) -> Value<'a> {
        let (Kind::Unknown | Kind::Library { made: true, .. }, Some(annotation)) = (&value.kind, annotation)
        else {
            return value;
        };
        let declared = self.declared(annotation);
        match declared.kind {
            Kind::Library { path, .. }
                if value.kind == Kind::Unknown
                    && path.contains(['.', '<'])
                    && !path.starts_with("typing") =>
            {
                Value::library(path, true).with(&value.taint)
            }
            Kind::Object(id)
                if self.heap.class(id).is_some()
                    && value.taint.is_clean()
                    && value.path() != Some(super::library::REQUEST) =>
            {
                self.construct(id, Call::unknown(annotation.span))
            }
            _ => value,
        }
    }

    /// The type that an annotation names, through `Optional`, `Annotated`, `| None` and quotes.
    pub(super) fn declared(&mut self, annotation: &'a Expr<'a>) -> Value<'a> {
        match &annotation.kind {
            ExprKind::Index(parts)
                if matches!(parts[0].label(), Some("Optional" | "Annotated" | "Union")) =>
            {
                self.declared(&parts[1])
            }
            ExprKind::Index(parts) | ExprKind::Binary("|", parts) => self.declared(&parts[0]),
            ExprKind::List(parts) if !parts.is_empty() => self.declared(&parts[0]),
            ExprKind::Str(name) => self.variable(name),
            _ => {
                let value = self.eval(annotation);
                self.items(&value).and_then(|annotated| annotated.into_iter().next()).unwrap_or(value)
            }
        }
    }

    /// The taint of a value and of what it holds, as far as a bounded look reaches.
    pub(super) fn deep_taint(&self, value: &Value<'a>) -> Taint {
        let mut taint = value.taint.clone();
        if self.live {
            self.gather(value, 4, &mut 400, &mut taint);
            self.checked.apply(&mut taint);
        }
        taint
    }

    fn gather(&self, value: &Value<'a>, depth: u8, budget: &mut usize, taint: &mut Taint) {
        taint.add(&value.taint);
        for kind in value.kind.choices() {
            let &Kind::Object(id) = kind else { continue };
            if depth > 0 && !matches!(self.heap.shape(id), Shape::Class(_)) {
                for (_, cell) in
                    self.heap.cells(id).iter().filter(|cell| *cell.0 != Key::Length).take(*budget)
                {
                    *budget = budget.saturating_sub(1);
                    self.gather(cell, depth - 1, budget, taint);
                }
            }
        }
    }
}
