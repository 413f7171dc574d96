//! The tutorial's commands, in their order, on a live copy of its cluster.

use anyhow::Result;
use xtask::lab::LabOptions;

use super::bench::{Bench, TAINT};

#[test]
fn the_tutorial_ends_with_a_closed_control_plane_and_a_drained_node() -> Result<()> {
    let bench = Bench::start(LabOptions::default(), &sketch::demo())?;
    let lines = include_str!("../../../docs/tutorial.md").lines();
    for command in lines.filter_map(|line| line.trim_start_matches("$ ").strip_prefix("quarterdeck ")) {
        let writes = command.starts_with("apply") || command.contains("--apply");
        bench.run(&format!("{}{}", command.replace(" --demo", ""), if writes { " --yes" } else { "" })).exits(0);
    }
    assert_eq!(bench.taints("cp-1")?, [TAINT]);
    assert_eq!(bench.node("worker-2")?["spec"]["unschedulable"], true);
    assert!(!bench.ready_on("library/catalogue")?.iter().any(|node| node == "worker-2" || node.starts_with("cp-")));
    Ok(())
}
