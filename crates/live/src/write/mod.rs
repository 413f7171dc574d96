//! The one writer, which `apply`, `undo` and the controller share.
//!
//! Any request may be sent twice, because an answer can be lost. So each write is a loop: read, decide, and
//! write on condition that nothing has changed since the read.

mod error;
mod journal;
mod lease;
mod objects;
mod permissions;
mod writer;

pub use error::WriteError;
pub use journal::JournalStore;
pub use lease::{Held, Lease};
pub(crate) use objects::Race;
pub use objects::{Address, Objects};
pub(crate) use permissions::Needs;
pub use writer::Writer;
