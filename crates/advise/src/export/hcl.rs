//! Terraform's syntax, in which a cluster's text stays text.

use itertools::Itertools;
use serde_json::Value;

/// `header` is such as `locals`. The names of the attributes are ours; their values are expressions.
pub fn block(header: &str, attributes: &[(&str, String)]) -> String {
    let width = attributes.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = attributes.iter().map(|(name, value)| format!("  {name:width$} = {value}\n"));
    format!("{header} {{\n{}}}\n", lines.format(""))
}

pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).join(", ")),
        Value::Object(fields) => {
            format!(
                "{{ {} }}",
                fields.iter().map(|(key, value)| format!("{} = {}", string(key), literal(value))).join(", ")
            )
        }
        plain => plain.to_string(),
    }
}

/// Doubling the sign keeps `${` and `%{` from starting a template.
fn string(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.to_string(),
        _ => format!("\\U{:08x}", letter as u32),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>().replace("${", "$${").replace("%{", "%%{"))
}
