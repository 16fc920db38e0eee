//! The built-in rewrites. Each declines code that it cannot change without guessing.

use super::site::{Piece, Rewrite, Site, is_constant, literal, words};
use super::{commands, queries};
use crate::audit::finding::Class;
use crate::audit::python::{Expr, ExprKind, StmtKind};

pub fn for_class(class: Class, site: &Site) -> Vec<Rewrite> {
    let rewrites: &[fn(&Site) -> Option<Rewrite>] = match class {
        Class::Sql => &[queries::bind_parameters],
        Class::Command => &[commands::without_shell, commands::quoted],
        Class::Code => &[literal_eval],
        Class::Template => &[template_variables],
        Class::Deserialization => &[safe_yaml],
        Class::Path => &[contained_path],
        Class::Xss => &[escaped_html],
        Class::WeakRandom => &[system_random],
        Class::WeakHash => &[sha256],
        Class::Secret => &[|site| from_environment(site, false), |site| from_environment(site, true)],
        Class::Tls | Class::InsecureCookie | Class::Debug => &[flipped_flag],
        Class::Authentication => {
            &[|site| neighbours_check(site, &["admin", "login", "auth", "token", "jwt"])]
        }
        Class::Authorization => &[|site| neighbours_check(site, &["admin", "staff"])],
        _ => &[],
    };
    rewrites.iter().filter_map(|rewrite| rewrite(site)).collect()
}

fn literal_eval(site: &Site) -> Option<Rewrite> {
    let (callee @ Expr { kind: ExprKind::Name("eval"), .. }, [_]) = site.call()? else { return None };
    let mut edits = Vec::new();
    let function = site.qualified("ast", "literal_eval", &mut edits);
    edits.push(site.replace(callee, function));
    Some(Rewrite { rationale: "Parse a literal instead of running code", edits })
}

fn safe_yaml(site: &Site) -> Option<Rewrite> {
    let (callee, arguments) = site.call()?;
    let name = site.code(callee).strip_prefix("yaml.")?;
    let stream = arguments.first().filter(|it| it.name.is_none())?;
    let call = format!(
        "yaml.safe_load{}({})",
        if name.ends_with("_all") { "_all" } else { "" },
        site.code(&stream.value)
    );
    Some(Rewrite { rationale: "Load only plain data", edits: vec![site.edit(site.span.range(), call)] })
}

fn template_variables(site: &Site) -> Option<Rewrite> {
    let (callee, arguments) =
        site.call().filter(|(callee, _)| callee.label() == Some("render_template_string"))?;
    let source = site.movable_definition(&arguments.first()?.value)?;
    let (mut template, mut variables) = (String::new(), Vec::<String>::new());
    for piece in site.pieces(source)? {
        match piece {
            Piece::Text(text) => template += &text,
            Piece::Code(code) if is_markup(site, code) || template.rfind('{') > template.rfind('}') => {
                return None;
            }
            Piece::Code(code) => {
                let is_free = |name: &str| {
                    arguments.iter().all(|it| it.name != Some(name)) && name != site.code(callee)
                };
                let own = if let ExprKind::Name(name) = code.kind {
                    Some(name).filter(|name| is_free(name))
                } else {
                    None
                };
                let name = own.map_or_else(|| format!("value{}", variables.len() + 1), str::to_owned);
                template += &format!("{{{{ {name} }}}}");
                variables
                    .extend(Some(format!("{name}={}", site.code(code))).filter(|it| !variables.contains(it)));
            }
        }
    }
    let edits = vec![site.replace(source, literal(&template)), site.add_arguments(&variables.join(", "))?];
    Some(Rewrite { rationale: "Pass the data as template variables", edits })
}

/// Whether a part of a page is HTML of the code's own, which must not be escaped.
fn is_markup(site: &Site, part: &Expr) -> bool {
    let code = site.code(part);
    is_constant(code) || code.contains("escape") || site.is_built_with(part, "<>")
}

