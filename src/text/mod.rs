//! Answers as text for a terminal, a file for each.

pub mod apply;
pub mod check;
pub mod drain;
pub mod explain;
pub mod export;
mod heading;
pub mod outage;
mod page;
pub mod plan;
pub mod quorum;
mod rows;
mod traffic;
pub mod undo;

pub use heading::{heading, not_checked};
pub use page::{Page, Tone, spelled_out, steers_a_terminal};
