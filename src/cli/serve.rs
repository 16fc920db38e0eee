use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::{App, Exit};
pub use crate::gateway::Overrides as Args;
use crate::gateway::{Gateway, termination};

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    let (mut hangups, termination) = (signal(SignalKind::hangup())?, termination()?);
    let gateway = Arc::new(Gateway::bind(&app.home, args)?);
    app.show(&serde_json::json!({"listen": gateway.address()}), String::new)?;
    let refreshing = gateway.clone();
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            refreshing.refresh();
        }
    });
    gateway.run(termination).await;
    Ok(Exit::Done)
}
