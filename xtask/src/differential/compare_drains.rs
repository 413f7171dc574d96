//! Holds the prediction of a drain or a rolling upgrade against what `kubectl drain` did.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::{items, name_of};
use super::compare::{Kind, Mismatch, outlook_of};
use super::record::{Batch, Drains, Record};
use super::tally::{DrainTally, LARGE};
use crate::lab::text;

pub fn compare_drains(record: &Record, real: &Drains, answer: &Value, tally: &mut DrainTally) -> Vec<Mismatch> {
    let is_rolling = record.arguments.iter().any(|word| word == "--rolling");
    let scenarios = items(&answer["scenarios"]);
    tally.scenarios += 1;
    tally.rolling += usize::from(is_rolling);
    tally.tight += usize::from(!real.has_ample_capacity);
    tally.large += usize::from(record.pods() > LARGE);
    tally.stuck += usize::from(real.batches.iter().any(|batch| !batch.completes));
    tally.undecided += usize::from(scenarios.iter().any(|scenario| scenario["completes"].is_null()));
    let mut mismatches = Vec::new();
    for (index, batch) in real.batches.iter().enumerate() {
        let scenario = scenarios.get(index).unwrap_or(&Value::Null);
        if nodes_of(scenario) != batch.nodes.iter().map(String::as_str).collect() {
            // An upgrade may end at a batch that cannot be told.
            if !(scenario.is_null() && scenarios.last().is_some_and(|last| last["completes"] != true)) {
                let detail = format!("the answer drains {} here; play this seed again", scenario["nodes"]);
                mismatches.push(mismatch(Kind::Order, &batch.nodes.join(","), detail));
            }
            break;
        }
        mismatches.extend(compare_batch(batch, scenario, tally));
    }
    if is_rolling && scenarios.iter().all(|scenario| scenario["completes"] == true) {
        let drained: BTreeSet<_> = scenarios.iter().flat_map(nodes_of).collect();
        let nodes = record.items.iter().filter(|item| item["kind"] == "Node").map(name_of);
        let skipped = nodes.filter(|node| !drained.contains(node));
        mismatches.extend(skipped.map(|node| mismatch(Kind::Order, node, "the upgrade leaves it out".into())));
    }
    mismatches
}

fn compare_batch(batch: &Batch, scenario: &Value, tally: &mut DrainTally) -> Vec<Mismatch> {
    let (nodes, mut mismatches) = (batch.nodes.join(","), Vec::new());
    tally.batches += 1;
    match (scenario["completes"].as_bool(), batch.completes) {
        (Some(true), false) => mismatches.push(mismatch(Kind::DrainHangs, &nodes, "predicted to complete".into())),
        (Some(false), true) => mismatches.push(mismatch(Kind::DrainCompletes, &nodes, "predicted to hang".into())),
        _ => {}
    }
    for (name, real) in &batch.workloads {
        // A workload that the answer leaves out is predicted to be unchanged.
        let outlook = outlook_of(scenario, name);
        let predicted = |field: &str, otherwise| outlook[field].as_u64().unwrap_or(otherwise);
        let (after, left) = (predicted("readyAfter", real.ready_before), predicted("podsLeft", 0));
        let agrees = if outlook["outcome"] == "unknown" {
            real.ready_after >= after
        } else {
            (after..=predicted("readyAtBest", after)).contains(&real.ready_after) && left == real.pods_left
        };
        tally.counts += 1;
        if !agrees || predicted("readyBefore", real.ready_before) != real.ready_before {
            let [outcome, before, reasons] = ["outcome", "readyBefore", "reasons"].map(|field| &outlook[field]);
            let detail = format!("predicted {outcome} {before} to {after}, {left} left, {reasons}, observed {real:?}");
            mismatches.push(Mismatch { node: Some(nodes.clone()), ..mismatch(Kind::DrainCount, name, detail) });
        }
    }
    mismatches
}

fn nodes_of(scenario: &Value) -> BTreeSet<&str> {
    items(&scenario["nodes"]).iter().map(text).collect()
}

fn mismatch(kind: Kind, subject: &str, detail: String) -> Mismatch {
    Mismatch { kind, subject: subject.to_owned(), node: None, detail }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::differential::record::{Drained, FORMAT, Observed};

    /// Node `a` was drained, and `web` went from 3 ready pods to 2 with `pods_left` still there.
    fn kinds(command: &str, pods_left: u64, scenarios: Value) -> (Vec<Kind>, usize) {
        let workloads = [("Deployment/shop/web".to_owned(), Drained { ready_before: 3, ready_after: 2, pods_left })];
        let batch = Batch { nodes: vec!["a".into()], completes: pods_left == 0, workloads: workloads.into() };
        let real = Drains { has_ample_capacity: true, batches: vec![batch] };
        let record = Record {
            format: FORMAT,
            kubernetes: String::new(),
            seed: 0,
            arguments: command.split(' ').map(str::to_owned).collect(),
            observed: Observed::Drain(real.clone()),
            items: ["a", "b"].map(|name| json!({"kind": "Node", "metadata": {"name": name}})).into(),
        };
        let mut tally = DrainTally::default();
        let mismatches = compare_drains(&record, &real, &json!({"scenarios": scenarios}), &mut tally);
        (mismatches.iter().map(|mismatch| mismatch.kind).collect(), tally.undecided)
    }

    fn says(completes: Option<bool>, outcome: &str, after: u64, left: u64) -> Value {
        let web = json!({
            "kind": "Deployment", "namespace": "shop", "name": "web",
            "outcome": outcome, "readyBefore": 3, "readyAfter": after, "podsLeft": left,
        });
        json!([{"nodes": ["a"], "completes": completes, "workloads": [web]}])
    }

    #[test]
    fn each_way_of_being_wrong_is_caught() {
        use Kind::*;
        assert_eq!(kinds("drain a", 1, says(Some(false), "blocks", 2, 1)), (vec![], 0));
        assert_eq!(kinds("drain a", 1, says(Some(true), "reduced", 2, 0)).0, [DrainHangs, DrainCount]);
        assert_eq!(kinds("drain a", 0, says(Some(false), "blocks", 2, 1)).0, [DrainCompletes, DrainCount]);
        assert_eq!(kinds("drain a", 0, says(Some(true), "moves", 3, 0)).0, [DrainCount]);
        assert_eq!(kinds("drain a", 0, json!([{"nodes": ["a"], "completes": true}])).0, [DrainCount]);
        assert_eq!(kinds("drain a", 0, json!([])).0, [Order]);
        assert_eq!(kinds("drain --rolling", 0, says(Some(true), "reduced", 2, 0)).0, [Order]);
    }

    #[test]
    fn an_unknown_is_counted_and_its_ready_pods_are_a_floor() {
        assert_eq!(kinds("drain a", 1, says(None, "unknown", 1, 0)), (vec![], 1));
        assert_eq!(kinds("drain a", 1, says(None, "unknown", 3, 0)).0, [Kind::DrainCount]);
    }
}
