use super::{Context, Outcome};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Options {}

pub async fn run(_: &Context, _: &Options) -> anyhow::Result<Outcome> {
    anyhow::bail!("not written yet")
}
