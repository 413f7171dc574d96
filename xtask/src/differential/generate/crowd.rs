//! Many unlike nodes, bound pods and pending pods, for comparing verdicts.

use serde_json::{Value, json};

use super::rules::{self, APPS, BETA_ZONE, NAMESPACES, REGION};
use super::storage::Storage;
use super::{Dice, HOSTNAME, ZONE, ZONES, container, namespaced, node, object, push};
use crate::differential::case::{Case, Trial};

/// Nodes and pending pods.
const SIZES: [(usize, usize); 4] = [(10, 300), (40, 500), (140, 700), (180, 700)];
const GPU: &str = "example.com/gpu";

impl Case {
    /// Small clusters reach the corners of affinity and spread; large ones give the numbers.
    pub fn verdicts(seed: u64, version: &str) -> Self {
        let dice = Dice::new(seed);
        let (nodes, pending_pods) = dice.pick(&SIZES);
        let nodes: Vec<_> = (0..nodes).map(|number| format!("node-{number}")).collect();
        let mut crowd = Crowd { dice: &dice, nodes: &nodes, storage: Storage::new(&dice, &nodes) };
        let mut objects = surroundings();
        objects.extend(nodes.iter().map(|name| crowd.node(name, version)));
        objects.extend((0..nodes.len() * 3).map(|number| crowd.bound_pod(&format!("bound-{number}"))));
        objects.extend((0..pending_pods).map(|number| crowd.pending_pod(&format!("pending-{number}"))));
        objects.extend(crowd.storage.objects);
        Self { seed, version: version.into(), objects, trial: Trial::Verdicts }
    }
}

fn surroundings() -> Vec<Value> {
    let namespace = |(name, team): (&str, Option<&str>)| {
        let mut namespace = object("v1", "Namespace", name);
        namespace["metadata"]["labels"] = team.map_or(json!({}), |team| json!({"team": team}));
        namespace
    };
    let mut sandbox = object("node.k8s.io/v1", "RuntimeClass", "sandbox");
    sandbox["handler"] = "sandbox".into();
    sandbox["overhead"] = json!({"podFixed": {"cpu": "250m", "memory": "256Mi"}});
    sandbox["scheduling"] = json!({"tolerations": [{"key": "dedicated", "operator": "Exists"}]});
    NAMESPACES.into_iter().zip([Some("red"), Some("blue"), None]).map(namespace).chain([sandbox]).collect()
}

struct Crowd<'a> {
    dice: &'a Dice,
    nodes: &'a [String],
    storage: Storage<'a>,
}

