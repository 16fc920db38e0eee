//! Where flows become findings.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::arguments::Call;
use super::flow::{ALWAYS_RISKY, Flow, Hop, Place, SHELL_SYNTAX, Taint, bit, harms, identity};
use super::heap::{Key, Shape as Object};
use super::value::{HOLE, Kind, Value};
use super::{FunctionId, Machine};
use crate::audit::finding::{Class, Finding, Severity, Step};
use crate::audit::python::Span;
use crate::audit::rules::{Condition, Origin, Shape, Subject, last_part};
use crate::audit::shell;
use crate::audit::tree::{MAX_QUOTE_BYTES, file_name, shortened};

/// Names for things that must be unpredictable.
static UNGUESSABLE: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"token($|[^si])|secret|passw|pwd|passcode|nonce|salt|otp|csrf|session|cookie|(\b|_)(pin|iv|sid)(\b|_)";
    let codes = r"(api|auth|access|private|encryption|signing|license|reset|verif\w*|confirm\w*|activation|invite|recovery|mfa|2fa|sms|gen|generate)_?(key|code|link)";
    Regex::new(&format!("(?i){words}|{codes}")).expect("a valid pattern")
});
/// What a template prints without escaping.
static UNESCAPED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?s)\{\{([^}]*)\|\s*safe\b|\{%-?\s*autoescape\s+(?:off|[fF]alse)\s*-?%\}(.*?)endautoescape";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct Report {
    message: String,
    flow: Option<Flow>,
    root: Option<FunctionId>,
    minor: bool,
}

impl Report {
    fn is_traced(&self) -> bool {
        self.flow.as_ref().is_none_or(|flow| !matches!(flow.origin, Origin::Caller | Origin::Local))
    }

    fn is_from_caller(&self) -> bool {
        self.flow.as_ref().is_some_and(|flow| flow.origin == Origin::Caller)
    }
}

fn origin_name(origin: Origin) -> &'static str {
    match origin {
        Origin::Request => "Request data",
        Origin::Tool => "A tool argument, which the model controls,",
        Origin::Model => "A model's output",
        Origin::Input => "Untrusted input",
        Origin::Local => "Data from the terminal or a database",
        Origin::Random => "A predictable number",
        Origin::Caller => "A parameter that nothing here checks",
    }
}

impl<'a> Machine<'a> {
    fn report(&mut self, class: Class, place: Place, message: String, flow: Option<&Flow>, minor: bool) {
        let report = Report { message, flow: flow.cloned(), root: self.root, minor };
        let hops = |report: &Report| report.flow.as_ref().map_or(0, |flow| flow.hops().len());
        // Of two untraced flows the longer starts at the outer caller, which is the one that may stay.
        let replaces = |old: &Report| !old.is_traced() && (report.is_traced() || hops(&report) > hops(old));
        if self.reports.get(&(place, class)).is_none_or(replaces) {
            self.reports.insert((place, class), report);
        }
    }

    fn report_flow(&mut self, class: Class, span: Span, sink: &str, taint: &Taint, minor: bool) {
        let harmful = taint.flows().iter().filter(|flow| flow.harms & harms(class) & !SHELL_SYNTAX != 0);
        // The further a mere parameter has come, the likelier it is the program's own.
        let is_near = |flow: &&Flow| {
            flow.origin != Origin::Caller
                || flow.hops().iter().filter(|it| it.hop == Hop::Passed).count() <= 2
        };
        // Whoever calls a function with a table's name or a whole statement knows that it is SQL.
        let harmful = harmful.filter(|flow| {
            !matches!(flow.origin, Origin::Caller | Origin::Local) || class != Class::Sql || flow.spliced
        });
        if let Some(flow) =
            harmful.filter(is_near).min_by_key(|flow| matches!(flow.origin, Origin::Caller | Origin::Local))
        {
            self.report(
                class,
                self.place(span),
                format!("{} reaches {sink}", origin_name(flow.origin)),
                Some(flow),
                minor,
            );
        }
    }

