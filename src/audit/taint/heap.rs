//! Scopes, containers, classes and instances, with an undo log: a branch costs only what it writes.

use std::rc::Rc;

use indexmap::IndexMap;

use super::arguments::Call;
use super::value::{Kind, Str, Value};
use crate::audit::python::Class;

pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    /// A variable or attribute.
    Name(Str<'a>),
    Item(Str<'a>),
    Index(i64),
    /// Whatever was stored under a key that is not known.
    Rest,
    /// Those keys themselves.
    Keys,
    Length,
}

impl<'a> Key<'a> {
    pub fn name(name: &'a str) -> Self {
        Key::Name(name.into())
    }

    pub fn of(value: &Value<'a>) -> Option<Self> {
        match &value.kind {
            Kind::Str(text) => Some(Key::Item(text.clone())),
            Kind::Int(number) => Some(Key::Index(*number)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Shape<'a> {
    Scope {
        parent: Option<Id>,
    },
    List,
    Dict,
    Class(Rc<ClassInfo<'a>>),
    Instance(Id),
    /// The call of `functools.partial` that made it, for anything but a function of the code base.
    Partial(Rc<Call<'a>>),
}

#[derive(Debug)]
pub struct ClassInfo<'a> {
    pub class: &'a Class<'a>,
    pub module: usize,
    pub scope: Id,
    /// The classes of the code base that it inherits from, nearest first.
    pub ancestors: Vec<Id>,
    /// The dotted names of the others.
    pub foreign: Vec<Str<'a>>,
}

pub type Map<K, V> = IndexMap<K, V, foldhash::fast::FixedState>;
pub type Writes<'a> = Map<(Id, Key<'a>), Option<Value<'a>>>;

struct Object<'a> {
    shape: Shape<'a>,
    cells: Map<Key<'a>, Value<'a>>,
}

pub struct Mark {
    log: usize,
    floor: Id,
}

#[derive(Default)]
pub struct Heap<'a> {
    objects: Vec<Object<'a>>,
    log: Vec<(Id, Key<'a>, Option<Value<'a>>)>,
    /// Objects from here on were made since the last mark, so their writes need no undoing.
    floor: Id,
}

impl<'a> Heap<'a> {
    pub fn next_id(&self) -> Id {
        self.objects.len()
    }

    pub fn create(&mut self, shape: Shape<'a>) -> Id {
        self.objects.push(Object { shape, cells: Map::default() });
        self.objects.len() - 1
    }

    pub fn shape(&self, id: Id) -> &Shape<'a> {
        &self.objects[id].shape
    }

    pub fn class(&self, id: Id) -> Option<Rc<ClassInfo<'a>>> {
        if let Shape::Class(info) = self.shape(id) { Some(info.clone()) } else { None }
    }

    pub fn cells(&self, id: Id) -> &Map<Key<'a>, Value<'a>> {
        &self.objects[id].cells
    }

    pub fn get(&self, id: Id, key: &Key<'a>) -> Option<&Value<'a>> {
        self.objects[id].cells.get(key)
    }

    pub fn set(&mut self, id: Id, key: Key<'a>, value: Value<'a>) {
        self.write(id, key, Some(value));
    }

    /// Stores a value that may or may not replace the old one.
    pub fn add(&mut self, id: Id, key: Key<'a>, value: Value<'a>) {
        let joined = Value::any(self.get(id, &key).cloned().into_iter().chain([value]));
        self.set(id, key, joined);
    }

    pub fn write(&mut self, id: Id, key: Key<'a>, value: Option<Value<'a>>) {
        let old = self.replace(id, key.clone(), value);
        if id < self.floor {
            self.log.push((id, key, old));
        }
    }

    fn replace(&mut self, id: Id, key: Key<'a>, value: Option<Value<'a>>) -> Option<Value<'a>> {
        match value {
            Some(value) => self.objects[id].cells.insert(key, value),
            None => self.objects[id].cells.swap_remove(&key),
        }
    }

    pub fn mark(&mut self) -> Mark {
        Mark { log: self.log.len(), floor: std::mem::replace(&mut self.floor, self.objects.len()) }
    }

    /// Takes back the writes since a mark, and returns the last value of each cell.
    pub fn undo(&mut self, mark: Mark) -> Writes<'a> {
        let mut writes = Writes::default();
        while self.log.len() > mark.log
            && let Some((id, key, old)) = self.log.pop()
        {
            let last = self.replace(id, key.clone(), old);
            writes.entry((id, key)).or_insert(last);
        }
        writes.reverse();
        self.floor = mark.floor;
        writes
    }

    /// The cells of objects older than `before` that were written since a mark.
    pub fn written(&self, since: &Mark, before: Id) -> impl Iterator<Item = (Id, &Key<'a>)> {
        self.log[since.log..].iter().map(|(id, key, _)| (*id, key)).filter(move |(id, _)| *id < before)
    }

    /// Returns to a mark, and frees what was made since.
    pub fn forget(&mut self, mark: Mark) {
        let first_new = self.floor;
        self.undo(mark);
        self.objects.truncate(first_new);
    }
}
