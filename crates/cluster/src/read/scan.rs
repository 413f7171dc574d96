//! Finds where a JSON value ends without parsing it, 64 bytes at a time. serde_json checks the syntax afterwards.

use wide::u8x16;

use super::limits;
use crate::Text;

/// Why no end was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It may lie beyond these bytes.
    Short,
    TooDeep,
    Malformed,
}

pub fn space_len(bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).unwrap_or(bytes.len())
}

/// The length of the value that `bytes` start with.
pub fn value_len(bytes: &[u8]) -> Result<usize, Stop> {
    match bytes.first().ok_or(Stop::Short)? {
        b'{' | b'[' => Ok(1 + closing_len(&bytes[1..])?),
        b'"' => string_len(bytes),
        b',' | b']' | b'}' => Err(Stop::Malformed),
        _ => bytes.iter().position(|byte| b",]}".contains(byte)).ok_or(Stop::Short),
    }
}

fn string_len(bytes: &[u8]) -> Result<usize, Stop> {
    let mut at = 1;
    loop {
        at += bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)).ok_or(Stop::Short)?;
        if bytes[at] == b'"' {
            return Ok(at + 1);
        }
        at += 2;
    }
}

/// From inside an object or array, the length up to and including its closing bracket.
pub fn closing_len(bytes: &[u8]) -> Result<usize, Stop> {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let (mut strings, mut depth) = (Strings::default(), 1);
    for (index, block) in blocks.iter().enumerate() {
        if let Some(end) = close_in(block, &mut strings, &mut depth)? {
            return Ok(64 * index + end);
        }
    }
    let mut last = [b' '; 64];
    last[..tail.len()].copy_from_slice(tail);
    Ok(64 * blocks.len() + close_in(&last, &mut strings, &mut depth)?.ok_or(Stop::Short)?)
}

#[inline(always)]
fn close_in(block: &[u8; 64], strings: &mut Strings, depth: &mut usize) -> Result<Option<usize>, Stop> {
    let outside = !strings.mask(block);
    // Setting bit 5 turns square brackets into braces.
    let opening = positions(block, 0x20, b'{') & outside;
    let closing = positions(block, 0x20, b'}') & outside;
    let mut brackets = opening | closing;
    while brackets != 0 {
        let bit = brackets.trailing_zeros();
        *depth = *depth + 2 * (opening >> bit & 1) as usize - 1;
        if *depth == 0 {
            return Ok(Some(bit as usize + 1));
        } else if *depth > limits::DEPTH {
            return Err(Stop::TooDeep);
        }
        brackets &= brackets - 1;
    }
    Ok(None)
}

/// Indentation is two thirds of what kubectl prints, and a parser crosses it byte by byte. The line ends stay, so that
/// line numbers do; no valid string holds one.
pub fn append_unindented(out: &mut Vec<u8>, mut json: &[u8]) {
    let mut at_line_start = 0;
    while let Some(two_blocks) = json.first_chunk::<128>() {
        let block = &two_blocks.as_chunks::<64>().0[0];
        let (line_ends, spaces) = (positions(block, 0, b'\n'), positions(block, 0, b' '));
        // Adding the first bit of a run of ones clears that run.
        let indentation = spaces & !spaces.wrapping_add((line_ends << 1 | at_line_start) & spaces);
        at_line_start = (line_ends | indentation) >> 63;
        let mut kept = !indentation;
        while kept != 0 {
            let start = kept.trailing_zeros() as usize;
            let end = out.len() + (kept >> start).trailing_ones() as usize;
            // A copy of a fixed length is a few instructions, and any other is a call.
            out.extend_from_slice(&two_blocks[start..start + 64]);
            out.truncate(end);
            kept &= kept.wrapping_add(1 << start);
        }
        json = &json[64..];
    }
    out.extend_from_slice(json);
}

/// A bit for each byte that equals `wanted` once `set_bits` are set. Every x86-64 and arm64 has 16-byte vectors.
#[inline(always)]
fn positions(block: &[u8; 64], set_bits: u8, wanted: u8) -> u64 {
    let lanes = block.as_chunks::<16>().0.iter().enumerate();
    lanes.fold(0, |mask, (index, lane)| {
        let found = (u8x16::from_array(*lane) | u8x16::splat(set_bits)).simd_eq(u8x16::splat(wanted));
        mask | u64::from(found.to_bitmask()) << (16 * index)
    })
}

