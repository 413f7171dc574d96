//! A cluster such as people have: 150 to 1,000 pods in dozens of workloads, most of them plain, often nearly full.

use serde_json::{Value, json};

use super::scenario::{Layout, surroundings};
use super::workloads::{LIMITED, Workloads};
use super::{Dice, HOSTNAME, ZONE, admission, budgets, object};
use crate::differential::case::{CONTROL_PLANE, Case, Event, Failure, Scenario, Trial, items, name_of, namespace_of};
use crate::lab::text;

/// The namespaces that admission may guard.
const TEAMS: [&str; 5] = ["shop", "search", "billing", "media", "tools"];
const AMPLE_MILLICORES: usize = 64_000;

impl Case {
    /// Seven in ten are taints, and the rest outages.
    pub fn large_scenario(seed: u64, version: &str) -> Self {
        let dice = Dice::new(seed);
        let pods = large_size(&dice);
        let layout = Layout::for_pods(&dice, pods);
        let event = if dice.chance(70) { layout.taint() } else { Event::Outage(layout.outage()) };
        let has_ample_capacity = dice.chance(50);
        let mut objects = cluster(&layout, &event, version, pods, has_ample_capacity);
        objects.extend(budgets::usual(&dice, &objects));
        let last_worker = layout.workers[layout.workers.len() - 1..].to_vec();
        let earlier_loss = dice.chance(8).then(|| layout.loss(last_worker, None, Failure::DeadRuntime));
        let scenario = Scenario { has_ample_capacity, earlier_loss, event };
        Self { seed, version: version.into(), objects, trial: Trial::Scenario(scenario) }
    }
}

/// The lab's time grows with the pods, so most clusters are near the lower end.
pub fn large_size(dice: &Dice) -> usize {
    match dice.roll(1..=100) {
        1..=78 => dice.roll(151..=160),
        79..=94 => dice.roll(160..=280),
        95..=98 => dice.roll(280..=500),
        _ => dice.roll(500..=900),
    }
}

impl<'a> Layout<'a> {
    pub fn for_pods(dice: &'a Dice, pods: usize) -> Self {
        Self::new(dice, dice.pick(&[1, 3, 3]), (pods / dice.roll(18..=40)).clamp(3, 30))
    }
}

/// At least `pods` pods, with their nodes and whatever guards their namespaces.
pub fn cluster(layout: &Layout, event: &Event, version: &str, pods: usize, has_ample_capacity: bool) -> Vec<Value> {
    let dice = layout.dice;
    let (mut workloads, claims) = workloads(layout, event, pods);
    let mut nodes = layout.nodes(version, AMPLE_MILLICORES);
    if !has_ample_capacity {
        tighten(dice, &mut nodes, &workloads);
    }
    let mut guards = Vec::new();
    // In two clusters of three, every guard lets every pod in.
    let may_refuse = dice.chance(35);
    for team in TEAMS {
        let mut own: Vec<_> = workloads.iter_mut().filter(|workload| namespace_of(workload) == team).collect();
        guards.extend(admission::guards(dice, team, &mut own, may_refuse));
    }
    let mut objects = surroundings(dice, event);
    objects.extend(TEAMS.map(|team| object("v1", "Namespace", team)));
    objects.extend(layout.volumes(&nodes, claims));
    objects.extend(nodes);
    objects.extend(workloads);
    objects.extend(guards);
    objects
}

/// The workloads, and how many claims they make.
fn workloads(layout: &Layout, event: &Event, pods: usize) -> (Vec<Value>, usize) {
    let (dice, mut all) = (layout.dice, Workloads::none(layout, event));
    (0..dice.roll(1..=2)).for_each(|number| all.add("DaemonSet", number));
    let count = (pods / 7).clamp(5, 24) + dice.roll(0..=pods / 30);
    for number in 0..count {
        let kind = match dice.roll(1..=100) {
            1..=76 => "Deployment",
            77..=92 => "StatefulSet",
            93..=96 => "CronJob",
            97 => "Job",
            _ => "Pod",
        };
        all.add(if number % 5 == 0 { "Deployment" } else { kind }, number);
    }
    // If every workload had the quirks of a small scenario, no plan would ever be safe.
    let quirky = dice.pick(&[0, 10, 25, 50]);
    let mut workloads = all.objects;
    for workload in &mut workloads {
        if !dice.chance(quirky) {
            make_plain(workload);
        }
        if workload["kind"] != "DaemonSet" && (namespace_of(workload) != LIMITED || dice.chance(75)) {
            workload["metadata"]["namespace"] = dice.pick(&TEAMS).into();
            let main = &mut pod_spec(workload)["containers"][0];
            if main["resources"].is_null() {
                main["resources"] = json!({"requests": {"cpu": "150m"}});
            }
        }
        // A pod that stays Terminating on a lost node uses its quota for this long.
        pod_spec(workload)["terminationGracePeriodSeconds"] = 1.into();
    }
    // Every fifth workload is one of the wide Deployments that have most of the pods.
    let first = workloads.len() - count;
    let wide: Vec<_> = (first..workloads.len()).step_by(5).collect();
    wide.iter().for_each(|&index| make_wide(dice, &mut workloads[index], layout.zones));
    for _ in workloads.iter().map(fewest_pods).sum()..pods {
        let workload = &mut workloads[dice.pick(&wide)];
        workload["spec"]["replicas"] = (replicas(workload) + 1).into();
    }
    (workloads, all.claims)
}

