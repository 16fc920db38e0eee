//! Taint: which of an attacker's inputs a value holds, what harm each can still do, and what checks prove.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use crate::audit::finding::Class;
use crate::audit::python::Span;
use crate::audit::rules::Origin;

/// A set of classes, one bit each.
pub type Harms = u32;

/// The attacker chooses how the text starts, so a path may be absolute even with no `..` in it.
pub const START: Harms = 1 << 31;
/// The text may hold shell syntax. That outlasts one round of quoting, which holds only in the right place.
pub const SHELL_SYNTAX: Harms = 1 << 30;
/// All that an attacker's text can do. Predictability is apart, since no sanitiser cures it.
pub const INJECTIONS: Harms = (bit(Class::WeakRandom) - 1) | START | SHELL_SYNTAX;
pub const URLS: Harms = bit(Class::Ssrf) | bit(Class::Redirect);
/// What is worth a finding even when nothing shows that the data is an attacker's.
pub const ALWAYS_RISKY: Harms =
    bit(Class::Sql) | bit(Class::Command) | bit(Class::Code) | bit(Class::Deserialization);

const MAX_FLOWS: usize = 8;
const MAX_TRACE: u8 = 24;

pub const fn bit(class: Class) -> Harms {
    1 << class as u32
}

pub const fn harms(class: Class) -> Harms {
    bit(class)
        | match class {
            Class::Path => START,
            Class::Command => SHELL_SYNTAX,
            _ => 0,
        }
}

/// The harms of the listed classes, or of all if none is listed.
pub fn listed(classes: &[Class]) -> Harms {
    classes.iter().map(|&class| harms(class)).reduce(|a, b| a | b).unwrap_or(INJECTIONS)
}

