//! What a root's parameters hold, going by their types, the URL pattern and the framework.

use std::sync::LazyLock;

use regex::Regex;

use super::arguments::Call;
use super::entries::Entry;
use super::flow::{Taint, identity};
use super::heap::{Id, Key, Shape};
use super::library::REQUEST;
use super::members::Field;
use super::value::{Kind, Value};
use super::{Machine, id_of};
use crate::audit::python::{Expr, ExprKind, Parameter};
use crate::audit::rules::{Origin, last_part};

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

/// The parameters of URL patterns that admit only a number, a slug or a UUID.
fn restricted(text: &str) -> impl Iterator<Item = &str> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"(?-u)<(?:int|float|uuid|slug):(\w+)>|<(\w+)>(?:\\d|\[0-9\])|[{<](\w+):int[>}]";
        Regex::new(forms).expect("a valid pattern")
    });
    PARAMETER.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

impl<'a> Machine<'a> {
    pub(super) fn root_parameter(
        &mut self,
        parameter: &'a Parameter<'a>,
        entry: Option<&Entry<'a>>,
    ) -> Value<'a> {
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
            Some(_) => declared.path().is_some_and(|path| INJECTED_TYPES.iter().any(|it| path.ends_with(it))),
        };
        if is_injected
            || self.is_restricted(entry, name)
            || entry.origin == Origin::Caller && parameter.stars > 0
        {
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
            decorator.label().is_some_and(|label| label.ends_with("validator"))
                && decorator.children().iter().any(|it| it.literal() == Some(field.name))
        };
        for method in self
            .methods_of(field.owner)
            .into_iter()
            .filter(|it| it.function.decorators.iter().any(names_field))
        {
            let call = Call::new(method.function.header, [Kind::Object(field.owner).into(), value]);
            value = self.call(&method.into(), call);
        }
        value
    }

    /// The value of a parameter that FastAPI fills by calling `Depends(provider)`.
    fn dependency(&mut self, parameter: &'a Parameter<'a>, entry: &Entry<'a>) -> Option<Value<'a>> {
        let given: Vec<_> =
            parameter.default.iter().chain(&parameter.annotation).map(|expr| self.eval(expr)).collect();
        // `Depends(provider)` evaluates to the provider, and `Annotated[...]` to a list.
        let mut candidates =
            given.into_iter().flat_map(|value| self.items(&value).unwrap_or_else(|| vec![value]));
        let is_marker = |path: &str| matches!(last_part(path), "Depends" | "Security");
        let provider =
            candidates.find(|it| matches!(it.kind, Kind::Function(_)) || it.path().is_some_and(is_marker))?;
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

    /// A class's URL pattern is far from its methods, so any pattern with a parameter of this name stands for it.
    fn is_restricted(&self, entry: &Entry, name: &str) -> bool {
        let anywhere = || self.modules.iter().flat_map(|module| restricted(&module.source.text)).collect();
        match &entry.pattern {
            Some(pattern) => restricted(pattern).any(|it| it == name),
            None => entry.origin == Origin::Request && self.restricted.get_or_init(anywhere).contains(name),
        }
    }
}

/// Whether an annotation is a collection of numbers or the like, such as `list[int]`.
fn holds_only_closed(annotation: &Expr) -> bool {
    let ExprKind::Index(parts) = &annotation.kind else { return false };
    matches!(parts[1].kind, ExprKind::Name(name) if CLOSED_TYPES.contains(&name))
        || holds_only_closed(&parts[1])
}

fn keyword_in<'a>(expr: &'a Expr<'a>, names: &[&str]) -> Option<&'a Expr<'a>> {
    match &expr.kind {
        ExprKind::Call(_, arguments) => {
            arguments.iter().find(|it| it.name.is_some_and(|name| names.contains(&name))).map(|it| &it.value)
        }
        _ => expr.children().into_iter().find_map(|child| keyword_in(child, names)),
    }
}