/// How many pods a workload has even if none finds a node.
fn fewest_pods(workload: &Value) -> usize {
    match text(&workload["kind"]) {
        "Deployment" | "Job" | "Pod" => replicas(workload),
        "StatefulSet" if workload["spec"]["podManagementPolicy"] == "Parallel" => replicas(workload),
        "StatefulSet" => 1,
        _ => 0,
    }
}

/// Leaves the rules that a workload has about its own pods.
fn make_plain(workload: &mut Value) {
    let name = name_of(workload).to_owned();
    let spec = pod_spec(workload);
    spec["nodeSelector"] = Value::Null;
    spec["containers"][0]["ports"] = Value::Null;
    spec["affinity"]["podAffinity"] = Value::Null;
    let term = &spec["affinity"]["podAntiAffinity"][super::REQUIRED][0];
    if term.is_object() && (term["topologyKey"] != HOSTNAME || term["labelSelector"]["matchLabels"]["app"] != name) {
        spec["affinity"]["podAntiAffinity"] = Value::Null;
    }
}

fn make_wide(dice: &Dice, workload: &mut Value, zones: usize) {
    make_plain(workload);
    let selector = workload["spec"]["selector"].clone();
    let rolling = |surge, lack| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": lack}});
    workload["spec"]["strategy"] = dice.pick(&[
        rolling("25%", "25%"),
        rolling("25%", "25%"),
        rolling("50%", "0%"),
        rolling("100%", "50%"),
        json!({"type": "Recreate"}),
    ]);
    let spec = pod_spec(workload);
    spec["affinity"] = Value::Null;
    spec["topologySpreadConstraints"] = Value::Null;
    dice.maybe(30, spec, "topologySpreadConstraints", || {
        json!([{
            "topologyKey": if zones > 1 { ZONE } else { HOSTNAME }, "labelSelector": selector, "maxSkew": dice.pick(&[1, 3]),
            "whenUnsatisfiable": dice.pick(&["DoNotSchedule", "ScheduleAnyway"]), "nodeTaintsPolicy": "Honor",
        }])
    });
}

/// Shrinks the nodes until all pods would fill 80% to 100% of the open workers, or sometimes of all open nodes.
fn tighten(dice: &Dice, nodes: &mut [Value], workloads: &[Value]) {
    let counts_the_control_plane = dice.chance(25);
    let is_counted = |node: &&Value| {
        let is_closed = node["spec"]["unschedulable"] == true
            || items(&node["spec"]["taints"]).iter().any(|taint| taint["effect"] == "NoSchedule");
        !is_closed && (counts_the_control_plane || node["metadata"]["labels"][CONTROL_PLANE].is_null())
    };
    let size = |node: &Value| millicores(&node["status"]["allocatable"]["cpu"]).unwrap_or(0);
    let counted: Vec<_> = nodes.iter().filter(is_counted).map(size).collect();
    let pods = |workload: &Value| if workload["kind"] == "DaemonSet" { counted.len() } else { replicas(workload) };
    let requested: usize = workloads.iter().map(|workload| pods(workload) * request(workload)).sum();
    let (wanted, present) = (requested * 100 / dice.roll(80..=100), counted.iter().sum::<usize>());
    for node in nodes {
        let cpu = Value::from(format!("{}m", size(node) * wanted / present.max(AMPLE_MILLICORES)));
        node["status"]["capacity"]["cpu"] = cpu.clone();
        node["status"]["allocatable"]["cpu"] = cpu;
    }
}

fn pod_spec_pointer(workload: &Value) -> &'static str {
    match text(&workload["kind"]) {
        "Pod" => "/spec",
        "CronJob" => "/spec/jobTemplate/spec/template/spec",
        _ => "/spec/template/spec",
    }
}

pub fn pod_spec(workload: &mut Value) -> &mut Value {
    workload.pointer_mut(pod_spec_pointer(workload)).expect("every workload has a pod spec")
}

/// The pods of a workload at rest, other than a DaemonSet.
pub fn replicas(workload: &Value) -> usize {
    if workload["kind"] == "CronJob" { 0 } else { workload["spec"]["replicas"].as_u64().unwrap_or(1) as usize }
}

/// The millicores of one pod, with the default and the overhead of [`surroundings`].
pub fn request(workload: &Value) -> usize {
    let spec = workload.pointer(pod_spec_pointer(workload)).unwrap_or(&Value::Null);
    let resources = &spec["containers"][0]["resources"];
    let default = if namespace_of(workload) == LIMITED { 300 } else { 0 };
    let own = millicores(&resources["requests"]["cpu"]).or(millicores(&resources["limits"]["cpu"]));
    own.unwrap_or(default) + if spec["runtimeClassName"].is_string() { 200 } else { 0 }
}

fn millicores(quantity: &Value) -> Option<usize> {
    text(quantity).strip_suffix('m')?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::differential::tally::LARGE;

    #[test]
    fn a_large_scenario_has_150_to_1000_pods_in_dozens_of_workloads() {
        for seed in 0..60 {
            let objects = Case::large_scenario(seed, "1.34.3").objects;
            let pods: usize = objects.iter().map(fewest_pods).sum();
            assert!((LARGE + 1..=1000).contains(&pods), "seed {seed}: {pods} pods");
            assert!(objects.iter().filter(|it| crate::differential::case::is_workload(it)).count() >= 22);
        }
    }
}
