use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::output::table;
use super::{App, Exit};
use crate::audit;
use crate::cycle::implement::coder_lacks;
use crate::gauntlet::Library;
use crate::home::Home;
use crate::model::{Models, Role};
use crate::registry::{self, Purpose};
use crate::sandbox::Sandbox;

#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// `ok`; `absent`, for something that Redan can do without; or `broken`.
    result: &'static str,
    detail: String,
}

impl Check {
    fn needed(name: &'static str, outcome: Result<String>) -> Self {
        Self::of(name, outcome, "broken")
    }

    fn optional(name: &'static str, outcome: Result<String>) -> Self {
        Self::of(name, outcome, "absent")
    }

    fn of(name: &'static str, outcome: Result<String>, otherwise: &'static str) -> Self {
        match outcome {
            Ok(detail) => Self { name, result: "ok", detail },
            Err(error) => Self { name, result: otherwise, detail: format!("{error:#}") },
        }
    }
}

pub async fn run(app: &App) -> Result<Exit> {
    let home = &app.home;
    let mut checks = vec![
        Check::needed("settings", settings(home)),
        Check::needed("database", home.store.check().map(|()| "sound".into())),
        Check::needed("layers", layers(home)),
        Check::optional("docker", docker(home).await),
        Check::optional("coder", coder(home)),
    ];
    checks.extend(models(home).await?);
    let rows = checks.iter().map(|check| [check.name.into(), check.result.into(), check.detail.clone()]);
    app.show(&checks, || table(["", "", ""], rows))?;
    Ok(if checks.iter().any(|check| check.result == "broken") { Exit::Negative } else { Exit::Done })
}

/// Opening the home has checked the other files.
fn settings(home: &Home) -> Result<String> {
    Library::load(home)?;
    audit::check_settings(home)?;
    Ok(format!("valid, in {}", home.config_folder().display()))
}

fn layers(home: &Home) -> Result<String> {
    Ok(format!("{} load", registry::guard(home, Purpose::Live)?.stages().len()))
}

async fn docker(home: &Home) -> Result<String> {
    let connected = Sandbox::connect(home.path()).await;
    connected
        .map(|_| "the engine answers".into())
        .map_err(|error| anyhow!("victims run as child processes: {error}"))
}

fn coder(home: &Home) -> Result<String> {
    let lacks = coder_lacks(home);
    ensure!(lacks.is_empty(), "the learner works alone: {}", lacks.join("; "));
    Ok("ready, for when `implement.implementers` names it".into())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greeting {
    #[expect(dead_code, reason = "any reply of the right shape will do")]
    word: String,
}

/// Asks each configured model for one word.
async fn models(home: &Home) -> Result<Vec<Check>> {
    let models = Models::new(home)?;
    let mut checks = Vec::new();
    for role in Role::ALL {
        match models.clients(role) {
            Err(error) => checks.push(Check::needed("model", Err(error))),
            Ok(clients) => {
                for client in clients {
                    let who = format!("{} ({})", client.name(), role.as_str());
                    let reply = client.json::<Greeting>("Answer in one word.", "Say hello.").await;
                    let outcome =
                        reply.map(|_| format!("{who} answers")).map_err(|error| anyhow!("{who}: {error}"));
                    checks.push(Check::needed("model", outcome));
                }
            }
        }
    }
    if checks.is_empty() {
        checks.push(Check::optional(
            "model",
            Err(anyhow!("none is named under `models`; the cycle needs none")),
        ));
    }
    Ok(checks)
}
