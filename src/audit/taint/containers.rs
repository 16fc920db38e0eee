//! Lists and mappings, with a cell for each position or key that is known.

use super::Machine;
use super::arguments::Call;
use super::heap::{Id, Key, Shape};
use super::value::{Kind, Value};
use crate::audit::python::Span;

/// Longer lists lose their positions, which keeps each operation on one cheap.
const MAX_POSITIONS: i64 = 64;

/// The bounds of a slice, if they are constants.
pub type Bounds = Option<(Option<i64>, Option<i64>)>;

pub fn clamp((start, end): (Option<i64>, Option<i64>), length: usize) -> std::ops::Range<usize> {
    let length = length as i64;
    let at = |index: i64| (if index < 0 { index + length } else { index }).clamp(0, length) as usize;
    let start = at(start.unwrap_or(0));
    start..at(end.unwrap_or(length)).max(start)
}

impl<'a> Machine<'a> {
    pub(super) fn new_list(&mut self, items: impl IntoIterator<Item = Value<'a>>) -> Id {
        let id = self.heap.create(Shape::List);
        self.heap.set(id, Key::Length, Kind::Int(0).into());
        items.into_iter().for_each(|item| self.append(id, item));
        id
    }

    pub(super) fn list(&mut self, items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        Kind::Object(self.new_list(items)).into()
    }

