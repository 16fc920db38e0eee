//! Stored incidents.
