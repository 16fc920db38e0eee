#[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Victims {}

impl Victims {
    pub fn declared(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }
}