pub fn identity(of: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(of)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub module: usize,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hop {
    Source,
    Assigned,
    Passed,
    Returned,
}

#[derive(Debug)]
pub struct Trace {
    pub place: Place,
    pub hop: Hop,
    length: u8,
    previous: Option<Rc<Trace>>,
}

#[derive(Clone, Debug)]
pub struct Flow {
    /// The same for every value made from one input, so that a check of one covers the others.
    pub input: u64,
    pub origin: Origin,
    pub harms: Harms,
    /// What a check of this value can prove about the input: a URL's host says nothing of its quotes.
    pub proves: Harms,
    /// May be a list or mapping of the attacker's making, not only text.
    pub structured: bool,
    /// Has been made an absolute path with no `..`.
    pub resolved: bool,
    /// Has been put into text where a value goes, such as between quotes.
    pub spliced: bool,
    trace: Rc<Trace>,
}

impl Flow {
    /// The hops so far, the source first.
    pub fn hops(&self) -> Vec<&Trace> {
        let mut hops: Vec<_> =
            std::iter::successors(Some(&*self.trace), |hop| hop.previous.as_deref()).collect();
        hops.reverse();
        hops
    }
}

#[derive(Clone, Debug, Default)]
pub struct Taint(Option<Rc<Vec<Flow>>>);

impl Taint {
    pub fn new(origin: Origin, input: u64, place: Place, structured: bool) -> Self {
        let harms = match origin {
            Origin::Random => bit(Class::WeakRandom),
            Origin::Caller => ALWAYS_RISKY | SHELL_SYNTAX,
            _ => INJECTIONS,
        };
        let trace = Rc::new(Trace { place, hop: Hop::Source, length: 1, previous: None });
        let flow = Flow {
            input,
            origin,
            harms,
            proves: INJECTIONS,
            structured,
            resolved: false,
            spliced: false,
            trace,
        };
        Taint(Some(Rc::new(vec![flow])))
    }

    pub fn is_clean(&self) -> bool {
        self.0.is_none()
    }

    pub fn flows(&self) -> &[Flow] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn map(&self, mut change: impl FnMut(&mut Flow)) -> Self {
        let mut flows = self.flows().to_vec();
        flows.retain_mut(|flow| {
            change(flow);
            flow.harms != 0
        });
        Taint((!flows.is_empty()).then(|| flows.into()))
    }

    pub fn without(&self, harms: Harms) -> Self {
        self.map(|flow| flow.harms &= !harms)
    }

    /// A part of the input, such as one field: a check of it says nothing of the rest.
    pub fn part(&self, key: impl Hash) -> Self {
        self.map(|flow| flow.input = identity((flow.input, &key)))
    }

    pub fn through(&self, hop: Hop, place: Place) -> Self {
        self.map(|flow| {
            if flow.trace.length < MAX_TRACE && flow.trace.place != place {
                let (length, previous) = (flow.trace.length + 1, Some(flow.trace.clone()));
                flow.trace = Rc::new(Trace { place, hop, length, previous });
            }
        })
    }

    pub fn add(&mut self, other: &Taint) {
        let Some(theirs) = &other.0 else { return };
        let Some(ours) = &mut self.0 else { return self.0 = Some(theirs.clone()) };
        if Rc::ptr_eq(ours, theirs) {
            return;
        }
        let ours = Rc::make_mut(ours);
        for flow in theirs.iter() {
            let full = ours.len() >= MAX_FLOWS;
            match ours
                .iter_mut()
                .find(|known| known.input == flow.input || full && known.origin == flow.origin)
            {
                None => ours.push(flow.clone()),
                Some(known) => {
                    if flow.harms & !known.harms != 0 {
                        (known.input, known.trace) = (flow.input, flow.trace.clone());
                    }
                    known.harms |= flow.harms;
                    known.spliced |= flow.spliced;
                    known.resolved &= flow.resolved;
                }
            }
        }
    }

    /// What follows if this value is shown to be free of `harms`.
    pub fn proof(&self, harms: Harms) -> Facts {
        Facts::of(self.flows().iter().map(|flow| (flow.input, harms & flow.proves)))
    }
}

/// The harms that checks have ruled out, for each input.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(Option<Rc<Vec<(u64, Harms)>>>);

impl Facts {
    /// Older facts give way, so that a long function's cost stays linear.
    const MAX: usize = 64;

    fn of(facts: impl Iterator<Item = (u64, Harms)>) -> Self {
        let mut facts: Vec<_> = facts.filter(|fact| fact.1 != 0).collect();
        facts.truncate(Self::MAX);
        Facts((!facts.is_empty()).then(|| facts.into()))
    }

    fn iter(&self) -> impl Iterator<Item = (u64, Harms)> {
        self.0.iter().flat_map(|facts| facts.iter().copied())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn about(&self, input: u64) -> Harms {
        self.iter().find(|fact| fact.0 == input).map_or(0, |fact| fact.1)
    }

    /// Both hold.
    pub fn and(&self, other: &Facts) -> Facts {
        if other.is_empty() {
            return self.clone();
        }
        let newer = other.iter().map(|(input, harms)| (input, harms | self.about(input)));
        Facts::of(newer.chain(self.iter().filter(|fact| other.about(fact.0) == 0)))
    }

    /// One of them holds.
    pub fn or(&self, other: &Facts) -> Facts {
        if self == other {
            return self.clone();
        }
        Facts::of(self.iter().map(|(input, harms)| (input, harms & other.about(input))))
    }

    pub fn apply(&self, taint: &mut Taint) {
        if taint.flows().iter().any(|flow| flow.harms & self.about(flow.input) != 0) {
            *taint = taint.map(|flow| flow.harms &= !self.about(flow.input));
        }
    }
}

/// What each answer to a test would prove. An answer that cannot happen is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub yes: Option<Facts>,
    pub no: Option<Facts>,
}

impl Test {
    pub const OPEN: Test = Test { yes: Some(Facts(None)), no: Some(Facts(None)) };

    pub fn certain(answer: bool, facts: Facts) -> Self {
        Test { yes: Some(facts), no: None }.negated_unless(answer)
    }

    pub fn proving(answer: bool, facts: Facts) -> Self {
        Test { yes: Some(facts), ..Test::OPEN }.negated_unless(answer)
    }

    pub fn negated_unless(self, keep: bool) -> Self {
        if keep { self } else { Test { yes: self.no, no: self.yes } }
    }

    /// The value is one of the two.
    pub fn join(&self, other: &Test) -> Test {
        Test { yes: either(&self.yes, &other.yes), no: either(&self.no, &other.no) }
    }

    pub fn and(&self, other: &Test) -> Test {
        Test { yes: both(&self.yes, &other.yes), no: either(&self.no, &both(&self.yes, &other.no)) }
    }

    pub fn or(&self, other: &Test) -> Test {
        Test { yes: either(&self.yes, &both(&self.no, &other.yes)), no: both(&self.no, &other.no) }
    }
}

pub fn either(a: &Option<Facts>, b: &Option<Facts>) -> Option<Facts> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.or(b)),
        _ => a.clone().or_else(|| b.clone()),
    }
}

fn both(a: &Option<Facts>, b: &Option<Facts>) -> Option<Facts> {
    Some(a.as_ref()?.and(b.as_ref()?))
}