impl Crowd<'_> {
    fn node(&self, name: &str, version: &str) -> Value {
        let dice = self.dice;
        let mut room = json!({
            "cpu": dice.pick(&["2", "3500m", "4", "8"]), "memory": dice.pick(&["4Gi", "8G", "7864320Ki", "16Gi"]),
            "pods": dice.pick(&["3", "5", "110", "110", "110", "110"]),
        });
        dice.maybe(80, &mut room, "ephemeral-storage", || dice.pick(&["10Gi", "50G"]));
        dice.maybe(40, &mut room, GPU, || dice.pick(&["0", "1", "2", "4"]));
        dice.maybe(40, &mut room, "hugepages-2Mi", || dice.pick(&["0", "128Mi", "1Gi"]));
        let mut node = node(name, version, room);
        let labels = &mut node["metadata"]["labels"];
        if dice.chance(4) {
            *labels = dice.pick(&[json!({}), json!({HOSTNAME: self.nodes[0]})]);
        }
        dice.maybe(85, labels, ZONE, || dice.pick(&ZONES));
        dice.maybe(10, labels, BETA_ZONE, || dice.pick(&ZONES));
        dice.maybe(50, labels, REGION, || dice.pick(&["north", "south"]));
        dice.maybe(75, labels, "rack", || dice.pick(&["r1", "r2", "r3", "r4", "r5", ""]));
        dice.maybe(70, labels, "disk", || dice.pick(&["ssd", "ssd", "hdd", ""]));
        dice.maybe(70, labels, "generation", || dice.pick(&["1", "3", "5", "007", "12", "new"]));
        node["spec"]["taints"] = rules::taints(dice);
        self.afflict(&mut node);
        node
    }

    /// A cordon's taint follows a moment after the cordon, so some nodes have only the one.
    fn afflict(&self, node: &mut Value) {
        let dice = self.dice;
        let mut taint = |key: &str, effect: &str| {
            push(&mut node["spec"]["taints"], json!({"key": format!("node.kubernetes.io/{key}"), "effect": effect}));
        };
        let is_cordoned = dice.chance(8);
        if is_cordoned && dice.chance(50) {
            taint("unschedulable", "NoSchedule");
        }
        if dice.chance(6) {
            let (key, status) = dice.pick(&[("unreachable", "Unknown"), ("not-ready", "False")]);
            taint(key, "NoExecute");
            if dice.chance(70) {
                taint(key, "NoSchedule");
            }
            node["status"]["conditions"][0]["status"] = status.into();
        }
        node["spec"]["unschedulable"] = is_cordoned.into();
    }

    fn bound_pod(&mut self, name: &str) -> Value {
        let dice = self.dice;
        let mut pod = self.pod(name, 25);
        pod["spec"]["nodeName"] = dice.pick(self.nodes).into();
        // Each of these bars a whole domain to others, so a large cluster gets no more of them than a small one.
        if dice.roll(1..=self.nodes.len()) <= 4 {
            pod["spec"]["affinity"]["podAntiAffinity"] = rules::pod_terms(dice);
        }
        match dice.roll(1..=100) {
            1..=8 => pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into(),
            9..=14 => pod["status"] = json!({"phase": dice.pick(&["Succeeded", "Failed"])}),
            15..=22 => pod["status"] = self.resizing(),
            _ => {}
        }
        pod
    }

    /// The status of a pod whose first container does not hold what its spec asks for.
    fn resizing(&self) -> Value {
        let [allocated, actual] = [(); 2].map(|()| json!({"cpu": self.dice.pick(&["50m", "750m", "1500m"])}));
        let mut status = container("main");
        status["allocatedResources"] = allocated;
        status["resources"] = json!({"requests": actual});
        let mut conditions = json!([{"type": "Ready", "status": "True"}]);
        if self.dice.chance(40) {
            let reason = self.dice.pick(&["Infeasible", "Deferred"]);
            push(&mut conditions, json!({"type": "PodResizePending", "status": "True", "reason": reason}));
        }
        json!({"phase": "Running", "conditions": conditions, "containerStatuses": [status]})
    }

    fn pending_pod(&mut self, name: &str) -> Value {
        let dice = self.dice;
        let mut pod = self.pod(name, 15);
        let spec = &mut pod["spec"];
        dice.maybe(55, spec, "tolerations", || dice.several(1..=4, || rules::toleration(dice)));
        dice.maybe(10, spec, "nodeSelector", || rules::node_selector(dice));
        dice.maybe(25, spec, "topologySpreadConstraints", || rules::spread(dice));
        dice.maybe(20, &mut spec["affinity"], "nodeAffinity", || rules::node_affinity(dice, self.nodes));
        dice.maybe(12, &mut spec["affinity"], "podAffinity", || rules::pod_terms(dice));
        dice.maybe(18, &mut spec["affinity"], "podAntiAffinity", || rules::pod_terms(dice));
        dice.maybe(1, spec, "schedulerName", || "another");
        dice.maybe(1, spec, "schedulingGates", || json!([{"name": "example.com/quota"}]));
        pod
    }

    fn pod(&mut self, name: &str, percent_with_port: usize) -> Value {
        let dice = self.dice;
        let mut pod = namespaced("v1", "Pod", dice.pick(&NAMESPACES), name);
        let labels = &mut pod["metadata"]["labels"];
        dice.maybe(95, labels, "app", || dice.pick(&APPS));
        dice.maybe(60, labels, "tier", || dice.pick(&["front", "back", ""]));
        dice.maybe(70, labels, "revision", || dice.pick(&["1", "2"]));
        pod["spec"] = self.containers();
        if dice.chance(percent_with_port) {
            self.add_host_port(&mut pod["spec"]);
        }
        dice.maybe(8, &mut pod["spec"], "runtimeClassName", || "sandbox");
        if dice.chance(30) {
            self.storage.mount(&mut pod);
        }
        pod
    }

    fn containers(&self) -> Value {
        let dice = self.dice;
        // A pod's own requests must cover those of its containers.
        let has_own_requests = dice.chance(8);
        let sized = |name: &str| {
            let mut container = container(name);
            container["resources"] = match has_own_requests {
                true => json!({"requests": {"cpu": "100m", "memory": dice.pick(&["64Mi", "256Mi"])}}),
                false => self.resources(),
            };
            container
        };
        let mut spec = json!({"containers": [sized("main")]});
        if dice.chance(20) {
            push(&mut spec["containers"], sized("second"));
            spec["containers"][1]["ports"] = json!([{"containerPort": 9090}]);
        }
        for number in 0..dice.pick(&[0, 0, 0, 0, 1, 2, 3]) {
            let mut first = sized(&format!("init-{number}"));
            dice.maybe(50, &mut first, "restartPolicy", || "Always");
            push(&mut spec["initContainers"], first);
        }
        if has_own_requests {
            let amounts = [json!({"cpu": "1500m"}), json!({"memory": "5Gi"}), json!({"cpu": "3", "memory": "2Gi"})];
            spec["resources"][dice.pick(&["requests", "requests", "limits"])] = dice.pick(&amounts);
        }
        spec
    }

    /// Round amounts, so that many pods fit exactly or miss by one thousandth.
    fn resources(&self) -> Value {
        let dice = self.dice;
        let mut amounts = json!({});
        dice.maybe(65, &mut amounts, "cpu", || dice.pick(&["0", "250m", "250m", "0.5", "501m", "1", "1500m"]));
        dice.maybe(55, &mut amounts, "memory", || dice.pick(&["0", "256Mi", "512Mi", "1Gi", "1e9", "2.5Gi"]));
        dice.maybe(6, &mut amounts, "ephemeral-storage", || dice.pick(&["5Gi", "10Gi", "20G"]));
        // These two can only be asked for by a limit.
        match dice.roll(1..=100) {
            1..=4 => json!({"requests": amounts, "limits": {GPU: dice.pick(&["0", "1", "2"])}}),
            5..=7 => json!({"requests": {"cpu": "250m"}, "limits": {"hugepages-2Mi": dice.pick(&["64Mi", "128Mi"])}}),
            8..=20 => json!({"limits": amounts}),
            _ => json!({"requests": amounts}),
        }
    }

    fn add_host_port(&self, spec: &mut Value) {
        let dice = self.dice;
        let number = dice.pick(&[80, 9100]);
        let mut port = json!({"containerPort": number, "protocol": dice.pick(&["TCP", "TCP", "TCP", "UDP", "SCTP"])});
        dice.maybe(40, &mut port, "hostIP", || dice.pick(&["0.0.0.0", "10.0.0.1", "10.0.0.2", "::"]));
        match dice.chance(20) {
            true => spec["hostNetwork"] = true.into(),
            false => port["hostPort"] = number.into(),
        }
        let is_in_init = spec.get("initContainers").is_some() && dice.chance(60);
        spec[if is_in_init { "initContainers" } else { "containers" }][0]["ports"] = json!([port]);
    }
}
