//! Roots: every function is analysed once by itself, and an entry point's parameters are the attacker's.

use std::sync::LazyLock;

use regex::Regex;

use super::calls::Call;
use super::flow::{Facts, Place, Taint, identity};
use super::heap::{Id, Key, Mark, Shape};
use super::library::REQUEST;
use super::members::{Field, is_decorated};
use super::value::{Closure, Kind, Str, Value};
use super::{Machine, Route, id_of};
use crate::audit::python::{Expr, ExprKind, Function, Parameter, StmtKind};
use crate::audit::rules::{Marker, Origin, last_part};

/// Types whose values cannot carry an attack.
const CLOSED_TYPES: [&str; 14] = [
    "int",
    "float",
    "bool",
    "UUID",
    "UUID4",
    "Literal",
    "date",
    "datetime",
    "Decimal",
    "conint",
    "PositiveInt",
    "Enum",
    "StrEnum",
    "IntEnum",
];
/// Parameters that a framework or a decorator fills in, not the client.
const INJECTED_TYPES: [&str; 7] =
    ["Context", "Wrapper", "Response", "BackgroundTasks", "Session", "Runtime", "Info"];
const INJECTED_NAMES: [&str; 12] = [
    "self",
    "cls",
    "ctx",
    "context",
    "current_user",
    "user",
    "db",
    "session",
    "resp",
    "info",
    "root",
    "run_manager",
];
static OPERATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"operationId:\s*["']?([\w.]+)\.(\w+)"#).expect("a valid pattern"));

#[derive(Clone)]
pub enum Root<'a> {
    Function(Closure<'a>),
    Class(Id),
}

#[derive(Clone, Default)]
pub struct Entry<'a> {
    origin: Origin,
    pattern: Option<Str<'a>>,
    /// The call that registered it.
    site: Option<Place>,
    serves_html: bool,
}

impl Entry<'_> {
    /// Whether the URL pattern lets only a number, slug or UUID through as this parameter.
    fn restricts(&self, name: &str) -> bool {
        let converters = ["int", "float", "uuid", "slug"].map(|converter| format!("<{converter}:{name}>"));
        let digits = [
            format!("<{name}>\\d"),
            format!("<{name}>[0-9]"),
            format!("{{{name}:int}}"),
            format!("<{name}:int>"),
        ];
        self.pattern
            .as_ref()
            .is_some_and(|pattern| converters.iter().chain(&digits).any(|form| pattern.contains(form)))
    }
}

impl<'a> Machine<'a> {
    pub(super) fn run(&mut self) {
        (0..self.modules.len()).for_each(|module| {
            self.live = false;
            self.load(module);
        });
        self.register_operations();
        let roots = std::mem::take(&mut self.pending);
        for root in &roots {
            if let Root::Class(id) = root {
                self.methods_of(*id)
                    .into_iter()
                    .for_each(|it| self.methods.entry(it.function.name).or_default().push(it));
            }
        }
        self.persistent = self.heap.next_id();
        roots.iter().for_each(|root| self.explore(root, false));
        // Entry points run again if one was registered only after its turn, or stored something for the others.
        for ((id, key), taint) in std::mem::take(&mut self.stored) {
            self.heap.add(id, key, taint.into());
            self.entered.values_mut().for_each(|is_done| *is_done = false);
        }
        roots.iter().for_each(|root| self.explore(root, true));
    }

