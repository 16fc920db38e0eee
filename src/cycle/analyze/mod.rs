use super::{Context, Outcome};

pub async fn run(_: &Context) -> anyhow::Result<Outcome> {
    anyhow::bail!("not written yet")
}
