//! Cuts one JSON document into objects: itself, or the items of a list or a bare array.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::collect::Collector;
use super::error::{Cause, Fault, Limit};
use super::item::{Envelope, Syntax};
use super::scan::{self, Stop, Walked};
use super::window::Window;

/// Stands in for the part of a list that has been read, so that the rest is a whole document.
const LIST_SO_FAR: &[u8] = br#"{"items":[]"#;

/// The window must start with `{` or `[`.
pub fn document(window: &mut Window, out: &mut Collector) -> Result<(), Fault> {
    if window.rest().starts_with(b"[") {
        out.note_array();
        return items(window, out);
    }
    let finds_items = |bytes: &[u8]| scan::walk_fields(bytes, |key, value| key == "items" && value.starts_with(b"["));
    match until_found(window, b"", finds_items)? {
        Walked::Ended(length) => object(window, length, out),
        Walked::StoppedAt(items_start) => {
            let opening = Envelope::parse(&[&window.rest()[..items_start], b"[]}"].concat(), window.line())?;
            out.begin_list(opening)?;
            window.advance(items_start);
            items(window, out)?;
            let length = until_found(window, LIST_SO_FAR, scan::closing_len)?;
            let closing = Envelope::parse(&[LIST_SO_FAR, &window.rest()[..length]].concat(), window.line())?;
            window.advance(length);
            out.end_list(closing)
        }
    }
}

fn items(window: &mut Window, out: &mut Collector) -> Result<(), Fault> {
    window.advance(1);
    let mut next = window.skip_space()?;
    while next != Some(b']') {
        let length = until_found(window, b"", scan::value_len)?;
        object(window, length, out)?;
        next = window.skip_space()?;
        match next {
            Some(b']') => {}
            Some(b',') => {
                window.advance(1);
                window.skip_space()?;
            }
            _ => return Err(explain(window, b"[{}", Stop::Malformed)),
        }
    }
    window.advance(1);
    Ok(())
}

fn object(window: &mut Window, length: usize, out: &mut Collector) -> Result<(), Fault> {
    out.object(&window.rest()[..length], window.line(), Syntax::Json)?;
    window.advance(length);
    Ok(())
}

/// Widens the window until `find` has enough. `context` is JSON that leads up to the window, for the message.
fn until_found<T>(window: &mut Window, context: &[u8], find: impl Fn(&[u8]) -> Result<T, Stop>) -> Result<T, Fault> {
    loop {
        match find(window.rest()) {
            Ok(found) => return Ok(found),
            Err(Stop::Short) => match window.widen() {
                Ok(true) => {}
                Ok(false) => return Err(explain(window, context, Stop::Short)),
                // One lost quote makes all that follows look like a single huge object.
                Err(fault) => return Err(syntax_fault(window, context).filter(is_syntax).unwrap_or(fault)),
            },
            Err(stop) => return Err(explain(window, context, stop)),
        }
    }
}

/// The scan knows only that something is wrong. A real parser can say what, and where.
fn explain(window: &Window, context: &[u8], stop: Stop) -> Fault {
    let fault = syntax_fault(window, context);
    match stop {
        Stop::TooDeep => fault.filter(is_syntax).unwrap_or(Fault::at(window.line(), Limit::Depth)),
        Stop::Short => fault.unwrap_or(Fault::at(window.line(), Cause::Truncated("it ends in the middle of a list"))),
        Stop::Malformed => fault.unwrap_or(Fault::at(window.line(), Cause::Syntax("invalid JSON".to_owned()))),
    }
}

fn syntax_fault(window: &Window, context: &[u8]) -> Option<Fault> {
    let text = [context, window.rest()].concat();
    let error = IgnoredAny::deserialize(&mut serde_json::Deserializer::from_slice(&text)).err()?;
    Some(Fault::of_json(window.line(), &error))
}

fn is_syntax(fault: &Fault) -> bool {
    matches!(fault.cause, Cause::Syntax(_))
}
