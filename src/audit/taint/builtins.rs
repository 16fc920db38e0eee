//! The builtins and standard-library functions whose effect rules cannot express.

use super::Machine;
use super::arguments::Call;
use super::branches::Exit;
use super::flow::{Facts, INJECTIONS, SHELL_SYNTAX, Test, bit, harms};
use super::heap::{Key, Shape};
use super::value::{Closure, Kind, Value};
use crate::audit::finding::Class;

impl<'a> Machine<'a> {
    pub(super) fn builtin(&mut self, path: &str, call: &Call<'a>) -> Option<Value<'a>> {
        let first = call.at(0);
        Some(match path {
            "str" | "repr" | "bytes" | "format" | "os.fspath" => {
                match self.special(&first, &["__str__"], Call::new(call.span, [])) {
                    Some(text) => text,
                    None => self.concatenate(&[first]),
                }
            }
            "len" => {
                first.as_str().map_or(Kind::Number, |text| Kind::Int(text.chars().count() as i64)).into()
            }
            "bool" => self.truth(&first).into(),
            "typing.cast" => call.at(1),
            "asyncio.run"
            | "asyncio.create_task"
            | "asyncio.ensure_future"
            | "asyncio.wait_for"
            | "contextlib.closing" => first,
            "asyncio.gather" if call.spread.is_none() => self.list(call.positional.clone()),
            "copy.copy" | "copy.deepcopy" => match first.kind {
                Kind::Object(id) if self.heap.class(id).is_none() => {
                    let copy = self.heap.create(self.heap.shape(id).clone());
                    self.heap
                        .cells(id)
                        .clone()
                        .into_iter()
                        .for_each(|(key, value)| self.heap.set(copy, key, value));
                    Value { kind: Kind::Object(copy), ..first }
                }
                _ => first,
            },
            "list" | "tuple" | "set" | "frozenset" | "iter" | "collections.deque" | "queue.Queue"
            | "asyncio.Queue" => {
                let list = self.new_list([]);
                call.positional.iter().take(1).for_each(|items| self.extend(list, items));
                Kind::Object(list).into()
            }
            "io.StringIO" | "io.BytesIO" => self.list(call.positional.first().cloned()),
            "sorted" | "reversed" | "filter" => {
                let element = self.element(&call.at(usize::from(path == "filter")));
                self.list_of(element)
            }
            "next" | "anext" => match self.items(&first) {
                Some(_) => self.call_method(&first, "popleft".into(), Call::new(call.span, [])),
                None => self.element(&first),
            },
            "enumerate" | "zip" => {
                let counter = (path == "enumerate").then(|| Kind::Number.into());
                let row: Vec<_> = counter
                    .into_iter()
                    .chain(call.positional.iter().map(|items| self.element(items)))
                    .collect();
                let row = self.list(row);
                self.list_of(row)
            }
            "map" => {
                let elements: Vec<_> =
                    call.positional.iter().skip(1).map(|items| self.element(items)).collect();
                let result = self.call(&first, Call::new(call.span, elements));
                self.list_of(result)
            }
            "any" | "all" => {
                let items = self
                    .items(&first)
                    .filter(|items| !items.is_empty())
                    .unwrap_or_else(|| vec![self.element(&first)]);
                let tests = items.iter().map(|item| self.truth(item));
                let test = tests.reduce(|a, b| if path == "any" { a.or(&b) } else { a.and(&b) })?;
                // The items may be fewer than they seem, so neither answer is ruled out.
                Test { yes: test.yes.or(Some(Facts::default())), no: test.no.or(Some(Facts::default())) }
                    .into()
            }
            "dict" | "collections.OrderedDict" | "collections.defaultdict" | "configparser.ConfigParser" => {
                let id = self.heap.create(Shape::Dict);
                let dict = Value::from(Kind::Object(id));
                if path.starts_with("configparser") {
                    self.heap.set(id, Key::name("sections"), Value::default());
                }
                self.dict_method(&dict, id, "update", call);
                dict
            }
            "locals" => {
                let id = self.heap.create(Shape::Dict);
                for (key, value) in self.heap.cells(self.frame.scope).clone() {
                    if let Key::Name(name) = key {
                        self.heap.set(id, Key::Item(name), value);
                    }
                }
                Kind::Object(id).into()
            }
            "getattr" => match call.at(1).as_str() {
                Some(name) => self.attribute(&first, name.clone(), call.span).join(call.at(2)),
                None => self.any_member(&first, &call.at(1), call.span),
            },
            "setattr" => {
                self.set_attribute(&first, call.at(1).as_str()?.clone(), call.at(2));
                Value::default()
            }
            "isinstance" => {
                let class = call.at(1);
                let classes = self.items(&class).unwrap_or_else(|| vec![class]);
                let are = |names: &[&str]| {
                    classes.iter().all(|class| class.path().is_some_and(|it| names.contains(&it)))
                };
                let ruled_out = if are(&["int", "float", "bool"]) {
                    INJECTIONS
                } else {
                    harms(Class::Nosql) * u32::from(are(&["str"]))
                };
                Test::proving(true, first.taint.proof(ruled_out)).into()
            }
            "functools.partial" => {
                let Kind::Function(closure) = &first.kind else {
                    let partial = self.heap.create(Shape::Partial(call.clone().into()));
                    return Some(Value::from(Kind::Object(partial)).with(&self.argument_taint(call)));
                };
                let bound = closure
                    .bound
                    .iter()
                    .chain(&call.positional[1.min(call.positional.len())..])
                    .cloned()
                    .collect();
                if !call.keywords.is_empty() {
                    self.call_back(&first, call, 1);
                }
                Closure { bound, ..(**closure).clone() }.into()
            }
            "flask.abort"
            | "quart.abort"
            | "bottle.abort"
            | "flask_restful.abort"
            | "werkzeug.exceptions.abort"
            | "sys.exit" => {
                // At the top of a module, what follows may still be imported by others.
                self.exit = self.frame.function.map(|_| Exit::Raise);
                Value::default()
            }
            "shlex.quote" | "shlex.join" | "pipes.quote" => {
                Value::text(self.argument_taint(call).map(|flow| {
                    // Quoted twice, it is safe in a second shell too.
                    let is_bare = flow.harms & bit(Class::Command) != 0;
                    flow.harms &= !if is_bare { bit(Class::Command) } else { SHELL_SYNTAX };
                }))
            }
            "re.compile" => Kind::Pattern(first.as_str()?.clone()).into(),
            "re.match" | "re.fullmatch" | "re.search" | "re.sub" => {
                let pattern = if let Kind::Pattern(text) | Kind::Str(text) = &first.kind {
                    Some(&**text)
                } else {
                    None
                };
                self.regex_method(pattern, &path[3..], call.positional.get(1..)?)?
            }
            "os.path.join" | "posixpath.join" => {
                Value::text(self.argument_taint(call).map(|flow| flow.resolved = false))
            }
            "os.path.realpath" | "os.path.abspath" | "os.path.normpath" | "posixpath.normpath" => {
                Value::text(first.taint.map(|flow| flow.resolved = true))
            }
            "os.path.commonpath" | "os.path.commonprefix" => {
                let proves = |resolved| if resolved { harms(Class::Path) } else { 0 };
                Value::text(self.argument_taint(call).map(|flow| flow.proves = proves(flow.resolved)))
            }
            "os.path.split" | "os.path.splitext" => self.list([
                first.taint.part(0).into(),
                first.taint.part(path).without(harms(Class::Path)).into(),
            ]),
            "os.path.isabs" => Test::proving(false, first.taint.proof(super::flow::START)).into(),
            "urllib.request.Request" => Value::library("urllib.request.Request", true)
                .with(&call.keyword("url").unwrap_or(&first).taint),
            "json.loads" | "json.load" => self.argument_taint(call).map(|flow| flow.structured = true).into(),
            _ => return None,
        })
    }
}
