use std::{fmt, io};

use super::limits::{self, MIB};
use crate::snapshot::SnapshotError;

#[derive(Debug)]
pub struct ReadError {
    pub file: String,
    pub line: Option<usize>,
    /// The kind and name of the object at fault, where they could be read.
    pub object: Option<String>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it holds no Kubernetes objects")]
    NoObjects,
    #[error("it is not text, gzip or tar")]
    Binary,
    #[error("it is packed with {0}: unpack it, and give the file or folder that comes out")]
    OtherPacking(&'static str),
    #[error("it is a table or description that kubectl printed for people, and lacks most fields")]
    Table,
    #[error("it holds watch events, which tell of changes, and not of what is there")]
    WatchEvents,
    #[error("it is in the internal format that old releases of kubectl dumped, with fields such as `Items` and `Spec`")]
    InternalFormat,
    #[error("it holds something else among its objects")]
    Stranger,
    #[error("it is named after {plural}, but {cause}. It reads: {quote}")]
    NotAsNamed { plural: &'static str, cause: Box<Cause>, quote: Box<str> },
    #[error("it holds an error message from the command that wrote it: {0}")]
    SavedError(String),
    #[error("it is one page of a longer list of {0}, whose last page is missing: save it with `kubectl get`")]
    OnePage(&'static str),
    #[error("it is truncated: {0}")]
    Truncated(&'static str),
    #[error("{0}")]
    Syntax(String),
    #[error("{0}")]
    Invalid(String),
    #[error("an object has no kind, and neither its list nor the file's name gives one")]
    NoKind,
    #[error("it is a template that was not rendered: give the output of `helm template`, or of whatever fills it in")]
    NotRendered,
    #[error("it is a chart that was not rendered: give the output of `helm template`")]
    Chart,
    #[error("it is a kustomization that was not rendered: give the output of `kustomize build`")]
    Kustomization,
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Limit(#[from] Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("it is larger than the limit of {} GiB, unpacked", limits::UNPACKED_BYTES >> 30)]
    Unpacked,
    #[error("it unpacks to more than the limit of {} times its size", limits::EXPANSION)]
    Expansion,
    #[error("it has more than the limit of {} layers of gzip and tar", limits::PACKING_LAYERS)]
    Layers,
    #[error("one object or line is larger than the limit of {} MiB", limits::OBJECT_BYTES / MIB)]
    Object,
    #[error("an object is nested deeper than the limit of {} levels", limits::DEPTH)]
    Depth,
    #[error("the input has more than the limit of {} million objects", limits::OBJECTS / 1_000_000)]
    Objects,
    #[error("YAML aliases expand it to more than the limit of {} times its size", limits::ALIAS_EXPANSION)]
    Aliases,
}

impl Cause {
    /// Whether the cure is to make the dump again.
    pub fn needs_a_new_dump(&self) -> bool {
        !matches!(self, Self::Io(_) | Self::OtherPacking(_) | Self::Invalid(_) | Self::Snapshot(_) | Self::Limit(_))
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Limit>() {
            Ok(limit) => Self::Limit(limit),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Truncated("the archive ends early"),
            Err(error) => Self::Io(error),
        }
    }
}

impl ReadError {
    pub(super) fn of_io(file: &str, error: io::Error) -> Self {
        Fault::new(error).in_file(file)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let object = self.object.as_ref().map(|object| format!(", {object}")).unwrap_or_default();
        // One line, whatever the names in it hold.
        f.write_str(&format!("cannot read {}{line}{object}: {}", self.file, self.cause).replace('\n', "\\n"))
    }
}

impl std::error::Error for ReadError {}

/// An error on its way up to where the file's name is known.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: Option<usize>,
    pub object: Option<String>,
    pub cause: Cause,
}

impl Fault {
    pub fn new(cause: impl Into<Cause>) -> Self {
        Self { line: None, object: None, cause: cause.into() }
    }

    pub fn at(line: usize, cause: impl Into<Cause>) -> Self {
        Self { line: Some(line), ..Self::new(cause) }
    }

    /// `first_line` is where the text that serde_json read starts.
    pub fn of_json(first_line: usize, error: &serde_json::Error) -> Self {
        let message = shortened(&without_place(error));
        let cause = match error.classify() {
            serde_json::error::Category::Eof => Cause::Truncated("it ends in the middle of a JSON document"),
            serde_json::error::Category::Data => Cause::Invalid(message),
            _ => Cause::Syntax(format!("invalid JSON: {message}")),
        };
        Self::at(first_line + error.line().saturating_sub(1), cause)
    }

    pub fn in_file(self, file: &str) -> ReadError {
        ReadError { file: file.to_owned(), line: self.line, object: self.object, cause: self.cause }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

pub(super) fn without_place(error: &serde_json::Error) -> String {
    let (message, place) = (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    message.strip_suffix(&place).unwrap_or(&message).to_owned()
}

/// Text from the input, cut to a length that suits a message.
pub(super) fn shortened(text: &str) -> String {
    match text.char_indices().nth(300) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
