//! Attributes, classes and instances.

use super::arguments::Call;
use super::flow::{INJECTIONS, Taint};
use super::heap::{Id, Key, Shape};
use super::value::{Closure, HOLE, Kind, MAX_CHOICES, Str, Value};
use super::{Frame, Machine};
use crate::audit::python::{Expr, ExprKind, Function, Span, StmtKind};

/// An annotated name in a class body.
pub struct Field<'a> {
    pub name: &'a str,
    pub annotation: &'a Expr<'a>,
    pub default: Option<&'a Expr<'a>>,
    /// The class that declares it.
    pub owner: Id,
}

pub fn is_decorated(function: &Function, names: &[&str]) -> bool {
    function.decorators.iter().any(|decorator| decorator.label().is_some_and(|label| names.contains(&label)))
}

impl<'a> Machine<'a> {
    pub(super) fn shape_of(&self, value: &Value<'a>) -> Option<&Shape<'a>> {
        if let Kind::Object(id) = value.kind.choices()[0] { Some(self.heap.shape(id)) } else { None }
    }

    /// The class of an instance, or a class itself, then its ancestors.
    pub(super) fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        let class = if let Shape::Instance(class) = self.heap.shape(id) { *class } else { id };
        let ancestors =
            if let Shape::Class(info) = self.heap.shape(class) { Some(&info.ancestors) } else { None };
        ancestors.into_iter().flat_map(move |ancestors| [class].into_iter().chain(ancestors.iter().copied()))
    }

