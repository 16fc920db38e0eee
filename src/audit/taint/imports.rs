//! Imports: which file a dotted name means, without knowing `sys.path`.

use foldhash::{HashMap, HashSet};

use super::heap::{Id, Key, Shape};
use super::value::{Kind, Value};
use super::{Frame, Machine, Module};
use crate::audit::python::Import;
use crate::audit::rules::Rules;
use crate::audit::tree::Tree;

const WEB_FRAMEWORKS: [&str; 10] = [
    "flask",
    "django",
    "fastapi",
    "starlette",
    "aiohttp",
    "sanic",
    "quart",
    "falcon",
    "pyramid",
    "rest_framework",
];
/// A longer chain of imports is finished later, from the top.
const MAX_NESTED_IMPORTS: usize = 64;

/// A folder, a module, or both in the case of `__init__.py`.
struct Package<'a> {
    path: &'a str,
    module: Option<usize>,
}

pub struct Packages<'a> {
    all: Vec<Package<'a>>,
    by_path: HashMap<&'a str, usize>,
    /// Packages that could be installed, by name: those with no package above them.
    top_level: HashMap<&'a str, usize>,
    libraries: HashSet<&'a str>,
    /// For each module that has started to run, its globals.
    scopes: Vec<Option<Id>>,
    /// For each module, the libraries that it imports `*` from.
    wildcards: Vec<Vec<&'a str>>,
    nesting: usize,
}

fn parent(path: &str) -> Option<&str> {
    (!path.is_empty()).then(|| path.rsplit_once('/').map_or("", |(folder, _)| folder))
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(parent(path), |folder| parent(folder))
}

impl<'a> Packages<'a> {
    pub fn new(tree: &'a Tree, modules: &'a [Module<'a>], rules: &'a Rules) -> Self {
        let (mut all, mut by_path) = (Vec::new(), HashMap::default());
        for (index, module) in modules.iter().enumerate() {
            let stem = module.source.path.rsplit_once('.').map_or("", |(stem, _)| stem);
            let own = stem.strip_suffix("__init__").map_or(stem, |folder| folder.trim_end_matches('/'));
            for path in [own].into_iter().chain(folders(own)) {
                by_path.entry(path).or_insert_with(|| {
                    all.push(Package { path, module: None });
                    all.len() - 1
                });
            }
            all[by_path[own]].module = Some(index);
        }
        let mut top_level = HashMap::default();
        for (index, package) in all.iter().enumerate().rev() {
            let is_folder =
                package.module.is_some_and(|module| modules[module].source.path.ends_with("__init__.py"));
            match parent(package.path) {
                None => top_level
                    .extend(tree.root.file_name().and_then(|name| name.to_str()).map(|name| (name, index))),
                Some(folder) if folder == "src" || is_folder && all[by_path[folder]].module.is_none() => {
                    top_level.insert(package.path[folder.len()..].trim_start_matches('/'), index);
                }
                Some(_) => {}
            }
        }
        let (scopes, wildcards) = (vec![None; modules.len()], vec![Vec::new(); modules.len()]);
        Packages {
            all,
            by_path,
            top_level,
            libraries: rules.libraries().collect(),
            scopes,
            wildcards,
            nesting: 0,
        }
    }

    fn child(&self, folder: &str, dotted: &str) -> Option<usize> {
        self.by_path.get(format!("{folder}/{}", dotted.replace('.', "/")).trim_matches('/')).copied()
    }

    /// The package that `dotted` means in the file `from`.
    fn resolve(&self, from: &str, dotted: &str) -> Option<usize> {
        let name = dotted.trim_start_matches('.');
        if let Some(level) = (dotted.len() - name.len()).checked_sub(1) {
            return self.child(folders(from).nth(level)?, name);
        }
        let (first, rest) = name.split_once('.').unwrap_or((name, ""));
        let is_library = self.libraries.contains(first);
        // A file beside this one, or a plain folder, that shares a library's name rarely shadows the library.
        let shadows = |found: &usize| {
            let package = &self.all[*found];
            !is_library || package.module.is_some() && from.strip_suffix(".py") != Some(package.path)
        };
        let is_package =
            |folder: &str| self.by_path.get(folder).is_some_and(|&id| self.all[id].module.is_some());
        let beside = |in_package: bool| {
            let folders = folders(from).filter(|folder| is_package(folder) == in_package);
            folders.filter_map(|folder| self.child(folder, name)).find(shadows)
        };
        let installed = || self.child(self.all[*self.top_level.get(first)?].path, rest).filter(shadows);
        beside(false).or_else(installed).or_else(|| beside(true).filter(|_| !is_library))
    }
}

impl<'a> Machine<'a> {
    /// Runs a module unless it has started, and returns its globals.
    pub(super) fn load(&mut self, module: usize) -> Option<Id> {
        if self.packages.scopes[module].is_none() && self.packages.nesting < MAX_NESTED_IMPORTS {
            let scope = self.heap.create(Shape::Scope { parent: None });
            self.packages.scopes[module] = Some(scope);
            self.packages.nesting += 1;
            let (stack, checked) = (std::mem::take(&mut self.stack), std::mem::take(&mut self.checked));
            let body = &self.modules[module].body;
            self.within(Frame { module, scope, ..Frame::default() }, |machine| machine.block(body));
            (self.stack, self.checked) = (stack, checked);
            self.packages.nesting -= 1;
        }
        self.packages.scopes[module]
    }

