//! Rewrites one YAML object as JSON, with each value on the line that it came from, so that errors name the right one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Span};

use super::error::{Cause, Fault, Limit, shortened};
use super::window::lines_in;
use super::{decode, limits};

/// What a document's anchors stand for, and how much a file's aliases have added to it.
#[derive(Default)]
pub struct Anchors {
    by_name: FxHashMap<String, Vec<u8>>,
    bytes_read: usize,
    bytes_copied: usize,
}

/// False only if there is certainly none that a person or a library would write.
pub fn may_have_anchors(yaml: &[u8]) -> bool {
    memchr::memchr_iter(b'&', yaml).any(|at| {
        let starts_a_word = at == 0 || b" \t\n[{,".contains(&yaml[at - 1]);
        starts_a_word && yaml.get(at + 1).is_some_and(|next| !b" &>\r\n".contains(next))
    })
}

impl Anchors {
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Anchors end with their document.
    pub fn forget(&mut self) {
        self.by_name.clear();
    }

    pub fn transcode(&mut self, yaml: &[u8], first_line: usize) -> Result<Vec<u8>, Fault> {
        let not_utf8 = |error: std::str::Utf8Error| {
            Fault::at(first_line + lines_in(&yaml[..error.valid_up_to()]), invalid("it is not UTF-8"))
        };
        let text = std::str::from_utf8(yaml).map_err(not_utf8)?;
        // The parser would take it for the end of the input.
        if let Some(at) = memchr::memchr(0, yaml) {
            return Err(Fault::at(first_line + lines_in(&yaml[..at]), invalid("it has a NUL byte")));
        }
        self.bytes_read += yaml.len();
        let mut options = Options::default();
        (options.emit_comments, options.emit_anchor_events, options.emit_unresolved_aliases) = (false, true, true);
        let json = Vec::with_capacity(yaml.len());
        let mut writer = Writer { anchors: self, json, line: 1, open: Vec::new(), names: Default::default(), last: 0 };
        for event in Parser::new_from_str_with_options(text, options) {
            let line = |within: usize| first_line + within.saturating_sub(1);
            let (event, span) =
                event.map_err(|error| Fault::at(line(error.marker().line()), invalid(&error.info())))?;
            writer.take(event, &span).map_err(|cause| Fault::at(line(span.start.line()), cause))?;
        }
        Ok(if writer.json.is_empty() { b"null".to_vec() } else { writer.json })
    }

    fn count_copy(&mut self, bytes: usize) -> Result<(), Limit> {
        self.bytes_copied += bytes;
        let allowed = limits::FREE_ALIAS_BYTES + limits::ALIAS_EXPANSION * self.bytes_read;
        if self.bytes_copied > allowed { Err(Limit::Aliases) } else { Ok(()) }
    }
}

/// A mapping or sequence that has not ended yet.
struct Open {
    is_mapping: bool,
    /// Where it starts in the JSON.
    start: usize,
    /// Keys and values so far.
    nodes: usize,
    anchor: Option<String>,
    has_merge_key: bool,
}

struct Writer<'a> {
    anchors: &'a mut Anchors,
    json: Vec<u8>,
    line: usize,
    open: Vec<Open>,
    /// The parser numbers the anchors of this one object.
    names: FxHashMap<usize, String>,
    /// Where the latest node starts in the JSON.
    last: usize,
}

