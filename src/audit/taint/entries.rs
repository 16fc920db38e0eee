//! Entry points: the functions that a framework calls with an attacker's data.

use std::sync::LazyLock;

use regex::Regex;

use super::arguments::Call;
use super::flow::Place;
use super::roots::Root;
use super::value::{Closure, Kind, Str, Value};
use super::{Machine, Route, id_of};
use crate::audit::python::{Expr, ExprKind, Function, StmtKind};
use crate::audit::rules::{Marker, Origin, last_part};

static OPERATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"operationId:\s*["']?([\w.]+)\.(\w+)"#).expect("a valid pattern"));

#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub origin: Origin,
    pub pattern: Option<Str<'a>>,
    /// The call that registered it.
    pub site: Option<Place>,
    pub serves_html: bool,
}

impl<'a> Machine<'a> {
    pub(super) fn record_route(&mut self, closure: &Closure<'a>, entry: Entry<'a>) {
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

    pub(super) fn entry_of(&self, closure: &Closure<'a>) -> Option<Entry<'a>> {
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
        if let Some(rule) =
            rule.filter(|rule| !path.contains("mock") && (is_framework || rule.from == Origin::Tool))
        {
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
    pub(super) fn register_operations(&mut self) {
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
