//! Redan is a firewall for LLM agents that improves itself.
//!
//! To guard traffic from Rust, open a [`home::Home`], get its [`guard::Guard`] from
//! [`registry::guard`], and see `examples/guard.rs`.

// Each module uses only those below it.
pub mod cli;

pub mod daemon;

pub mod gateway;

pub mod cycle;

pub mod audit;

pub mod report;

pub mod gauntlet;

pub mod wire;

pub mod registry;

pub mod retention;

pub mod model;

pub mod sandbox;

pub mod home;

pub mod cluster;

pub mod store;

pub mod guard;

pub mod config;

pub mod input;
pub mod net;