    /// A list of unknown length.
    pub(super) fn list_of(&mut self, element: Value<'a>) -> Value<'a> {
        let id = self.heap.create(Shape::List);
        self.heap.set(id, Key::Rest, element);
        Kind::Object(id).into()
    }

    fn length(&self, id: Id) -> Option<i64> {
        self.heap.get(id, &Key::Length)?.as_int()
    }

    pub(super) fn append(&mut self, id: Id, value: Value<'a>) {
        match self.length(id).filter(|&length| length < MAX_POSITIONS) {
            Some(length) => {
                self.heap.set(id, Key::Index(length), value);
                self.heap.set(id, Key::Length, Kind::Int(length + 1).into());
            }
            None => self.append_some(id, value),
        }
    }

    fn append_some(&mut self, id: Id, value: Value<'a>) {
        self.heap.add(id, Key::Rest, value);
        self.heap.set(id, Key::Length, Kind::Number.into());
    }

    pub(super) fn extend(&mut self, id: Id, more: &Value<'a>) {
        match self.items(more) {
            Some(items) => items.into_iter().for_each(|item| self.append(id, item)),
            None => {
                let element = self.element(more);
                self.append_some(id, element);
            }
        }
    }

    /// Replaces a list's contents. With no items given, they stay but lose their positions.
    fn rearrange(&mut self, id: Id, items: Option<Vec<Value<'a>>>) {
        let element = self.contents(id);
        let keys: Vec<_> = self.heap.cells(id).keys().cloned().collect();
        keys.into_iter().for_each(|key| self.heap.write(id, key, None));
        self.heap.set(id, Key::Length, Kind::Int(0).into());
        match items {
            Some(items) => items.into_iter().for_each(|item| self.append(id, item)),
            None => self.append_some(id, element),
        }
    }

    /// The items of a list whose length is known.
    pub(super) fn items(&self, value: &Value<'a>) -> Option<Vec<Value<'a>>> {
        let Kind::Object(id) = value.kind else { return None };
        let length = self.length(id).filter(|_| self.heap.get(id, &Key::Rest).is_none())?;
        (0..length)
            .map(|index| Some(self.heap.get(id, &Key::Index(index))?.clone().with(&value.taint)))
            .collect()
    }

    /// Any one of a container's values.
    fn contents(&self, id: Id) -> Value<'a> {
        let keys = self.heap.cells(id).keys().rev().filter(|key| matches!(key, Key::Index(_) | Key::Item(_)));
        let values =
            keys.take(MAX_POSITIONS as usize).chain([&Key::Rest]).filter_map(|key| self.read(id, key));
        Value::any(values)
    }

    /// Any one of the things that a loop over the value yields.
    pub(super) fn element(&mut self, value: &Value<'a>) -> Value<'a> {
        let elements: Vec<_> = value.choices().map(|choice| self.element_of_one(&choice)).collect();
        Value::any(elements).with(&value.taint.part(Key::Rest))
    }

    fn element_of_one(&mut self, value: &Value<'a>) -> Value<'a> {
        let Kind::Object(id) = value.kind else { return Value::default() };
        match self.heap.shape(id) {
            Shape::List => self.contents(id),
            Shape::Dict => {
                self.heap.get(id, &Key::Keys).map(|keys| keys.taint.clone()).unwrap_or_default().into()
            }
            _ => {
                let call = || Call::new(Span::default(), []);
                let iterator =
                    self.special(value, &["__iter__", "__aiter__"], call()).unwrap_or(value.clone());
                match self.special(&iterator, &["__next__", "__anext__"], call()) {
                    Some(next) => next,
                    None if matches!(self.shape_of(&iterator), Some(Shape::List)) => self.element(&iterator),
                    None => self.deep_taint(&iterator).into(),
                }
            }
        }
    }

    pub(super) fn item(&mut self, container: &Value<'a>, key: &Value<'a>, span: Span) -> Value<'a> {
        let known = Key::of(key);
        let found = match &container.kind {
            Kind::Either(_) => return Value::any(container.choices().map(|it| self.item(&it, key, span))),
            Kind::Str(text) => {
                match key.as_int().and_then(|index| text.chars().nth(index.try_into().ok()?)) {
                    Some(character) => Value::string(character.to_string()),
                    None => Value::default(),
                }
            }
            &Kind::Object(id) => match self.heap.shape(id) {
                Shape::List | Shape::Dict => self.cell(id, known.clone()),
                _ => self
                    .special(container, &["__getitem__"], Call::new(span, [key.clone()]))
                    .unwrap_or_else(|| {
                        let named = key.as_str().and_then(|name| self.read(id, &Key::Name(name.clone())));
                        named.unwrap_or_else(|| self.cell(id, known.clone()))
                    }),
            },
            // `Generic[T]`, or a member of a library's collection.
            Kind::Library { path, .. } if container.taint.is_clean() => Value::library(path.clone(), true),
            _ => Value::default(),
        };
        found.with(&container.taint.part(known))
    }

    fn cell(&self, id: Id, key: Option<Key<'a>>) -> Value<'a> {
        let key = match (key, self.heap.shape(id)) {
            (Some(Key::Index(index @ ..0)), Shape::List) => {
                self.length(id).map(|length| Key::Index(length + index))
            }
            (key, _) => key,
        };
        match key {
            Some(key) => Value::any([key, Key::Rest].iter().filter_map(|key| self.read(id, key))),
            None => self.contents(id),
        }
    }

    pub(super) fn set_item(&mut self, container: &Value<'a>, key: &Value<'a>, value: Value<'a>, span: Span) {
        if self.special(container, &["__setitem__"], Call::new(span, [key.clone(), value.clone()])).is_some()
        {
            return;
        }
        if let Some(name) = key.as_str() {
            self.check_named(name, &value);
        }
        for kind in container.kind.choices() {
            let &Kind::Object(id) = kind else { continue };
            match Key::of(key).filter(|key| !matches!(key, Key::Index(..0))) {
                Some(key) if *kind == container.kind => self.heap.set(id, key, value.clone()),
                known => self.heap.add(id, known.unwrap_or(Key::Rest), value.clone()),
            }
            if !key.taint.is_clean() {
                self.heap.add(id, Key::Keys, key.clone());
            }
        }
    }

    pub(super) fn slice(&mut self, container: &Value<'a>, bounds: Bounds) -> Value<'a> {
        match (&container.kind, bounds, self.items(container)) {
            (Kind::Str(text), Some(bounds), _) if text.is_ascii() => {
                Value::string(text[clamp(bounds, text.len())].to_owned())
            }
            (_, Some(bounds), Some(items)) => self.list(items[clamp(bounds, items.len())].to_vec()),
            _ if self.shape_of(container).is_some() => {
                let element = self.element(container);
                self.list_of(element)
            }
            (Kind::Text(_), ..) => Value::text(container.taint.clone()),
            _ => container.taint.clone().into(),
        }
    }

    /// `mapping.update(other)`.
    pub(super) fn update(&mut self, id: Id, other: &Value<'a>) {
        match (&other.kind, self.shape_of(other)) {
            (&Kind::Object(from), Some(Shape::Dict)) => {
                for (key, value) in self.heap.cells(from).clone().into_iter().take(4 * MAX_POSITIONS as usize)
                {
                    if matches!(key, Key::Rest | Key::Keys) {
                        self.heap.add(id, key, value)
                    } else {
                        self.heap.set(id, key, value)
                    }
                }
            }
            _ => {
                let unknown = Value::from(self.deep_taint(other));
                self.heap.add(id, Key::Keys, unknown.clone());
                self.heap.add(id, Key::Rest, unknown);
            }
        }
    }

    /// The methods of lists, sets, queues and text buffers.
    pub(super) fn list_method(&mut self, list: &Value<'a>, id: Id, name: &str, call: &Call<'a>) -> Value<'a> {
        let (first, items) = (call.at(0), self.items(list));
        match (name, items) {
            ("append" | "add" | "put" | "put_nowait" | "write", _) => self.append(id, first),
            ("extend" | "update" | "writelines", _) => self.extend(id, &first),
            ("clear", _) => self.rearrange(id, Some(Vec::new())),
            ("pop" | "popleft" | "get" | "get_nowait", Some(mut items)) if !items.is_empty() => {
                let index =
                    if call.positional.is_empty() { Some(-i64::from(name == "pop")) } else { first.as_int() };
                let taken = index.map(|index| {
                    items.remove(clamp((Some(index), None), items.len()).start.min(items.len() - 1))
                });
                self.rearrange(id, taken.is_some().then_some(items));
                return taken.unwrap_or_else(|| self.contents(id));
            }
            ("insert", Some(mut items)) if first.as_int().is_some() => {
                items.insert(clamp((first.as_int(), None), items.len()).start, call.at(1));
                self.rearrange(id, Some(items));
            }
            ("reverse", Some(items)) => self.rearrange(id, Some(items.into_iter().rev().collect())),
            ("insert" | "appendleft" | "sort" | "reverse" | "remove" | "pop" | "popleft", _) => {
                if matches!(name, "insert" | "appendleft") {
                    self.append(id, call.at(usize::from(name == "insert")));
                }
                self.rearrange(id, None);
                return self.contents(id);
            }
            ("get" | "get_nowait" | "send" | "__next__", _) => return self.element(list),
            ("getvalue" | "read", Some(items)) => return self.concatenate(&items),
            ("getvalue" | "read", None) => return Value::text(self.deep_taint(list)),
            ("copy" | "union", _) => {
                let copy = self.new_list([]);
                [list].into_iter().chain(&call.positional).for_each(|part| self.extend(copy, part));
                return Kind::Object(copy).into();
            }
            ("index" | "count" | "issubset" | "issuperset", _) => return Kind::Number.into(),
            _ => return self.deep_taint(list).into(),
        }
        Kind::None.into()
    }

    /// The methods of dictionaries, and of `configparser`, whose keys have two parts.
    pub(super) fn dict_method(&mut self, dict: &Value<'a>, id: Id, name: &str, call: &Call<'a>) -> Value<'a> {
        let is_config = self.heap.get(id, &Key::name("sections")).is_some();
        let key = if is_config {
            self.concatenate(&[call.at(0), Value::string("."), call.at(1)])
        } else {
            call.at(0)
        };
        match name {
            "get" | "pop" | "setdefault" => {
                let found = self.item(dict, &key, call.span);
                let is_present = Key::of(&key).is_some_and(|key| self.heap.get(id, &key).is_some());
                let default = if is_config || is_present { Value::default() } else { call.at(1) };
                match (name, Key::of(&key)) {
                    ("pop", Some(key)) => self.heap.write(id, key, None),
                    ("setdefault", _) if !is_present => self.set_item(dict, &key, default.clone(), call.span),
                    _ => {}
                }
                return found.join(default);
            }
            "set" => self.set_item(dict, &key, call.at(2), call.span),
            "update" => {
                call.positional.iter().chain(&call.spread).for_each(|other| self.update(id, other));
                call.keywords
                    .iter()
                    .for_each(|(key, value)| self.heap.set(id, Key::Item(key.clone()), value.clone()));
            }
            "clear" => self.rearrange(id, Some(Vec::new())),
            "copy" => return self.arithmetic("|", dict.clone(), dict.clone()),
            "keys" | "values" | "items" | "popitem" => {
                let (key, value) = (self.element(dict), self.contents(id).with(&dict.taint));
                let pair = self.list([key.clone(), value.clone()]);
                return match name {
                    "keys" => self.list_of(key),
                    "values" => self.list_of(value),
                    "items" => self.list_of(pair),
                    _ => pair,
                };
            }
            _ => {}
        }
        Value::default()
    }
}
