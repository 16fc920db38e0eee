use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::json;

use super::output::table;
use super::{App, Exit};
use crate::config::collect::Sources;
use crate::config::victims::Victims;
use crate::config::{self, Config};

/// Never replaces a file of settings. The schemas are Redan's own, and are brought up to date.
pub fn run(app: &App) -> Result<Exit> {
    let (folder, schemas) = (app.home.folder("config")?, app.home.folder("config/schema")?);
    // Every file may be partial, so no key is required.
    let partial = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("required")));
    let generator = || SchemaSettings::draft07().with_transform(partial.clone()).into_generator();
    let mut files = Vec::new();
    for (file, schema) in [
        (config::SETTINGS, generator().into_root_schema_for::<Config>()),
        (config::SOURCES, generator().into_root_schema_for::<Sources>()),
        (config::VICTIMS, generator().into_root_schema_for::<Victims>()),
    ] {
        let schema_name = file.name.replace(".yaml", ".json");
        fs::write(schemas.join(&schema_name), serde_json::to_string_pretty(&schema)?)?;

        let path = folder.join(file.name);
        let text = format!("# yaml-language-server: $schema=schema/{schema_name}\n{}", file.defaults);
        let outcome = match File::create_new(&path).and_then(|mut new| new.write_all(text.as_bytes())) {
            Ok(()) => "written",
            Err(error) if error.kind() == ErrorKind::AlreadyExists => "kept",
            Err(error) => return Err(error).with_context(|| format!("writing {}", path.display())),
        };
        files.push((outcome, path));
    }
    let document: Vec<_> =
        files.iter().map(|(outcome, path)| json!({"path": path, "outcome": outcome})).collect();
    let rows = files.iter().map(|(outcome, path)| [outcome.to_string(), path.display().to_string()]);
    app.show(&document, || table(["", ""], rows))?;
    Ok(Exit::Done)
}
