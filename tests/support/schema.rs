//! Validates documents against what `quarterdeck schema` prints.

use serde_json::Value;

use super::Home;

pub fn violations(name: &str, document: &Value) -> Vec<String> {
    let validator = jsonschema::validator_for(&Home::new().run(&format!("schema {name}")).exits(0).json()).unwrap();
    validator.iter_errors(document).map(|error| format!("{}: {error}", error.instance_path())).collect()
}

#[track_caller]
pub fn assert_valid(name: &str, document: &Value) {
    assert_eq!(violations(name, document), [""; 0], "against the schema {name}");
}
