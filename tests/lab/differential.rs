//! A few fixed seeds of `cargo xtask differential`, and proof that it can fail.

use anyhow::Result;
use serde_json::Value;
use xtask::differential::{Bench, Binary, Case, Product, Record, Tally, compare, shrink};
use xtask::programs::{DEFAULT_VERSION, VERSIONS};

use crate::support::Home;

/// Gives a cluster of ten nodes.
const SMALL_CROWD: u64 = 8;

fn quarterdeck() -> Binary {
    Binary(env!("CARGO_BIN_EXE_quarterdeck").into())
}

fn assert_agreement(cases: impl IntoIterator<Item = Case>) -> Tally {
    let (mut bench, mut tally) = (Bench::default(), Tally::default());
    for case in cases {
        let record = bench.play(&case, &quarterdeck()).unwrap();
        let mismatches = compare(&record, &quarterdeck(), &mut tally).unwrap();
        assert!(mismatches.is_empty(), "seed {} on {}: {mismatches:#?}", case.seed, case.version);
    }
    tally
}

#[test]
fn verdicts_agree_with_the_scheduler_of_each_version() {
    let tally = assert_agreement(
        VERSIONS.iter().zip([SMALL_CROWD, 2, 14]).map(|(version, seed)| Case::verdicts(seed, version)),
    );
    assert_eq!(tally.weaknesses(), [""; 0], "{tally}");
}

#[test]
fn taints_and_outages_end_as_predicted_on_each_version() {
    let seeds = [[6, 1998882679], [1998882684, 1998882685], [11, 1998882690]];
    let cases = VERSIONS.iter().zip(seeds).flat_map(|(version, seeds)| seeds.map(|seed| Case::scenario(seed, version)));
    let tally = assert_agreement(cases);
    assert!(tally.restarts > 0 && tally.evictions > 0, "{tally}");
}

/// Ties decide where the pods of a seed start, and with that its plan. In these two a node selector decides it, and
/// no pod constrains another.
#[test]
fn a_workload_held_on_the_control_plane_breaks_unless_it_is_fixed() {
    let unfixed = assert_agreement([Case::scenario(1139, DEFAULT_VERSION)]);
    assert_eq!((unfixed.safe_plans, unfixed.breaks), (0, 3), "{unfixed}");
    let fixed = assert_agreement([Case::scenario(2023, DEFAULT_VERSION)]);
    assert_eq!(fixed.safe_by_fixes, 1, "{fixed}");
}

/// A product with a fault: it overlooks taints.
struct BlindToTaints;

impl Product for BlindToTaints {
    fn answer(&self, objects: &[Value], arguments: &[String]) -> Result<Value> {
        let mut objects = objects.to_vec();
        objects.iter_mut().filter(|it| it["kind"] == "Node").for_each(|node| node["spec"]["taints"] = Value::Null);
        quarterdeck().answer(&objects, arguments)
    }
}

#[test]
fn a_wrong_prediction_is_caught_shrunk_and_saved() {
    let (mut bench, case) = (Bench::default(), Case::verdicts(SMALL_CROWD, DEFAULT_VERSION));
    let mismatches = |record: &Record, product: &dyn Product| compare(record, product, &mut Tally::default()).unwrap();
    let record = bench.play(&case, &BlindToTaints).unwrap();
    let first = mismatches(&record, &BlindToTaints).remove(0);

    let home = Home::new();
    let path = home.path().join("shrunk.json");
    shrink(&mut bench, &BlindToTaints, (&case, &record), &first, 3).save(&path).unwrap();
    let saved = Record::load(&path).unwrap();
    let count = |kind| saved.items.iter().filter(|item| item["kind"] == kind).count();
    assert_eq!((count("Node"), count("Pod")), (1, 1));
    assert_eq!(mismatches(&saved, &BlindToTaints).len(), 1);
    assert_eq!(mismatches(&saved, &quarterdeck()).len(), 0);
}
