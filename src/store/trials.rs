//! Stored trials.
