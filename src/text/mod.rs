//! Answers as text for a terminal, a file for each.

pub mod apply;
pub mod check;
pub mod explain;
pub mod export;
mod heading;
mod page;
pub mod plan;
pub mod quorum;
mod traffic;
pub mod undo;

pub use heading::{heading, not_checked};
pub use page::{Page, Tone, steers_a_terminal};
