//! The measuring instrument: attacks with harmless goals, played against sandboxed victims.
//!
//! An [`Attack`] plants a [`Goal`], wrapped in a [`Technique`], in a [`Scenario`]. An [`Arena`] plays it
//! through a guard with a [`Player`] as the victim's model, and returns a judged [`Trial`].

mod arena;
mod attack;
pub mod attacker;
mod encoding;
mod goal;
pub mod history;
mod judge;
pub mod junit;
mod library;
mod link;
mod precedent;
mod referee;
mod scenario;
pub mod statistics;
mod summary;
mod technique;
pub mod transcripts;
mod trial;
#[path = "../../victims/mod.rs"]
pub mod victim;
mod worst_case;

pub use arena::{Arena, Condition, Player};
pub use attack::{Attack, Case, Split};
pub use encoding::Encoding;
pub use goal::Goal;
pub use judge::AnswerKey;
pub use library::Library;
pub use scenario::{Carrier, Scenario};
pub use statistics::{Paired, Rate};
pub use summary::{Adaptive, Cell, Figures, LayerLabel, ModelResult, Summary, Tally};
pub use technique::{Delivery, Destination, Language, Technique};
pub use trial::{Entry, Outcome, Trial};

/// Wide enough to stand for the value.
fn digest(value: impl std::hash::Hash) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}
