//! Compares quarterdeck's predictions with what a real control plane does.
//!
//! A seed gives a [`Case`]. A [`Bench`] plays it in the lab and returns a [`Record`]: the dump that the product sees,
//! and what Kubernetes did. [`compare`] needs no lab, so a saved record is a regression test.

mod case;
mod command;
mod compare;
mod compare_drains;
mod generate;
mod observe;
mod product;
mod record;
mod refusals;
mod room;
mod shrink;
mod tally;

pub use case::Case;
pub use command::Args;
pub use compare::{Mismatch, compare};
pub use observe::Bench;
pub use product::{Binary, Product};
pub use record::Record;
pub use refusals::{DryRuns, Refusals};
pub use room::Room;
pub use shrink::shrink;
pub use tally::Tally;
