//! Roots: every function is analysed once by itself.

use super::arguments::Call;
use super::entries::Entry;
use super::flow::{Facts, URLS, harms};
use super::heap::{Id, Key, Mark, Shape};
use super::members::is_decorated;
use super::value::{Closure, Kind, Value};
use super::{Machine, id_of};
use crate::audit::finding::Class;
use crate::audit::python::StmtKind;
use crate::audit::rules::Origin;

#[derive(Clone)]
pub enum Root<'a> {
    Function(Closure<'a>),
    Class(Id),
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
            self.finds_stored = true;
            self.entered.values_mut().for_each(|is_done| *is_done = false);
        }
        roots.iter().for_each(|root| self.explore(root, true));
    }

    pub(super) fn methods_of(&self, id: Id) -> Vec<Closure<'a>> {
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
            // A shared setting that names a folder or a server is nearly always an administrator's.
            let settings = if id == self.session { 0 } else { harms(Class::Path) | URLS };
            let held = self
                .heap
                .get(id, key)
                .map(|value| self.deep_taint(value).without(settings))
                .unwrap_or_default();
            // Positions in a shared list mean nothing to the next request.
            let key = if let Key::Index(_) = key { Key::Rest } else { key.clone() };
            if !held.is_clean() && matches!(self.heap.shape(id), Shape::List | Shape::Dict) {
                self.stored.entry((id, key)).or_default().add(&held.part("stored"));
            }
        }
    }
}
