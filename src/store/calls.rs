//! Stored calls.
