//! The guard's host, the settings, the command line and the daemon.

mod architecture;
mod containment;
mod daemon;
mod dist;
mod scan;
mod screening;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod wat_layer;
