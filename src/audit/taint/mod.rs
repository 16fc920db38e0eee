//! Taint analysis by abstract interpretation.
//!
//! Every module is run once, then every function by itself, as a *root*. Values are constants, objects and
//! library names where that can be known, and carry the attacker's inputs that they hold. Calls within the
//! code base are followed in place, under a budget for each root, so cost grows in step with the code.

mod arguments;
mod branches;
mod builtins;
mod calls;
mod checks;
mod containers;
mod entries;
mod expressions;
mod flow;
mod heap;
mod imports;
mod library;
mod members;
mod parameters;
mod roots;
mod sinks;
mod statements;
mod text;
mod value;

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use self::branches::{Exit, Outcome};
use self::entries::Entry;
use self::flow::{Facts, Place, Taint};
use self::heap::{Heap, Id, Key, Map, Shape};
use self::imports::Packages;
use self::roots::Root;
use self::sinks::Report;
use self::value::{Closure, Kind, Value};
use super::finding::{Class, Finding};
use super::python::{Block, Function, Span};
use super::rules::Rules;
use super::tree::{Source, Tree};

pub struct Module<'a> {
    pub source: &'a Source,
    pub body: Block<'a>,
}

/// A function that answers HTTP requests.
pub struct Route<'a> {
    pub source: &'a Source,
    pub function: &'a Function<'a>,
    /// Its URL pattern, where that is a constant.
    pub pattern: Option<String>,
    /// The code that wires it up: decorators, the registering call, its router, and its classes.
    pub wiring: String,
    /// The code of the functions that it calls.
    pub callees: Vec<&'a str>,
}

pub fn analyze<'a>(
    tree: &'a Tree,
    modules: &'a [Module<'a>],
    rules: &'a Rules,
) -> (Vec<Finding>, Vec<Route<'a>>) {
    let mut machine = Machine::new(tree, modules, rules);
    machine.run();
    (machine.findings(), machine.routes.into_values().collect())
}

type FunctionId = *const ();

fn id_of(function: &Function) -> FunctionId {
    std::ptr::from_ref(function).cast()
}

/// One running function, class body or module.
#[derive(Default)]
struct Frame<'a> {
    module: usize,
    scope: Id,
    function: Option<&'a Function<'a>>,
    /// The class that defined the function, and its first argument: what `super()` needs.
    receiver: Option<(Id, Value<'a>)>,
    /// Names declared `global` or `nonlocal`.
    outer: Vec<&'a str>,
    returned: Option<Value<'a>>,
    /// What is proven on every path that returns.
    proven: Option<Facts>,
    yielded: Option<Id>,
    /// Branches that left early, until control reaches where they went.
    parked: Vec<Outcome<'a>>,
    loops: usize,
    /// Text that it returns is sent as a page.
    serves_html: bool,
}

