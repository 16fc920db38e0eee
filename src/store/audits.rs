//! Stored audits.
