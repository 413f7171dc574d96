//! Holds a prediction against what was observed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::case::{full_name, items, short_name};
use super::compare_drains::compare_drains;
use super::record::{Aftermath, Fate, Observed, Record, Restart};
use super::tally::LARGE;
use super::{Product, Tally};
use crate::lab::text;

#[derive(Clone, Debug)]
pub struct Mismatch {
    pub kind: Kind,
    /// The pod or workload.
    pub subject: String,
    /// The node of a verdict, or the nodes of a drain.
    pub node: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Verdict,
    /// `fits` was null for a pod that the scheduler tried.
    NoVerdict,
    Count,
    Eviction,
    /// A plan called safe left a new pod Pending or refused.
    NotSafe,
    /// An unsafe plan did not name a workload that was left with a Pending or refused pod.
    Missed,
    FalseAlarm,
    /// A drain that was said to complete did not.
    DrainHangs,
    /// A drain that was said to hang completed.
    DrainCompletes,
    DrainCount,
    /// The answer is not about the nodes that were drained, or its upgrade leaves a node out.
    Order,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        write!(f, "{:?}: {}{place}: {}", self.kind, self.subject, self.detail)
    }
}

/// Adds the record's figures and mismatches to `tally`, and returns those mismatches.
pub fn compare(record: &Record, product: &dyn Product, tally: &mut Tally) -> Result<Vec<Mismatch>> {
    let answer = product.answer(&record.items, &record.arguments)?;
    let mut judge = Judge { tally, mismatches: Vec::new() };
    match &record.observed {
        Observed::Fits(fits) => {
            let nodes = record.items.iter().filter(|item| item["kind"] == "Node").count();
            judge.verdicts(fits, nodes, &answer)?;
        }
        Observed::Taint(real) => judge.taint(real, &answer, record.arguments.iter().any(|word| word == "--fix")),
        Observed::Outage(real) => judge.outage(real, &answer["scenarios"][0]),
        Observed::Drain(real) => judge.mismatches = compare_drains(record, real, &answer, &mut judge.tally.drains),
    }
    if let Observed::Taint(real) | Observed::Outage(real) = &record.observed {
        let pods = record.pods();
        judge.tally.most_pods = judge.tally.most_pods.max(pods);
        if pods > LARGE {
            judge.tally.large += 1;
            judge.tally.large_and_tight += usize::from(!real.has_ample_capacity);
            judge.tally.large_and_safe += usize::from(answer["safe"] == true);
        }
        judge.tally.refused_workloads += real.workloads.values().filter(|fate| fate.met_a_refusal()).count();
    }
    judge.tally.versions.insert(record.kubernetes.clone());
    judge.mismatches.iter().for_each(|mismatch| *judge.tally.mismatches.entry(mismatch.kind).or_default() += 1);
    Ok(judge.mismatches)
}

struct Judge<'a> {
    tally: &'a mut Tally,
    mismatches: Vec<Mismatch>,
}

