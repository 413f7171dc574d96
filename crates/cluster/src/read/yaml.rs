//! Cuts one YAML document into objects by its indentation: itself, or the items of a list or a bare sequence.

use super::collect::Collector;
use super::documents::{ends_a_yaml_document, is_aside};
use super::error::{Cause, Fault, Limit};
use super::item::{Envelope, Syntax};
use super::limits;
use super::transcode::{Anchors, may_have_anchors};
use super::window::Window;

/// Whole lines of the input.
struct Passage {
    text: Vec<u8>,
    line: usize,
}

struct Document<'a, 'input> {
    window: &'a mut Window<'input>,
    anchors: &'a mut Anchors,
    /// With its colon. `kubectl get -o yaml >> FILE` appends with no `---`, so its return starts the next document.
    first_key: Vec<u8>,
    first_line: usize,
}

/// The window must start with the document's first line.
pub fn document(window: &mut Window, anchors: &mut Anchors, out: &mut Collector) -> Result<(), Fault> {
    anchors.forget();
    let (first_line, start) = (window.line(), window.line_at(0)?);
    let is_sequence = entry_indent(start).is_some();
    let first_key = start.split_inclusive(|&byte| byte == b':').next().unwrap_or_default();
    let first_key = if is_sequence { Vec::new() } else { first_key.to_vec() };
    let mut document = Document { window, anchors, first_key, first_line };
    if is_sequence { document.sequence(out) } else { document.mapping(out) }
}

impl Document<'_, '_> {
    fn sequence(&mut self, out: &mut Collector) -> Result<(), Fault> {
        let last = self.entries_but_the_last(0, out)?;
        last.into_iter().try_for_each(|entry| self.hand_over(&entry, out))?;
        match self.next_line()? {
            Some(_) => Err(self.out_of_place()),
            None => Ok(()),
        }
    }

    fn mapping(&mut self, out: &mut Collector) -> Result<(), Fault> {
        let mut opening = self.passage();
        self.take_while(&mut opening, |line| !is_items_key(line))?;
        if self.next_line()?.is_some() {
            self.take_line(&mut opening)?;
            self.take_while(&mut opening, is_blank)?;
            let indent =
                self.next_line()?.map_or(Some(0), |line| entry_indent(line).or(is_outermost(line).then_some(0)));
            if let Some(indent) = indent {
                return self.list(&opening, indent, out);
            }
            self.take_while(&mut opening, |_| true)?;
        }
        self.hand_over(&opening, out)
    }

    fn list(&mut self, opening: &Passage, indent: usize, out: &mut Collector) -> Result<(), Fault> {
        let opening = self.envelope(opening)?;
        let (has_version, has_kind) = (!opening.api_version.is_empty(), !opening.kind.is_empty());
        out.begin_list(opening)?;
        let last = self.entries_but_the_last(indent, out)?;
        // kubectl prints the kind after the items, which is the only sign that YAML has of being whole.
        let truncated = |line| Fault::at(line, Cause::Truncated("the list ends before its `kind: List`"));
        match self.next_line()?.map(is_outermost) {
            None if has_version && !has_kind => return Err(truncated(self.window.line())),
            Some(false) => return Err(self.out_of_place()),
            _ => last.into_iter().try_for_each(|entry| self.hand_over(&entry, out))?,
        }
        let mut closing = self.passage();
        self.take_while(&mut closing, |_| true)?;
        let envelope = self.envelope(&closing)?;
        if has_version && !has_kind && !envelope.kind.ends_with("List") {
            return Err(truncated(closing.line));
        }
        out.end_list(envelope)
    }

    /// The last is given back, because a fault in it may be only the symptom of a cut.
    fn entries_but_the_last(&mut self, indent: usize, out: &mut Collector) -> Result<Option<Passage>, Fault> {
        let mut last = None;
        while self.next_line()?.is_some_and(|line| entry_indent(line) == Some(indent)) {
            last.into_iter().try_for_each(|entry| self.hand_over(&entry, out))?;
            let mut entry = self.passage();
            self.take_line(&mut entry)?;
            entry.text[indent] = b' ';
            self.take_while(&mut entry, |line| indent_of(line) > indent || is_blank(line))?;
            last = Some(entry);
        }
        Ok(last)
    }

    /// An alias may refer to an earlier item, so items with either are parsed here, in order, and not on any core.
    fn hand_over(&mut self, object: &Passage, out: &mut Collector) -> Result<(), Fault> {
        if self.anchors.is_empty() && !may_have_anchors(&object.text) {
            return out.object(&object.text, object.line, Syntax::Yaml);
        }
        out.object(&self.anchors.transcode(&object.text, object.line)?, object.line, Syntax::Json)
    }

    fn envelope(&mut self, fields: &Passage) -> Result<Envelope, Fault> {
        let json = self.anchors.transcode(&fields.text, fields.line)?;
        if json == b"null" { Ok(Envelope::default()) } else { Envelope::parse(&json, fields.line) }
    }

    fn passage(&self) -> Passage {
        Passage { text: Vec::new(), line: self.window.line() }
    }

    /// `None` at the end of the document.
    fn next_line(&mut self) -> Result<Option<&[u8]>, Fault> {
        let is_first = self.window.line() == self.first_line;
        let line = self.window.line_at(0)?;
        let starts_again = || self.first_key.ends_with(b":") && line.starts_with(&self.first_key);
        let has_ended =
            line.is_empty() || (!is_first && is_outermost(line) && (starts_again() || ends_a_yaml_document(line)));
        Ok(Some(if is_aside(line) { b"\n" } else { line }).filter(|_| !has_ended))
    }

    fn take_line(&mut self, passage: &mut Passage) -> Result<(), Fault> {
        let line = self.window.line_at(0)?;
        passage.text.extend_from_slice(if is_aside(line) { b"\n" } else { line });
        let length = line.len();
        self.window.advance(length);
        if passage.text.len() > limits::OBJECT_BYTES { Err(Fault::at(passage.line, Limit::Object)) } else { Ok(()) }
    }

    fn take_while(&mut self, passage: &mut Passage, belongs: impl Fn(&[u8]) -> bool) -> Result<(), Fault> {
        while self.next_line()?.is_some_and(&belongs) {
            self.take_line(passage)?;
        }
        Ok(())
    }

    fn out_of_place(&self) -> Fault {
        Fault::at(self.window.line(), Cause::Syntax("invalid YAML: this line is not indented as the items are".into()))
    }
}

fn indent_of(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

fn is_outermost(line: &[u8]) -> bool {
    !line.starts_with(b" ")
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii_start().first().is_none_or(|&byte| byte == b'#')
}

/// Where the dash is, on a line that starts an entry of a sequence.
pub fn entry_indent(line: &[u8]) -> Option<usize> {
    let indent = indent_of(line);
    let rest = line[indent..].strip_prefix(b"-")?;
    rest.first().is_none_or(u8::is_ascii_whitespace).then_some(indent)
}

fn is_items_key(line: &[u8]) -> bool {
    [&b"items:"[..], b"\"items\":"].iter().any(|key| line.strip_prefix(*key).is_some_and(is_blank))
}
