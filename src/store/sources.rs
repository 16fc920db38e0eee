//! Stored sources.
