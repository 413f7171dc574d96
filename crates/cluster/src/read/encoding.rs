//! UTF-8, or the UTF-16 that PowerShell's `>` writes.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::head;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `input` as UTF-8, which may start with a byte-order mark.
pub fn utf8<'a>(input: &'a mut dyn Read) -> io::Result<Box<dyn Read + 'a>> {
    let head = head(input, 4)?;
    let missing_mark: &[u8] = match head[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => &[],
        [1..0x80, 0, 1..0x80, 0] => &[0xff, 0xfe],
        [0, 1..0x80, 0, 1..0x80] => &[0xfe, 0xff],
        _ => return Ok(Box::new(io::Cursor::new(head).chain(input))),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().build(missing_mark.chain(io::Cursor::new(head)).chain(input))))
}

/// A small file as text, with no byte-order mark and with plain line ends. `Err` is the line that is not text.
pub fn text(mut bytes: &[u8]) -> Result<String, usize> {
    let mut decoded = Vec::new();
    utf8(&mut bytes).and_then(|mut input| input.read_to_end(&mut decoded)).map_err(|_| 1usize)?;
    let text = String::from_utf8_lossy(&decoded);
    match text.find([char::REPLACEMENT_CHARACTER, '\0']) {
        Some(bad) => Err(1 + text[..bad].matches('\n').count()),
        None => Ok(text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")),
    }
}
