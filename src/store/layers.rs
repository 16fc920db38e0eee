//! Stored layers.
