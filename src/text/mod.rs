//! Answers as text for a terminal, a file for each.

pub mod apply;
pub mod brief;
pub mod capacity;
pub mod check;
pub mod drain;
pub mod explain;
pub mod export;
pub mod fit;
mod heading;
pub mod outage;
mod page;
pub mod plan;
pub mod quorum;
mod rows;
pub mod traffic;
pub mod undo;
pub mod workers;

pub use heading::{heading, premises, premises_in_words, source_in_brief, source_in_full, source_in_words};
pub use page::{Page, Tone, spelled_out, steers_a_terminal};
