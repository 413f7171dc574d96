//! The files and the instructions that we hand to the operator.

pub(crate) mod shell;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct File {
    /// Where it belongs. Of a cluster's names, only letters, digits, `-` and `.` are ever part of it.
    pub path: String,
    pub syntax: Syntax,
    /// What to do with it.
    pub purpose: String,
    /// What it can break, and which versions it is for.
    pub warnings: Vec<String>,
    /// It starts with the purpose and the warnings, as comments.
    pub content: String,
    #[serde(skip)]
    body: String,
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
    pub(crate) fn new(path: impl Into<String>, syntax: Syntax, purpose: &str, body: String) -> Self {
        let (path, purpose) = (path.into(), purpose.to_owned());
        Self { path, syntax, purpose, warnings: Vec::new(), content: String::new(), body }.warn([""; 0])
    }

    /// The one way to warn of a file: as comments, the warnings go wherever the file goes.
    pub(crate) fn warn(mut self, warnings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.warnings.extend(warnings.into_iter().map(Into::into));
        let start = if self.syntax == Syntax::Shell { "#!/usr/bin/env bash\n" } else { "" };
        let warnings = self.warnings.iter().map(|warning| format!("#\n{}\n", comment(&format!("Warning: {warning}"))));
        self.content = format!("{start}{}\n{}{}", comment(&self.purpose), warnings.format(""), self.body);
        self
    }

    /// Puts words before the purpose.
    pub(crate) fn preface(mut self, words: String) -> Self {
        self.purpose = words + &self.purpose;
        self.warn([""; 0])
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

/// Lines of comment, in YAML, HCL or Bash, that no text can break out of.
pub(crate) fn comment(text: &str) -> String {
    let printable = |letter: char| match letter {
        // Salt runs a pillar through Jinja first, comments included.
        '{' => r"\x7b".to_owned(),
        ' '..='~' => letter.to_string(),
        _ => letter.escape_default().to_string(),
    };
    let options = textwrap::Options::new(100).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text: String = text.chars().map(printable).collect();
    textwrap::fill(&text, options.initial_indent("# ").subsequent_indent("# "))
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
