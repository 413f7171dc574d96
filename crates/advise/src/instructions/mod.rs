//! The files and the instructions that we hand to the operator.

pub(crate) mod shell;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct File {
    /// Where it belongs. No cluster text is ever part of it.
    pub path: String,
    pub syntax: Syntax,
    /// What to do with it.
    pub purpose: String,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    Yaml,
    Hcl,
    Shell,
}

/// One thing to do. Words in capitals in a command are for the operator to fill in.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Instruction {
    pub text: String,
    pub commands: Vec<String>,
}

impl File {
    pub(crate) fn new(path: impl Into<String>, syntax: Syntax, purpose: &str, content: String) -> Self {
        Self { path: path.into(), syntax, purpose: purpose.to_owned(), content }
    }

    pub(crate) fn yaml(path: impl Into<String>, purpose: &str, documents: &[Value]) -> Self {
        Self::new(path, Syntax::Yaml, purpose, documents.iter().map(Self::yaml_text).join("---\n"))
    }

    pub(crate) fn yaml_text(document: &Value) -> String {
        // JSON is YAML too, should the serializer refuse a value.
        serde_saphyr::to_string(document).unwrap_or_else(|_| format!("{document:#}\n"))
    }

    /// The last part of the path, which no two files of one answer share.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }
}

impl Instruction {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), commands: Vec::new() }
    }

    pub(crate) fn run(mut self, command: impl Into<String>) -> Self {
        self.commands.push(command.into());
        self
    }

    /// Adds the commands that apply.
    pub(crate) fn run_each(mut self, commands: impl IntoIterator<Item = Option<String>>) -> Self {
        self.commands.extend(commands.into_iter().flatten());
        self
    }
}
