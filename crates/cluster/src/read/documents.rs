//! Finds the documents of one file, among the warnings and logs that tools print around them.

use std::io::Read;

use super::collect::{Collector, collect};
use super::encoding::{self, BYTE_ORDER_MARK};
use super::error::{Cause, Fault, shortened};
use super::item::Contents;
use super::transcode::Anchors;
use super::window::Window;
use super::{json, names, scan, yaml};
use crate::Pool;

/// How much of a line or document we look at to tell what it is.
const GLANCE: usize = 4096;
/// More lines of text than this before any document, and the file is taken for a log.
const MOST_LEADING_LINES: usize = 200;
const LOGS_START: &str = "==== START logs ";
const LOGS_END: &str = "==== END logs ";

pub struct Refusal {
    pub fault: Fault,
    /// Whether the file was evidently meant to hold Kubernetes objects, so that skipping it could hide some.
    pub is_of_a_dump: bool,
}

pub fn read(name: &str, input: &mut dyn Read, pool: &Pool, room: usize) -> Result<Contents, Refusal> {
    let (mut stream, kind) = (Stream::default(), names::kind(name));
    let (mut contents, result) =
        collect(pool, kind, room, |out| stream.read(&mut Window::new(&mut encoding::utf8(input)?), out));
    let is_promised = names::promises_objects(name);
    let mut quote = std::mem::take(&mut stream.first_line);
    let mut fault = match (result, contents.first_without_kind, contents.first_stranger.take()) {
        (Err(fault), ..) => fault,
        (Ok(()), Some(line), _) => Fault::at(line, Cause::NoKind),
        (Ok(()), None, Some((line, stranger))) if is_promised && contents.is_kubernetes => {
            quote = stranger;
            Fault::at(line, Cause::Stranger)
        }
        (Ok(()), None, _) if contents.is_kubernetes => return Ok(contents),
        (Ok(()), None, None) if contents.has_list && kind.is_some() => return Ok(contents),
        (Ok(()), None, stranger) => {
            // A bracket on a line of its own would tell nobody anything.
            if let (Some((_, stranger)), "{" | "[") = (stranger, quote.as_str()) {
                quote = stranger;
            }
            Fault::new(if stream.has_text { Cause::NoObjects } else { Cause::Empty })
        }
    };
    let is_of_a_dump = is_promised
        || contents.is_kubernetes
        || match fault.cause {
            Cause::SavedError(_) if !stream.starts_like_an_object => {
                names::is_json_or_yaml(name) || names::kind(names::base(name)).is_some()
            }
            Cause::Empty | Cause::NoObjects | Cause::Binary | Cause::Table | Cause::NoKind => false,
            Cause::Io(_) | Cause::WatchEvents | Cause::InternalFormat => true,
            _ => stream.starts_like_an_object || (names::is_json_or_yaml(name) && stream.names_an_api_version),
        };
    if let (Some(kind), Cause::NoObjects | Cause::Table | Cause::Stranger | Cause::Syntax(_)) = (kind, &fault.cause)
        && (matches!(fault.cause, Cause::Stranger) || !(contents.is_kubernetes || stream.starts_like_an_object))
    {
        fault.cause = Cause::NotAsNamed { plural: kind.plural(), cause: Box::new(fault.cause), quote: quote.into() };
    }
    Err(Refusal { fault, is_of_a_dump })
}

#[derive(Default)]
struct Stream {
    has_text: bool,
    first_line: String,
    has_document: bool,
    starts_like_an_object: bool,
    names_an_api_version: bool,
}

/// What starts at some point between documents.
#[derive(Debug, PartialEq, Eq)]
enum Next {
    Json,
    Yaml,
    /// So many bytes that mean nothing.
    Mark(usize),
    Comment,
    Logs,
    Table,
    Failure,
    Remark,
    Binary,
    Debris,
}

impl Stream {
    fn read(&mut self, window: &mut Window, out: &mut Collector) -> Result<(), Fault> {
        self.names_an_api_version = contains(window.peek(GLANCE)?, "apiVersion");
        let (mut remarks, mut anchors) = (0, Anchors::default());
        // The line on which the last JSON document ended. Only another may follow it there.
        let mut json_ended = 0;
        while !window.peek(1)?.is_empty() {
            let next = Next::of(window.peek(GLANCE)?);
            let line = window.line();
            if !self.has_text && !matches!(next, Next::Mark(_)) {
                (self.has_text, self.first_line) = (true, first_line(window.peek(GLANCE)?));
            }
            match next {
                Next::Mark(length) => window.advance(length),
                Next::Json => {
                    self.note_document(window.peek(GLANCE)?);
                    window.skip_space()?;
                    json::document(window, out)?;
                    json_ended = window.line();
                }
                Next::Yaml if line != json_ended => {
                    self.note_document(window.peek(GLANCE)?);
                    yaml::document(window, &mut anchors, out)?;
                }
                Next::Logs => skip_logs(window)?,
                Next::Failure => return Err(Fault::at(line, Cause::SavedError(first_line(window.peek(GLANCE)?)))),
                Next::Table => return Err(Fault::new(Cause::Table)),
                Next::Binary if !self.has_document => return Err(Fault::new(Cause::Binary)),
                Next::Remark if !self.has_document && remarks == MOST_LEADING_LINES => break,
                Next::Comment | Next::Remark if line != json_ended => {
                    remarks += usize::from(next == Next::Remark);
                    if !window.skip_past(b"\n")? {
                        break;
                    }
                }
                _ => {
                    return Err(Fault::at(line, Cause::Syntax("this line is part of no JSON or YAML document".into())));
                }
            }
        }
        Ok(())
    }