/// What one block tells the next about strings.
#[derive(Default)]
struct Strings {
    /// All ones if the last block ended inside a string.
    inside: u64,
    /// One if it ended with a backslash that escapes the next byte.
    escape: u64,
}

impl Strings {
    /// A bit for each byte that is inside a string.
    #[inline(always)]
    fn mask(&mut self, block: &[u8; 64]) -> u64 {
        let mut mask = positions(block, 0, b'"') & !self.escaped(positions(block, 0, b'\\'));
        // Each bit becomes the parity of the quotes up to it.
        for shift in [1, 2, 4, 8, 16, 32] {
            mask ^= mask << shift;
        }
        mask ^= self.inside;
        self.inside = 0u64.wrapping_sub(mask >> 63);
        mask
    }

    /// A bit for each byte that a backslash escapes.
    #[inline(always)]
    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escape);
        let mut escaping = backslashes & !escaped;
        while escaping != 0 {
            let first = escaping & escaping.wrapping_neg();
            escaped |= first << 1;
            self.escape = first >> 63;
            escaping &= !(first | first << 1);
        }
        escaped
    }
}

pub enum Walked {
    /// The visitor stopped at the value that starts here.
    StoppedAt(usize),
    /// The object has this length.
    Ended(usize),
}

/// Shows `stops` each key of the object that `bytes` start with, and the bytes from its value on, until it says yes.
pub fn walk_fields(bytes: &[u8], mut stops: impl FnMut(&str, &[u8]) -> bool) -> Result<Walked, Stop> {
    let next = |from: usize| {
        let at = from + space_len(&bytes[from..]);
        bytes.get(at).map(|&byte| (at, byte)).ok_or(Stop::Short)
    };
    let (mut at, mut byte) = next(1)?;
    if byte == b'}' {
        return Ok(Walked::Ended(at + 1));
    }
    while byte == b'"' {
        let key_end = at + string_len(&bytes[at..])?;
        let key: Text = serde_json::from_slice(&bytes[at..key_end]).map_err(|_| Stop::Malformed)?;
        let (colon, b':') = next(key_end)? else { break };
        let (value, _) = next(colon + 1)?;
        if stops(&key, &bytes[value..]) {
            return Ok(Walked::StoppedAt(value));
        }
        (at, byte) = match next(value + value_len(&bytes[value..])?)? {
            (comma, b',') => next(comma + 1)?,
            (end, b'}') => return Ok(Walked::Ended(end + 1)),
            _ => break,
        };
    }
    Err(Stop::Malformed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_indentation_is_dropped_at_every_offset() {
        for padding in 0..200 {
            let lines = (0..90).map(|depth| format!("{}\"a  {depth}\": ", " ".repeat(depth)));
            let text = format!("{}\n{}{}", "x".repeat(padding), lines.collect::<Vec<_>>().join("\n"), "y".repeat(128));
            let mut out = b"before".to_vec();
            append_unindented(&mut out, text.as_bytes());
            let expected = text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
            assert_eq!(String::from_utf8(out).unwrap(), format!("before{expected}"));
        }
    }

    #[test]
    fn escapes_and_brackets_in_strings_are_seen_through_at_every_offset() {
        const LETTERS: [char; 8] = ['\\', '\\', '"', '{', '}', '[', ']', 'é'];
        let mut random = fastrand::Rng::with_seed(1);
        for padding in (0..130).cycle().take(4000) {
            let mut awkward = || (0..random.usize(..90)).map(|_| random.choice(LETTERS).unwrap()).collect();
            let (key, value): (String, String) = (awkward(), awkward());
            let text = json!([" ".repeat(padding), {key: [value]}]).to_string();
            assert_eq!(value_len(format!("{text}]}}\"").as_bytes()), Ok(text.len()), "{text}");
            assert_eq!(value_len(&text.as_bytes()[..text.len() - 1]), Err(Stop::Short), "{text}");
        }
    }
}
