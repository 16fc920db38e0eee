//! Calls: finding the callee, binding its arguments, and deciding whether it is worth following.

use super::arguments::Call;
use super::branches::Exit;
use super::flow::{Hop, Taint};
use super::heap::{Key, Shape};
use super::members::is_decorated;
use super::value::{Closure, Kind, Str, Value};
use super::{Frame, Machine, id_of};
use crate::audit::python::{Argument, Expr, ExprKind, Function, Span, Stmt, StmtKind};

/// How deep calls are followed with and without taint in their arguments.
const HOT_DEPTH: usize = 14;
const COLD_DEPTH: usize = 4;
/// Expressions that one statement of a root may spend in its callees.
const HOT_FUEL: u64 = 20_000;
const COLD_FUEL: u64 = 600;
/// A method of an unknown object is looked up by name if no more classes than this define it.
const MAX_NAMESAKES: usize = 4;

/// A body that only stands in for its overrides.
fn is_abstract(function: &Function) -> bool {
    function.body.iter().all(|statement| match &statement.kind {
        StmtKind::Expr(expr) => matches!(expr.kind, ExprKind::Str(_) | ExprKind::Other(_)),
        StmtKind::Raise(Some(error)) => error.label().is_some_and(|name| name.starts_with("NotImplemented")),
        kind => matches!(kind, StmtKind::Pass),
    })
}

fn yields(block: &[Stmt]) -> bool {
    block.iter().any(|statement| match &statement.kind {
        StmtKind::Expr(value) | StmtKind::Assign { value: Some(value), .. } => {
            matches!(value.kind, ExprKind::Yield(_))
        }
        StmtKind::Function(_) | StmtKind::Class(_) | StmtKind::Return(_) => false,
        _ => statement.children().1.into_iter().any(yields),
    })
}

impl<'a> Machine<'a> {
    pub(super) fn refuel(&mut self) {
        self.deadline = self.steps + if self.live { HOT_FUEL } else { COLD_FUEL };
    }

