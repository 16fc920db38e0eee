//! Write a layer for Redan: implement [`Layer`], and name the type in [`export!`].
//!
//! A layer judges and the host edits. It has no files, clock or network, and can call only the
//! host interfaces that its manifest is granted.

mod pattern;

use std::ops::Range;

use serde::de::DeserializeOwned;

pub use bindings::redan::layer::types::*;
pub use bindings::redan::layer::{conversation, counters, seal, text};
pub use pattern::Pattern;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        pub_export_macro: true,
        export_macro_name: "export_guest",
        default_bindings_module: "::redan_sdk::bindings",
    });
}

pub trait Layer: Sized {
    /// The layer's own keys under `layers.NAME` in the configuration.
    type Settings: DeserializeOwned;

    fn new(settings: Self::Settings, setup: Setup) -> Result<Self, SettingError>;

    /// Instances are reused across conversations, and the host caches judgements. So `self` may
    /// remember work, but what it remembers must never change an answer.
    fn inspect(&mut self, segment: &Segment) -> Judgement;
}

/// The settings of a layer that has none.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Makes a [`Layer`] the component's entry point.
#[macro_export]
macro_rules! export {
    ($layer:ty) => {
        const _: () = {
            thread_local!(static LAYER: std::cell::RefCell<Option<$layer>> = const { std::cell::RefCell::new(None) });

            struct Component;

            impl $crate::bindings::Guest for Component {
                fn configure(setup: $crate::Setup) -> Result<(), $crate::SettingError> {
                    $crate::configure(setup).map(|layer| LAYER.set(Some(layer)))
                }

                fn inspect(segment: $crate::Segment) -> $crate::Judgement {
                    LAYER.with_borrow_mut(|layer| {
                        $crate::Layer::inspect(layer.as_mut().expect("configure comes first"), &segment)
                    })
                }
            }

            $crate::bindings::export_guest!(Component);
        };
    };
}

#[doc(hidden)]
pub fn configure<L: Layer>(setup: Setup) -> Result<L, SettingError> {
    let settings = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&setup.settings))
        .map_err(|error| {
            // The position is in JSON that the user never wrote.
            let message = error.inner().to_string();
            let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
            SettingError::new(error.path().to_string(), cause)
        })?;
    L::new(settings, setup)
}

impl SettingError {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

impl Segment {
    /// The span of the whole text.
    pub fn span(&self) -> Span {
        (0..self.text.len()).into()
    }
}

impl Finding {
    /// A certain finding.
    pub fn new(rule: &str, action: Action, span: impl Into<Span>) -> Self {
        Self { rule: rule.into(), score: 1.0, span: span.into(), action, reason: String::new() }
    }

    pub fn scored(self, score: f32) -> Self {
        Self { score, ..self }
    }

    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..self }
    }
}

impl Default for Judgement {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<Finding>> for Judgement {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, insertions: Vec::new(), settled: None }
    }
}

impl FromIterator<Finding> for Judgement {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Vec::from_iter(findings).into()
    }
}
