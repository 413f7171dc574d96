//! Writes answers to stdout, and everything else to stderr.

use std::io::{self, BufWriter, ErrorKind, Write};

use advise::{ClusterSummary, Survey};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use crate::brief::Brief;
use crate::screen::Screen;
use crate::text::{self, Page, Tone};

pub const API_VERSION: &str = "quarterdeck/v1";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    /// For `check` and `fit` only
    Sarif,
    /// For `plan`, `check`, `outage`, `drain`, `capacity`, `fit` and `report`
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub is_verbose: bool,
}

impl Format {
    pub fn refuse_unless_every_answer_has_it(self) -> Result<()> {
        match self {
            Self::Sarif => bail!("only check and fit print SARIF: use -o text, json or yaml"),
            Self::Markdown => {
                bail!(
                    "only plan, check, outage, drain without --apply, capacity, fit and report print Markdown: use -o text, json or yaml"
                )
            }
            _ => Ok(()),
        }
    }
}

/// The fields that every answer has, around those of its own kind.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Document<T> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterSummary>,
    /// The kinds that the source lacked or refused. All but the optional ones were taken as empty.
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

    pub fn print(&self, style: Style, as_text: impl FnOnce(&mut Page, &T)) -> Result<()> {
        match style.format {
            Format::Text => {
                let mut page = Page::for_an_answer(style.is_verbose);
                as_text(&mut page, &self.body);
                print(&page.finish())
            }
            Format::Json => delivered(write_json(BufWriter::with_capacity(1 << 16, io::stdout().lock()), self)),
            Format::Yaml => print(&serde_saphyr::to_string(self)?),
            other => other.refuse_unless_every_answer_has_it(),
        }
    }

    /// For an answer whose long form fits a screen, so that only Markdown needs its brief.
    pub fn print_whole(
        &self,
        style: Style,
        screen: &Screen,
        brief: impl FnOnce(&T) -> Brief,
        in_full: impl FnOnce(&mut Page, &T),
    ) -> Result<()> {
        match style.format {
            Format::Text => {
                self.print(style, |page, body| screen.whole(page, &brief(body), |page| in_full(page, body)))
            }
            _ => self.print_brief(style, screen, brief, in_full),
        }
    }

    /// For an answer that has a first screen, and a long form for `-v` and for Markdown's folded details.
    pub fn print_brief(
        &self,
        style: Style,
        screen: &Screen,
        brief: impl FnOnce(&T) -> Brief,
        in_full: impl FnOnce(&mut Page, &T),
    ) -> Result<()> {
        match style.format {
            Format::Markdown => print(&screen.markdown(&brief(&self.body), |page| in_full(page, &self.body))),
            _ => self.print(style, |page, body| screen.text(page, &brief(body), |page| in_full(page, body))),
        }
    }
}

/// Indented JSON.
pub fn json(value: &impl Serialize) -> Result<String> {
    let mut bytes = Vec::new();
    write_json(&mut bytes, value)?;
    Ok(String::from_utf8(bytes)?)
}

fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Defused(&mut out), value)?;
    out.write_all(b"\n").and_then(|()| out.flush())
}

/// serde_json escapes only the first 32 control characters, and terminals obey more. It writes whole characters.
struct Defused<W>(W);

impl<W: Write> Write for Defused<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write_all(bytes);
        }
        String::from_utf8_lossy(bytes).chars().try_for_each(|letter| match letter {
            '\u{7f}'.. if text::steers_a_terminal(letter) => write!(self.0, "\\u{:04x}", letter as u32),
            _ => write!(self.0, "{letter}"),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Colours reach only a terminal that wants them.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    delivered(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// A closed pipe is no error: the reader has what it wanted.
fn delivered(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the answer"),
    }
}

/// Progress, questions and warnings.
pub fn tell(page: Page) {
    // With stderr gone there is nobody left to tell.
    let _ = anstream::stderr().write_all(page.finish().as_bytes());
}

/// What may be a slip, and changes no exit status.
pub fn note(remarks: impl IntoIterator<Item = String>) {
    let mut page = Page::default();
    remarks.into_iter().for_each(|remark| page.tagged(Tone::Warning, "note:", remark));
    tell(page);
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
