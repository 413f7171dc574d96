//! Answers as text for a terminal, a file for each.

pub mod apply;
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
mod traffic;
pub mod undo;
pub mod workers;

pub use heading::{heading, not_checked};
pub use page::{Page, Tone, spelled_out, steers_a_terminal};
