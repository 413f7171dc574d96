//! Decodes one file's objects on every core, and takes the results in the file's order.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::mem::take;
use std::sync::mpsc::{Receiver, sync_channel};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::error::{Fault, Limit};
use super::item::{Contents, Envelope, Syntax, Unnamed};
use super::scan;
use super::transcode::Anchors;
use crate::{Kind, Pool};

const BATCH_BYTES: usize = 256 << 10;
/// One thread reads, and cannot feed more than about this many.
const MOST_BATCHES_UNDER_WAY: usize = 16;

/// Objects that one thread decodes in one go.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
struct Piece {
    length: usize,
    line: usize,
    syntax: Syntax,
}

/// Items that came before their list's `kind`. They are deflated, because they may be most of the file.
struct Held {
    deflated: Vec<u8>,
    pieces: Vec<Piece>,
}

#[derive(Default)]
struct Decoded {
    contents: Contents,
    held: Option<Held>,
    fault: Option<Fault>,
}

pub struct Collector<'a, 'scope> {
    scope: &'a rayon::Scope<'scope>,
    pool: &'scope Pool,
    kind_of_file: Option<Kind>,
    /// How many more objects the limit allows.
    room: usize,
    list: Envelope,
    unnamed: Unnamed,
    batch: Batch,
    under_way: VecDeque<Receiver<Decoded>>,
    held: Vec<Held>,
    contents: Contents,
}

/// Gives all that `produce` hands over up to the first fault, and that fault.
pub fn collect(
    pool: &Pool,
    kind_of_file: Option<Kind>,
    room: usize,
    produce: impl FnOnce(&mut Collector) -> Result<(), Fault>,
) -> (Contents, Result<(), Fault>) {
    rayon::in_place_scope(|scope| {
        let (list, batch, under_way, held, contents) = Default::default();
        let unnamed = Unnamed::Guess(kind_of_file);
        let mut collector =
            Collector { scope, pool, kind_of_file, room, list, unnamed, batch, under_way, held, contents };
        let produced = produce(&mut collector);
        // What is still under way came earlier in the file than anything that stopped `produce`.
        let result = collector.settle().and(produced);
        (collector.contents, result)
    })
}

impl Collector<'_, '_> {
    pub fn object(&mut self, text: &[u8], line: usize, syntax: Syntax) -> Result<(), Fault> {
        if self.batch.text.len() + text.len() > BATCH_BYTES {
            self.submit()?;
            self.batch.text.reserve(BATCH_BYTES);
        }
        let start = self.batch.text.len();
        match syntax {
            Syntax::Json => scan::append_unindented(&mut self.batch.text, text),
            Syntax::Yaml => self.batch.text.extend_from_slice(text),
        }
        self.batch.pieces.push(Piece { length: self.batch.text.len() - start, line, syntax });
        Ok(())
    }

    /// For an array with no envelope.
    pub fn note_array(&mut self) {
        self.contents.has_list = true;
    }

    /// `opening` has the list's fields that come before its items.
    pub fn begin_list(&mut self, opening: Envelope) -> Result<(), Fault> {
        self.settle()?;
        self.contents.is_kubernetes |= opening.kind.ends_with("List");
        self.contents.has_list = true;
        // A snapshot of a newer format is refused before its items can be misread.
        opening.coverage()?;
        let is_known = !opening.kind.is_empty() && !opening.api_version.is_empty();
        self.unnamed = if is_known { opening.rule(self.kind_of_file) } else { Unnamed::Hold };
        self.list = opening;
        Ok(())
    }

    pub fn end_list(&mut self, closing: Envelope) -> Result<(), Fault> {
        let list = take(&mut self.list).and(closing);
        self.contents.is_kubernetes |= list.kind.ends_with("List");
        self.contents.coverages.extend(list.coverage()?);
        self.contents.pages.extend(list.page());
        self.settle()?;
        self.unnamed = list.rule(self.kind_of_file);
        for held in take(&mut self.held) {
            self.batch = held.inflate()?;
            self.submit()?;
        }
        self.unnamed = Unnamed::Guess(self.kind_of_file);
        Ok(())
    }

    fn submit(&mut self) -> Result<(), Fault> {
        if self.batch.pieces.is_empty() {
            return Ok(());
        }
        let (batch, unnamed, pool) = (take(&mut self.batch), self.unnamed, self.pool);
        let (sender, receiver) = sync_channel(1);
        // Nobody listens after an earlier batch has failed.
        self.scope.spawn(move |_| drop(sender.send(batch.decode(unnamed, pool))));
        self.under_way.push_back(receiver);
        self.wait_until_at_most(MOST_BATCHES_UNDER_WAY)
    }

    fn settle(&mut self) -> Result<(), Fault> {
        self.submit()?;
        self.wait_until_at_most(0)
    }

    fn wait_until_at_most(&mut self, batches: usize) -> Result<(), Fault> {
        while self.under_way.len() > batches {
            // A worker that gave no answer has panicked, and the scope passes that on.
            let decoded = self.under_way.pop_front().and_then(|answer| answer.recv().ok()).unwrap_or_default();
            self.contents.append(decoded.contents);
            self.held.extend(decoded.held);
            let waiting: usize = self.held.iter().map(|held| held.pieces.len()).sum();
            let is_full = self.contents.records.len() + waiting > self.room;
            if let Some(fault) = decoded.fault.or(is_full.then(|| Fault::new(Limit::Objects))) {
                self.under_way.clear();
                return Err(fault);
            }
        }
        Ok(())
    }
}

impl Batch {
    fn decode(self, unnamed: Unnamed, pool: &Pool) -> Decoded {
        let mut contents = Contents::default();
        match self.decode_into(&mut contents, unnamed, pool) {
            Ok(held) => Decoded { contents, held, fault: None },
            Err(fault) => Decoded { contents, held: None, fault: Some(fault) },
        }
    }

    fn decode_into(&self, contents: &mut Contents, unnamed: Unnamed, pool: &Pool) -> Result<Option<Held>, Fault> {
        let (mut rest, mut held) = (self.text.as_slice(), Batch::default());
        for &piece in &self.pieces {
            let text;
            (text, rest) = rest.split_at(piece.length);
            let json = match piece.syntax {
                Syntax::Json => Cow::Borrowed(text),
                Syntax::Yaml => Cow::Owned(Anchors::default().transcode(text, piece.line)?),
            };
            if !contents.add(&json, piece.line, unnamed, pool)? {
                held.text.extend_from_slice(&json);
                held.pieces.push(Piece { length: json.len(), syntax: Syntax::Json, ..piece });
            }
        }
        Ok(if held.pieces.is_empty() { None } else { Some(held.deflate()?) })
    }

    fn deflate(self) -> io::Result<Held> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&self.text)?;
        Ok(Held { deflated: encoder.finish()?.as_slice().to_vec(), pieces: self.pieces })
    }
}

impl Held {
    fn inflate(self) -> io::Result<Batch> {
        let mut text = Vec::with_capacity(BATCH_BYTES);
        DeflateDecoder::new(self.deflated.as_slice()).read_to_end(&mut text)?;
        Ok(Batch { text, pieces: self.pieces })
    }
}
