//! Routes that lack a check of who is asking.
//!
//! No code says which routes ought to be public, so only clear cases are reported: a route that is
//! administrative by its name, or one that lacks what the application's other routes have.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::{Class, Finding};
use super::python::Expr;
use super::taint::{Module, Route};

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {
        $($(#[$doc])* static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&concat!("(?i)", $pattern).replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]")).expect("a valid pattern"));)*
    };
}

patterns! {
    /// Any sign that the code asks who the caller is.
    IDENTITY = r"_required|requires?_|required\b|login_?required|auth(?:[^o]|oriz|oris|$)|current_?(active_)?user|request\.user|\bg\.\w*user|session(\[|\.get\(\s*['\x22])|get_session|\bin session|token|jwt|api[_-]?key|permission|\b40[13]\b|forbidden|is_admin|is_staff|superuser|staff_member|passes_test|logged_?in|cookies|signature|security|credentials|protected|\b\w*user(dep)?\s*[:=]\s*(depends|annotated)";
    ROLE = r"is_?admin|admin_|_admin|adminuser|role|is_staff|staff_|superuser|permission|privilege|scope|group|passes_test|\b403\b|forbidden|\.admin\b|['\x22]admin['\x22]";
    /// A check that covers a whole application or router.
    GLOBAL = r"(?m)^.*(before_(app_)?request|\.middleware\b|add_middleware\(\s*\w*(auth|key|token)|def dispatch|(APIRouter|FastAPI|include_router)\([^)]*dependencies|LoginRequiredMiddleware|DEFAULT_PERMISSION_CLASSES)";
    REFUSAL = r"\b40[13]\b|unauthori|forbidden|redirect|dependencies|add_middleware|LoginRequiredMiddleware|DEFAULT_PERMISSION";
    ADMINISTRATIVE = r"(\b|_)(admin|debug|internal|manage(ment)?|superuser)(\b|_)";
    PUBLIC = r"log_?(in|out)|sign_?(in|up|out)|regist|forgot|reset|health|public|webhook|callback|static|confirm|verify";
    DESTRUCTIVE = r"(\b|_)(delete|remove|drop|purge|promote|transfer|shutdown)(\b|_)|(change|update|set)_?(password|role|email)";
    /// Code that does more than show a fixed page.
    ACTS = r"execute|query|objects\.|\bdb\b|\.delete|\.remove|\.pop\(|\bdel\b|subprocess|os\.|open\(|environ|config|users";
    /// Code that knows which user is asking.
    OWNER = r"current_?user|request\.user|\bg\.\w*user|session(\[|\.get\(\s*['\x22])|identity|owner|claims|payload|\b403\b|forbidden|permission|\buser\.id";
    LOOKUP = r"\.(get|get_or_404|filter|filter_by|find_one|execute|delete)\(|get_object_or_404\(";
    TWO_BLANK_LINES = r"\n\r?\n\r?\n";
    LOGIN_DECORATOR = r"@[\w.]*(login|auth|token|jwt)\w*|Depends\(\w*(user|auth|token)";
}

struct Facts<'a> {
    route: &'a Route<'a>,
    /// Its URL and its name.
    title: String,
    /// Its decorators and parameters, without its URL and name.
    head: String,
    body: String,
    /// All of those, with its wiring and its callees.
    everything: String,
}

fn without_comments(code: &str) -> String {
    let code: String = code.split("\"\"\"").step_by(2).collect();
    code.lines()
        .map(|line| line.split_once('#').map_or(line, |(code, _)| code))
        .collect::<Vec<_>>()
        .join("\n")
}