struct Machine<'a> {
    tree: &'a Tree,
    modules: &'a [Module<'a>],
    rules: &'a Rules,
    packages: Packages<'a>,
    heap: Heap<'a>,
    /// Stands for every user's session, and for Flask's `g`.
    session: Id,
    /// What entry points left in globals and in the session, for later requests to find.
    stored: Map<(Id, Key<'a>), Taint>,
    /// Whether that is now in place, so that a function with clean arguments may still meet taint.
    finds_stored: bool,

    frame: Frame<'a>,
    /// The functions being followed, outermost first.
    stack: Vec<FunctionId>,
    exit: Option<Exit>,
    checked: Facts,
    raised: Value<'a>,
    /// Expressions evaluated so far, and the count at which calls are no longer followed.
    steps: u64,
    deadline: u64,
    /// Counts events after which a loop's next pass, or a function's next call, may turn out differently.
    news: u64,
    sources_read: u64,

    root: Option<FunctionId>,
    /// Objects older than this were made as modules loaded, and outlive every root.
    persistent: Id,
    /// Objects older than this may have been changed by code that ran before the root.
    ambient: Id,
    /// Whether the root has met any taint.
    live: bool,
    /// Whether the root has reached a sink that its own parameters might feed.
    near_sink: bool,
    callees: Vec<&'a str>,

    pending: Vec<Root<'a>>,
    defined: HashSet<FunctionId>,
    called: HashSet<FunctionId>,
    /// Functions that gave nothing of interest for clean arguments, with the least depth at which they did.
    dull: HashMap<FunctionId, (usize, Kind<'a>)>,
    methods: HashMap<&'a str, Vec<Closure<'a>>>,
    entries: HashMap<FunctionId, Entry<'a>>,
    /// The entry points that have run, and whether nothing has changed for them since.
    entered: HashMap<FunctionId, bool>,
    /// Whether the code base imports a web framework, so that a parameter named `request` is one.
    serves_http: bool,
    /// Names of URL parameters that hold only numbers or the like.
    restricted: OnceCell<HashSet<&'a str>>,
    files_by_name: OnceCell<HashMap<&'a str, Vec<&'a Source>>>,

    routes: Map<FunctionId, Route<'a>>,
    reports: Map<(Place, Class), Report>,
    file_matches: HashMap<(usize, *const ()), bool>,
}

impl<'a> Machine<'a> {
    fn new(tree: &'a Tree, modules: &'a [Module<'a>], rules: &'a Rules) -> Self {
        let mut heap = Heap::default();
        Machine {
            session: heap.create(Shape::Dict),
            stored: Map::default(),
            persistent: 0,
            finds_stored: false,
            tree,
            modules,
            rules,
            packages: Packages::new(tree, modules, rules),
            heap,
            frame: Frame::default(),
            stack: Vec::new(),
            exit: None,
            checked: Facts::default(),
            raised: Value::default(),
            steps: 0,
            deadline: u64::MAX,
            news: 0,
            sources_read: 0,
            root: None,
            ambient: 0,
            live: false,
            near_sink: false,
            callees: Vec::new(),
            pending: Vec::new(),
            defined: HashSet::default(),
            called: HashSet::default(),
            dull: HashMap::default(),
            methods: HashMap::default(),
            entries: HashMap::default(),
            entered: HashMap::default(),
            serves_http: false,
            restricted: OnceCell::new(),
            files_by_name: OnceCell::new(),
            routes: Map::default(),
            reports: Map::default(),
            file_matches: HashMap::default(),
        }
    }

    fn place(&self, span: Span) -> Place {
        Place { module: self.frame.module, span }
    }

    fn source(&self) -> &'a Source {
        self.modules[self.frame.module].source
    }

    fn code(&self, place: Place) -> &'a str {
        place.span.of(&self.modules[place.module].source.text)
    }

    /// Runs `work` in another frame, and returns that frame as it ended.
    fn within<T>(&mut self, frame: Frame<'a>, work: impl FnOnce(&mut Self) -> T) -> (T, Frame<'a>) {
        let (outer, exit) = (std::mem::replace(&mut self.frame, frame), self.exit.take());
        let result = work(self);
        self.exit = exit;
        (result, std::mem::replace(&mut self.frame, outer))
    }

    fn scopes(&self) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(self.frame.scope), |&scope| match self.heap.shape(scope) {
            Shape::Scope { parent } => *parent,
            Shape::Class(info) => Some(info.scope),
            _ => None,
        })
    }

    /// Reads a cell. A flag or counter that other code may have changed is not taken for a constant.
    fn read(&self, id: Id, key: &Key<'a>) -> Option<Value<'a>> {
        let value = self.heap.get(id, key)?;
        let is_constant =
            || matches!(key, Key::Name(name) if !name.bytes().any(|byte| byte.is_ascii_lowercase()));
        let kind = match &value.kind {
            _ if id >= self.ambient => &value.kind,
            Kind::None => &Kind::Unknown,
            Kind::Bool(_) | Kind::Int(_) if !is_constant() => &Kind::Number,
            Kind::Str(text) if text.is_empty() => &Kind::Unknown,
            Kind::Str(text) if !is_constant() => &Kind::Text(text.clone()),
            kind => kind,
        };
        Some(Value { kind: kind.clone(), taint: value.taint.clone() })
    }

    fn variable(&mut self, name: &'a str) -> Value<'a> {
        let key = Key::name(name);
        let found = self.scopes().find_map(|scope| self.read(scope, &key));
        match found {
            Some(value) => {
                // Whatever a request has put in the session, this code can read.
                self.sources_read += u64::from(value.kind == Kind::Object(self.session));
                self.settle_import(value)
            }
            None => self.undefined(name),
        }
    }

    fn set_variable(&mut self, name: &'a str, value: Value<'a>) {
        let (key, mut scope) = (Key::name(name), self.frame.scope);
        if self.frame.outer.contains(&name) {
            let holder = self.scopes().skip(1).find(|&scope| self.heap.get(scope, &key).is_some());
            scope = holder.or(self.scopes().last()).unwrap_or(scope);
        }
        self.heap.set(scope, key, value);
    }
}
