//! What makes the binary a good citizen of a shell, of kubectl and of a package manager.

mod help;
mod image;
mod plugin;
mod release;
mod streams;

use crate::support::Home;

/// Every command, as `--help` lists them.
fn commands() -> Vec<String> {
    let help = Home::new().run("--help").exits(0).stdout;
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = list.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|&name| name != "help").map(str::to_owned).collect();
    assert!(names.len() > 10, "{help}");
    names
}

/// The commands that answer from a dump.
const READERS: [&str; 8] = ["check", "plan", "explain", "outage", "quorum", "export", "snapshot", "report"];
