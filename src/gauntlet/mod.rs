//! The gauntlet.