    /// Reports what reaches a call that is a sink, and returns the sink's class.
    pub(super) fn check_sinks(&mut self, path: &str, receiver: &Value<'a>, call: &Call<'a>) -> Option<Class> {
        let mut class = None;
        for sink in self.rules.sinks.matching(path) {
            let is_risky = bit(sink.class) & ALWAYS_RISKY != 0;
            if !(self.live || is_risky) || !self.applies(&sink.when, &sink.unless, receiver, call) {
                continue;
            }
            let mut arguments = call.select(&sink.arguments, receiver);
            self.near_sink |= is_risky && arguments.iter().any(|value| value.as_str().is_none());
            if arguments.is_empty() && !matches!(sink.shape, Shape::Context) {
                arguments.extend(call.spread.as_ref().filter(|_| call.positional.is_empty()));
            }
            // What a library made of the data, such as a stream or a rendered page, is not its raw text.
            arguments.retain(|value| sink.class != Class::Xss || value.path().is_none());
            let mut taint = self.exposed(sink.shape, &arguments, call);
            if sink.class == Class::Xss && sink.shape == Shape::Text {
                taint = taint.map(|flow| flow.harms *= u32::from(!flow.structured));
            }
            self.report_flow(sink.class, call.span, &format!("{}()", last_part(path)), &taint, sink.minor);
            class = Some(sink.class);
        }
        class
    }

