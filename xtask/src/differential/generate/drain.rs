//! A cluster under many kinds of budget, and the nodes to drain.

use super::large::{cluster, large_size};
use super::scenario::Layout;
use super::{Dice, budgets};
use crate::differential::case::{Case, Event, Scenario, Trial};
use crate::lab::{READY_AFTER, text};

impl Case {
    /// Of any five seeds in a row, two are large and two are tight. One case in four is a rolling upgrade.
    pub fn drain(seed: u64, version: &str) -> Self {
        let dice = Dice::new(seed);
        let (is_large, has_ample_capacity) = (matches!(seed % 5, 0 | 1), !matches!(seed % 5, 1 | 2));
        let pods = if is_large { large_size(&dice) } else { dice.roll(20..=70) };
        let layout = Layout::for_pods(&dice, pods);
        let event = match dice.roll(1..=100) {
            1..=25 => Event::RollingUpgrade { max_unavailable: dice.pick(&[1, 1, 2]) },
            26..=35 => Event::Drain(vec![dice.pick(&layout.control_plane)]),
            36..=50 => Event::Drain(layout.workers[..2].to_vec()),
            _ => Event::Drain(vec![dice.pick(&layout.workers)]),
        };
        let mut objects = cluster(&layout, &event, version, pods, has_ample_capacity);
        if matches!(event, Event::RollingUpgrade { .. }) {
            // A Job waits twice as long after each eviction, and an upgrade ends with every node uncordoned.
            objects.retain(|object| object["kind"] != "Job");
            for node in objects.iter_mut().filter(|object| object["kind"] == "Node") {
                node["spec"]["unschedulable"] = false.into();
            }
        }
        for workload in objects.iter_mut().filter(|it| matches!(text(&it["kind"]), "Deployment" | "StatefulSet")) {
            if dice.chance(10) {
                workload["spec"]["template"]["metadata"]["annotations"][READY_AFTER] = "never".into();
            }
        }
        objects.extend(budgets::of_every_kind(&dice, &objects));
        let scenario = Scenario { has_ample_capacity, earlier_loss: None, event };
        Self { seed, version: version.into(), objects, trial: Trial::Scenario(scenario) }
    }
}