impl Judge<'_> {
    fn verdicts(
        &mut self,
        real: &BTreeMap<String, Option<BTreeSet<String>>>,
        nodes: usize,
        answer: &Value,
    ) -> Result<()> {
        let pods: BTreeMap<_, _> = items(&answer["pods"]).iter().map(|pod| (short_name(pod), pod)).collect();
        ensure!(pods.keys().eq(real.keys()), "explain does not list exactly the pending pods");
        for (name, feasible) in real {
            let verdicts = items(&pods[name]["nodes"]);
            ensure!(verdicts.len() == nodes, "explain does not list every node for {name}");
            verdicts.iter().for_each(|verdict| self.verdict(name, feasible.as_ref(), verdict));
        }
        Ok(())
    }

    fn verdict(&mut self, pod: &str, feasible: Option<&BTreeSet<String>>, verdict: &Value) {
        let node = text(&verdict["name"]);
        let real = feasible.map(|feasible| feasible.contains(node));
        match (verdict["fits"].as_bool(), real) {
            (None | Some(false), None) => self.tally.outside_the_model += 1,
            (Some(true), Some(true)) => self.tally.fits += 1,
            (Some(false), Some(false)) => {
                self.tally.refusals += 1;
                let filters: BTreeSet<_> = items(&verdict["reasons"]).iter().map(|it| text(&it["filter"])).collect();
                if let (Some(only), 1) = (filters.first(), filters.len()) {
                    *self.tally.decided_alone.entry((*only).to_owned()).or_default() += 1;
                }
            }
            // Everything that the scheduler tries here is within the model, so declining to answer is wrong too.
            _ => self.mismatches.push(Mismatch {
                kind: if verdict["fits"].is_null() { Kind::NoVerdict } else { Kind::Verdict },
                subject: pod.to_owned(),
                node: Some(node.to_owned()),
                detail: format!("predicted {} {}, observed {real:?}", verdict["fits"], verdict["reasons"]),
            }),
        }
    }

    fn taint(&mut self, real: &Aftermath, plan: &Value, has_fixes: bool) {
        let is_safe = plan["safe"] == true;
        self.tally.taints += 1;
        self.tally.safe_plans += usize::from(is_safe);
        self.tally.safe_by_fixes += usize::from(is_safe && has_fixes);
        for (name, fate) in &real.workloads {
            let outlook = outlook_of(plan, name);
            self.count(real, name, outlook, if has_fixes { "readyAfterPlan" } else { "readyAfter" });
            let fates = || std::iter::once(fate).chain(real.in_place.get(name));
            self.tally.restarts += fates().filter(|fate| fate.restart != Restart::NotTried).count();
            self.tally.stuck_anyway += usize::from(fates().any(|fate| fate.is_stuck_without_the_taint));
            self.tally.breaks += usize::from(outlook["outcome"] == "breaks");
            let harmed = fates().filter(|fate| fate.is_harmed()).max_by_key(|fate| fate.was_left_stuck_by_itself());
            let (kind, fate) = match (text(&outlook["outcome"]), harmed) {
                (_, Some(harmed)) if is_safe => (Kind::NotSafe, harmed),
                ("breaks", None) if fate.ready_after >= fate.ready_before => (Kind::FalseAlarm, fate),
                ("breaks" | "unknown", _) => continue,
                (_, Some(harmed)) if harmed.was_left_stuck_by_itself() => (Kind::Missed, harmed),
                _ => continue,
            };
            self.differs(kind, name, outlook, fate);
        }
    }

    fn outage(&mut self, real: &Aftermath, scenario: &Value) {
        self.tally.outages += 1;
        self.tally.stalled_outages += usize::from(real.has_stalled);
        real.workloads.keys().for_each(|name| self.count(real, name, outlook_of(scenario, name), "readyAfter"));
        for (name, &was_evicted) in &real.evicted {
            let pod = items(&scenario["pods"]).iter().find(|pod| short_name(pod) == *name);
            let predicted = pod.map(|pod| !pod["evictedAfterSeconds"].is_null());
            self.tally.evictions += 1;
            // Where eviction stalls a few nodes still slip through, and the prediction is that none does.
            if predicted != Some(was_evicted && !real.has_stalled) {
                let detail = format!("predicted {predicted:?}, observed {was_evicted}, stalled {}", real.has_stalled);
                self.mismatches.push(Mismatch { kind: Kind::Eviction, subject: name.clone(), node: None, detail });
            }
        }
    }

    /// A workload that the answer leaves out is predicted to be unchanged.
    fn count(&mut self, real: &Aftermath, name: &str, outlook: &Value, field: &str) {
        let fate = &real.workloads[name];
        let [before, after] = ["readyBefore", field].map(|field| outlook[field].as_u64().unwrap_or(fate.ready_before));
        let is_unknown = outlook["outcome"] == "unknown";
        self.tally.counts += 1;
        if !outlook.is_null() {
            let share = if real.has_ample_capacity { &mut self.tally.ample } else { &mut self.tally.tight };
            share.listed += 1;
            share.unknown += usize::from(is_unknown);
        }
        let is_a_floor = is_unknown || real.has_stalled;
        let at_best = if is_a_floor { u64::MAX } else { outlook["readyAtBest"].as_u64().unwrap_or(after) };
        if before != fate.ready_before || !(after..=at_best).contains(&fate.ready_after) {
            self.differs(Kind::Count, name, outlook, fate);
        }
    }

    fn differs(&mut self, kind: Kind, name: &str, outlook: &Value, fate: &Fate) {
        let [outcome, before, after, reasons] =
            ["outcome", "readyBefore", "readyAfter", "reasons"].map(|f| &outlook[f]);
        let mut detail = format!("predicted {outcome} {before} to {after} {reasons}, observed {fate:?}");
        if fate.lacks_a_control && matches!(kind, Kind::NotSafe | Kind::Missed) {
            detail += "; it may be stuck without the taint too, so play this seed again";
        }
        self.mismatches.push(Mismatch { kind, subject: name.to_owned(), node: None, detail });
    }
}

/// Null where the workload is not listed.
pub fn outlook_of<'a>(answer: &'a Value, name: &str) -> &'a Value {
    let mut listed = items(&answer["workloads"]).iter();
    listed.find(|outlook| full_name(&outlook["kind"], outlook) == name).unwrap_or(&Value::Null)
}