impl<'a> Facts<'a> {
    fn new(route: &'a Route<'a>) -> Self {
        let (function, text) = (route.function, &route.source.text);
        let pattern = route.pattern.as_deref().unwrap_or("");
        let body_start = function.body.first().map_or(function.span.end, |first| first.span.start) as usize;
        let anonymous = |code: &str| {
            let code = without_comments(code).replace(function.name, "");
            // `@admin_bp.route` and `@auth.get` name a router, not a check.
            let routers = function
                .decorators
                .iter()
                .map(|it| it.span.of(text))
                .filter(|it| !pattern.is_empty() && it.contains(pattern));
            let code = routers
                .filter_map(|it| it.split_once('.'))
                .fold(code, |code, (router, _)| code.replace(&format!("@{router}."), "@."));
            if pattern.len() > 1 { code.replace(pattern, "") } else { code }
        };
        let head = anonymous(&text[function.span.start as usize..body_start]);
        let body = without_comments(&text[body_start..function.span.end as usize]);
        let callees = route.callees.iter().map(|code| without_comments(code));
        let everything = [head.clone(), body.clone(), anonymous(&route.wiring)]
            .into_iter()
            .chain(callees)
            .collect::<Vec<_>>()
            .join("\n");
        Facts { route, title: format!("{pattern} {}", function.name), head, body, everything }
    }

    /// The parameter by which the route picks a record.
    fn record_id(&self) -> Option<&str> {
        let names = self.route.function.parameters.iter().map(|parameter| parameter.name);
        let mut ids = names.filter(|name| matches!(*name, "id" | "pk") || name.ends_with("_id"));
        ids.find(|name| self.body.contains(name) && LOOKUP.is_match(&self.everything))
    }
}

pub fn find(modules: &[Module], routes: &[Route]) -> Vec<Finding> {
    if routes.is_empty() || modules.iter().any(|module| guards_everything(&module.source.text)) {
        return Vec::new();
    }
    let all: Vec<_> = routes.iter().map(Facts::new).collect();
    let has_logins = all.iter().any(|it| IDENTITY.is_match(&it.everything) && !PUBLIC.is_match(&it.title));
    let mut findings = Vec::new();
    for file in all.chunk_by(|a, b| a.route.source.path == b.route.source.path) {
        let has_owners = file.iter().any(|it| it.record_id().is_some() && OWNER.is_match(&it.body));
        for it in file.iter().filter(|it| !PUBLIC.is_match(&it.title)) {
            let is_administrative = ADMINISTRATIVE.is_match(&it.title);
            let is_destructive = DESTRUCTIVE.is_match(&it.title) || DESTRUCTIVE.is_match(&it.head);
            let (class, problem) = if !IDENTITY.is_match(&it.everything) {
                let is_wired = it.route.pattern.is_some() || it.route.wiring.is_empty();
                let is_sensitive = is_administrative || is_destructive && has_logins;
                if !is_wired
                    || !is_sensitive
                    || !ACTS.is_match(&it.everything)
                    || it.route.function.decorators.iter().any(may_check)
                {
                    continue;
                }
                (Class::Authentication, "never asks who is calling".to_owned())
            } else if !LOGIN_DECORATOR.is_match(&it.head) || ROLE.is_match(&it.everything) {
                continue;
            } else if is_administrative {
                (Class::Authorization, "checks for a login but not for a role".to_owned())
            } else if let Some(id) = it.record_id().filter(|_| has_owners && !OWNER.is_match(&it.body)) {
                (
                    Class::Ownership,
                    format!(
                        "takes `{id}` from the caller and, unlike its neighbours, never asks whose it is"
                    ),
                )
            } else {
                continue;
            };
            let function = it.route.function;
            findings.push(Finding::new(
                class,
                it.route.source,
                function.header,
                format!("`{}` {problem}", function.name),
            ));
        }
    }
    findings
}

/// Whether a decorator does more than routing, so that it may be a check under any name.
pub fn may_check(decorator: &Expr) -> bool {
    const NEUTRAL: [&str; 12] = [
        "route",
        "get",
        "post",
        "put",
        "patch",
        "delete",
        "api_view",
        "csrf_exempt",
        "exempt",
        "limit",
        "cross_origin",
        "template",
    ];
    decorator.label().is_none_or(|label| !NEUTRAL.contains(&label))
}

fn guards_everything(text: &str) -> bool {
    const HINTS: [&str; 5] = ["before_", "iddleware", "def dispatch", "dependencies", "DEFAULT_PERMISSION"];
    HINTS.iter().any(|hint| text.contains(hint))
        && GLOBAL.find_iter(text).any(|hook| {
            let block = TWO_BLANK_LINES.split(&text[hook.start()..]).next().unwrap_or("");
            REFUSAL.is_match(block) && IDENTITY.is_match(block)
        })
}
