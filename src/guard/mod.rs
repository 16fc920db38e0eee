//! The guard: an ordered pipeline of WASM layers over one conversation model.
//!
//! [`Guard::screen`] judges a request, and [`Guard::review`] each part of the model's reply.
//! The guard knows no wire format and no database; [`crate::registry`] assembles one from a home.

mod builtin;
mod conversation;
mod host;
mod layer;
mod opinion;
mod package;
mod pipeline;
mod screening;
pub mod stream;
mod structured;
mod verdict;

pub use builtin::built_in;
pub use conversation::{Conversation, Origin, Segment};
pub use host::{Runtime, SharedCounters};
pub use layer::{Cost, Layer, LoadError, Setup};
pub use opinion::{Classifier, Opinion, Passage, SecondOpinion};
pub use package::{Example, Examples, Grant, Manifest, Package, is_identifier};
pub use pipeline::{Guard, Stage};
pub use screening::Screening;
pub use verdict::{Action, Finding, Verdict};
