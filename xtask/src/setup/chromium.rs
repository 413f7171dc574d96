//! Chromium comes from the system's package manager, since it needs the system's libraries.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{programs, support};

/// Each package manager, with the commands that install Chromium.
const MANAGERS: [(&str, &[&[&str]]); 5] = [
    ("apt-get", &[&["update"], &["install", "--yes", "--no-install-recommends", "chromium"]]),
    ("dnf", &[&["install", "--assumeyes", "chromium"]]),
    ("zypper", &[&["--non-interactive", "install", "chromium"]]),
    ("pacman", &[&["--sync", "--noconfirm", "chromium"]]),
    ("apk", &[&["add", "chromium"]]),
];

pub fn install() -> Result<()> {
    if programs::chromium().is_err() && programs::variable("CHROMIUM").is_none() {
        from_package_manager().context("cannot install Chromium: install it yourself, or set CHROMIUM to its path")?;
    }
    programs::chromium().map(drop)
}

fn from_package_manager() -> Result<()> {
    let found = MANAGERS.into_iter().find(|(manager, _)| programs::on_path(manager).is_some());
    let (manager, commands) = found.context("no known package manager is on PATH")?;
    eprintln!("Installing Chromium with {manager}");
    let is_root = support::is_root();
    for arguments in commands {
        let mut command = Command::new(if is_root { manager } else { "sudo" });
        if !is_root {
            command.args(["--non-interactive", manager]);
        }
        support::run(command.args(*arguments).env("DEBIAN_FRONTEND", "noninteractive"))?;
    }
    Ok(())
}
