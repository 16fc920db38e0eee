//! Everything outside the code base, as the rules describe it.

use super::Machine;
use super::arguments::Call;
use super::flow::{INJECTIONS, Taint, Test, URLS, bit, identity, listed};
use super::heap::Key;
use super::value::{Closure, Kind, Str, Value};
use crate::audit::finding::Class;
use crate::audit::python::{Expr, Span};
use crate::audit::rules::{Origin, last_part};

/// The name that aliases give to every framework's request.
pub const REQUEST: &str = "<request>";
const SESSION: &str = "<session>";
const MAX_PATH: usize = 120;
/// What the contents of a file or page can do when the attacker chose which one to load.
const CONTENTS: u32 = bit(Class::Deserialization) | bit(Class::Code) | bit(Class::Xxe) | bit(Class::Template);

fn extended<'a>(object: &Value, name: &str) -> Str<'a> {
    let path = object.path().filter(|path| path.len() < MAX_PATH).unwrap_or("?");
    [path, name].join(".").into()
}

impl<'a> Machine<'a> {
    pub(super) fn new_taint(&mut self, origin: Origin, input: u64, span: Span, structured: bool) -> Taint {
        self.sources_read += 1;
        if !std::mem::replace(&mut self.live, true) {
            self.refuel();
        }
        Taint::new(origin, input, self.place(span), structured)
    }

    fn read_source(&mut self, path: &str, key: Option<&Str>, span: Span) -> Option<Value<'a>> {
        let rule = self.rules.sources.find(path)?;
        let origin = rule.from;
        if path.starts_with(REQUEST) && last_part(path).starts_with("path") && self.has_fixed_route() {
            return Some(Value::default());
        }
        let input =
            if origin == Origin::Request { identity((path, key)) } else { identity(self.place(span)) };
        let taint = self.new_taint(origin, input, span, path.contains("json"));
        Some(taint.without(INJECTIONS & !listed(&rule.classes)).into())
    }

    pub(super) fn library_attribute(&mut self, object: &Value<'a>, name: &str, span: Span) -> Value<'a> {
        let made = !matches!(object.kind, Kind::Library { made: false, .. });
        if object.path().is_none() && object.taint.is_clean() && !self.rules.sources.mentions(name) {
            return Value::default();
        }
        let path = extended(object, name);
        if let Some(alias) = self.rules.aliases.find(&path) {
            self.sources_read += 1;
            return if alias.means == SESSION {
                Kind::Object(self.session).into()
            } else {
                Value::library(&*alias.means, made)
            };
        }
        if let Some(value) = self.read_source(&path, None, span) {
            return value;
        }
        let kind =
            if object.path().is_some() { Kind::Library { path: path.clone(), made } } else { Kind::Unknown };
        if object.taint.is_clean() {
            return kind.into();
        }
        if let Some(test) = self.validate(&path, &object.taint) {
            return test;
        }
        let taint = match name {
            "hostname" | "netloc" | "host" => object.taint.map(|flow| flow.proves = URLS),
            "parent" | "parents" | "parts" => object.taint.clone(),
            _ => object.taint.part(name),
        };
        Value { kind, taint: self.sanitize(&path, taint) }
    }

    pub(super) fn library_method(&mut self, object: &Value<'a>, name: &str, call: Call<'a>) -> Value<'a> {
        let known = match &object.kind {
            Kind::Pattern(pattern) => self.regex_method(Some(pattern), name, &call.positional),
            // A field of a form, a query string or a JSON document.
            Kind::Unknown | Kind::Library { made: true, .. }
                if !object.taint.is_clean() && matches!(name, "get" | "getlist" | "getone" | "pop") =>
            {
                let is_converted = call
                    .keyword("type")
                    .and_then(Value::path)
                    .is_some_and(|it| matches!(it, "int" | "float" | "bool"));
                let field =
                    object.taint.part(Key::of(&call.at(0))).without(INJECTIONS * u32::from(is_converted));
                Some(Value::from(field).with(&self.deep_taint(&call.at(1)))).filter(|_| {
                    object.path().is_none_or(|it| !it.contains("Client") && !it.contains("Session"))
                })
            }
            _ => self.text_method(object, name, &call),
        };
        if let Some(result) = known {
            return result;
        }
        let path = extended(object, name);
        let is_ours = self.live && may_be_ours(object, name, &call);
        let ours = if is_ours { self.call_namesakes(name, &call) } else { None };
        let made = !matches!(object.kind, Kind::Library { made: false, .. });
        ours.unwrap_or_else(|| self.call_library(path, made, object, call))
    }

    pub(super) fn call_library(
        &mut self,
        path: Str<'a>,
        is_method: bool,
        receiver: &Value<'a>,
        call: Call<'a>,
    ) -> Value<'a> {
        self.register(&path, &call);
        self.check_misuse(&path, receiver, &call);
        let sunk = self.check_sinks(&path, receiver, &call);
        if let Some(value) =
            self.read_source(&path, call.positional.first().and_then(Value::as_str), call.span)
        {
            return value;
        }
        if let Some(result) = self.builtin(&path, &call) {
            return result;
        }
        let arguments = self.argument_taint(&call);
        if let Some(contents) = self.through_file(last_part(&path), receiver, &call) {
            return contents;
        }
        if let Some((function, first)) = handed_over(last_part(&path), &call) {
            return self.call_back(function, &call, first);
        }
        if let Some(at) = call.values().position(|value| matches!(value.kind, Kind::Function(_))) {
            let function = call.values().nth(at).cloned().unwrap_or_default();
            if self.live
                && call.values().count() > 1
                && !call.keywords.iter().any(|(name, _)| &**name == "key")
            {
                return self.call_back(&function, &call, at + 1);
            } else if call.values().count() == 1 {
                // A wrapper such as `login_required(view)` or `sync_to_async(work)`.
                return function;
            }
        }
        // `server.tool()` makes a decorator, which registers what it is then called with.
        let result = if path.starts_with('?') && !path.ends_with(".tool") {
            Value::default()
        } else {
            Value::library(path.clone(), true)
        };
        if arguments.is_clean() && receiver.taint.is_clean() {
            return result;
        }
        let mut taint = receiver.taint.clone();
        if !is_method
            || self.rules.propagators.find(&path).is_some()
            || last_part(&path).starts_with(char::is_uppercase)
        {
            taint.add(&arguments);
        }
        if let Some(test) = self.validate(&path, &Value::from(arguments).with(&receiver.taint).taint) {
            return test;
        }
        let taint = match sunk {
            Some(Class::Path | Class::Ssrf) => taint.map(|flow| flow.harms &= CONTENTS).part("contents"),
            Some(Class::Deserialization | Class::Xxe) | None => self.sanitize(&path, taint),
            Some(_) => Taint::default(),
        };
        result.with(&taint)
    }

    /// Remembers an upload that is saved, and gives it to whatever then opens a file of the same name.
    fn through_file(&mut self, name: &str, receiver: &Value<'a>, call: &Call<'a>) -> Option<Value<'a>> {
        if !self.live || !matches!(name, "save" | "open") {
            return None;
        }
        let key = Key::Item(format!("<file>{}", &*call.positional.first()?.kind.outline()?).into());
        if name == "save" {
            self.heap.add(self.session, key, receiver.taint.without(INJECTIONS & !CONTENTS).into());
            return None;
        }
        let saved = &self.heap.get(self.session, &key).filter(|saved| !saved.taint.is_clean())?.taint;
        Some(Value::library("open", true).with(saved))
    }

    fn sanitize(&self, path: &str, taint: Taint) -> Taint {
        match self.rules.sanitizers.matching(path).fold(0, |all, rule| all | listed(&rule.classes)) {
            0 => taint,
            harms => taint.without(harms),
        }
    }

    /// Records what a validator proves, and returns its answer if it gives one.
    fn validate(&mut self, path: &str, input: &Taint) -> Option<Value<'a>> {
        let rule = self.rules.validators.find(path)?;
        let proof = input.proof(listed(&rule.classes));
        if rule.answer.is_none() {
            self.checked = self.checked.and(&proof);
        }
        Some(Test::proving(rule.answer?, proof).into())
    }

    /// The name by which rules know a function of the code base: `package.module.Class.function`.
    pub(super) fn qualified_name(&self, closure: &Closure<'a>) -> String {
        let path = &self.modules[closure.module].source.path;
        let module = path.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".");
        let class = closure.owner.and_then(|id| self.heap.class(id)).map(|info| info.class.name);
        let function = closure.wraps.unwrap_or(closure.function).name;
        [Some(&*module), class, Some(function)].into_iter().flatten().collect::<Vec<_>>().join(".")
    }

    /// Treats a function of the code base as a user's rules say, if they name it.
    pub(super) fn apply_user_rules(&mut self, closure: &Closure<'a>, call: &Call<'a>) -> Option<Value<'a>> {
        let own = self.rules.own.as_ref()?;
        let name = self.qualified_name(closure);
        let named = own.knows(&name) || own.validators.find(&name).is_some();
        named.then(|| self.call_library(name.into(), false, &Value::default(), call.clone()))
    }
}

