//! The committed components match their sources, and do what their manifests say.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use redan::registry::{self, Purpose};
use sha2::{Digest, Sha256};

use crate::support::Scratch;

#[test]
fn every_component_was_built_from_the_present_sources() {
    let layers = Path::new(env!("CARGO_MANIFEST_DIR")).join("layers");
    let folders = fs::read_dir(&layers).unwrap().map(|entry| entry.unwrap().path());
    let names: Vec<_> = folders.filter(|folder| folder.join("layer.yaml").exists()).collect();
    assert!(names.len() >= 5);
    for name in names.iter().map(|folder| folder.file_name().unwrap().to_str().unwrap()) {
        let record = fs::read_to_string(layers.join(format!("dist/{name}.sha256"))).unwrap();
        let recorded: BTreeMap<_, _> = record
            .lines()
            .map(|line| line.split_once("  ").unwrap())
            .map(|(hash, path)| (path.to_owned(), hash.to_owned()))
            .collect();

        let mut present = BTreeMap::new();
        for source in recorded.keys().map(|path| path.split('/').next().unwrap()).chain([name]) {
            for file in ignore::Walk::new(layers.join(source)).map(|entry| entry.unwrap().into_path()) {
                if file.is_file() && !file.ends_with("layer.yaml") {
                    let path = file.strip_prefix(&layers).unwrap().to_str().unwrap().to_owned();
                    present.insert(path, hex::encode(Sha256::digest(fs::read(&file).unwrap())));
                }
            }
        }
        assert_eq!(present, recorded, "run layers/build {name}");
    }
}

#[test]
fn the_built_in_layers_stand_in_priority_order_and_pass_their_examples() {
    let scratch = Scratch::new();
    let guard = registry::guard(&scratch.home(), Purpose::Live).unwrap();
    let names: Vec<_> = guard.stages().iter().map(|stage| stage.layer.name()).collect();
    assert_eq!(
        names,
        ["input-validator", "context-isolator", "tool-sandbox", "rate-limiter", "output-filter"]
    );
    for stage in guard.stages() {
        assert_eq!(stage.layer.check_examples(guard.runtime()), Ok(()), "{}", stage.layer.name());
    }
}

#[test]
fn a_damaged_compile_cache_is_rebuilt() {
    let scratch = Scratch::new();
    let cache = scratch.path().join("cache");
    fs::remove_file(&cache).unwrap();
    let off = ["input-validator", "tool-sandbox", "output-filter", "context-isolator"]
        .map(|name| format!("{name}: {{enabled: false}}"));
    scratch.write("config/default.yaml", format!("layers: {{{}}}", off.join(", ")));
    scratch.run_with_input(&["scan"], "hello").exits(0);

    let file = fs::read_dir(cache).unwrap().next().unwrap().unwrap().path();
    let sound = fs::read(&file).unwrap();
    let mut damaged = sound.clone();
    damaged[sound.len() / 4..sound.len() / 2].fill(0xcc);
    fs::write(&file, damaged).unwrap();
    scratch.run_with_input(&["scan"], "hello").exits(0);
    assert!(fs::read(&file).unwrap() == sound);
}
