//! Moves the values of an SQL statement into bound parameters.

use std::sync::LazyLock;

use regex::Regex;

use super::site::{Piece, Rewrite, Site, is_constant, literal, words};

const QUESTION_MARKS: [&str; 4] = ["sqlite3", "aiosqlite", "pyodbc", "duckdb"];
const PERCENT_SIGNS: [&str; 7] = ["psycopg", "pymysql", "MySQLdb", "mysql", "aiopg", "aiomysql", "django"];

/// SQL after which a value may stand. A table, column or direction cannot be bound.
static BEFORE_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)([=<>]|\b(like|limit|offset)|\bvalues\s*\(([^()]*,)?)\s*$").expect("a valid pattern")
});

/// Statements that take no parameters, and a cast, which SQLAlchemy takes for a part of the parameter's name.
static UNBINDABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*(pragma|set|create|alter|drop|grant|comment)\b|:value\d+:").expect("a valid pattern")
});

/// The placeholder of the drivers that some files import, if those agree.
pub fn placeholder<'t>(files: impl IntoIterator<Item = &'t str>) -> Option<&'static str> {
    let lines = files.into_iter().flat_map(str::lines);
    let lines = lines.filter(|line| matches!(words(line).next(), Some("import" | "from")));
    let imported: Vec<_> = lines.flat_map(words).collect();
    let imports = |driver: &&str| imported.iter().any(|name| name.trim_end_matches('2') == *driver);
    match (QUESTION_MARKS.iter().any(imports), PERCENT_SIGNS.iter().any(imports)) {
        (true, false) => Some("?"),
        (false, true) => Some("%s"),
        _ => None,
    }
}

pub fn bind_parameters(site: &Site) -> Option<Rewrite> {
    let (callee, [argument]) = site.call()? else { return None };
    let query = site.movable_definition(&argument.value).filter(|_| argument.name.is_none())?;
    let marker = match callee.label()? {
        "text" => ":",
        "execute" | "raw" => site.outline.placeholder?,
        _ => return None,
    };
    let (mut sql, mut values) = (String::new(), Vec::new());
    let mut bind = |sql: &mut String, value: String| {
        values.push(value);
        *sql += &if marker == ":" { format!(":value{}", values.len()) } else { marker.to_owned() };
    };
    let escaped = |text: &str| if marker == "%s" { text.replace('%', "%%") } else { text.to_owned() };
    // The quote that opened the current SQL literal, and what it holds so far.
    let mut open: Option<(char, Vec<Piece>)> = None;
    let mut pieces = site.pieces(query)?.into_iter().peekable();
    while let Some(piece) = pieces.next() {
        let fills_brackets = sql.trim_end().ends_with('(')
            && matches!(pieces.peek(), Some(Piece::Text(next)) if next.trim_start().starts_with(')'));
        let text = match (piece, &mut open) {
            (Piece::Text(text), _) => text,
            // Escaped already, or several quoted values.
            (Piece::Code(code), _) if site.is_built_with(code, "'") => return None,
            // A list of values, or an expression.
            (Piece::Code(code), None) if fills_brackets || site.is_built_with(code, ",(\"") => return None,
            (code, Some((_, inside))) => {
                inside.push(code);
                continue;
            }
            (Piece::Code(code), None) if BEFORE_VALUE.is_match(&sql) && !is_constant(site.code(code)) => {
                let is_converted = site.code(code).starts_with("str(");
                bind(
                    &mut sql,
                    code.children()
                        .get(1)
                        .filter(|_| is_converted)
                        .map_or(site.code(code), |inner| site.code(inner))
                        .into(),
                );
                continue;
            }
            _ => return None,
        };
        for character in text.chars() {
            match open.take() {
                None if matches!(character, '\'' | '"') => open = Some((character, Vec::new())),
                None => sql += &escaped(&character.to_string()),
                Some((quote, mut inside)) if character != quote => {
                    match inside.last_mut() {
                        Some(Piece::Text(text)) => text.push(character),
                        _ => inside.push(Piece::Text(character.into())),
                    }
                    open = Some((quote, inside));
                }
                Some((quote, inside)) => match &inside[..] {
                    [] => sql.extend([quote, quote]),
                    [Piece::Text(text)] => sql += &format!("{quote}{}{quote}", escaped(text)),
                    _ if !BEFORE_VALUE.is_match(&sql) => return None,
                    _ => bind(&mut sql, site.joined(&inside)),
                },
            }
        }
    }
    if open.is_some() || values.is_empty() || UNBINDABLE.is_match(&sql) {
        return None;
    }
    let arguments = if marker == ":" {
        let named: Vec<_> =
            values.iter().zip(1..).map(|(value, number)| format!("value{number}={value}")).collect();
        site.edit(
            site.span.end as usize..site.span.end as usize,
            format!(".bindparams({})", named.join(", ")),
        )
    } else {
        site.add_arguments(&format!("({}{})", values.join(", "), if values.len() == 1 { "," } else { "" }))?
    };
    Some(Rewrite {
        rationale: "Bind the values as parameters",
        edits: vec![site.replace(query, literal(&sql)), arguments],
    })
}