fn escaped_html(site: &Site) -> Option<Rewrite> {
    let page = match (&site.statement.kind, site.call()) {
        (_, Some((_, arguments))) => &arguments.first()?.value,
        (StmtKind::Return(Some(Expr { kind: ExprKind::List(items), .. })), _) => items.first()?,
        (StmtKind::Return(value), _) => value.as_ref()?,
        _ => return None,
    };
    let page = site.definition(page);
    // Escaping for HTML protects nothing inside a script.
    let holes = site.holes(page).filter(|_| !site.code(page).contains("<script"))?;
    let mut edits = Vec::new();
    let function = site.qualified("html", "escape", &mut edits);
    let imports = edits.len();
    for hole in holes.into_iter().filter(|hole| !is_markup(site, hole)) {
        edits.push(site.replace(hole, format!("{function}({})", site.joined(&[Piece::Code(hole)]))));
    }
    (edits.len() > imports).then_some(Rewrite { rationale: "Escape the data for HTML", edits })
}

fn contained_path(site: &Site) -> Option<Rewrite> {
    let (callee, arguments) = site.call()?;
    let receiver = if let ExprKind::Attribute(receiver, _) = &callee.kind { Some(&**receiver) } else { None };
    let mut candidates = arguments.iter().map(|it| &it.value).chain(receiver);
    let (path, folder) = candidates.find_map(|path| Some((path, folder_of(site, site.definition(path))?)))?;
    // The check goes before the statement, so the call must be made there first, and in any case.
    let nesting = site.nesting()?;
    let is_first = match &site.statement.kind {
        StmtKind::With { items, .. } => items[0].0.span.contains(site.span),
        kind => matches!(kind, StmtKind::Expr(_) | StmtKind::Assign { .. } | StmtKind::Return(_)),
    };
    let may_skip = |it: &&Expr| {
        matches!(
            it.kind,
            ExprKind::Comprehension(_) | ExprKind::Conditional(_) | ExprKind::Binary("and" | "or", _)
        )
    };
    if !is_first || nesting.iter().any(may_skip) || words(site.code(path)).any(|word| word == "await") {
        return None;
    }
    let mut edits = Vec::new();
    let class = match site.imports("pathlib", "Path") {
        true => "Path".into(),
        false => site.qualified("pathlib", "Path", &mut edits),
    };
    let test =
        format!("if not {class}({}).resolve().is_relative_to({class}({folder}).resolve()):", site.code(path));
    let refusal = "\traise PermissionError(\"the path leads outside its folder\")";
    edits.push(site.insert_lines(site.statement.span.start, &[&test, refusal])?);
    Some(Rewrite { rationale: "Refuse a path that leads outside its folder", edits })
}

/// Python for the folder under which a path is built.
fn folder_of<'t>(site: &Site<'t>, path: &'t Expr<'t>) -> Option<String> {
    match &path.kind {
        ExprKind::Call(callee, parts) if site.code(callee).ends_with("path.join") && parts.len() > 1 => {
            let fixed = parts[1..parts.len() - 1].iter().take_while(|it| it.value.literal().is_some());
            Some(
                [&parts[0]]
                    .into_iter()
                    .chain(fixed)
                    .map(|it| site.code(&it.value))
                    .collect::<Vec<_>>()
                    .join(", "),
            )
        }
        ExprKind::Binary("/", sides) if matches!(&sides[0].kind, ExprKind::Binary("/", inner) if inner[1].literal().is_none()) => {
            folder_of(site, &sides[0])
        }
        ExprKind::Binary("/", sides) => Some(site.code(&sides[0]).into()),
        _ => match &site.pieces(path)?[..] {
            [Piece::Text(folder), Piece::Code(_), ..] if folder.len() > 1 && folder.ends_with('/') => {
                Some(literal(folder))
            }
            [Piece::Code(folder), Piece::Text(slash), Piece::Code(_), ..] if slash == "/" => {
                Some(site.code(folder).into())
            }
            _ => None,
        },
    }
}

