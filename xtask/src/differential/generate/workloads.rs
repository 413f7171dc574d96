//! Workloads of every built-in kind, with the settings that decide whether they can move and roll.

use serde_json::{Value, json};

use super::scenario::Layout;
use super::{HOSTNAME, PREFERRED, REQUIRED, ZONE, ZONES, container, namespaced, push};
use crate::differential::case::{CONTROL_PLANE, Event};

/// The namespace with a LimitRange.
pub const LIMITED: &str = "limited";
pub const NAMESPACES: [&str; 2] = ["apps", LIMITED];

pub struct Workloads<'a> {
    layout: &'a Layout<'a>,
    event: &'a Event,
    has_priorities: bool,
    /// Those that a later workload may seek or avoid.
    names: Vec<String>,
    pub objects: Vec<Value>,
    /// About what all pods request together.
    pub millicores: usize,
    pub claims: usize,
}

impl<'a> Workloads<'a> {
    pub fn none(layout: &'a Layout<'a>, event: &'a Event) -> Self {
        let has_priorities = layout.dice.chance(40);
        Self { layout, event, has_priorities, names: vec![], objects: vec![], millicores: 0, claims: 0 }
    }

    pub fn generate(layout: &'a Layout<'a>, event: &'a Event) -> Self {
        let (dice, mut all) = (layout.dice, Self::none(layout, event));
        (0..dice.roll(0..=2)).for_each(|number| all.add("DaemonSet", number));
        for number in 0..dice.roll(4..=7) {
            let kind = match dice.roll(1..=100) {
                1..=60 => "Deployment",
                61..=82 => "StatefulSet",
                83..=90 => "CronJob",
                91..=95 => "Job",
                _ => "Pod",
            };
            all.add(kind, number);
        }
        all
    }

