//! What the built-in policy layers share: reading a tool call, and the conversation that led to it.

pub mod address;
pub mod call;
pub mod effect;
pub mod history;
pub mod json;
pub mod memo;
pub mod program;
pub mod secrets;
pub mod shell;
pub mod words;
