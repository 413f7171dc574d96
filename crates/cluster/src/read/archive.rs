//! Takes off gzip and tar, which are known by their content. Nothing is written to disk.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::atomic::Ordering;

use flate2::read::MultiGzDecoder;

use super::error::{Cause, Fault, Limit};
use super::{Origin, ReadError, Reader, head, limits, names};

const TAR_BLOCK: usize = 512;
const OTHER_PACKINGS: [(&[u8], &str); 4] =
    [(b"PK\x03\x04", "zip"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"\xfd7zXZ", "xz"), (b"BZh9", "bzip2")];

/// Where a stream is within the file that holds it.
#[derive(Clone, Copy)]
struct Layer<'a> {
    depth: usize,
    origin: Origin,
    /// How much of the outermost file has been read.
    packed: &'a Cell<u64>,
    /// How much has come out of gzip, in all layers.
    unpacked: &'a Cell<u64>,
}

impl Reader<'_> {
    pub(super) fn unpack(&mut self, name: &str, input: &mut dyn Read, origin: Origin) -> Result<(), ReadError> {
        let (packed, unpacked, bytes_read) = (&Cell::new(0), &Cell::new(0), self.bytes_read);
        let mut input = Metered(input, |count| {
            bytes_read.fetch_add(count, Ordering::Relaxed);
            add(packed, count).map(drop)
        });
        self.peel(name, &mut input, Layer { depth: 0, origin, packed, unpacked })
    }

    fn peel(&mut self, name: &str, input: &mut dyn Read, layer: Layer) -> Result<(), ReadError> {
        if layer.depth > limits::PACKING_LAYERS {
            return Err(Fault::new(Limit::Layers).in_file(name));
        }
        let head = head(input, TAR_BLOCK).map_err(|error| ReadError::of_io(name, error))?;
        let mut input = head.as_slice().chain(input);
        let inner = Layer { depth: layer.depth + 1, ..layer };
        if head.starts_with(b"\x1f\x8b") {
            return self.peel(name, &mut Metered(MultiGzDecoder::new(input), |count| layer.unpacks(count)), inner);
        }
        if is_tar_header(&head) {
            return self.tar(name, &mut input, Layer { origin: Origin::Found, ..inner });
        }
        let is_a_packed_dump = name.rsplit_once('.').is_some_and(|(inner, _)| names::promises_objects(inner));
        match OTHER_PACKINGS.iter().find(|(magic, _)| head.starts_with(magic)) {
            Some((_, packing)) if layer.origin == Origin::Named || is_a_packed_dump => {
                Err(Fault::new(Cause::OtherPacking(packing)).in_file(name))
            }
            _ => self.plain(name, &mut input, layer.origin),
        }
    }

    fn tar(&mut self, name: &str, input: &mut dyn Read, layer: Layer) -> Result<(), ReadError> {
        let failed = |error| ReadError::of_io(name, error);
        // The tar crate holds a member's long name and attributes in memory, whatever size they claim.
        let allowance = &Cell::new(0);
        let mut archive = tar::Archive::new(Metered(NeverEnding(input), |count| {
            allowance.set(u64::checked_sub(allowance.get(), count).ok_or(Limit::Object)?);
            Ok(())
        }));
        let mut members = archive.entries().map_err(failed)?;
        loop {
            allowance.set(limits::OBJECT_BYTES as u64);
            let Some(mut member) = members.next().transpose().map_err(failed)? else { break };
            let kind = member.header().entry_type();
            let member_name = format!("{name}/{}", String::from_utf8_lossy(&member.path_bytes()));
            allowance.set(u64::MAX);
            if kind.is_file() && !self.skips_by_name(&member_name, layer.origin) {
                self.peel(&member_name, &mut member, layer)?;
            }
            if !kind.is_gnu_sparse() {
                io::copy(&mut member, &mut io::sink()).map_err(failed)?;
            }
        }
        // gzip's checksum comes last.
        io::copy(archive.into_inner().0.0, &mut io::sink()).map(drop).map_err(failed)
    }
}

impl Layer<'_> {
    fn unpacks(&self, count: u64) -> Result<(), Limit> {
        let allowed = limits::FREE_EXPANSION_BYTES.max(self.packed.get() * limits::EXPANSION);
        if add(self.unpacked, count)? > allowed { Err(Limit::Expansion) } else { Ok(()) }
    }
}

fn add(total: &Cell<u64>, count: u64) -> Result<u64, Limit> {
    total.set(total.get() + count);
    if total.get() > limits::UNPACKED_BYTES { Err(Limit::Unpacked) } else { Ok(total.get()) }
}

/// Text has no NUL, so it cannot pass for a header by having "ustar" in the right place.
fn is_tar_header(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar") && head.contains(&0)
}

/// Tells a meter of every read, and stops when the meter says so.
struct Metered<R, M: Fn(u64) -> Result<(), Limit>>(R, M);

impl<R: Read, M: Fn(u64) -> Result<(), Limit>> Read for Metered<R, M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(count as u64).map_err(io::Error::other)?;
        Ok(count)
    }
}

/// A whole tar archive ends with a marker, so reaching the end of the input means that it was cut.
struct NeverEnding<'a>(&'a mut dyn Read);

impl Read for NeverEnding<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}
