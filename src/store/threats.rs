//! Stored threats.
