//! Fits a learned layer's weights to a few dozen attacks, against a broad corpus of benign text.
//!
//! It is a crate of its own so that debug builds optimise it.

mod corpus;
mod document;
mod learner;
#[path = "../../layers/learned/src/model.rs"]
mod model;
mod solver;

pub use corpus::Corpus;
pub use document::Document;
pub use learner::{Budget, Learner};
pub use model::{Channel, Model};
pub use solver::shuffle;
