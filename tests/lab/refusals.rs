//! One seed of `cargo xtask differential --refusals`, and proof that it can fail.

use anyhow::Result;
use serde_json::Value;
use xtask::differential::{Binary, DryRuns, Product, Refusals};
use xtask::programs::DEFAULT_VERSION;

/// A product with a fault: it overlooks quotas.
struct BlindToQuotas(Binary);

impl Product for BlindToQuotas {
    fn answer(&self, objects: &[Value], arguments: &[String]) -> Result<Value> {
        let others: Vec<_> = objects.iter().filter(|object| object["kind"] != "ResourceQuota").cloned().collect();
        self.0.answer(&others, arguments)
    }
}

#[test]
fn refusals_agree_with_dry_runs_on_the_api_server() {
    let quarterdeck = Binary(env!("CARGO_BIN_EXE_quarterdeck").into());
    let dry_runs = DryRuns::observe(1, 480, DEFAULT_VERSION).unwrap();
    let mut refusals = Refusals::default();
    dry_runs.compare(&quarterdeck, &mut refusals).unwrap();
    assert!(refusals.wrong.is_empty(), "{refusals}");
    assert_eq!(refusals.outcomes.len(), 8, "each of seven plugins refuses some pod, and some are admitted: {refusals}");

    let mut blind = Refusals::default();
    dry_runs.compare(&BlindToQuotas(quarterdeck), &mut blind).unwrap();
    assert_eq!(blind.wrong.len(), refusals.outcomes["ResourceQuota"]);
}