    /// The library class that an object's missing members are taken to come from.
    pub(super) fn foreign_base(&self, id: Id, member: &str) -> Option<Value<'a>> {
        let class = self.heap.class(self.lineage(id).next()?)?;
        let known = class.foreign.iter().find(|base| self.rules.knows(&format!("{}.{member}", &***base)));
        Some(Value::library(known.or(class.foreign.last())?.clone(), true))
    }

    pub(super) fn attribute(&mut self, object: &Value<'a>, name: Str<'a>, span: Span) -> Value<'a> {
        match object.kind {
            Kind::Either(_) => Value::any(object.choices().map(|it| self.attribute(&it, name.clone(), span))),
            Kind::Package(package) => {
                let member = self.package_member(package, name).unwrap_or_default();
                self.settle_import(member)
            }
            Kind::Object(id) => {
                let found = self
                    .member(object, id, &name, None, span)
                    .or_else(|| self.implied_member(id, &name, span));
                found.unwrap_or_default().with(&object.taint.part(&name))
            }
            _ => self.library_attribute(object, &name, span),
        }
    }

    /// A member that the code base defines. With `after`, the search starts above that class.
    pub(super) fn member(
        &mut self,
        object: &Value<'a>,
        id: Id,
        name: &Str<'a>,
        after: Option<Id>,
        span: Span,
    ) -> Option<Value<'a>> {
        let key = Key::Name(name.clone());
        let is_instance = matches!(self.heap.shape(id), Shape::Instance(_));
        if let Some(own) = self.read(id, &key).filter(|_| after.is_none() && self.heap.class(id).is_none()) {
            return Some(own);
        }
        let skipped =
            after.map_or(0, |owner| self.lineage(id).position(|class| class == owner).map_or(0, |at| at + 1));
        let found = self.lineage(id).skip(skipped).find_map(|class| self.read(class, &key))?;
        let Kind::Function(closure) = &found.kind else { return Some(found) };
        let function = closure.wraps.unwrap_or(closure.function);
        let receiver = if is_decorated(function, &["classmethod"]) {
            Kind::Object(self.lineage(id).next()?).into()
        } else if is_instance && !is_decorated(function, &["staticmethod"]) {
            object.clone()
        } else {
            return Some(found);
        };
        let method = Closure { bound: vec![receiver], ..(**closure).clone() }.into();
        let is_property = is_decorated(function, &["property", "cached_property"]);
        Some(if is_property { self.call(&method, Call::new(span, [])) } else { method })
    }

    /// A member known only from an annotation or a library base.
    fn implied_member(&mut self, id: Id, name: &Str<'a>, span: Span) -> Option<Value<'a>> {
        if matches!(&**name, "args" | "__dict__") {
            return Some(self.deep_taint(&Kind::Object(id).into()).into());
        }
        if let Some(field) = self.fields(id).into_iter().find(|field| field.name == &**name) {
            return Some(
                self.in_class(field.owner, |machine| machine.typed(Value::default(), Some(field.annotation))),
            );
        }
        let base = self.foreign_base(id, name).unwrap_or_default();
        let value = self.library_attribute(&base, name, span);
        if !value.taint.is_clean() {
            self.trust_closed_fields(id, &value.taint);
        }
        Some(value)
    }

    /// `getattr` with a name that is not a constant: any function whose name starts as that one does.
    pub(super) fn any_member(&mut self, object: &Value<'a>, name: &Value<'a>, span: Span) -> Value<'a> {
        let outline = name.kind.outline().unwrap_or(HOLE.into());
        let prefix = outline.split(HOLE).next().unwrap_or("");
        let holders = match object.kind {
            Kind::Object(id) if self.live => self.lineage(id).collect(),
            Kind::Package(package) if self.live => Vec::from_iter(self.globals(package)),
            _ => Vec::new(),
        };
        let cells = holders
            .into_iter()
            .flat_map(|id| self.heap.cells(id))
            .filter(|(_, value)| matches!(value.kind, Kind::Function(_)));
        let names =
            cells.filter_map(|(key, _)| if let Key::Name(name) = key { Some(name.clone()) } else { None });
        let names: Vec<_> = names
            .filter(|name| name.starts_with(prefix) && !name.starts_with("__"))
            .take(MAX_CHOICES + 1)
            .collect();
        // With no prefix to go by, only a name that the attacker picks is taken to reach them all.
        if names.is_empty() || prefix.is_empty() && name.taint.is_clean() {
            return self.deep_taint(object).into();
        }
        Value::any(names.into_iter().map(|name| self.attribute(object, name, span)))
    }

    /// Notes that a form's or serializer's numeric and choice fields hold no text of the attacker's.
    fn trust_closed_fields(&mut self, id: Id, data: &Taint) {
        const CLOSED: [&str; 9] =
            ["Integer", "Float", "Decimal", "Boolean", "Choice", "Date", "UUID", "Slug", "Related"];
        let mut facts = self.checked.clone();
        for (key, value) in self.lineage(id).flat_map(|class| self.heap.cells(class)) {
            if let (Key::Name(name), Some(path)) = (key, value.path())
                && CLOSED.iter().any(|kind| path.contains(kind))
            {
                facts = facts.and(&data.part(Some(Key::Item(name.clone()))).proof(INJECTIONS));
            }
        }
        self.checked = facts;
    }

    pub(super) fn in_class<T>(&mut self, id: Id, work: impl FnOnce(&mut Self) -> T) -> T {
        let module = self.heap.class(id).map_or(self.frame.module, |class| class.module);
        self.within(Frame { module, scope: id, ..Frame::default() }, work).0
    }

    /// The annotated names of an object's classes, in the order of a dataclass's arguments.
    pub(super) fn fields(&self, id: Id) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        for owner in self.lineage(id).collect::<Vec<_>>().into_iter().rev() {
            for statement in self.heap.class(owner).map_or(&[][..], |info| &info.class.body) {
                if let StmtKind::Assign { targets, annotation: Some(annotation), value } = &statement.kind
                    && let ExprKind::Name(name) = targets[0].kind
                {
                    fields.push(Field { name, annotation, default: value.as_ref(), owner });
                }
            }
        }
        fields
    }

    pub(super) fn set_attribute(&mut self, object: &Value<'a>, name: Str<'a>, value: Value<'a>) {
        match object.kind {
            Kind::Object(id) => self.heap.set(id, Key::Name(name), value),
            Kind::Package(package) => {
                self.globals(package)
                    .into_iter()
                    .for_each(|id| self.heap.set(id, Key::Name(name.clone()), value.clone()));
            }
            _ => {
                for kind in object.kind.choices() {
                    if let &Kind::Object(id) = kind {
                        self.heap.add(id, Key::Name(name.clone()), value.clone());
                    }
                }
            }
        }
    }

    /// Calls the first of some special methods that an instance's class defines.
    pub(super) fn special(
        &mut self,
        object: &Value<'a>,
        names: &[&'a str],
        call: Call<'a>,
    ) -> Option<Value<'a>> {
        let Kind::Object(id) = object.kind else { return None };
        let Shape::Instance(_) = self.heap.shape(id) else { return None };
        let method = names.iter().find_map(|&name| self.member(object, id, &name.into(), None, call.span))?;
        matches!(method.kind, Kind::Function(_)).then(|| self.call(&method, call))
    }

    pub(super) fn construct(&mut self, class: Id, call: Call<'a>) -> Value<'a> {
        let id = self.heap.create(Shape::Instance(class));
        let instance = Value::from(Kind::Object(id));
        if self.lineage(id).any(|class| self.heap.get(class, &Key::name("__init__")).is_some()) {
            self.special(&instance, &["__init__"], call);
        } else {
            self.fill(id, &call);
            self.special(&instance, &["__post_init__"], Call::new(call.span, []));
        }
        instance
    }

    /// Stores a constructor's arguments as dataclasses, models and exceptions do.
    pub(super) fn fill(&mut self, id: Id, call: &Call<'a>) {
        let fields = self.fields(id);
        if let Some(spread) = call.spread.as_ref().filter(|spread| !spread.taint.is_clean()) {
            let filled = self.shaped(id, &spread.taint, 0);
            filled.into_iter().for_each(|(key, value)| self.heap.set(id, key, value));
        }
        let mut names = fields.iter().map(|field| Key::name(field.name));
        for value in &call.positional {
            self.heap.add(id, names.next().unwrap_or(Key::Rest), value.clone());
        }
        for (name, value) in &call.keywords {
            self.heap.set(id, Key::Name(name.clone()), value.clone());
        }
    }
}
