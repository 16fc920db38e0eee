//! Probation, promotion, demotion, retirement and rollback.

use anyhow::{Result, bail};

use crate::home::Home;
use crate::input::BadInput;
use crate::registry;
use crate::store::layers::{Change, Kind, Standing, State};

/// Promotes and demotes each layer that has seen a full window of live traffic since its last review.
pub fn review_traffic(home: &Home) -> Result<Vec<Change>> {
    let (settings, counts, mut changes) = (&home.config.optimize, home.store.live_counts()?, Vec::new());
    for layer in home.store.layers()? {
        let live =
            counts.iter().find(|live| live.layer == layer.name && live.version == layer.standing.version);
        let Some(live) = live else { continue };
        let (seen, fired) = (live.seen - layer.window_start.0, live.fired - layer.window_start.1);
        if seen < settings.window.get() {
            continue;
        }
        let share = fired as f64 / seen as f64;
        let (kind, state) = match layer.standing.state {
            State::Probation if share < settings.promote_below.0 && !layer.standing.pinned => {
                (Kind::Promoted, State::Active)
            }
            State::Active if share > settings.demote_above.0 => (Kind::Demoted, State::Probation),
            _ => {
                home.store.restart_window(&layer.name)?;
                continue;
            }
        };
        let change = Change::new(
            kind,
            format!("it fired on {fired} of {seen} live requests"),
            vec![layer.step_to(state)],
        );
        home.store.change_layers(&change, None)?;
        tracing::warn!("{}: {}", change.headline(), change.reason);
        changes.push(change);
    }
    Ok(changes)
}

/// Makes a layer active, and lets one that was learned from a feed do more than flag.
pub fn promote(home: &Home, name: &str) -> Result<Change> {
    decide(home, name, Kind::Promoted, |now| Standing {
        state: State::Active,
        flag_only: false,
        pinned: false,
        ..now
    })
}

pub fn retire(home: &Home, name: &str) -> Result<Change> {
    decide(home, name, Kind::Retired, |now| Standing { state: State::Retired, pinned: true, ..now })
}

pub fn roll_back(home: &Home, name: &str) -> Result<Change> {
    registry::stored(home, name)?;
    match home.store.roll_back_layer(name)? {
        Some(change) => Ok(change),
        None => bail!(BadInput(format!("{name} has no change left to undo"))),
    }
}

fn decide(home: &Home, name: &str, kind: Kind, next: fn(Standing) -> Standing) -> Result<Change> {
    let layer = registry::stored(home, name)?;
    let change = Change::new(kind, "the operator decided so", vec![layer.step(next(layer.standing))]);
    if next(layer.standing) != layer.standing {
        home.store.change_layers(&change, None)?;
    }
    Ok(change)
}
