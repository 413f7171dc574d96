//! Answers as text for a terminal, a file for each.

mod heading;
mod page;
pub mod plan;

pub use heading::{heading, not_checked};
pub use page::{Page, Tone, steers_a_terminal};
