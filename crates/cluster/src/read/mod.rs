//! Reads dumps: files, folders, archives and pipes, as a stream of objects that is never held whole.
//!
//! ```text
//! folder, archive -> documents -> json or yaml: where each object ends -> collect: batches, on every core -> Record
//! ```

mod archive;
mod collect;
mod decode;
mod documents;
mod encoding;
mod error;
mod folder;
#[cfg(test)]
mod fuzz;
mod item;
mod json;
mod left_out;
pub mod limits;
pub mod manifests;
mod names;
mod scan;
mod transcode;
mod validation;
mod window;
mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::AtomicU64;

pub(crate) use decode::parse;
pub use encoding::text;
pub use error::{Cause, ReadError};
pub use item::ListPage;
pub use left_out::{LeftOut, Overruled};

use self::error::Fault;
use self::item::Page;
use crate::{Cluster, Coverage, Kind, Pool, Record};

/// Gathers the objects of any number of sources into one cluster.
pub struct Reader<'a> {
    pool: Pool,
    /// Each file's name and records.
    files: Vec<(String, Vec<Record>)>,
    records_read: usize,
    coverage: Coverage,
    left_out: LeftOut,
    /// Why a file such as `pods.txt` gave nothing. That is an error unless another file has its kind.
    doubts: Vec<(Kind, ReadError)>,
    /// Each with the name of its file.
    pages: Vec<(Page, String)>,
    bytes_read: &'a AtomicU64,
}

/// A file that the user named must hold Kubernetes objects. One that we came across need not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Named,
    Found,
}

impl<'a> Reader<'a> {
    /// `bytes_read` grows as the work goes on, for another thread to show.
    pub fn new(bytes_read: &'a AtomicU64) -> Self {
        let (pool, files, coverage, left_out, doubts, pages) = Default::default();
        Self { pool, files, records_read: 0, coverage, left_out, doubts, pages, bytes_read }
    }

    /// Reads a file or a folder.
    pub fn path(&mut self, path: &Path) -> Result<(), ReadError> {
        if !path.is_dir() {
            return self.file(path, Origin::Named);
        }
        let listing = folder::list(path)?;
        self.left_out.files.extend(listing.others.iter().map(|path| path.display().to_string()));
        listing.files.iter().try_for_each(|file| self.file(file, Origin::Found))
    }

    /// Reads anything that a file may hold. `name` is for messages.
    pub fn stream(&mut self, name: &str, input: &mut dyn Read) -> Result<(), ReadError> {
        self.unpack(name, input, Origin::Named)
    }

    /// Fails on what can be known only at the end: the pages of one list, for one, may be in several files.
    pub fn finish(mut self) -> Result<(Cluster, LeftOut), ReadError> {
        let has_ended = |page: &Page| self.pages.iter().any(|(other, _)| other.is_last && other.list == page.list);
        if let Some((page, name)) = self.pages.iter().find(|(page, _)| !page.is_last && !has_ended(page)) {
            return Err(Fault::new(Cause::OnePage(page.list.0.plural())).in_file(name));
        }
        let records: Vec<_> = self.files.iter().flat_map(|(_, records)| records).cloned().collect();
        // What one snapshot was refused, another file may have.
        self.coverage.refused.retain(|&kind| !records.iter().any(|record| record.kind() == kind));
        let cluster = Cluster::new(records, self.coverage);
        let has_a_dump =
            |kind| cluster.has_read(kind) || self.files.iter().any(|(name, _)| names::kind(name) == Some(kind));
        if let Some((_, error)) = self.doubts.into_iter().find(|(kind, _)| !has_a_dump(*kind)) {
            return Err(error);
        }
        self.left_out.copies = left_out::overruled(&self.files, &cluster);
        Ok((cluster, self.left_out))
    }

    fn file(&mut self, path: &Path, origin: Origin) -> Result<(), ReadError> {
        let name = path.to_string_lossy();
        if self.skips_by_name(&name, origin) {
            return Ok(());
        }
        let mut file = File::open(path).map_err(|error| ReadError::of_io(&name, error))?;
        self.unpack(&name, &mut file, origin)
    }

    fn skips_by_name(&mut self, name: &str, origin: Origin) -> bool {
        let skips = origin == Origin::Found && names::is_no_dump(name);
        if skips {
            self.left_out.unopened.push(name.to_owned());
        }
        skips
    }

    /// Reads what is left once all packing is taken off.
    fn plain(&mut self, name: &str, input: &mut dyn Read, origin: Origin) -> Result<(), ReadError> {
        let room = limits::OBJECTS - self.records_read;
        match documents::read(name, input, &self.pool, room) {
            Ok(contents) => {
                self.records_read += contents.records.len();
                self.files.push((name.to_owned(), contents.records));
                self.pages.extend(contents.pages.into_iter().map(|page| (page, name.to_owned())));
                contents.coverages.into_iter().for_each(|coverage| self.add_coverage(coverage));
            }
            Err(refusal) if origin == Origin::Found && !refusal.is_of_a_dump => {
                self.left_out.files.push(name.to_owned());
                // kubectl prints an empty table as no text at all.
                if !matches!(refusal.fault.cause, Cause::Empty | Cause::Binary) {
                    self.doubts.extend(names::kind_of_text_file(name).map(|kind| (kind, refusal.fault.in_file(name))));
                }
            }
            Err(refusal) => return Err(refusal.fault.in_file(name)),
        }
        Ok(())
    }

    fn add_coverage(&mut self, coverage: Coverage) {
        self.coverage.read.extend(coverage.read);
        self.coverage.refused.extend(coverage.refused);
        self.coverage.lacks_admission_fields |= coverage.lacks_admission_fields;
        self.coverage.lacks_probes |= coverage.lacks_probes;
        self.coverage.server_version = self.coverage.server_version.take().max(coverage.server_version);
    }
}

/// The first `count` bytes, or all if there are fewer.
fn head(input: &mut dyn Read, count: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(count);
    input.take(count as u64).read_to_end(&mut head)?;
    Ok(head)
}
