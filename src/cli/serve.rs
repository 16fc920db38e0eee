use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::{App, Exit};
use crate::gateway::{Gateway, Overrides, termination};

const EXAMPLES: &str = "\
Examples:
  redan serve                                    Guard OpenAI and Anthropic
  redan serve --upstream http://127.0.0.1:11434  Guard Ollama

Then point the client here:
  OPENAI_BASE_URL=http://127.0.0.1:7878/v1  ANTHROPIC_BASE_URL=http://127.0.0.1:7878";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    let (mut hangups, termination) = (signal(SignalKind::hangup())?, termination()?);
    let gateway = Arc::new(Gateway::bind(&app.home, args.overrides)?);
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
