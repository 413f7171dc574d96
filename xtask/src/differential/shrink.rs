//! Cuts a mismatch down to a small cluster. Each cut is played in the lab again, so what is saved is always observed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::{Trial, is_workload, items, name_of, short_name};
use super::{Bench, Case, Mismatch, Product, Record, Tally, compare};
use crate::lab::text;

/// The smallest record with the same mismatch that `attempts` runs of the lab find.
pub fn shrink(
    bench: &mut Bench,
    product: &dyn Product,
    (case, record): (&Case, &Record),
    mismatch: &Mismatch,
    attempts: usize,
) -> Record {
    let mut smallest = record.clone();
    let still_differs = |objects: &[Value]| {
        let is_the_same = |other: &Mismatch| {
            (other.kind, &other.subject, &other.node) == (mismatch.kind, &mismatch.subject, &mismatch.node)
        };
        // A cut that cannot be played, such as one with no node left, is simply a bad cut.
        let Ok(record) = bench.play(&Case { objects: objects.to_vec(), ..case.clone() }, product) else { return false };
        let differs = compare(&record, product, &mut Tally::default()).is_ok_and(|all| all.iter().any(is_the_same));
        if differs {
            smallest = record;
        }
        differs
    };
    let mut search = Search { objects: case.objects.clone(), attempts, still_differs };
    match case.trial {
        Trial::Verdicts => search.around_verdict(mismatch),
        Trial::Scenario(_) => search.halve(|object| {
            (is_workload(object) || object["kind"] == "Node") && !mismatch.subject.ends_with(&own_name(object))
        }),
    }
    smallest
}

fn own_name(object: &Value) -> String {
    short_name(&object["metadata"])
}

struct Search<F> {
    objects: Vec<Value>,
    attempts: usize,
    still_differs: F,
}

impl<F: FnMut(&[Value]) -> bool> Search<F> {
    /// Most wrong verdicts need only the pod and the node, so the boldest cuts come first.
    fn around_verdict(&mut self, mismatch: &Mismatch) {
        let is_subject = |object: &Value| object["kind"] == "Pod" && own_name(object) == mismatch.subject;
        let is_its_node =
            |object: &Value| object["kind"] == "Node" && Some(name_of(object)) == mismatch.node.as_deref();
        let is_rival = |it: &Value| it["kind"] == "Pod" && it["spec"]["nodeName"].is_null() && !is_subject(it);
        let is_its_neighbour = |object: &Value| object["spec"]["nodeName"].as_str() == mismatch.node.as_deref();
        let _ = self.keep(|object| is_subject(object) || is_its_node(object))
            || self.keep(|object| is_subject(object) || is_its_node(object) || is_its_neighbour(object))
            || self.keep(|object| !is_rival(object) && (object["kind"] != "Node" || is_its_node(object)))
            || self.keep(|object| !is_rival(object));
        let claims = claims_in_use(&self.objects);
        self.keep(|object| match text(&object["kind"]) {
            "PersistentVolumeClaim" => claims.contains(&own_name(object)),
            "PersistentVolume" => object["spec"].get("claimRef").is_none_or(|it| claims.contains(&short_name(it))),
            _ => true,
        });
        self.halve(|object| !is_subject(object) && !is_its_node(object));
    }

    /// Tries to do without ever smaller runs of the objects that may go.
    fn halve(&mut self, may_go: impl Fn(&Value) -> bool) {
        let spare = |objects: &[Value]| objects.iter().filter(|object| may_go(object)).cloned().collect::<Vec<_>>();
        let mut size = spare(&self.objects).len();
        while size > 0 && self.attempts > 0 {
            for run in spare(&self.objects).chunks(size) {
                self.keep(|object| !run.contains(object));
            }
            size = if size == 1 { 0 } else { size.min(spare(&self.objects).len()).div_ceil(2) };
        }
    }

    /// Makes the cut if the mismatch survives it. What belongs to a node goes with the node.
    fn keep(&mut self, stays: impl Fn(&Value) -> bool) -> bool {
        if self.attempts == 0 {
            return false;
        }
        let kept = || self.objects.iter().filter(|object| stays(object));
        let nodes: BTreeSet<_> = kept().filter(|object| object["kind"] == "Node").map(name_of).collect();
        let has_node = |name: &str| nodes.contains(name);
        let is_placed = |object: &&Value| match text(&object["kind"]) {
            "CSINode" => has_node(name_of(object)),
            _ => object["spec"]["nodeName"].as_str().is_none_or(has_node),
        };
        let rest: Vec<_> = kept().filter(is_placed).cloned().collect();
        if rest.len() == self.objects.len() {
            return false;
        }
        self.attempts -= 1;
        let differs = (self.still_differs)(&rest);
        if differs {
            self.objects = rest;
        }
        differs
    }
}

fn claims_in_use(objects: &[Value]) -> BTreeSet<String> {
    let mut claims = BTreeSet::new();
    for pod in objects {
        for volume in items(&pod["spec"]["volumes"]) {
            claims.insert(match volume["persistentVolumeClaim"]["claimName"].as_str() {
                Some(claim) => format!("{}/{claim}", text(&pod["metadata"]["namespace"])),
                None => format!("{}-{}", own_name(pod), text(&volume["name"])),
            });
        }
    }
    claims
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn halving_keeps_exactly_what_the_mismatch_needs_and_heeds_its_budget() {
        let objects: Vec<_> = (0..40).map(|number| json!({"number": number})).collect();
        let needed = [objects[7].clone(), objects[31].clone()];
        let left_after = |attempts| {
            let still_differs = |rest: &[Value]| needed.iter().all(|object| rest.contains(object));
            let mut search = Search { objects: objects.clone(), attempts, still_differs };
            search.halve(|_| true);
            search.objects
        };
        assert_eq!(left_after(40), needed);
        assert_eq!(left_after(0), objects);
    }
}