    pub fn add(&mut self, kind: &str, number: usize) {
        let dice = self.layout.dice;
        let mut name = format!("{}-{}", kind.to_lowercase(), char::from(b'a' + (number % 26) as u8));
        if number >= 26 {
            name += &(number / 26).to_string();
        }
        let replicas = match kind {
            "Deployment" | "StatefulSet" => dice.pick(&[1, 2, 2, 3, 3, 4, 5]),
            "DaemonSet" => self.layout.workers.len(),
            _ => 1,
        };
        let millicores =
            if kind == "DaemonSet" { dice.pick(&[50, 200]) } else { dice.pick(&[100, 250, 400, 600, 900]) };
        self.millicores += replicas * millicores;
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": self.pod_spec(kind, &name, millicores)});
        let selector = json!({"matchLabels": labels});
        let (api_version, spec) = match kind {
            "Deployment" => {
                ("apps/v1", self.deployment(json!({"replicas": replicas, "selector": selector, "template": template})))
            }
            "StatefulSet" => (
                "apps/v1",
                self.stateful_set(json!({"replicas": replicas, "selector": selector, "template": template})),
            ),
            "DaemonSet" => ("apps/v1", self.daemon_set(json!({"selector": selector, "template": template}))),
            "Job" => ("batch/v1", self.job(template)),
            // It runs only when it is told to.
            "CronJob" => {
                let mut run = self.job(template);
                dice.maybe(35, &mut run, "parallelism", || dice.roll(2..=3));
                ("batch/v1", json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": run}}))
            }
            _ => ("v1", template["spec"].clone()),
        };
        let mut workload = namespaced(api_version, kind, dice.pick(&NAMESPACES), &name);
        workload["metadata"]["labels"] = labels;
        workload["spec"] = spec;
        self.objects.push(workload);
        if matches!(kind, "Deployment" | "StatefulSet") {
            self.names.push(name);
        }
    }

    fn deployment(&self, mut spec: Value) -> Value {
        let rolling = |surge: Value, lack: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": lack}});
        let strategies = [
            json!({"type": "Recreate"}),
            rolling(0.into(), 1.into()),
            rolling(1.into(), 0.into()),
            rolling(1.into(), 1.into()),
            rolling("100%".into(), "50%".into()),
            rolling(0.into(), "10%".into()),
        ];
        self.layout.dice.maybe(65, &mut spec, "strategy", || self.layout.dice.pick(&strategies));
        spec
    }

    fn stateful_set(&mut self, mut spec: Value) -> Value {
        let dice = self.layout.dice;
        spec["serviceName"] = "peers".into();
        dice.maybe(45, &mut spec, "podManagementPolicy", || "Parallel");
        if dice.chance(30) {
            let size = json!({"requests": {"storage": "1Gi"}});
            let claim = json!({"storageClassName": "local", "accessModes": ["ReadWriteOnce"], "resources": size});
            spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
            spec["replicas"] = dice.roll(1..=3).into();
            self.claims += 3;
        }
        spec
    }

    fn daemon_set(&self, mut spec: Value) -> Value {
        let updates = [json!({"maxSurge": 1, "maxUnavailable": 0}), json!({"maxUnavailable": "100%"})];
        let dice = self.layout.dice;
        dice.maybe(60, &mut spec, "updateStrategy", || json!({"rollingUpdate": dice.pick(&updates)}));
        spec
    }

    fn job(&self, mut template: Value) -> Value {
        template["spec"]["restartPolicy"] = "Never".into();
        let mut spec = json!({"template": template});
        self.layout.dice.maybe(25, &mut spec, "podReplacementPolicy", || "Failed");
        if matches!(self.event, Event::Outage(_)) {
            self.layout.dice.maybe(25, &mut spec, "backoffLimit", || 0);
        }
        spec
    }

    fn pod_spec(&self, kind: &str, name: &str, millicores: usize) -> Value {
        let dice = self.layout.dice;
        let mut main = container("main");
        // With neither, the LimitRange decides.
        let amount = json!({"cpu": format!("{millicores}m")});
        dice.maybe(85, &mut main, "resources", || json!({dice.pick(&["requests", "requests", "limits"]): amount}));
        dice.maybe(5, &mut main, "ports", || json!([{"containerPort": 8080, "hostPort": dice.pick(&[8080, 8081])}]));
        let mut spec = json!({"containers": [main], "tolerations": self.tolerations()});
        dice.maybe(10, &mut spec, "runtimeClassName", || "sandbox");
        if self.has_priorities {
            dice.maybe(60, &mut spec, "priorityClassName", || dice.pick(&["low", "high", "high", "patient"]));
        }
        self.choose_nodes(&mut spec);
        if kind != "DaemonSet" {
            self.choose_neighbours(&mut spec, kind, name);
        }
        spec
    }

    fn tolerations(&self) -> Value {
        let dice = self.layout.dice;
        let mut tolerations = json!([]);
        let of_the_event = match self.event {
            Event::Taint { taint, .. } => vec![
                taint.clone(),
                json!({"key": taint["key"], "operator": "Exists"}),
                json!({"key": taint["key"], "operator": "Exists", "effect": "NoSchedule"}),
                json!({"key": taint["key"], "value": "other"}),
            ],
            Event::Outage(_) => ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"]
                .map(|key| json!({"key": key, "operator": "Exists", "effect": "NoExecute"}))
                .into(),
            Event::Drain(_) | Event::RollingUpgrade { .. } => vec![
                json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
                json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoExecute"}),
                json!({"key": "spot", "operator": "Exists"}),
            ],
        };
        let blanket = json!({"operator": "Exists"});
        let dedicated = json!({"key": "dedicated", "operator": "Exists"});
        for (percent, toleration) in [(20, dice.pick(&of_the_event)), (5, blanket), (25, dedicated)] {
            if dice.chance(percent) {
                push(&mut tolerations, toleration);
            }
        }
        tolerations
    }

    fn choose_nodes(&self, spec: &mut Value) {
        let Layout { dice, workers, zones, .. } = self.layout;
        let on_control_plane = json!({"matchExpressions": [{"key": CONTROL_PLANE, "operator": "Exists"}]});
        match dice.roll(1..=100) {
            1..=4 => spec["nodeSelector"] = json!({CONTROL_PLANE: ""}),
            5..=11 => spec["nodeSelector"] = json!({ZONE: dice.pick(&ZONES[..*zones])}),
            12..=15 => spec["nodeSelector"] = json!({HOSTNAME: dice.pick(workers)}),
            16..=45 => {
                spec["affinity"]["nodeAffinity"][PREFERRED] = json!([{"weight": 50, "preference": on_control_plane}]);
            }
            _ => {}
        }
    }

    fn choose_neighbours(&self, spec: &mut Value, kind: &str, name: &str) {
        let dice = self.layout.dice;
        let topology = if self.layout.zones > 1 { dice.pick(&[HOSTNAME, HOSTNAME, ZONE]) } else { HOSTNAME };
        let mut own = json!({"topologyKey": topology, "labelSelector": {"matchLabels": {"app": name}}});
        if kind == "Deployment" {
            dice.maybe(35, &mut own, "matchLabelKeys", || json!(["pod-template-hash"]));
        }
        let other = || {
            let selector = json!({"matchLabels": {"app": dice.pick(&self.names)}});
            json!([{"topologyKey": topology, "labelSelector": selector, "namespaceSelector": {}}])
        };
        match dice.roll(1..=100) {
            1..=10 => spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([own]),
            11..=18 => {
                spec["affinity"]["podAntiAffinity"][PREFERRED] = json!([{"weight": 100, "podAffinityTerm": own}])
            }
            19..=34 => {
                own["maxSkew"] = dice.pick(&[1, 1, 2]).into();
                own["whenUnsatisfiable"] = dice.pick(&["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]).into();
                dice.maybe(30, &mut own, "nodeTaintsPolicy", || "Honor");
                spec["topologySpreadConstraints"] = json!([own]);
            }
            35..=40 if !self.names.is_empty() => spec["affinity"]["podAntiAffinity"][REQUIRED] = other(),
            41..=46 if !self.names.is_empty() => spec["affinity"]["podAffinity"][REQUIRED] = other(),
            _ => {}
        }
    }
}