/// The library function or `partial` that a call runs elsewhere, and where the arguments for it start.
fn handed_over<'c, 'a>(runner: &str, call: &'c Call<'a>) -> Option<(&'c Value<'a>, usize)> {
    let (function, first) = match runner {
        "to_thread" | "run_sync" | "run_in_threadpool" | "submit" | "add_task" => {
            (call.positional.first()?, 1)
        }
        "run_in_executor" => (call.positional.get(1)?, 2),
        "Thread" | "Process" => (call.keyword("target")?, 0),
        _ => return None,
    };
    matches!(function.kind, Kind::Library { .. } | Kind::Object(_)).then_some((function, first))
}

/// Whether a receiver may be an object of the code base whose class was lost on the way.
fn may_be_ours(object: &Value, name: &str, call: &Call) -> bool {
    const HOLDERS: [&str; 7] = [
        REQUEST,
        ".objects.",
        ".query.",
        "get_object_or_404",
        "flask.current_app.",
        ".state.",
        "lifespan_context",
    ];
    const ROLES: [&str; 6] = ["repo", "service", "dao", "store", "manager", "crud"];
    let is_opaque = object.kind == Kind::Unknown
        || object.path().is_some_and(|path| HOLDERS.iter().any(|it| path.contains(it)));
    let has_role =
        || call.receiver.and_then(Expr::label).is_some_and(|label| ROLES.iter().any(|it| label.contains(it)));
    // So many builtins and libraries use these names that a namesake alone means nothing.
    const NAMES: [&str; 24] = [
        "get", "post", "put", "set", "add", "pop", "append", "extend", "update", "insert", "remove", "write",
        "read", "join", "filter", "info", "error", "debug", "warning", "send", "replace", "execute", "save",
        "delete",
    ];
    object.taint.is_clean() && is_opaque && (!NAMES.contains(&name) || has_role())
}