    fn note_document(&mut self, start: &[u8]) {
        if !std::mem::replace(&mut self.has_document, true) {
            let first_key = start.split(|byte| !byte.is_ascii_alphanumeric()).find(|word| !word.is_empty());
            self.starts_like_an_object = match first_key.unwrap_or_default() {
                b"apiVersion" | b"quarterdeck" => true,
                b"kind" | b"items" | b"metadata" | b"spec" => {
                    ["apiVersion", "creationTimestamp", "resourceVersion", "List"]
                        .iter()
                        .any(|key| contains(start, key))
                }
                _ => false,
            };
        }
    }
}

impl Next {
    fn of(bytes: &[u8]) -> Self {
        let space = scan::space_len(bytes);
        if let Some(line_end) = memchr::memrchr(b'\n', &bytes[..space]) {
            return Self::Mark(line_end + 1);
        }
        let starts = |text: &str| bytes.starts_with(text.as_bytes());
        let line = || bytes.split(|&byte| byte == b'\n').next();
        let after_bracket = || bytes[space + 1..].trim_ascii_start().first();
        match bytes.get(space) {
            None => Self::Mark(space),
            // `kubectl get -o kyaml` prints braces, but no quotes around keys.
            Some(b'{') if after_bracket().is_some_and(|byte| byte.is_ascii_alphabetic() || *byte == b'#') => Self::Yaml,
            Some(b'{') => Self::Json,
            Some(b'[') if after_bracket().is_none_or(|byte| b"{[]\"".contains(byte)) => Self::Json,
            _ if starts(BYTE_ORDER_MARK) => Self::Mark(BYTE_ORDER_MARK.len()),
            _ if is_document_marker(bytes) => Self::Mark(3),
            Some(b'#' | b'%') => Self::Comment,
            _ if starts(LOGS_START) => Self::Logs,
            _ if line().is_some_and(|line| line.contains(&0)) => Self::Binary,
            _ => match Self::of_text(&first_line(bytes)) {
                // A prompt with no line break after it must not take a list along.
                Self::Remark if line().is_some_and(|line| contains(line, r#""items":[{"#)) => Self::Debris,
                next => next,
            },
        }
    }

    fn of_text(line: &str) -> Self {
        const TABLES: [&str; 3] = ["NAME ", "NAMESPACE ", "Name: "];
        const FAILURES: [&str; 7] = [
            "error: ",
            "Error: ",
            "Error from server",
            "The connection to the server ",
            "Unable to connect to the server",
            "Insufficient permissions to access MicroK8s",
            "microk8s is not running",
        ];
        if TABLES.iter().any(|start| line.starts_with(start)) {
            Self::Table
        } else if FAILURES.iter().any(|start| line.starts_with(start)) {
            Self::Failure
        } else if starts_yaml(line) {
            Self::Yaml
        } else if line.starts_with(|first: char| first.is_alphanumeric() || "[+$*=\u{1b}".contains(first)) {
            Self::Remark
        } else {
            Self::Debris
        }
    }
}

/// A dash, or a key with at most one word after it, which tells it from `sudo: unable to resolve host`.
fn starts_yaml(line: &str) -> bool {
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let is_value = |value: &str| {
        let value = value.split(" #").next().unwrap_or_default();
        value.is_empty()
            || (value.starts_with([' ', '\t'])
                && (!value.trim().contains(' ') || value.trim().starts_with(['{', '[', '"', '!', '&'])))
    };
    yaml::entry_indent(line.as_bytes()) == Some(0)
        || line
            .split_once(':')
            .is_some_and(|(key, value)| is_key(key.trim_end().trim_matches(['"', '\''])) && is_value(value))
}

/// For a line that is not indented.
pub fn ends_a_yaml_document(line: &[u8]) -> bool {
    is_document_marker(line)
        || line.starts_with(BYTE_ORDER_MARK.as_bytes())
        || matches!(Next::of(line), Next::Logs | Next::Failure)
}

/// What kubectl and ssh say on the side, which may land in the middle of YAML.
pub fn is_aside(line: &[u8]) -> bool {
    const STARTS: [&str; 5] =
        ["Warning: ", "Cluster info dumped to ", "No resources found", "Connection to ", "Shared connection to "];
    let is_from_klog =
        matches!(line, [b'I' | b'W' | b'E', a, b, c, d, b' ', ..] if [a, b, c, d].iter().all(|it| it.is_ascii_digit()));
    is_from_klog || STARTS.iter().any(|start| line.starts_with(start.as_bytes()))
}

/// YAML's `---` or `...`.
pub fn is_document_marker(line: &[u8]) -> bool {
    (line.starts_with(b"---") || line.starts_with(b"...")) && line.get(3).is_none_or(u8::is_ascii_whitespace)
}

/// `kubectl cluster-info dump` puts each container's log between two lines that name it.
fn skip_logs(window: &mut Window) -> Result<(), Fault> {
    let line = window.line();
    let container = window.line_at(0)?[LOGS_START.len()..].trim_ascii_end().to_vec();
    if window.skip_past(&[LOGS_END.as_bytes(), &container].concat())? {
        return Ok(());
    }
    Err(Fault::at(line, Cause::Truncated("the log that starts here has no end")))
}

fn first_line(bytes: &[u8]) -> String {
    shortened(String::from_utf8_lossy(bytes).lines().next().unwrap_or_default())
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
