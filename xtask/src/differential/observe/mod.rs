//! Plays cases in the lab, and notes what Kubernetes does.

mod admission;
mod budgets;
mod census;
mod drain;
mod extender;
mod outage;
mod restarts;
mod room;
mod settle;
mod stage;
mod taint;
mod verdicts;

use std::time::Duration;

use anyhow::{Result, bail};

use super::case::{Event, Scenario, Trial};
use super::record::FORMAT;
use super::{Case, Product, Record};
pub use stage::NODES_READY_SINCE;
use stage::Stage;

/// After this long a lab is given up, so that whoever waits for one gets a turn.
const TURN: Duration = Duration::from_secs(180);
const ATTEMPTS: usize = 4;

/// Keeps a lab from one scenario to the next, which saves starting one.
#[derive(Default)]
pub struct Bench {
    stage: Option<Stage>,
}

impl Bench {
    /// The product is asked only which fixes to apply, which Pending pods it did not expect, and the order of an upgrade.
    pub fn play(&mut self, case: &Case, product: &dyn Product) -> Result<Record> {
        let Trial::Scenario(scenario) = &case.trial else {
            self.stage = None;
            return verdicts::observe(case);
        };
        for attempt in 0..ATTEMPTS {
            let suits = |stage: &Stage| stage.version == case.version && stage.notices_losses == case.loses_nodes();
            let reusable = self.stage.take().filter(|stage| suits(stage) && stage.age() < TURN);
            let mut stage = reusable.map_or_else(|| Stage::start(&case.version, case.loses_nodes()), Ok)?;
            let record = play_on(&mut stage, case, scenario, product);
            if stage.was_disturbed() {
                eprintln!("The machine was so busy that a healthy node timed out. Playing the scenario again.");
                continue;
            }
            if let (Err(error), 0) = (&record, attempt) {
                eprintln!("The lab failed: {error:#}. Playing the scenario again in a new one.");
                continue;
            }
            self.stage = record.is_ok().then_some(stage);
            return record;
        }
        bail!("the machine is too busy to keep the lab's nodes alive")
    }
}

fn play_on(stage: &mut Stage, case: &Case, scenario: &Scenario, product: &dyn Product) -> Result<Record> {
    stage.build(&case.objects)?;
    if let Some(loss) = &scenario.earlier_loss {
        stage.lose(loss)?;
    }
    let before = stage.before(scenario)?;
    let (arguments, observed) = match &scenario.event {
        Event::Taint { taint, uses_fixes } => taint::observe(stage, &before, taint, *uses_fixes, product)?,
        Event::Outage(loss) => outage::observe(stage, &before, loss)?,
        Event::Drain(nodes) => drain::observe(stage, &before, nodes)?,
        Event::RollingUpgrade { max_unavailable } => drain::observe_upgrade(stage, &before, *max_unavailable, product)?,
    };
    let kubernetes = case.version.clone();
    Ok(Record { format: FORMAT, kubernetes, seed: case.seed, arguments, observed, items: before.dump })
}
