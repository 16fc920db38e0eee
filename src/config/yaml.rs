//! A user's YAML file laid over compiled-in defaults, with errors that name file, line and key.

use std::fmt::{self, Display};
use std::io::ErrorKind;
use std::path::Path;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use crate::input::{BadInput, read_text};

/// An error about one of these does not quote the value, since a failed reload is logged.
const SECRET_KEYS: [&str; 2] = ["guard.protect", "gateway.token"];

/// Reads `path`, if it exists, over `defaults`: a mapping overlays, and anything else replaces.
///
/// To check a value beyond its type, give it `#[serde(try_from = "...")]`: that error is placed too.
pub fn overlay<T: DeserializeOwned>(defaults: &str, path: &Path) -> Result<T, BadInput> {
    let mut value = parse(defaults).expect("the compiled-in defaults are YAML");
    merge(&mut value, parse_file(&text(path)?, path)?);
    typed(value, path)
}

/// The text of an optional file. One that may be there but cannot be read is an error, or else
/// the defaults would silently take its place.
pub fn text(path: &Path) -> Result<String, BadInput> {
    if !path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return read_text(path);
    }
    let misnamed = path.with_extension("yml");
    if misnamed.exists() {
        return Err(BadInput(format!("{} is not read; rename it to end in .yaml", misnamed.display())));
    }
    Ok(String::new())
}

/// Reads a file that has no defaults.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    typed(parse_file(&read_text(path)?, path)?, path)
}

/// An error about `key`, such as `sources[2].url`, with the line on which it stands in the file.
pub fn fault(path: &Path, key: &str, message: impl Display) -> BadInput {
    let line = read_text(path).ok().and_then(|text| line_of(&text, key)).unwrap_or(1);
    let key = if key == "." { String::new() } else { format!("{key}: ") };
    BadInput(format!("{}: line {line}: {key}{message}", path.display()))
}

fn parse(text: &str) -> Result<Value, serde_yaml::Error> {
    // YAML's own value type refuses a repeated key, which JSON's would let win.
    let mut value: serde_yaml::Value = serde_yaml::from_str(text)?;
    value.apply_merge()?;
    serde_json::to_value(value).map_err(de::Error::custom)
}

fn parse_file(text: &str, path: &Path) -> Result<Value, BadInput> {
    parse(text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        BadInput(format!("{}: line {line}: {error}{}", path.display(), likely_slip(text, line)))
    })
}

/// What the parser's words do not tell: slips of pasting and typing, on this line or the one before.
fn likely_slip(text: &str, line: usize) -> &'static str {
    let slip = |line: &str| match line.trim_start_matches(' ') {
        line if line.starts_with('\t') => Some("; indent with spaces, not tabs"),
        line if line.starts_with("```") => Some("; remove the Markdown fence"),
        line if line.contains('\u{a0}') => Some("; replace the no-break space with a plain one"),
        _ => None,
    };
    text.lines().take(line).skip(line.saturating_sub(2)).find_map(slip).unwrap_or_default()
}

fn typed<T: DeserializeOwned>(value: Value, path: &Path) -> Result<T, BadInput> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let (key, message) = (error.path().to_string(), error.inner().to_string());
        match message.rsplit_once(", expected ") {
            Some((_, expected)) if SECRET_KEYS.iter().any(|secret| key.split('[').next() == Some(secret)) => {
                let advice = if expected == "a string" { "; put it in quotes" } else { "" };
                fault(path, &key, format_args!("invalid type, expected {expected}{advice}"))
            }
            _ => fault(path, &key, message),
        }
    })
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        // A key with nothing under it is what remains when its entries are commented out.
        (Value::Object(_), Value::Null) => {}
        (Value::Array(list), Value::Null) => list.clear(),
        (base, over) => *base = over,
    }
}

/// The line of `key`, or of its nearest ancestor in the file.
fn line_of(text: &str, key: &str) -> Option<usize> {
    let steps: Vec<&str> = key.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
    (1..=steps.len()).rev().find_map(|depth| {
        let stop = Seek(&steps[..depth]).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
        stop.to_string().contains(ARRIVED).then_some(stop.location()?.line())
    })
}

const ARRIVED: &str = "the sought key";

/// Walks down a path and fails at its end, since the parser tells positions only in errors.
struct Seek<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.0.is_empty() { ARRIVED } else { "a mapping or a list" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(ARRIVED))?;
        while let Some(matches) = map.next_key_seed(SeekKey { name: step, is_last: rest.is_empty() })? {
            if matches {
                return map.next_value_seed(Seek(rest));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(ARRIVED))?;
        for _ in 0..step.parse::<usize>().map_err(de::Error::custom)? {
            list.next_element::<IgnoredAny>()?;
        }
        list.next_element_seed(Seek(rest)).map(drop)
    }
}

struct SeekKey<'a> {
    name: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for SeekKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekKey<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.name && self.is_last { Err(E::custom(ARRIVED)) } else { Ok(key == self.name) }
    }
}