    pub(super) fn call_expression(
        &mut self,
        expr: &'a Expr<'a>,
        callee: &'a Expr<'a>,
        arguments: &'a [Argument<'a>],
    ) -> Value<'a> {
        let ExprKind::Attribute(receiver, name) = &callee.kind else {
            let callee = self.eval(callee);
            let call = self.arguments(expr.span, arguments);
            return self.call(&callee, call);
        };
        if matches!(&receiver.kind, ExprKind::Call(inner, _) if matches!(inner.kind, ExprKind::Name("super")))
        {
            let call = self.arguments(expr.span, arguments);
            return self.call_super(name, call);
        }
        let object = self.eval(receiver);
        let call = Call { receiver: Some(receiver), ..self.arguments(expr.span, arguments) };
        if self.live
            && object.kind == Kind::Unknown
            && matches!(*name, "append" | "extend" | "add" | "update" | "insert")
        {
            self.assign(receiver, object.clone().with(&self.argument_taint(&call)));
        }
        self.call_method(&object, (*name).into(), call)
    }

    pub(super) fn arguments(&mut self, span: Span, arguments: &'a [Argument<'a>]) -> Call<'a> {
        let mut call = Call { span, ..Call::default() };
        for argument in arguments {
            let value = self.eval(&argument.value);
            let unplaced = match (argument.name, &argument.value.kind) {
                (Some("**"), _) => self.spread_keywords(value, &mut call),
                (Some(name), _) => {
                    self.check_named(name, &value);
                    call.keywords.push((name.into(), value));
                    None
                }
                (None, ExprKind::Star(_)) => match self.items(&value) {
                    Some(items) => {
                        call.positional.extend(items);
                        None
                    }
                    None => Some(self.element(&value)),
                },
                (None, _) => {
                    call.positional.push(value);
                    None
                }
            };
            call.spread = call.spread.take().into_iter().chain(unplaced).reduce(Value::join);
        }
        call
    }

    /// Passes a mapping's known keys by name, and returns what else it may hold.
    fn spread_keywords(&self, mapping: Value<'a>, call: &mut Call<'a>) -> Option<Value<'a>> {
        let (&Kind::Object(id), Some(Shape::Dict)) = (&mapping.kind, self.shape_of(&mapping)) else {
            return Some(self.deep_taint(&mapping).into());
        };
        for (key, value) in self.heap.cells(id).iter().take(64) {
            if let Key::Item(name) = key {
                call.keywords.push((name.clone(), value.clone()));
            }
        }
        self.heap.get(id, &Key::Rest).cloned()
    }

    pub(super) fn argument_taint(&self, call: &Call<'a>) -> Taint {
        let mut taint = Taint::default();
        if self.live {
            call.values().for_each(|value| taint.add(&self.deep_taint(value)));
        }
        taint
    }

    pub(super) fn call(&mut self, callee: &Value<'a>, call: Call<'a>) -> Value<'a> {
        match &callee.kind {
            Kind::Function(closure) => self.call_function(closure, call),
            Kind::Library { path, made } => {
                self.call_library(path.clone(), *made, &callee.taint.clone().into(), call)
            }
            &Kind::Object(id) if self.heap.class(id).is_some() => self.construct(id, call),
            &Kind::Object(id) if let Shape::Partial(bound) = self.heap.shape(id) => {
                let (function, mut call) = (bound.at(0), call);
                call.positional.splice(0..0, bound.positional.iter().skip(1).cloned());
                let kept: Vec<_> =
                    bound.keywords.iter().filter(|(name, _)| call.keyword(name).is_none()).cloned().collect();
                call.keywords.extend(kept);
                self.call(&function, call)
            }
            Kind::Either(_) => self.call_each(callee, |machine, choice| machine.call(choice, call.clone())),
            _ => {
                let taint = self.argument_taint(&call);
                self.special(callee, &["__call__"], call).unwrap_or(Value::from(taint).with(&callee.taint))
            }
        }
    }

    /// Tries each thing that a value may be. One of them raising does not end the caller.
    fn call_each(
        &mut self,
        value: &Value<'a>,
        mut call: impl FnMut(&mut Self, &Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        let (exit, checked) = (self.exit, self.checked.clone());
        Value::any(value.choices().map(|choice| {
            let result = call(self, &choice);
            (self.exit, self.checked) = (exit, checked.clone());
            result
        }))
    }

    pub(super) fn call_method(&mut self, object: &Value<'a>, name: Str<'a>, call: Call<'a>) -> Value<'a> {
        match &object.kind {
            Kind::Either(_) if object.kind.is_reference() => self
                .call_each(object, |machine, choice| machine.call_method(choice, name.clone(), call.clone())),
            Kind::Package(_) => {
                let callee = self.attribute(object, name, call.span);
                self.call(&callee, call)
            }
            // A task queue runs the function later, with these arguments.
            Kind::Function(_) if matches!(&*name, "delay" | "apply_async" | "send" | "invoke" | "remote") => {
                self.call_back(object, &call, 0)
            }
            &Kind::Object(id) => match self.heap.shape(id) {
                Shape::List => self.list_method(object, id, &name, &call),
                Shape::Dict => self.dict_method(object, id, &name, &call),
                _ => match self.member(object, id, &name, None, call.span) {
                    Some(method) => self.call(&method, call),
                    None => {
                        let is_dump = matches!(
                            &*name,
                            "dict" | "json" | "model_dump" | "model_dump_json" | "get" | "copy"
                        );
                        let taint = if is_dump { self.deep_taint(object) } else { object.taint.clone() };
                        let base = self.foreign_base(id, &name).unwrap_or_default().with(&taint);
                        self.library_method(&base, &name, call)
                    }
                },
            },
            _ => self.library_method(object, &name, call),
        }
    }

    fn call_super(&mut self, name: &'a str, call: Call<'a>) -> Value<'a> {
        let Some((owner, this @ Value { kind: Kind::Object(id), .. })) = self.frame.receiver.clone() else {
            return Value::default();
        };
        match self.member(&this, id, &name.into(), Some(owner), call.span) {
            Some(method) => self.call(&method, call),
            None if name == "__init__" => {
                self.fill(id, &call);
                Value::default()
            }
            None => self.argument_taint(&call).into(),
        }
    }

    /// Calls the methods of the code base that have this name, for a receiver whose class is not known.
    pub(super) fn call_namesakes(&mut self, name: &str, call: &Call<'a>) -> Option<Value<'a>> {
        let fits = |closure: &&Closure| {
            let parameters = &closure.function.parameters;
            !is_abstract(closure.function)
                && (call.positional.len() <= parameters.len() || parameters.iter().any(|it| it.stars == 1))
        };
        let candidates: Vec<_> =
            self.methods.get(name)?.iter().filter(fits).take(MAX_NAMESAKES + 1).cloned().collect();
        if candidates.is_empty() || candidates.len() > MAX_NAMESAKES || self.argument_taint(call).is_clean() {
            return None;
        }
        let mut methods = Vec::new();
        for closure in candidates {
            let instance = self.construct(closure.owner?, Call::unknown(call.span));
            methods.push(self.attribute(&instance, closure.function.name.into(), call.span));
        }
        Some(self.call_each(&Value::any(methods), |machine, method| machine.call(method, call.clone())))
    }

    fn call_function(&mut self, closure: &Closure<'a>, mut call: Call<'a>) -> Value<'a> {
        let (function, depth) = (closure.function, self.stack.len());
        let id = id_of(function);
        if let Some(result) = self.apply_user_rules(closure, &call) {
            return result;
        }
        if closure.owner.is_some() && self.live && is_abstract(function) {
            return self.call_namesakes(function.name, &call).unwrap_or_default();
        }
        call.positional.splice(0..0, closure.bound.iter().cloned());
        let taint = self.argument_taint(&call);
        let is_inner = !matches!(self.heap.shape(closure.scope), Shape::Scope { parent: None });
        let takes_request = || call.values().any(|value| value.path() == Some(super::library::REQUEST));
        let is_hot = self.live && (!taint.is_clean() || is_inner || takes_request());
        let takes_function = call.values().any(|value| matches!(value.kind, Kind::Function(_)));
        if (1..=3).contains(&depth) {
            self.callees.push(function.span.of(&self.modules[closure.module].source.text));
        }
        let is_plain = !is_hot && !takes_function && !self.finds_stored;
        if let Some((_, kind)) = self.dull.get(&id).filter(|(seen, _)| is_plain && *seen <= depth) {
            return kind.clone().into();
        }
        let takes_library = call.values().any(|value| value.path().is_some());
        let recursions = self.stack.iter().filter(|&&running| running == id).count();
        if depth >= (if is_hot { HOT_DEPTH } else { COLD_DEPTH })
            || recursions > 1
            || self.steps >= self.deadline
        {
            // Past the limits, a function is taken to return what it was given, but not its receiver's state.
            let given = Call { positional: call.positional.split_off(closure.bound.len()), ..call };
            return self.argument_taint(&given).map(|flow| flow.structured = true).into();
        }
        if self.root != Some(id) {
            self.called.insert(id);
        }
        // Each call leaves a share of the fuel for the calls after it.
        let (deadline, sources, near_sink) =
            (self.deadline, self.sources_read, std::mem::take(&mut self.near_sink));
        self.deadline = self.steps + (deadline - self.steps) / if is_hot || !self.live { 4 } else { 40 } * 3;
        self.stack.push(id);
        let (result, returns) = self.enter(closure, false, |machine| machine.bind(function, call));
        self.stack.pop();
        self.deadline = deadline;
        if is_plain
            && returns
            && !self.near_sink
            && sources == self.sources_read
            && function.name != "__init__"
        {
            self.dull.extend(self.summary(&result, takes_library).map(|kind| (id, (depth, kind))));
        }
        self.near_sink |= near_sink;
        // A helper that can only raise ends its caller, but one that wrong constants cut short must not.
        if !returns && self.frame.function.is_some() && !is_abstract(function) && function.body.len() <= 3 {
            self.exit = Some(Exit::Raise);
        }
        result
    }

    /// What can stand for a function's result in later calls with clean arguments, if anything can.
    fn summary(&self, result: &Value<'a>, takes_library: bool) -> Option<Kind<'a>> {
        let is_data = |kind: &Kind<'a>| match kind {
            &Kind::Object(id) => {
                let holds_code = |cell: &Value| matches!(cell.kind, Kind::Function(_) | Kind::Object(_));
                matches!(self.heap.shape(id), Shape::List | Shape::Dict)
                    && id >= self.ambient
                    && !self.heap.cells(id).values().any(holds_code)
            }
            Kind::Library { .. } => false,
            kind => !kind.is_reference(),
        };
        match &result.kind {
            _ if !self.deep_taint(result).is_clean() => None,
            Kind::Library { made: true, .. } if takes_library => Some(Kind::Unknown),
            Kind::Library { .. } if !takes_library => Some(result.kind.clone()),
            kind => kind.choices().iter().all(is_data).then_some(Kind::Unknown),
        }
    }

    /// Runs a function's body, and returns its result and whether any path returns at all.
    pub(super) fn enter(
        &mut self,
        closure: &Closure<'a>,
        serves_html: bool,
        bind: impl FnOnce(&mut Self),
    ) -> (Value<'a>, bool) {
        let function = closure.function;
        let scope = self.heap.create(Shape::Scope { parent: Some(closure.scope) });
        let yielded = yields(&function.body).then(|| self.new_list([]));
        let frame = Frame {
            module: closure.module,
            scope,
            function: Some(function),
            yielded,
            serves_html,
            ..Frame::default()
        };
        let before = self.checked.clone();
        let ((), frame) = self.within(frame, |machine| {
            bind(machine);
            let first =
                function.parameters.first().and_then(|first| machine.heap.get(scope, &Key::name(first.name)));
            machine.frame.receiver = closure.owner.zip(first.cloned());
            machine.block(&function.body);
            machine.give_back(Kind::None.into(), function.header);
            machine.blend_exits();
        });
        let returns = frame.proven.is_some();
        self.checked = frame.proven.unwrap_or(before);
        let result = match yielded.map(|list| Value::from(Kind::Object(list))) {
            Some(list) if is_decorated(function, &["contextmanager", "asynccontextmanager"]) => {
                self.element(&list)
            }
            Some(list) => list,
            None => frame.returned.unwrap_or_default(),
        };
        (result, returns || yielded.is_some())
    }

    fn bind(&mut self, function: &'a Function<'a>, call: Call<'a>) {
        let Call { positional, mut keywords, spread, .. } = call;
        let mut positional = positional.into_iter();
        for parameter in &function.parameters {
            let mut value = match parameter.stars {
                0 => {
                    let named = |keywords: &mut Vec<(Str, Value<'a>)>| {
                        Some(
                            keywords
                                .remove(keywords.iter().position(|(name, _)| &**name == parameter.name)?)
                                .1,
                        )
                    };
                    let spread = || Some(Value::from(spread.as_ref()?.taint.part(parameter.name)));
                    let given = named(&mut keywords).or_else(|| positional.next()).or_else(spread);
                    let value =
                        given.or_else(|| Some(self.eval(parameter.default.as_ref()?))).unwrap_or_default();
                    let worth_typing = function.name == "__init__" || self.live;
                    self.typed(value, parameter.annotation.as_ref().filter(|_| worth_typing))
                }
                1 => {
                    let list = self.new_list(positional.by_ref());
                    spread.iter().for_each(|rest| self.heap.set(list, Key::Rest, rest.clone()));
                    Kind::Object(list).into()
                }
                _ => {
                    let dict = self.heap.create(Shape::Dict);
                    let named = keywords.drain(..).map(|(name, value)| (Key::Item(name), value));
                    named
                        .chain(spread.clone().map(|rest| (Key::Rest, rest)))
                        .for_each(|(key, value)| self.heap.set(dict, key, value));
                    Kind::Object(dict).into()
                }
            };
            value.taint = value.taint.through(Hop::Passed, self.place(parameter.span));
            self.set_variable(parameter.name, value);
        }
    }

    /// Calls a function that was handed to a library, with the arguments from `first` on that were meant for it.
    pub(super) fn call_back(&mut self, function: &Value<'a>, outer: &Call<'a>, first: usize) -> Value<'a> {
        let mut call =
            Call { positional: outer.positional.iter().skip(first).cloned().collect(), ..outer.clone() };
        call.keywords
            .retain(|(name, _)| !matches!(&**name, "target" | "args" | "kwargs" | "name" | "daemon"));
        if let Some(packed) = outer.keyword("args") {
            call.positional = self.items(packed).unwrap_or_else(|| vec![self.element(packed)]);
        }
        if let Some(named) = outer.keyword("kwargs") {
            call.spread = self.spread_keywords(named.clone(), &mut call);
        }
        let exit = self.exit;
        let result = self.call(function, call);
        self.exit = exit;
        result
    }
}
