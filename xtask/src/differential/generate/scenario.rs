//! A small cluster of workloads, and the taint or outage that befalls it.

use serde_json::{Value, json};

use super::workloads::{LIMITED, NAMESPACES, Workloads};
use super::{Dice, HOSTNAME, ZONE, ZONES, namespaced, node, object, one_of, push, storage};
use crate::differential::case::{CONTROL_PLANE, Case, Event, Failure, Loss, Scenario, Trial, name_of};

impl Case {
    /// Seven in ten are taints, and the rest outages.
    pub fn scenario(seed: u64, version: &str) -> Self {
        let dice = Dice::new(seed);
        let (control_plane, workers) = (dice.pick(&[1, 1, 3]), dice.roll(2..=5));
        let layout = Layout::new(&dice, control_plane, workers);
        let event = if dice.chance(70) { layout.taint() } else { Event::Outage(layout.outage()) };
        let has_ample_capacity = dice.chance(55);
        let workloads = Workloads::generate(&layout, &event);
        // Tight workers have from a little less to half again as much as all pods ask for.
        let tight = (workloads.millicores * dice.roll(85..=150) / 100 / workers).max(1000);
        let millicores = if has_ample_capacity { 64_000 } else { tight };

        let mut objects = surroundings(&dice, &event);
        let nodes = layout.nodes(version, millicores);
        objects.extend(layout.volumes(&nodes, workloads.claims));
        objects.extend(nodes);
        objects.extend(workloads.objects);
        let earlier_loss =
            dice.chance(15).then(|| layout.loss(layout.workers[workers - 1..].to_vec(), None, Failure::DeadRuntime));
        let scenario = Scenario { has_ample_capacity, earlier_loss, event };
        Self { seed, version: version.into(), objects, trial: Trial::Scenario(scenario) }
    }
}

pub struct Layout<'a> {
    pub dice: &'a Dice,
    pub control_plane: Vec<String>,
    pub workers: Vec<String>,
    pub zones: usize,
}

impl<'a> Layout<'a> {
    pub fn new(dice: &'a Dice, control_plane: usize, workers: usize) -> Self {
        let names = |prefix, count| (1..=count).map(|number| format!("{prefix}-{number}")).collect::<Vec<_>>();
        let zones = dice.pick(&[1, 3, 3]);
        Self { dice, control_plane: names("cp", control_plane), workers: names("worker", workers), zones }
    }

    pub fn taint(&self) -> Event {
        let (key, value) = self.dice.pick(&[(CONTROL_PLANE, ""), (CONTROL_PLANE, ""), ("CriticalAddonsOnly", "true")]);
        let effect = match self.dice.roll(1..=10) {
            1..=6 => "NoSchedule",
            7..=9 => "NoExecute",
            _ => "PreferNoSchedule",
        };
        Event::Taint { taint: json!({"key": key, "value": value, "effect": effect}), uses_fixes: self.dice.chance(60) }
    }

    /// The lab's own control plane cannot fail with a node, so an outage spares the quorum: `cp-1` is in zone `a`.
    pub fn outage(&self) -> Loss {
        if self.zones > 1 && self.dice.chance(45) {
            let in_zone = [&self.control_plane, &self.workers].map(|nodes| nodes.iter().skip(1).step_by(self.zones));
            return self.loss(
                in_zone.into_iter().flatten().cloned().collect(),
                Some(ZONES[1].into()),
                Failure::NoNetwork,
            );
        }
        self.loss(
            self.workers.iter().take(self.dice.pick(&[1, 1, 1, 2, 5])).cloned().collect(),
            None,
            Failure::NoNetwork,
        )
    }

    pub fn loss(&self, nodes: Vec<String>, zone: Option<String>, reported: Failure) -> Loss {
        Loss { nodes, zone, failure: if self.dice.chance(40) { reported } else { Failure::PowerOff } }
    }

    pub fn nodes(&self, version: &str, millicores: usize) -> Vec<Value> {
        let dice = self.dice;
        let in_zone = |(index, name): (usize, &String)| {
            let cpu = format!("{}m", millicores * dice.pick(&[80, 100, 100, 120]) / 100);
            let mut node = node(name, version, json!({"cpu": cpu, "memory": "64Gi", "pods": "110"}));
            node["metadata"]["labels"][ZONE] = ZONES[index % self.zones].into();
            node
        };
        let mut nodes: Vec<_> = self.control_plane.iter().enumerate().map(in_zone).collect();
        nodes.iter_mut().for_each(|node| node["metadata"]["labels"][CONTROL_PLANE] = "".into());
        nodes.extend(self.workers.iter().enumerate().map(in_zone));
        for node in nodes.iter_mut().skip(1) {
            for (key, effect) in [("dedicated", "NoSchedule"), ("spot", "PreferNoSchedule")] {
                if dice.chance(7) {
                    push(&mut node["spec"]["taints"], json!({"key": key, "effect": effect}));
                }
            }
            dice.maybe(5, &mut node["spec"], "unschedulable", || true);
        }
        nodes
    }

    /// Enough free volumes on each node or in each zone for every claim.
    pub fn volumes(&self, nodes: &[Value], claims: usize) -> Vec<Value> {
        let key = self.dice.pick(&[HOSTNAME, ZONE, ZONE]);
        let volume = |(node, number): (&Value, usize)| {
            let place = crate::lab::text(&node["metadata"]["labels"][key]);
            let mut volume = object("v1", "PersistentVolume", &format!("{}-{number}", name_of(node)));
            volume["spec"] = json!({
                "storageClassName": "local", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
                "local": {"path": "/data"}, "nodeAffinity": storage::reachable_from(one_of(key, &[place])),
            });
            volume
        };
        nodes.iter().flat_map(|node| (0..claims.min(3)).map(move |number| (node, number))).map(volume).collect()
    }
}

pub fn surroundings(dice: &Dice, event: &Event) -> Vec<Value> {
    let priority = |(name, value, policy): (&str, i32, &str)| {
        let mut class = object("scheduling.k8s.io/v1", "PriorityClass", name);
        class["value"] = value.into();
        class["preemptionPolicy"] = policy.into();
        class
    };
    let priorities = [("low", -10, "Never"), ("high", 1000, "PreemptLowerPriority"), ("patient", 2000, "Never")];
    let mut sandbox = object("node.k8s.io/v1", "RuntimeClass", "sandbox");
    sandbox["handler"] = "sandbox".into();
    sandbox["overhead"] = json!({"podFixed": {"cpu": "200m"}});
    if let Event::Taint { taint, .. } = event {
        dice.maybe(40, &mut sandbox, "scheduling", || json!({"tolerations": [taint]}));
    }
    let mut limits = namespaced("v1", "LimitRange", LIMITED, "defaults");
    limits["spec"]["limits"] = json!([{"type": "Container", "defaultRequest": {"cpu": "300m"}}]);
    let local = storage::class("local", "kubernetes.io/no-provisioner", "WaitForFirstConsumer");
    let namespaces = NAMESPACES.map(|name| object("v1", "Namespace", name));
    namespaces.into_iter().chain(priorities.map(priority)).chain([sandbox, limits, local]).collect()
}
