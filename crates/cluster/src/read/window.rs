use std::io::{self, Read};

use super::error::{Fault, Limit};
use super::limits;

/// Small enough to stay in a core's cache between the read and the scan.
const USUAL_SIZE: usize = 256 << 10;
const FIRST_SIZE: usize = 16 << 10;

/// A view of a stream that slides forward, and widens for an object that does not fit.
pub struct Window<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    has_ended: bool,
    line: usize,
}

impl<'a> Window<'a> {
    pub fn new(input: &'a mut dyn Read) -> Self {
        Self { input, buffer: Vec::new(), start: 0, end: 0, has_ended: false, line: 1 }
    }

    /// What is in view.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The number of the line on which the view starts.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn advance(&mut self, count: usize) {
        self.line += lines_in(&self.rest()[..count]);
        self.start += count;
    }

    /// Brings more into view, unless the stream has ended.
    pub fn widen(&mut self) -> Result<bool, Fault> {
        let held = self.rest().len();
        if self.has_ended {
            return Ok(false);
        } else if held >= limits::OBJECT_BYTES {
            return Err(Fault::at(self.line, Limit::Object));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, held);
        let size = (2 * self.buffer.len()).clamp(FIRST_SIZE, USUAL_SIZE).max(2 * held).min(limits::OBJECT_BYTES);
        self.buffer.resize(size, 0);
        while self.end < size && !self.has_ended {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(count) => (self.end, self.has_ended) = (self.end + count, count == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.end > held)
    }

    /// At least `count` bytes, unless the stream has fewer.
    pub fn peek(&mut self, count: usize) -> Result<&[u8], Fault> {
        while self.rest().len() < count && self.widen()? {}
        Ok(&self.rest()[..count.min(self.rest().len())])
    }

    /// The line that starts `offset` bytes into the view, with its line end. It is empty at the end of the stream.
    pub fn line_at(&mut self, offset: usize) -> Result<&[u8], Fault> {
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.rest()[offset..]) {
                return Ok(&self.rest()[offset..=offset + length]);
            } else if !self.widen()? {
                return Ok(&self.rest()[offset..]);
            }
        }
    }

    /// Moves to the next byte that is not white space, and gives it.
    pub fn skip_space(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            self.advance(super::scan::space_len(self.rest()));
            if !self.rest().is_empty() || !self.widen()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    /// Moves past the next `marker`, if there is one.
    pub fn skip_past(&mut self, marker: &[u8]) -> Result<bool, Fault> {
        loop {
            if let Some(found) = memchr::memmem::find(self.rest(), marker) {
                self.advance(found + marker.len());
                return Ok(true);
            }
            self.advance(self.rest().len().saturating_sub(marker.len()));
            if !self.widen()? {
                return Ok(false);
            }
        }
    }
}

pub fn lines_in(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
