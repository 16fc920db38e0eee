//! Control flow: each branch runs by itself and is undone, then the outcomes are joined.

use super::Machine;
use super::flow::{Facts, Test};
use super::heap::{Key, Map, Writes};
use super::value::{Kind, Value};
use crate::audit::python::{Case, Expr, ExprKind, Handler, Stmt};

/// Loops over this few known items are run item by item.
const MAX_UNROLLED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Return,
    Raise,
    Break,
    Continue,
}

#[derive(Clone)]
pub struct Outcome<'a> {
    writes: Writes<'a>,
    checked: Facts,
    exit: Option<Exit>,
}

impl<'a> Machine<'a> {
    fn attempt(&mut self, work: impl FnOnce(&mut Self)) -> Outcome<'a> {
        let (mark, checked) = (self.heap.mark(), self.checked.clone());
        work(self);
        let checked = std::mem::replace(&mut self.checked, checked);
        Outcome { writes: self.heap.undo(mark), checked, exit: self.exit.take() }
    }

    /// Goes on from whichever outcome happened.
    fn merge(&mut self, outcomes: Vec<Outcome<'a>>) {
        let (mut live, mut gone): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(|it| it.exit.is_none());
        if live.is_empty() {
            live.extend(gone.pop());
        }
        self.frame.parked.append(&mut gone);
        let Some(checked) = live.iter().map(|it| it.checked.clone()).reduce(|a, b| a.or(&b)) else { return };
        (self.checked, self.exit) = (checked, live[0].exit);
        let (count, mut cells) = (live.len(), Map::<_, (usize, Option<Value>)>::default());
        for (cell, value) in live.into_iter().flat_map(|outcome| outcome.writes) {
            let (writers, joined) = cells.entry(cell).or_default();
            *writers += 1;
            *joined = joined.take().into_iter().chain(value).reduce(Value::join);
        }
        for ((id, key), (writers, value)) in cells {
            match value {
                value if writers == count => self.heap.write(id, key, value),
                Some(value) => self.heap.add(id, key, value),
                None => {}
            }
        }
    }

    /// Takes in writes that may or may not have happened.
    fn blend(&mut self, outcome: Outcome<'a>) {
        for ((id, key), value) in outcome.writes {
            value.into_iter().for_each(|value| self.heap.add(id, key.clone(), value));
        }
    }

    fn unpark(&mut self, since: usize, exit: Exit) -> Vec<Outcome<'a>> {
        let parked = self.frame.parked.extract_if(since.., |outcome| outcome.exit == Some(exit));
        parked.map(|outcome| Outcome { exit: None, ..outcome }).collect()
    }

    /// At the end of a function, takes in what its early exits did to other objects.
    pub(super) fn blend_exits(&mut self) {
        for mut outcome in std::mem::take(&mut self.frame.parked) {
            outcome.writes.retain(|(id, _), _| *id != self.frame.scope);
            self.blend(outcome);
        }
    }

    pub(super) fn assume(&mut self, facts: &Facts, test: &'a Expr<'a>) {
        if !facts.is_empty() {
            self.checked = self.checked.and(facts);
            self.refresh(test);
        }
    }

    /// Stores the variables of a test as checked, so that they stay so where another branch replaces them.
    fn refresh(&mut self, test: &'a Expr<'a>) {
        if let ExprKind::Name(name) = test.kind
            && let Some(mut value) = self.heap.get(self.frame.scope, &Key::name(name)).cloned()
        {
            self.checked.apply(&mut value.taint);
            self.heap.set(self.frame.scope, Key::name(name), value);
        }
        test.children().into_iter().for_each(|child| self.refresh(child));
    }

    /// Runs `branch` for each answer that the test can have.
    pub(super) fn fork(
        &mut self,
        answers: Test,
        test: &'a Expr<'a>,
        mut branch: impl FnMut(&mut Self, bool),
    ) {
        let mut run = |machine: &mut Self, facts: &Facts, answer| {
            machine.assume(facts, test);
            branch(machine, answer);
        };
        match (&answers.yes, &answers.no) {
            (Some(facts), None) | (None, Some(facts)) => {
                self.news += 1;
                run(self, facts, answers.yes.is_some());
            }
            (yes, no) => {
                let yes = self.attempt(|machine| run(machine, &yes.clone().unwrap_or_default(), true));
                let no = self.attempt(|machine| run(machine, &no.clone().unwrap_or_default(), false));
                self.merge(vec![yes, no]);
            }
        }
    }

    pub(super) fn for_loop(
        &mut self,
        target: &'a Expr<'a>,
        items: &Value<'a>,
        body: impl FnMut(&mut Self),
        after: &'a [Stmt<'a>],
    ) {
        let mut body = body;
        let known = self
            .items(items)
            .filter(|items| (1..=MAX_UNROLLED).contains(&items.len()) && self.frame.loops < 2);
        let since = self.frame.parked.len();
        self.frame.loops += 1;
        match known {
            Some(items) => {
                for item in items {
                    if self.exit.is_none() {
                        self.assign(target, item);
                        self.pass(since, &mut body);
                    }
                }
            }
            None => {
                let item = self.element(items);
                self.repeat(since, |machine| {
                    machine.assign(target, item.clone());
                    body(machine);
                });
            }
        }
        self.leave_loop(since, after);
    }

    pub(super) fn while_loop(&mut self, test: &'a Expr<'a>, body: &'a [Stmt<'a>], after: &'a [Stmt<'a>]) {
        let since = self.frame.parked.len();
        self.frame.loops += 1;
        self.repeat(since, |machine| {
            if let Some(facts) = machine.test(test).yes {
                machine.assume(&facts, test);
                machine.block(body);
            }
        });
        self.leave_loop(since, after);
    }

    fn pass(&mut self, since: usize, body: &mut impl FnMut(&mut Self)) {
        body(self);
        self.exit.take_if(|exit| *exit == Exit::Continue);
        for outcome in self.unpark(since, Exit::Continue) {
            self.checked = self.checked.or(&outcome.checked);
            self.exit = None;
            self.blend(outcome);
        }
    }

    /// Runs a body that may run any number of times: again if the first pass could change the second.
    fn repeat(&mut self, since: usize, mut body: impl FnMut(&mut Self)) {
        for _ in 0..2 {
            let news = self.news;
            let outcome = self.attempt(|machine| machine.pass(since, &mut body));
            if outcome.exit.is_some() {
                return self.frame.parked.push(outcome);
            }
            // What holds for any item holds for all, and trivially for none.
            self.checked = outcome.checked.clone();
            self.blend(outcome);
            if self.news == news || self.frame.loops > 3 {
                return;
            }
        }
    }

    fn leave_loop(&mut self, since: usize, after: &'a [Stmt<'a>]) {
        self.frame.loops -= 1;
        let (exit, mut outcomes) = (self.exit.take(), self.unpark(since, Exit::Break));
        outcomes.push(self.attempt(|machine| match exit {
            None => machine.block(after),
            Some(exit) => machine.exit = Some(exit).filter(|&exit| exit != Exit::Break),
        }));
        self.merge(outcomes);
    }

    pub(super) fn try_block(
        &mut self,
        [body, otherwise, finally]: [&'a [Stmt<'a>]; 3],
        handlers: &'a [Handler<'a>],
    ) {
        let since = self.frame.parked.len();
        self.raised = Value::default();
        let tried = self.attempt(|machine| {
            machine.block(body);
            machine.block(otherwise);
        });
        let (raised, mut partial) = (self.raised.clone(), self.unpark(since, Exit::Raise));
        partial.push(tried.clone());
        let mut outcomes = vec![tried];
        for handler in handlers {
            outcomes.push(self.attempt(|machine| {
                partial.iter().for_each(|outcome| machine.blend(outcome.clone()));
                handler.name.into_iter().for_each(|name| machine.set_variable(name, raised.clone()));
                machine.block(&handler.body);
            }));
        }
        self.merge(outcomes);
        let exit = self.exit.take();
        self.block(finally);
        self.exit = self.exit.or(exit);
    }

    pub(super) fn match_cases(&mut self, subject: &'a Expr<'a>, value: &Value<'a>, cases: &'a [Case<'a>]) {
        let Some((case, rest)) = cases.split_first() else { return };
        let mut answers = Test::certain(case.irrefutable, Facts::default());
        for literal in &case.literals {
            let literal = self.eval(literal);
            answers = answers.or(&self.equals(value, &literal));
        }
        if case.literals.is_empty() && !case.irrefutable {
            answers = Test::OPEN;
        }
        for name in &case.captures {
            let captured =
                if case.irrefutable { value.clone() } else { self.deep_taint(value).part(name).into() };
            self.set_variable(name, captured);
        }
        if let Some(guard) = &case.guard {
            answers = answers.and(&self.test(guard));
        }
        self.fork(answers, subject, |machine, matched| match matched {
            true => machine.block(&case.body),
            false => machine.match_cases(subject, value, rest),
        });
    }

    /// `a and b`, or `a or b`.
    pub(super) fn short_circuit(
        &mut self,
        is_and: bool,
        [left, right]: &'a [Expr<'a>; 2],
    ) -> (Value<'a>, Test) {
        let (first, first_test) = self.tested(left);
        let Some(facts) = (if is_and { &first_test.yes } else { &first_test.no }) else {
            self.news += 1;
            return (first, first_test);
        };
        let before = self.checked.clone();
        self.checked = before.and(facts);
        let (second, second_test) = self.tested(right);
        self.checked = before;
        let test = if is_and { first_test.and(&second_test) } else { first_test.or(&second_test) };
        let is_boolean = |value: &Value| matches!(value.kind, Kind::Test(_) | Kind::Bool(_) | Kind::Number);
        let value = if (if is_and { &first_test.no } else { &first_test.yes }).is_none() {
            second
        } else if is_boolean(&second) {
            Value::from(test.clone()).with(&if is_and { second.taint } else { first.taint })
        } else if is_and {
            second.join(Value::default())
        } else {
            first.join(second)
        };
        (value, test)
    }
}
