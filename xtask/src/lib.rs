//! The lab, differential runs, benchmarks and generated docs.

pub mod bench;
pub mod differential;
pub mod dist;
pub mod image;
pub mod lab;
pub mod loopback;
pub mod process;
pub mod programs;
pub mod real_nodes;
pub mod setup;
pub mod test;

mod support;
