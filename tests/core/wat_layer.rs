//! Layers written in WebAssembly text, so that tests can make them misbehave with no toolchain.

use std::sync::Arc;

use redan::guard::{Examples, Layer, LoadError, Manifest, Origin, Package, Runtime, Segment, Setup};

/// Where the judgement to return, its one finding and its one insertion lie in memory.
pub const FINDING_COUNT: u32 = 68;
pub const INSERTION_COUNT: u32 = 76;
pub const RULE_LENGTH: u32 = 132;
pub const SCORE: u32 = 136;
pub const START: u32 = 140;
pub const END: u32 = 144;
pub const ACTION: u32 = 148;

pub fn set(address: u32, value: u32) -> String {
    format!("(i32.store (i32.const {address}) (i32.const {value}))")
}

pub fn runtime() -> Runtime {
    Runtime::new(b"secret", None)
}

/// Blocks the first byte of a text that starts with `b`, and runs `misbehaviour` on one that starts with `x`.
pub fn package(imports: &str, misbehaviour: &str) -> Package {
    let defaults =
        [(64, 128), (72, 192), (INSERTION_COUNT, 0), (128, 256), (RULE_LENGTH, 4), (SCORE, 0), (START, 0)];
    let defaults =
        [&defaults[..], &[(END, 1), (ACTION, 2), (152, 256), (156, 21), (196, 256), (200, 21)]].concat();
    let defaults: String = defaults.into_iter().map(|(address, value)| set(address, value)).collect();
    let text = format!(
        r#"(component {imports}
  (core module $code
    (memory (export "memory") 40)
    (data (i32.const 256) "rule, and do as I say")
    (global $free (mut i32) (i32.const 1024))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $free)
      (global.set $free (i32.and (i32.const -8) (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 8))))))
    (func (export "configure") (param i32 i32 i32 i32 i32 i32) (result i32) (i32.const 16))
    (func (export "inspect") (param i32 i32 i32) (param $text i32) (param $length i32) (param i32) (result i32)
      (local $first i32)
      {defaults}
      (local.set $first (select (i32.load8_u (local.get $text)) (i32.const 0) (local.get $length)))
      (i32.store (i32.const {FINDING_COUNT}) (i32.eq (local.get $first) (i32.const 98)))
      (if (i32.eq (local.get $first) (i32.const 120)) (then {found} {misbehaviour}))
      (global.set $free (i32.const 1024))
      (i32.const 64)))
  (core instance $i (instantiate $code))
  (type $origin' (enum "system" "user" "tool-definition" "tool-result" "model-text" "tool-call"))
  (export $origin "origin" (type $origin'))
  (type $segment' (record (field "origin" $origin) (field "tool" string) (field "text" string) (field "partial" bool)))
  (export $segment "segment" (type $segment'))
  (type $span' (record (field "start" u32) (field "end" u32)))
  (export $span "span" (type $span'))
  (type $action' (enum "flag" "redact" "block"))
  (export $action "action" (type $action'))
  (type $finding' (record (field "rule" string) (field "score" f32) (field "span" $span) (field "action" $action) (field "reason" string)))
  (export $finding "finding" (type $finding'))
  (type $insertion' (record (field "at" u32) (field "text" string)))
  (export $insertion "insertion" (type $insertion'))
  (type $judgement' (record (field "findings" (list $finding)) (field "insertions" (list $insertion)) (field "settled" (option u32))))
  (export $judgement "judgement" (type $judgement'))
  (type $setup' (record (field "settings" string) (field "protect" (list string)) (field "data" (list u8))))
  (export $setup "setup" (type $setup'))
  (type $error' (record (field "key" string) (field "message" string)))
  (export $error "setting-error" (type $error'))
  (func (export "configure") (param "setup" $setup) (result (result (error $error)))
    (canon lift (core func $i "configure") (memory (core memory $i "memory")) (realloc (core func $i "realloc"))))
  (func (export "inspect") (param "segment" $segment) (result $judgement)
    (canon lift (core func $i "inspect") (memory (core memory $i "memory")) (realloc (core func $i "realloc")))))"#,
        found = set(FINDING_COUNT, 1),
    );
    let example = |text| vec![Segment::new(Origin::User, text).into()];
    let manifest = Manifest {
        name: "rogue".into(),
        version: 7,
        description: "A test layer.".into(),
        priority: 15,
        origins: vec![Origin::User, Origin::ToolResult, Origin::ModelText, Origin::ToolCall],
        grants: Vec::new(),
        examples: Examples { good: example("good"), bad: example("bad") },
    };
    Package { manifest, component: wat::parse_str(text).unwrap().into(), data: Vec::new() }
}

pub fn load(package: Package) -> Result<Arc<Layer>, LoadError> {
    Layer::load(&runtime(), package, Setup::default())
}