    pub(super) fn globals(&mut self, package: usize) -> Option<Id> {
        self.load(self.packages.all[package].module?)
    }

    pub(super) fn module_named(&mut self, dotted: &'a str) -> Value<'a> {
        let first = dotted.split('.').next().unwrap_or(dotted);
        self.serves_http |= WEB_FRAMEWORKS.contains(&first);
        match self.packages.resolve(&self.source().path, dotted) {
            Some(package) => Kind::Package(package).into(),
            None if first.is_empty() => Value::library(dotted.trim_start_matches('.'), true),
            None => Value::library(dotted, false),
        }
    }

    pub(super) fn import(&mut self, import: &'a Import<'a>) {
        let Some(name) = import.name else {
            let first = import.module.split('.').next().unwrap_or(import.module);
            let module = self.module_named(if import.alias.is_some() { import.module } else { first });
            return self.set_variable(import.alias.unwrap_or(first), module);
        };
        let module = self.module_named(import.module);
        let value = match (&module.kind, name) {
            (&Kind::Package(package), "*") => {
                let cells = self.globals(package).map(|globals| self.heap.cells(globals).clone());
                return cells
                    .into_iter()
                    .flatten()
                    .for_each(|(key, value)| self.heap.set(self.frame.scope, key, value));
            }
            (_, "*") => return self.packages.wildcards[self.frame.module].push(import.module),
            (&Kind::Package(package), _) => {
                self.package_member(package, name.into()).unwrap_or(Kind::Import(package, name).into())
            }
            // A plain folder of the code base may share a library's name.
            _ => match self.packages.resolve(&self.source().path, &format!("{}.{name}", import.module)) {
                Some(package) => Kind::Package(package).into(),
                None => self.attribute(&module, name.into(), Default::default()),
            },
        };
        self.set_variable(import.alias.unwrap_or(name), value);
    }

    pub(super) fn package_member(
        &mut self,
        package: usize,
        name: super::value::Str<'a>,
    ) -> Option<Value<'a>> {
        let defined = self.globals(package).and_then(|globals| self.read(globals, &Key::Name(name.clone())));
        defined.or_else(|| {
            Some(Kind::Package(self.packages.child(self.packages.all[package].path, &name)?).into())
        })
    }

    /// The global `name` of the module that `dotted` means in the file `from`.
    pub(super) fn global_named(&mut self, from: &str, dotted: &str, name: &'a str) -> Option<Value<'a>> {
        self.package_member(self.packages.resolve(from, dotted)?, name.into())
    }

    /// Follows an import that a cycle had left open.
    pub(super) fn settle_import(&mut self, mut value: Value<'a>) -> Value<'a> {
        for _ in 0..4 {
            let Kind::Import(package, name) = value.kind else { break };
            value = self.package_member(package, name.into()).unwrap_or_default();
        }
        value
    }

    /// A name that no scope holds: a builtin, or from `import *`.
    pub(super) fn undefined(&mut self, name: &'a str) -> Value<'a> {
        let mut wildcards = self.packages.wildcards[self.frame.module].iter();
        let library = wildcards.rfind(|library| self.rules.knows(&format!("{library}.{name}")));
        match library {
            Some(&library) if name != "open" => {
                self.attribute(&Value::library(library, false), name.into(), Default::default())
            }
            _ if name.starts_with("__") && name != "__import__" => Value::default(),
            _ => Value::library(name, false),
        }
    }
}