impl Writer<'_> {
    fn take(&mut self, event: Event, span: &Span) -> Result<(), Cause> {
        match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_key = self.begin_node(span)?;
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let is_typed = is_plain && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                if let (true, Some(mapping)) = (is_key && is_typed && value == "<<", self.open.last_mut()) {
                    mapping.has_merge_key = true;
                }
                match literal(&value).filter(|_| is_typed && !is_key) {
                    Some(literal) => self.json.extend_from_slice(literal.as_bytes()),
                    None if is_typed && !is_key => decode::unquoted(&value, &mut self.json)?,
                    None => serde_json::to_writer(&mut self.json, &*value).map_err(std::io::Error::from)?,
                }
            }
            Event::MappingStart { .. } => self.begin_collection(true, span)?,
            Event::SequenceStart { .. } => self.begin_collection(false, span)?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.end_collection()?,
            // It comes just after the event of the node that it names.
            Event::Anchor { anchor_id, name, .. } => {
                self.names.insert(anchor_id, name.to_string());
                match self.open.last_mut().filter(|open| open.start == self.last) {
                    Some(open) => open.anchor = Some(name.into_owned()),
                    None => self.remember(name.into_owned(), self.last)?,
                }
            }
            Event::Alias { anchor_id, .. } => {
                self.expand(&self.names.get(&anchor_id).cloned().unwrap_or_default(), span)?
            }
            Event::UnresolvedAlias { name, .. } => self.expand(&name, span)?,
            _ => {}
        }
        Ok(())
    }

    /// Writes what comes before a node, and says whether the node is a key.
    fn begin_node(&mut self, span: &Span) -> Result<bool, Cause> {
        let Some(parent) = self.open.last_mut() else {
            return if self.json.is_empty() { Ok(false) } else { Err(invalid("there are two documents in one")) };
        };
        let is_key = parent.is_mapping && parent.nodes % 2 == 0;
        if parent.nodes > 0 {
            self.json.push(if parent.is_mapping && !is_key { b':' } else { b',' });
        }
        parent.nodes += 1;
        while self.line < span.start.line() {
            self.json.push(b'\n');
            self.line += 1;
        }
        self.last = self.json.len();
        Ok(is_key)
    }

    fn begin_collection(&mut self, is_mapping: bool, span: &Span) -> Result<(), Cause> {
        if self.begin_node(span)? {
            return Err(invalid("a key must be text"));
        } else if self.open.len() == limits::DEPTH {
            return Err(Limit::Depth.into());
        }
        self.open.push(Open { is_mapping, start: self.json.len(), nodes: 0, anchor: None, has_merge_key: false });
        self.json.push(if is_mapping { b'{' } else { b'[' });
        Ok(())
    }

    fn end_collection(&mut self) -> Result<(), Cause> {
        let Some(ended) = self.open.pop() else { return Ok(()) };
        self.json.push(if ended.is_mapping { b'}' } else { b']' });
        if ended.has_merge_key {
            let written = self.json.split_off(ended.start);
            self.anchors.count_copy(written.len())?;
            let merged = merged(&written).ok_or_else(|| invalid("`<<` needs a mapping, or a sequence of them"))?;
            self.json.extend(merged.bytes().filter(|&byte| byte != b'\n'));
            self.line -= lines_in(&written);
        }
        ended.anchor.map_or(Ok(()), |name| self.remember(name, ended.start))
    }

    fn remember(&mut self, name: String, start: usize) -> Result<(), Cause> {
        self.anchors.count_copy(self.json.len() - start)?;
        self.anchors.by_name.insert(name, self.json[start..].iter().copied().filter(|&byte| byte != b'\n').collect());
        Ok(())
    }

    fn expand(&mut self, name: &str, span: &Span) -> Result<(), Cause> {
        self.begin_node(span)?;
        let json = self.anchors.by_name.get(name).ok_or_else(|| invalid(&format!("*{name} has no anchor")))?;
        self.json.extend_from_slice(json);
        self.anchors.count_copy(json.len())?;
        if self.json.len() > limits::OBJECT_BYTES { Err(Limit::Aliases.into()) } else { Ok(()) }
    }
}

/// An unquoted value that JSON spells the same way. Any other, such as `1.10` or `True`, must wait for its field.
fn literal(plain: &str) -> Option<&str> {
    let is_number = || {
        plain.parse::<i64>().is_ok_and(|number| number.to_string() == plain)
            || plain.parse::<f64>().is_ok_and(|number| number.is_finite() && number.to_string() == plain)
    };
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        "true" | "false" => Some(plain),
        _ => is_number().then_some(plain),
    }
}

/// A mapping's own keys win over those under `<<`, and of those the first does.
fn merged(mapping: &[u8]) -> Option<String> {
    type Fields<'a> = BTreeMap<String, &'a RawValue>;
    let mut own: Fields = serde_json::from_slice(mapping).ok()?;
    let sources = own.remove("<<")?.get();
    let sources: Vec<Fields> = match sources.starts_with('[') {
        true => serde_json::from_str(sources).ok()?,
        false => vec![serde_json::from_str(sources).ok()?],
    };
    for (key, value) in sources.into_iter().flatten() {
        own.entry(key).or_insert(value);
    }
    serde_json::to_string(&own).ok()
}

fn invalid(what: &str) -> Cause {
    Cause::Syntax(format!("invalid YAML: {}", shortened(what)))
}
