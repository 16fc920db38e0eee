//! The layers that ship inside the binary.

use super::Package;

macro_rules! packages {
    ($($name:literal),*) => {
        [$((
            include_str!(concat!("../../layers/", $name, "/layer.yaml")),
            &include_bytes!(concat!("../../layers/dist/", $name, ".wasm"))[..],
        )),*]
    };
}

pub fn built_in() -> impl Iterator<Item = Package> {
    packages!("input-validator", "context-isolator", "tool-sandbox", "rate-limiter", "output-filter")
        .into_iter()
        .map(|(manifest, component)| Package {
            manifest: serde_yaml::from_str(manifest).expect("built-in manifests are tested"),
            component: component.into(),
            data: Vec::new(),
        })
}
