use anyhow::Result;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::json;

use super::output::table;
use super::{App, Exit};
use crate::config::collect::Sources;
use crate::config::victims::Victims;
use crate::config::{self, Config};
use crate::home::{create_file, replace_file};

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
        replace_file(&schemas.join(&schema_name), serde_json::to_string_pretty(&schema)?)?;

        let path = folder.join(file.name);
        let text = format!("# yaml-language-server: $schema=schema/{schema_name}\n{}", file.defaults);
        files.push((if create_file(&path, text)? { "written" } else { "kept" }, path));
    }
    let document: Vec<_> =
        files.iter().map(|(outcome, path)| json!({"path": path, "outcome": outcome})).collect();
    let rows = files.iter().map(|(outcome, path)| [outcome.to_string(), path.display().to_string()]);
    app.show(&document, || table(["", ""], rows))?;
    Ok(Exit::Done)
}
