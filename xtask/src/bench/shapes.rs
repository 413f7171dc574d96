//! Mid-sized clusters, as most users have, on which the model has to work hard.

use fastrand::Rng;
use serde_json::{Value, json};

use super::generate::{HOST, ZONE};

const CONTROL_PLANE_NODES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// Equal nodes with 90% of their CPU requested, so the workers alone are too small
    Full,
    /// 70% of the pods are on the control plane, and the workers would be 120% full
    Crowded,
    /// The same, but the workers would be 95% full
    Tight,
    /// One Deployment, spread over the zones
    Spread,
    /// A namespace for each pod, and half of the pods prefer to keep away from all the others
    Repel,
}

impl Shape {
    /// Pods and nodes. Each main size has neighbours, so that a shortcut which suits only one size shows.
    pub fn sizes(self) -> &'static [(usize, usize)] {
        match self {
            Self::Full => &[(500, 6), (600, 6), (700, 7), (1300, 14), (1500, 15), (1700, 17)],
            Self::Crowded => &[(250, 13), (300, 15), (350, 16), (850, 14), (1000, 15), (1150, 17)],
            Self::Tight | Self::Spread => &[(2600, 45), (3000, 50), (3400, 56)],
            Self::Repel => &[(850, 14), (1000, 16), (1150, 18)],
        }
    }

    pub fn command(self) -> &'static str {
        if matches!(self, Self::Spread | Self::Repel) { "outage" } else { "plan" }
    }

    pub fn objects(self, pods: usize, nodes: usize) -> Vec<Value> {
        let equal_nodes = || (0..nodes).map(|index| node(index, 32_000, 110)).collect::<Vec<_>>();
        match self {
            Self::Full => mixed(pods, nodes, 0.9 * nodes as f64 / (nodes - CONTROL_PLANE_NODES) as f64, None),
            Self::Crowded => mixed(pods, nodes, 1.2, Some(0.7)),
            Self::Tight => mixed(pods, nodes, 0.95, Some(0.7)),
            Self::Spread => {
                let hosts: Vec<_> = (0..pods).map(|number| number % nodes).collect();
                [equal_nodes(), deployment("apps", "web", &hosts, 100, spread("web", ZONE))].concat()
            }
            Self::Repel => {
                let term = json!({"topologyKey": HOST, "namespaceSelector": {}, "labelSelector": selector("web")});
                let terms = json!([{"weight": 1, "podAffinityTerm": term}]);
                let repels = json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}});
                let mut objects = equal_nodes();
                for number in 0..pods {
                    let namespace = format!("n-{number}");
                    let rules = if number % 2 == 1 { repels.clone() } else { json!({}) };
                    objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
                    objects.extend(deployment(&namespace, "web", &[number % nodes], 100, rules));
                }
                objects
            }
        }
    }
}

/// Small Deployments whose requests add up to `fill` of the workers' CPU. With a `control_plane_share`, that share of
/// the pods starts on a control plane which has room for all.
fn mixed(pods: usize, nodes: usize, fill: f64, control_plane_share: Option<f64>) -> Vec<Value> {
    let mut rng = Rng::with_seed(1);
    let (mut sizes, mut left) = (Vec::new(), pods);
    while left > 0 {
        let replicas = left.min([1, 1, 2, 2, 3][rng.u8(..5) as usize]);
        sizes.push((replicas, [50, 100, 100, 250, 500][rng.u8(..5) as usize]));
        left -= replicas;
    }
    let total: usize = sizes.iter().map(|(replicas, millicores)| replicas * millicores).sum();
    let workers = nodes - CONTROL_PLANE_NODES;
    let mut objects = Vec::new();
    for index in 0..nodes {
        objects.push(if control_plane_share.is_some() && index < CONTROL_PLANE_NODES {
            node(index, total, pods.max(110))
        } else {
            node(index, (total as f64 / fill / workers as f64) as usize + 1, (2 * pods / workers).max(110))
        });
    }
    let mut used = vec![0; nodes];
    for (number, (replicas, millicores)) in sizes.into_iter().enumerate() {
        let (name, mut hosts) = (format!("app-{number}"), Vec::<usize>::new());
        for _ in 0..replicas {
            let pool = match control_plane_share {
                None => 0..nodes,
                Some(share) if rng.f64() < share => 0..CONTROL_PLANE_NODES,
                Some(_) => CONTROL_PLANE_NODES..nodes,
            };
            let in_a_new_zone = pool.filter(|index| hosts.iter().all(|host| host % 3 != index % 3));
            let host = in_a_new_zone.min_by_key(|&index| (used[index], rng.u32(..))).expect("a pool has three zones");
            used[host] += millicores;
            hosts.push(host);
        }
        let rules = match rng.u8(..100) {
            0..25 => apart(&name),
            25..35 => spread(&name, HOST),
            35..50 => spread(&name, ZONE),
            _ => json!({}),
        };
        objects.extend(deployment(&format!("team-{}", number % 10), &name, &hosts, millicores, rules));
    }
    objects
}

fn node_name(index: usize) -> String {
    if index < CONTROL_PLANE_NODES { format!("cp-{index}") } else { format!("w-{}", index - CONTROL_PLANE_NODES) }
}

fn node(index: usize, millicores: usize, pods: usize) -> Value {
    let (name, zone) = (node_name(index), ["a", "b", "c"][index % 3]);
    let mut labels = json!({HOST: name, ZONE: zone});
    if index < CONTROL_PLANE_NODES {
        labels["node-role.kubernetes.io/control-plane"] = "".into();
    }
    let room = json!({"cpu": format!("{millicores}m"), "memory": "512Gi", "pods": pods.to_string()});
    let status = json!({
        "capacity": room, "allocatable": room, "nodeInfo": {"kubeletVersion": "v1.34.3"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})
}

/// With its ReplicaSet, and a pod on each of `hosts`. `spec` holds the pods' rules.
fn deployment(namespace: &str, name: &str, hosts: &[usize], millicores: usize, mut spec: Value) -> Vec<Value> {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "64Mi"});
    spec["containers"] = json!([{"name": "main", "image": "app", "resources": {"requests": requests}}]);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let body = json!({"replicas": hosts.len(), "selector": selector(name), "template": template});
    let object = |api_version: &str, kind: &str, own: String, owner: Option<&Value>, spec: &Value| {
        let uid = format!("{namespace}-{own}");
        let mut metadata = json!({"namespace": namespace, "name": own, "uid": uid, "labels": {"app": name}});
        if let Some(owner) = owner {
            let (kind, name, uid) = (&owner["kind"], &owner["metadata"]["name"], &owner["metadata"]["uid"]);
            metadata["ownerReferences"] =
                json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true}]);
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let deployment = object("apps/v1", "Deployment", name.to_owned(), None, &body);
    let replica_set = object("apps/v1", "ReplicaSet", format!("{name}-1"), Some(&deployment), &body);
    let toleration = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    spec["tolerations"] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(toleration).into();
    let mut objects = Vec::new();
    for (number, &host) in hosts.iter().enumerate() {
        spec["nodeName"] = node_name(host).into();
        let mut pod = object("v1", "Pod", format!("{name}-1-{number}"), Some(&replica_set), &spec);
        pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        objects.push(pod);
    }
    objects.extend([deployment, replica_set]);
    objects
}

fn selector(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

fn spread(app: &str, key: &str) -> Value {
    let rule =
        json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(app)});
    json!({"topologySpreadConstraints": [rule]})
}

fn apart(app: &str) -> Value {
    let term = json!({"topologyKey": HOST, "labelSelector": selector(app)});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}
