//! Writes answers to stdout, and everything else to stderr.

use std::io::{ErrorKind, Write};

use advise::{ClusterSummary, Survey};
use anyhow::{Context, Result};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use crate::text::{self, Page, Tone};

pub const API_VERSION: &str = "quarterdeck/v1";
pub const NO_SARIF: &str = "only check prints SARIF: use -o text, json or yaml";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    /// For `check` only
    Sarif,
}

/// The fields that every answer has, around those of its own kind.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Document<T> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterSummary>,
    /// The kinds that the source lacked or refused, which were taken as empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_checked: Option<Vec<&'static str>>,
    #[serde(flatten)]
    pub body: T,
}

impl<T: Serialize> Document<T> {
    /// `survey` is `None` for an answer that read no cluster.
    pub fn new(kind: &'static str, survey: Option<&Survey>, body: T) -> Self {
        let not_checked = survey.map(|survey| survey.not_checked().iter().map(|kind| kind.name()).collect());
        Self { api_version: API_VERSION, kind, cluster: survey.map(Survey::summary), not_checked, body }
    }

    pub fn print(&self, format: Format, as_text: impl FnOnce(&mut Page, &T)) -> Result<()> {
        match format {
            Format::Text => {
                let mut page = Page::default();
                as_text(&mut page, &self.body);
                print(&page.finish())
            }
            Format::Json => print(&json(self)?),
            Format::Yaml => print(&serde_saphyr::to_string(self)?),
            Format::Sarif => anyhow::bail!(NO_SARIF),
        }
    }
}

/// Indented JSON. serde_json escapes only the first 32 control characters, and terminals obey more.
pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    if json.bytes().all(|byte| byte < 0x7f) {
        return Ok(json);
    }
    let escape = |letter: char| match letter {
        '\u{7f}'.. if text::steers_a_terminal(letter) => format!("\\u{:04x}", letter as u32),
        _ => letter.to_string(),
    };
    Ok(json.chars().map(escape).collect())
}

/// Colours reach only a terminal that wants them. A closed pipe is no error: the reader has what it wanted.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the answer"),
    }
}

/// Progress, questions and warnings.
pub fn tell(page: Page) {
    // With stderr gone there is nobody left to tell.
    let _ = anstream::stderr().write_all(page.finish().as_bytes());
}

/// Leaves the cursor after the question.
pub fn ask(question: &'static str) {
    let _ = anstream::stderr().write_all(question.as_bytes());
}

pub fn complain(error: &anyhow::Error) {
    let message = format!("{error:#}");
    let mut lines = message.lines();
    let mut page = Page::default();
    page.tagged(Tone::Bad, "error:", lines.next().unwrap_or_default());
    lines.for_each(|line| page.line(line));
    tell(page);
}