    fn methods_of(&self, id: Id) -> Vec<Closure<'a>> {
        let Some(info) = self.heap.class(id) else { return Vec::new() };
        let (module, scope, owner) = (info.module, info.scope, Some(id));
        let method = |function| Closure { function, module, scope, owner, bound: Vec::new(), wraps: None };
        let statements = info.class.body.iter();
        statements
            .filter_map(|it| {
                if let StmtKind::Function(function) = &it.kind { Some(method(function)) } else { None }
            })
            .collect()
    }

    fn explore(&mut self, root: &Root<'a>, only_late: bool) {
        let mut closures = match root {
            Root::Function(closure) => vec![closure.clone()],
            Root::Class(id) => self.methods_of(*id),
        };
        let is_due = |id| self.entered.get(&id).map_or(self.entries.contains_key(&id), |is_done| !is_done);
        closures.retain(|it| !only_late || is_due(id_of(it.function)));
        let Some(first) = closures.first() else { return };
        let mark = self.heap.mark();
        (self.frame.module, self.frame.scope, self.root, self.live) =
            (first.module, first.scope, None, false);
        self.ambient = self.heap.next_id();
        // The constructor runs as a callee, so that what it defines waits for its own turn as a root.
        self.stack.push(std::ptr::null());
        self.refuel();
        let called = std::mem::take(&mut self.called);
        let this = first.owner.map(|class| self.construct(class, Call::unknown(first.function.header)));
        (self.called, self.exit) = (called, None);
        self.stack.pop();
        let was_live = self.live;
        for closure in &closures {
            let entry = self.entry_of(closure);
            let is_open = entry.is_none() && closure.function.name != "__init__";
            if self.run_root(closure, &this, entry, was_live) && is_open {
                self.run_root(
                    closure,
                    &this,
                    Some(Entry { origin: Origin::Caller, ..Entry::default() }),
                    was_live,
                );
            }
        }
        self.heap.forget(mark);
    }

    /// Runs one function and those defined in it. Returns whether its parameters might reach a sink.
    fn run_root(
        &mut self,
        closure: &Closure<'a>,
        this: &Option<Value<'a>>,
        entry: Option<Entry<'a>>,
        live: bool,
    ) -> bool {
        let (mark, id) = (self.heap.mark(), id_of(closure.function));
        (self.root, self.ambient, self.live, self.near_sink) = (Some(id), self.heap.next_id(), live, false);
        (self.checked, self.raised, self.callees) = (Facts::default(), Value::default(), Vec::new());
        self.stack.push(id);
        self.refuel();
        self.enter(closure, entry.as_ref().is_some_and(|entry| entry.serves_html), |machine| {
            for (index, parameter) in closure.function.parameters.iter().enumerate() {
                let receiver = this
                    .as_ref()
                    .filter(|_| index == 0 && !is_decorated(closure.function, &["staticmethod"]));
                let value = match (receiver, closure.owner) {
                    (Some(_), Some(class)) if parameter.name == "cls" => Kind::Object(class).into(),
                    (Some(this), _) => this.clone(),
                    _ => machine.root_parameter(parameter, entry.as_ref()),
                };
                machine.set_variable(parameter.name, value);
            }
        });
        self.stack.pop();
        let near_sink = self.near_sink;
        if let Some(entry) = entry.filter(|entry| entry.origin != Origin::Caller) {
            self.entered.insert(id, true);
            self.remember_stores(&mark);
            if entry.origin == Origin::Request {
                self.record_route(closure, entry);
            }
        }
        std::mem::take(&mut self.pending).iter().for_each(|inner| self.explore(inner, false));
        (self.raised, self.frame.scope) = (Value::default(), closure.scope);
        self.heap.forget(mark);
        near_sink
    }

    fn remember_stores(&mut self, since: &Mark) {
        for (id, key) in self.heap.written(since, self.persistent) {
            let held = self.heap.get(id, key).map(|value| self.deep_taint(value)).unwrap_or_default();
            // Positions in a shared list mean nothing to the next request.
            let key = if let Key::Index(_) = key { Key::Rest } else { key.clone() };
            if !held.is_clean() {
                self.stored.entry((id, key)).or_default().add(&held.part("stored"));
            }
        }
    }

    fn record_route(&mut self, closure: &Closure<'a>, entry: Entry<'a>) {
        let mut wiring: Vec<_> = entry.site.iter().map(|&site| self.code(site)).collect();
        for info in closure.owner.iter().flat_map(|&id| self.lineage(id)).filter_map(|id| self.heap.class(id))
        {
            let text = &self.modules[info.module].source.text;
            let body_start = info.class.body.first().map_or(info.class.span.end, |first| first.span.start);
            wiring.push(&text[info.class.span.start as usize..body_start as usize]);
            let is_hook = |function: &Function| {
                matches!(
                    function.name,
                    "dispatch" | "dispatch_request" | "prepare" | "initial" | "get_queryset"
                )
            };
            let wires = info
                .class
                .body
                .iter()
                .filter(|it| !matches!(&it.kind, StmtKind::Function(function) if !is_hook(function)));
            wiring.extend(wires.map(|statement| statement.span.of(text)));
        }
        let (source, function, callees) =
            (self.modules[closure.module].source, closure.function, std::mem::take(&mut self.callees));
        let pattern = entry.pattern.map(|pattern| pattern.to_string());
        self.routes
            .insert(id_of(function), Route { source, function, pattern, wiring: wiring.join("\n"), callees });
    }

    /// Whether the root answers one URL only, so that the request's path is a constant.
    pub(super) fn has_fixed_route(&self) -> bool {
        let pattern = self.root.and_then(|root| self.entries.get(&root)?.pattern.as_ref());
        pattern.is_some_and(|pattern| !pattern.contains(['<', '{', '(', '*']))
    }

    fn entry_of(&self, closure: &Closure<'a>) -> Option<Entry<'a>> {
        let (function, rules) = (closure.function, &self.rules.entry_points);
        let by_base = || {
            let class = self.heap.class(closure.owner?)?;
            let mut matching = class.foreign.iter().flat_map(|base| rules.matching(base));
            matching.find(|rule| {
                rule.by == Marker::Base && rule.methods.as_ref().is_none_or(|it| it.is_match(function.name))
            })
        };
        let by_name = || rules.matching(&self.qualified_name(closure)).find(|rule| rule.by == Marker::Name);
        let by_rule =
            || by_base().or_else(by_name).map(|rule| Entry { origin: rule.from, ..Entry::default() });
        self.entries.get(&id_of(function)).cloned().or_else(by_rule)
    }

    fn root_parameter(&mut self, parameter: &'a Parameter<'a>, entry: Option<&Entry<'a>>) -> Value<'a> {
        let (name, annotation) = (parameter.name, parameter.annotation.as_ref());
        let declared = annotation.map(|annotation| self.declared(annotation)).unwrap_or_default();
        let is_route = entry.is_some_and(|entry| entry.origin == Origin::Request);
        let is_request =
            annotation.is_none() && (name == "request" && self.serves_http || name == "req" && is_route);
        if is_request || declared.path() == Some(REQUEST) {
            self.live = true;
            return Value::library(REQUEST, true);
        }
        let Some(entry) = entry else { return self.typed(Value::default(), annotation) };
        if let Some(value) = self.dependency(parameter, entry) {
            return self.typed(value, annotation);
        }
        let in_pattern = entry.pattern.as_ref().is_some_and(|pattern| pattern.contains(&format!("{name}>")));
        let is_injected = match annotation {
            None => {
                INJECTED_NAMES.contains(&name)
                    && !in_pattern
                    && (entry.origin != Origin::Tool || name != "user")
            }
            Some(_) => declared.path().is_some_and(|path| {
                INJECTED_TYPES.iter().any(|it| path.ends_with(it))
            }),
        };
        if is_injected || entry.restricts(name) || entry.origin == Origin::Caller && parameter.stars > 0 {
            return self.typed(Value::default(), annotation);
        }
        let structured =
            declared.path().is_some_and(|path| matches!(last_part(path), "dict" | "Dict" | "Any"));
        let taint =
            self.new_taint(entry.origin, identity(self.place(parameter.span)), parameter.span, structured);
        match declared.kind {
            Kind::Object(_) if entry.origin == Origin::Caller => self.typed(Value::default(), annotation),
            _ => self.of_type(declared, annotation, parameter.default.as_ref(), &taint, 0),
        }
    }

    /// The attacker's value after a framework has checked it against a type and the constraints of a field.
    fn of_type(
        &mut self,
        declared: Value<'a>,
        annotation: Option<&'a Expr<'a>>,
        field: Option<&'a Expr<'a>>,
        taint: &Taint,
        depth: u8,
    ) -> Value<'a> {
        let is_closed = |path: &str| CLOSED_TYPES.contains(&last_part(path));
        match declared.kind {
            _ if annotation.is_some_and(holds_only_closed) => Value::default(),
            Kind::Library { path, .. } if is_closed(&path) => Kind::Number.into(),
            Kind::Object(class)
                if self
                    .heap
                    .class(class)
                    .is_some_and(|info| info.foreign.iter().any(|base| is_closed(base))) =>
            {
                Value::default()
            }
            Kind::Object(class) if depth < 3 && !self.fields(class).is_empty() => {
                let id = self.heap.create(Shape::Instance(class));
                self.shaped(class, taint, depth)
                    .into_iter()
                    .for_each(|(key, value)| self.heap.set(id, key, value));
                Kind::Object(id).into()
            }
            _ => {
                let pattern = annotation
                    .into_iter()
                    .chain(field)
                    .find_map(|expr| keyword_in(expr, &["pattern", "regex"])?.literal());
                let matched = pattern
                    .and_then(|pattern| self.regex_method(Some(pattern), "search", &[taint.clone().into()]));
                let mut taint = taint.clone();
                matched.and_then(|test| test.kind.as_test()?.yes).unwrap_or_default().apply(&mut taint);
                taint.into()
            }
        }
    }

    /// The fields of a model that was parsed from the attacker's data.
    pub(super) fn shaped(&mut self, id: Id, taint: &Taint, depth: u8) -> Vec<(Key<'a>, Value<'a>)> {
        let mut cells = Vec::new();
        for field in self.fields(id) {
            let value = self.in_class(field.owner, |machine| {
                let declared = machine.declared(field.annotation);
                let structured = declared.path() != Some("str");
                let taint = taint.part(field.name).map(|flow| flow.structured = structured);
                machine.of_type(declared, Some(field.annotation), field.default, &taint, depth + 1)
            });
            let value = self.validated(&field, value);
            cells.push((Key::name(field.name), value));
        }
        cells
    }

    /// A field's value after its Pydantic validators.
    fn validated(&mut self, field: &Field<'a>, mut value: Value<'a>) -> Value<'a> {
        let names_field = |decorator: &Expr| {
            decorator.label().is_some_and(|label| label.ends_with("validator")) && decorator.children().iter().any(|it| it.literal() == Some(field.name))
        };
        for method in self.methods_of(field.owner).into_iter().filter(|it| it.function.decorators.iter().any(names_field)) {
            let call = Call::new(method.function.header, [Kind::Object(field.owner).into(), value]);
            value = self.call(&method.into(), call);
        }
        value
    }

    /// The value of a parameter that FastAPI fills by calling `Depends(provider)`.
    fn dependency(&mut self, parameter: &'a Parameter<'a>, entry: &Entry<'a>) -> Option<Value<'a>> {
        let given: Vec<_> = parameter.default.iter().chain(&parameter.annotation).map(|expr| self.eval(expr)).collect();
        // `Depends(provider)` evaluates to the provider, and `Annotated[...]` to a list.
        let mut candidates = given.into_iter().flat_map(|value| self.items(&value).unwrap_or_else(|| vec![value]));
        let is_marker = |path: &str| matches!(last_part(path), "Depends" | "Security");
        let provider = candidates.find(|it| matches!(it.kind, Kind::Function(_)) || it.path().is_some_and(is_marker))?;
        let Kind::Function(closure) = &provider.kind else { return Some(Value::default()) };
        if self.stack.len() > 4 {
            return Some(Value::default());
        }
        self.stack.push(id_of(closure.function));
        self.callees.push(closure.function.span.of(&self.modules[closure.module].source.text));
        let (value, _) = self.enter(closure, false, |machine| {
            for parameter in &closure.function.parameters {
                let value = machine.root_parameter(parameter, Some(entry));
                machine.set_variable(parameter.name, value);
            }
        });
        self.stack.pop();
        Some(self.items(&value).and_then(|yielded| yielded.into_iter().next()).unwrap_or(value))
    }

    /// Evaluates a decorator, and notes if it makes the function an entry point.
    pub(super) fn decorator(&mut self, function: &'a Function<'a>, decorator: &'a Expr<'a>) -> Value<'a> {
        let (callee, arguments) = match &decorator.kind {
            ExprKind::Call(callee, arguments) => (&**callee, Some(arguments)),
            _ => (decorator, None),
        };
        let value = self.eval(callee);
        let call = arguments.map(|arguments| self.arguments(decorator.span, arguments));
        let label = callee.label().unwrap_or("");
        let path = value.path().map_or_else(|| format!("?.{label}"), str::to_owned);
        let pattern = call.as_ref().and_then(|call| call.values().next()?.as_str().cloned());
        let rule = self.rules.entry_points.matching(&path).find(|rule| rule.by == Marker::Decorator);
        // `@patch("a.b")` and a code base's own `@post` are no routes.
        let is_url = pattern.as_ref().is_none_or(|it| it.starts_with('/') || !it.contains('.'));
        let is_framework = value.path().is_some() || call.is_some() && is_url;
        if let Some(rule) = rule.filter(|rule| !path.contains("mock") && (is_framework || rule.from == Origin::Tool)) {
            let is_flask =
                label == "route" || ["flask.", "quart.", "bottle."].iter().any(|name| path.starts_with(name));
            let serves_html = is_flask || self.code(self.place(decorator.span)).contains("HTMLResponse");
            let entry = self.entries.entry(id_of(function)).or_default();
            (entry.origin, entry.serves_html) =
                (rule.from, entry.serves_html || serves_html && rule.from == Origin::Request);
            entry.pattern = entry.pattern.take().filter(|old| old.contains(['<', '{'])).or(pattern);
        }
        match call {
            Some(call) if matches!(value.kind, Kind::Function(_)) => self.call(&value, call),
            _ => value,
        }
    }

    /// Notes the functions that a call registers as routes or tools.
    pub(super) fn register(&mut self, path: &str, call: &Call<'a>) {
        if !self.rules.entry_points.mentions(last_part(path)) {
            return;
        }
        for rule in self.rules.entry_points.matching(path).filter(|rule| rule.by == Marker::Call) {
            let none = Value::default();
            let given = if rule.arguments.is_empty() {
                call.values().collect()
            } else {
                call.select(&rule.arguments, &none)
            };
            let pattern = call
                .values()
                .filter_map(Value::as_str)
                .find(|text| text.contains(|it: char| !it.is_ascii_uppercase()));
            let (site, serves_html) = (Some(self.place(call.span)), path.ends_with("add_url_rule"));
            for value in given
                .into_iter()
                .flat_map(|value| self.items(value).unwrap_or_else(|| vec![value.clone()]))
                .collect::<Vec<_>>()
            {
                if let Kind::Function(closure) = &value.kind {
                    let entry = Entry { origin: rule.from, pattern: pattern.cloned(), site, serves_html };
                    self.entries.insert(id_of(closure.wraps.unwrap_or(closure.function)), entry);
                    if closure.function.name == "lambda" && self.is_new(id_of(closure.function)) {
                        self.pending.push(Root::Function((**closure).clone()));
                    }
                }
            }
        }
    }

    /// Notes the functions that an OpenAPI file routes to, as Connexion does.
    fn register_operations(&mut self) {
        for source in self.tree.sources.iter().filter(|source| !source.is_python() && !source.is_template()) {
            for (_, [module, name]) in OPERATION.captures_iter(&source.text).map(|found| found.extract()) {
                if let Some(Kind::Function(closure)) =
                    self.global_named(&source.path, module, name).map(|value| value.kind)
                {
                    let entry = Entry { origin: Origin::Request, ..Entry::default() };
                    self.entries.insert(id_of(closure.wraps.unwrap_or(closure.function)), entry);
                }
            }
        }
    }
}

/// Whether an annotation is a collection of numbers or the like, such as `list[int]`.
fn holds_only_closed(annotation: &Expr) -> bool {
    let ExprKind::Index(parts) = &annotation.kind else { return false };
    matches!(parts[1].kind, ExprKind::Name(name) if CLOSED_TYPES.contains(&name)) || holds_only_closed(&parts[1])
}

fn keyword_in<'a>(expr: &'a Expr<'a>, names: &[&str]) -> Option<&'a Expr<'a>> {
    match &expr.kind {
        ExprKind::Call(_, arguments) => {
            arguments.iter().find(|it| it.name.is_some_and(|name| names.contains(&name))).map(|it| &it.value)
        }
        _ => expr.children().into_iter().find_map(|child| keyword_in(child, names)),
    }
}