    /// The taint in the parts of some arguments that a sink of this shape acts on.
    fn exposed(&self, shape: Shape, arguments: &[&Value<'a>], call: &Call<'a>) -> Taint {
        let mut taint = Taint::default();
        match shape {
            Shape::Any => arguments.iter().for_each(|value| taint.add(&self.deep_taint(value))),
            Shape::Text => arguments.iter().for_each(|value| taint.add(&value.taint)),
            Shape::Document => {
                arguments.iter().for_each(|value| taint.add(&self.deep_taint(value)));
                let runs_script = self.code(self.place(call.span)).contains("$where");
                taint = taint.map(|flow| flow.harms *= u32::from(flow.structured || runs_script));
            }
            Shape::Argv => {
                let words: Vec<_> = arguments.iter().flat_map(|value| self.words(value)).collect();
                let is_option =
                    |kind: &Kind| matches!(kind, Kind::Str(word) if shell::is_script_option(word));
                let is_shell = |word: &Value| word.as_str().is_none_or(|name| shell::takes_script(name));
                let script = words
                    .windows(3)
                    .filter(|it| is_shell(&it[0]) && it[1].kind.choices().iter().any(is_option));
                // A caller may choose any program, but not write a script.
                taint.add(&words.first().map(|it| it.taint.clone()).unwrap_or_default().map(|flow| {
                    flow.harms *=
                        u32::from(flow.origin != Origin::Caller && flow.harms & super::flow::START != 0);
                }));
                script.for_each(|window| taint.add(&window[2].taint));
                let texts: Vec<_> =
                    words.iter().map(|word| word.kind.outline().unwrap_or(HOLE.into())).collect();
                if let Some(start) = shell::remote_command(&Vec::from_iter(texts.iter().map(|it| &**it))) {
                    words[start..].iter().for_each(|word| taint.add(&word.taint));
                }
            }
            Shape::Context => {
                for (name, value) in self.template_variables(call) {
                    let held = self.deep_taint(value);
                    let is_widget = matches!(self.shape_of(value), Some(Object::Instance(_)));
                    if !held.is_clean() && !is_widget && self.prints_unescaped(call, name) {
                        taint.add(&held);
                    }
                }
            }
        }
        self.checked.apply(&mut taint);
        taint
    }

    /// An argument list in order, with whatever has no known position at its end.
    fn words(&self, value: &Value<'a>) -> Vec<Value<'a>> {
        let Kind::Object(id) = value.kind.choices()[value.kind.choices().len() - 1] else {
            // It may be a list whose first word has been checked.
            let is_checked = |flow: &Flow| {
                self.checked.about(identity((flow.input, Some(Key::Index(0))))) & bit(Class::Command) != 0
            };
            return vec![value.taint.map(|flow| flow.harms *= u32::from(!is_checked(flow))).into()];
        };
        let placed = (0..).map_while(|index| self.heap.get(id, &Key::Index(index)));
        placed.chain(self.heap.get(id, &Key::Rest)).map(|word| word.clone().with(&value.taint)).collect()
    }

    fn template_variables<'c>(&'c self, call: &'c Call<'a>) -> Vec<(&'c str, &'c Value<'a>)> {
        let mut variables: Vec<_> = call.keywords.iter().map(|(name, value)| (&**name, value)).collect();
        for value in call.values() {
            if let (&Kind::Object(id), Some(Object::Dict)) = (&value.kind, self.shape_of(value)) {
                let cells = self.heap.cells(id).iter();
                variables.extend(cells.filter_map(|(key, value)| {
                    if let Key::Item(name) = key { Some((&**name, value)) } else { None }
                }));
            }
        }
        variables
    }

    fn prints_unescaped(&self, call: &Call<'a>, variable: &str) -> bool {
        let Some(template) = call.values().find_map(|value| value.kind.outline()) else { return false };
        let is_named = |path: &str| {
            path.strip_suffix(&*template).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        let by_name = self.files_by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::default();
            self.tree
                .sources
                .iter()
                .for_each(|it| by_name.entry(file_name(&it.path)).or_default().push(&**it));
            by_name
        });
        let namesakes = by_name.get(file_name(&template)).into_iter().flatten();
        let files = namesakes.filter(|source| is_named(&source.path)).map(|source| &*source.text);
        files.chain([&*template]).flat_map(|text| UNESCAPED.captures_iter(text)).any(|found| {
            let printed = found.get(1).or(found.get(2)).map_or("", |part| part.as_str());
            printed.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == variable)
        })
    }

    pub(super) fn check_misuse(&mut self, path: &str, receiver: &Value<'a>, call: &Call<'a>) {
        for misuse in self.rules.misuses.matching(path) {
            if self.applies(&misuse.when, &misuse.unless, receiver, call) {
                self.report(misuse.class, self.place(call.span), misuse.message.clone(), None, false);
            }
        }
        if last_part(path) == "set_cookie" {
            self.check_named("cookie", &call.at(1));
        }
    }

    fn applies(
        &mut self,
        when: &[Condition],
        unless: &[Condition],
        receiver: &Value<'a>,
        call: &Call<'a>,
    ) -> bool {
        when.iter().all(|it| self.holds(it, receiver, call))
            && !unless.iter().any(|it| self.holds(it, receiver, call))
    }

    fn holds(&mut self, condition: &Condition, receiver: &Value<'a>, call: &Call<'a>) -> bool {
        let (pattern, source) = (&condition.matches, self.source());
        if !condition.argument.is_empty() {
            let values = call.select(&condition.argument, receiver);
            let matches = |value: Value<'a>| match value.kind {
                Kind::Unknown if !value.taint.is_clean() => pattern.is_match("untrusted"),
                kind => pattern.is_match(&self.spell(&kind)),
            };
            return values.iter().flat_map(|value| value.choices()).any(matches);
        }
        match condition.of {
            Subject::Line => pattern.is_match(shortened(source.quote(call.span), MAX_QUOTE_BYTES)),
            Subject::Receiver => call.receiver.is_some_and(|it| pattern.is_match(it.span.of(&source.text))),
            Subject::Function => self.frame.function.is_some_and(|function| pattern.is_match(function.name)),
            Subject::Body => {
                self.frame.function.is_some_and(|function| pattern.is_match(function.span.of(&source.text)))
            }
            Subject::File => {
                let key = (self.frame.module, std::ptr::from_ref(condition).cast());
                *self.file_matches.entry(key).or_insert_with(|| pattern.is_match(&source.text))
            }
        }
    }

    /// A value as a rule's pattern sees it.
    fn spell(&self, kind: &Kind<'a>) -> String {
        match (kind, kind.as_test()) {
            (Kind::Str(text) | Kind::Text(text) | Kind::Library { path: text, .. }, _) => text.to_string(),
            (Kind::Int(number), _) => number.to_string(),
            (Kind::None, _) => "None".into(),
            (_, Some(test)) if test.no.is_none() => "True".into(),
            (_, Some(test)) if test.yes.is_none() => "False".into(),
            (&Kind::Object(id), _) => {
                self.foreign_base(id, "").map_or("object".into(), |base| self.spell(&base.kind))
            }
            _ => "unknown".into(),
        }
    }

    /// Reports a predictable number that is given the name of something secret.
    pub(super) fn check_named(&mut self, name: &str, value: &Value<'a>) {
        for flow in value.taint.flows().iter().filter(|flow| flow.harms & bit(Class::WeakRandom) != 0) {
            if UNGUESSABLE.is_match(name) {
                let message = format!("{} becomes `{name}`", origin_name(flow.origin));
                self.report(Class::WeakRandom, flow.hops()[0].place, message, Some(flow), false);
            }
        }
    }

    pub(super) fn check_returned(&mut self, value: &Value<'a>, span: Span) {
        self.check_named(self.frame.function.map_or("", |function| function.name), value);
        if self.frame.serves_html {
            // `return body, status` is a page too, but headers may say otherwise.
            let pair = self.items(value).filter(|items| items.len() == 2 && items[1].as_int().is_some());
            let body = pair.as_ref().map_or(value, |items| &items[0]);
            if !body.kind.is_reference() {
                let taint = body.taint.map(|flow| flow.harms *= u32::from(!flow.structured));
                self.report_flow(Class::Xss, span, "the page", &taint, false);
            }
        }
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        // A function that the code base calls was judged with its real arguments.
        let stands = |report: &Report| {
            !report.is_from_caller() || report.root.is_some_and(|root| !self.called.contains(&root))
        };
        let finding = |(&(place, class), report): (&(Place, Class), &Report)| {
            let mut finding =
                Finding::new(class, self.modules[place.module].source, place.span, report.message.clone());
            if !report.is_traced() {
                finding.severity = Severity::Medium;
            }
            if let Some(flow) = &report.flow {
                finding.path =
                    flow.hops().into_iter().map(|trace| self.step(trace.place, Some(trace.hop))).collect();
                finding.path.extend((class != Class::WeakRandom).then(|| self.step(place, None)));
            }
            finding
        };
        let input = |class: Class, report: &Report| report.flow.as_ref().map(|flow| (class, flow.input));
        let major: HashSet<_> =
            self.reports.iter().filter(|(_, it)| !it.minor).map(|(key, it)| input(key.1, it)).collect();
        let matters = |class, report: &Report| {
            !report.minor || report.is_traced() && !major.contains(&input(class, report))
        };
        self.reports
            .iter()
            .filter(|(key, report)| stands(report) && matters(key.1, report))
            .map(finding)
            .collect()
    }

    fn step(&self, place: Place, hop: Option<Hop>) -> Step {
        let source = self.modules[place.module].source;
        let first_line = Span { end: place.span.start, ..place.span };
        let name = || self.code(place).lines().next().unwrap_or("");
        let note = match hop {
            Some(Hop::Source) => format!("source: {}", name()),
            Some(Hop::Assigned) => format!("assigned to {}", name()),
            Some(Hop::Passed) => format!("passed as {}", name()),
            Some(Hop::Returned) => "returned".into(),
            None => "sink".into(),
        };
        Step {
            file: source.path.clone(),
            line: source.line(place.span.start as usize),
            note,
            code: source.quote(first_line).into(),
        }
    }
}
