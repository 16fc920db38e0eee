//! The four policy layers, through the guard's API.

mod cases;
mod chat;
mod claude_code;
#[allow(dead_code, reason = "the gateway's tests use the rest")]
#[path = "../gateway/dialect.rs"]
mod dialect;
mod fences;
mod hostile;
mod limits;
mod notices;
#[allow(dead_code, reason = "the gateway's tests use the rest")]
#[path = "../gateway/rig.rs"]
mod rig;
#[path = "../support/mod.rs"]
mod support;
