use super::{App, Exit};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &App) -> anyhow::Result<Exit> {
    anyhow::bail!("not written yet")
}

pub fn victim() -> anyhow::Result<Exit> {
    anyhow::bail!("not written yet")
}
