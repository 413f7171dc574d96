//! `apply` and `undo`. The stages of one test share a lab, since a start is costly.

pub mod bench;
mod demo;
mod faults;
mod moves;
mod nodes;
mod others;
mod tutorial;
mod undo;
