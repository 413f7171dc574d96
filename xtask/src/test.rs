//! `cargo xtask test`: the one command that takes a fresh machine to passing tests.

use std::ffi::OsString;

use anyhow::Result;

use crate::{programs, setup, support};

#[derive(clap::Args)]
pub struct Args {
    /// Passed on to `cargo test`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    cargo_arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        setup::install(&programs::VERSIONS)?;
        support::run(programs::cargo().args(["test", "--workspace", "--locked"]).args(self.cargo_arguments))
    }
}