fn system_random(site: &Site) -> Option<Rewrite> {
    let (callee, _) = site.call()?;
    let ExprKind::Attribute(module, name) = &callee.kind else { return None };
    // NumPy's `random` has no such generator.
    if site.code(module) != "random" || site.outline.taken.contains("random") {
        return None;
    }
    let edits = vec![site.replace(callee, format!("random.SystemRandom().{name}"))];
    Some(Rewrite { rationale: "Draw from the operating system's generator", edits })
}

fn sha256(site: &Site) -> Option<Rewrite> {
    let (callee, _) =
        site.call().filter(|(callee, _)| matches!(site.code(callee), "hashlib.md5" | "hashlib.sha1"))?;
    // Stored password hashes need a migration and a slow hash, not another fast one.
    let scope = site.function.map_or(site.statement.span, |function| function.span);
    let has_passwords = site.outline.search(Some(scope), "passwords", || {
        let code = scope.of(&site.source.text).to_lowercase();
        code.contains("passw") || code.contains("pwd")
    });
    let edits = vec![site.replace(callee, "hashlib.sha256")];
    (!has_passwords).then_some(Rewrite { rationale: "Use SHA-256; digests made before will differ", edits })
}

fn from_environment(site: &Site, or_random: bool) -> Option<Rewrite> {
    let StmtKind::Assign { targets, value: Some(value), .. } = &site.statement.kind else { return None };
    let name = match &value.kind {
        ExprKind::Call(callee, arguments) if matches!(site.code(callee), "os.getenv" | "os.environ.get") => {
            arguments.first()?.value.literal()?.to_owned()
        }
        // Not a credential inside a longer text.
        ExprKind::Str(text)
            if !site.is_bytes(value)
                && (value.span == site.span || site.span.of(&site.source.text) == text.trim()) =>
        {
            targets[0].label()?.to_uppercase()
        }
        _ => return None,
    };
    // Every shell sets `PWD`. And what a passing key encrypts would be lost.
    if words(&name).count() != 1
        || name == "PWD"
        || or_random && ["CRYPT", "AES", "MASTER", "PRIVATE"].iter().any(|word| name.contains(word))
    {
        return None;
    }
    let mut edits = Vec::new();
    let environment = site.qualified("os", "environ", &mut edits);
    let (code, rationale) = if or_random {
        let random = site.qualified("secrets", "token_hex", &mut edits);
        (
            format!("{environment}.get(\"{name}\") or {random}(32)"),
            "Read the secret from the environment, or else make a random one",
        )
    } else {
        (format!("{environment}[\"{name}\"]"), "Read the secret from the environment")
    };
    edits.push(site.replace(value, code));
    Some(Rewrite { rationale, edits })
}

fn flipped_flag(site: &Site) -> Option<Rewrite> {
    let edit = site.call()?.1.iter().find_map(|argument| match (argument.name?, &argument.value.kind) {
        ("verify" | "verify_ssl" | "ssl" | "secure", ExprKind::Bool(false)) => {
            Some(site.replace(&argument.value, "True"))
        }
        ("debug", ExprKind::Bool(true)) => Some(site.replace(&argument.value, "False")),
        _ => None,
    });
    Some(Rewrite { rationale: "Use the safe setting", edits: vec![edit?] })
}

/// Adds the decorator that guards earlier routes of the file. `kinds` are the words to look for, the strictest first.
fn neighbours_check(site: &Site, kinds: &[&str]) -> Option<Rewrite> {
    let function = site.function.filter(|function| !function.decorators.is_empty())?;
    let used = || site.outline.guards.iter().filter(|(_, end)| *end < function.span.start).map(|it| it.0);
    let is_administrative = function.span.of(&site.source.text).contains("admin");
    let mut kinds = kinds.iter().filter(|&&kind| is_administrative || kind != "admin");
    let is_strict = |code: &str| !["no_", "not_", "optional", "exempt"].iter().any(|it| code.contains(it));
    let check = kinds.find_map(|kind| used().find(|code| code.contains(kind) && is_strict(code)))?;
    let edits = vec![site.insert_lines(function.header.start, &[&format!("@{check}")])?];
    Some(Rewrite { rationale: "Guard the route as its neighbours are", edits })
}
