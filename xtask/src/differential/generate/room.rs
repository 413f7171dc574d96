//! Small, full clusters for `capacity`, and changes to them for `fit`.

use serde_json::{Value, json};

use super::{Dice, HOSTNAME, REQUIRED, ZONE, ZONES, container, namespaced, node, object};
use crate::differential::case::{CONTROL_PLANE, name_of};

const NAMESPACE: &str = "room";
/// Of every node.
const CPU_MILLIS: usize = 2000;

pub fn control_plane_taint() -> Value {
    json!({"key": CONTROL_PLANE, "effect": "NoSchedule"})
}

pub fn machine(name: &str, zone: Option<&str>, version: &str) -> Value {
    let mut node = node(name, version, json!({"cpu": format!("{CPU_MILLIS}m"), "memory": "4Gi", "pods": "12"}));
    zone.iter().for_each(|zone| node["metadata"]["labels"][ZONE] = json!(zone));
    node
}

fn nodes(control_plane: usize, workers: usize, zones: usize, version: &str) -> Vec<Value> {
    let zone = |index: usize| index.checked_rem(zones).map(|it| ZONES[it]);
    let control_plane = (0..control_plane).map(|index| {
        let mut node = machine(&format!("cp-{index}"), zone(index), version);
        node["metadata"]["labels"][CONTROL_PLANE] = "".into();
        node
    });
    control_plane.chain((0..workers).map(|index| machine(&format!("w-{index}"), zone(index), version))).collect()
}

fn workload(kind: &str, name: &str, replicas: usize, cpu: usize, memory: usize) -> Value {
    let (labels, mut main) = (json!({"app": name}), container("main"));
    main["resources"] = json!({"requests": {"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")}});
    let mut template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [main], "terminationGracePeriodSeconds": 0}});
    let mut workload = namespaced(if kind == "Job" { "batch/v1" } else { "apps/v1" }, kind, NAMESPACE, name);
    workload["spec"] = match kind {
        "Job" => {
            template["spec"]["restartPolicy"] = "Never".into();
            json!({"parallelism": replicas, "template": template})
        }
        "DaemonSet" => json!({"selector": {"matchLabels": labels}, "template": template}),
        _ => json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}),
    };
    workload
}

fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

/// With the share of one node that its pods request, in thousandths.
fn application(dice: &Dice, name: &str, zones: usize) -> (Value, usize) {
    let (replicas, cpu) = (dice.roll(1..=3), dice.pick(&[100, 250, 400, 500, 700, 900]));
    let memory = dice.pick(&[64, 128, 256, 512, 1500]);
    let kind = if dice.chance(20) { "StatefulSet" } else { "Deployment" };
    let mut workload = workload(kind, name, replicas, cpu, memory);
    let own = json!({"matchLabels": {"app": name}});
    match dice.roll(0..=9) {
        0 | 1 if kind == "Deployment" => workload["spec"]["strategy"] = json!({"type": "Recreate"}),
        2 => {
            pod_spec(&mut workload)["affinity"] =
                json!({"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": own}]}})
        }
        3 => {
            pod_spec(&mut workload)["topologySpreadConstraints"] = json!([{
                "maxSkew": 1, "topologyKey": if zones > 0 { ZONE } else { HOSTNAME }, "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": own, "nodeTaintsPolicy": "Honor",
            }]);
        }
        _ => {}
    }
    (workload, replicas * (cpu * 1000 / CPU_MILLIS).max(memory * 1000 / 4096))
}

/// Applications that request about `percent` of so many nodes, and perhaps an agent on each.
fn filled(dice: &Dice, mut objects: Vec<Value>, nodes: usize, zones: usize, percent: usize) -> Vec<Value> {
    objects.push(object("v1", "Namespace", NAMESPACE));
    if dice.chance(40) {
        let mut agent = workload("DaemonSet", "agent", 0, dice.pick(&[100, 300]), 64);
        pod_spec(&mut agent)["tolerations"] = json!([{"operator": "Exists"}]);
        objects.push(agent);
    }
    let mut load = 0;
    for index in 0.. {
        let (application, share) = application(dice, &format!("app-{index}"), zones);
        load += share;
        if index > 0 && load > nodes * percent * 10 {
            break;
        }
        objects.push(application);
    }
    objects
}

/// A cluster whose control plane is open.
pub fn to_isolate(seed: u64, needs_zones: bool, version: &str) -> Vec<Value> {
    let dice = Dice::new(seed);
    let zones = if needs_zones || dice.chance(30) { dice.roll(2..=3) } else { 0 };
    let (control_plane, workers) = (dice.pick(&[1, 3]), dice.roll(zones.max(1)..=3));
    filled(&dice, nodes(control_plane, workers, zones, version), control_plane + workers, zones, dice.roll(55..=85))
}

/// A cluster whose control plane is closed.
pub fn to_change(seed: u64, version: &str) -> Vec<Value> {
    let dice = Dice::new(seed);
    let workers = dice.roll(2..=4);
    let mut objects = nodes(1, workers, 0, version);
    objects[0]["spec"] = json!({"taints": [control_plane_taint()]});
    let mut class = object("scheduling.k8s.io/v1", "PriorityClass", "urgent");
    class["value"] = 1000.into();
    // A dump with no StorageClass cannot show that a claim's class is missing.
    let mut storage = object("storage.k8s.io/v1", "StorageClass", "local");
    storage["provisioner"] = "kubernetes.io/no-provisioner".into();
    objects.extend([class, storage]);
    filled(&dice, objects, workers, 0, dice.roll(40..=70))
}

/// Manifests that add to `workloads`, or change one or two of them.
pub fn change(seed: u64, turn: usize, workloads: &[Value]) -> Vec<Value> {
    let dice = Dice::new(seed.wrapping_mul(100).wrapping_add(turn as u64));
    let mut manifests = Vec::<Value>::new();
    for part in 0..dice.pick(&[1, 1, 2]) {
        let made = one_change(&dice, &format!("new-{turn}-{part}"), workloads);
        if made.iter().all(|new| manifests.iter().all(|old| name_of(old) != name_of(new))) {
            manifests.extend(made);
        }
    }
    manifests
}

fn one_change(dice: &Dice, name: &str, workloads: &[Value]) -> Vec<Value> {
    let scalable: Vec<_> = workloads.iter().filter(|it| it["spec"]["replicas"].is_u64()).cloned().collect();
    let (mut old, mut new) = (dice.pick(&scalable), application(dice, name, 0).0);
    let cpu = dice.pick(&[100, 300, 600, 1100, 1600]);
    let mut beside = None;
    match dice.roll(0..=12) {
        0 | 1 => return vec![new],
        2 | 3 => old["spec"]["replicas"] = dice.roll(1..=5).into(),
        4 | 5 => pod_spec(&mut old)["containers"][0]["resources"]["requests"]["cpu"] = format!("{cpu}m").into(),
        6 | 7 => {
            pod_spec(&mut old)["containers"][0]["image"] = format!("app:{name}").into();
            dice.maybe(40, &mut old["spec"], "replicas", || dice.roll(1..=4));
        }
        8 => return vec![workload("DaemonSet", name, 0, cpu.min(600), 64)],
        9 => {
            let mut job = workload("Job", name, dice.roll(1..=2), cpu, 64);
            dice.maybe(60, pod_spec(&mut job), "nodeSelector", || json!({CONTROL_PLANE: ""}));
            dice.maybe(50, pod_spec(&mut job), "tolerations", || json!([{"key": CONTROL_PLANE, "operator": "Exists"}]));
            return vec![job];
        }
        10 => {
            old = workload("Deployment", name, 1, cpu.max(1100), 64);
            pod_spec(&mut old)["priorityClassName"] = "urgent".into();
        }
        11 => {
            let mut claim = namespaced("v1", "PersistentVolumeClaim", NAMESPACE, name);
            let (modes, size) = (json!(["ReadWriteOnce"]), dice.pick(&["1Gi", "1Gi", "3Gi"]));
            claim["spec"] =
                json!({"accessModes": modes, "storageClassName": name, "resources": {"requests": {"storage": size}}});
            let mut volume = object("v1", "PersistentVolume", name);
            let host = json!({"key": HOSTNAME, "operator": "In", "values": [dice.pick(&["w-0", "w-1", "cp-0"])]});
            volume["spec"] = json!({
                "accessModes": modes, "storageClassName": name, "capacity": {"storage": "2Gi"}, "local": {"path": "/data"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [host]}]}},
            });
            new = workload("Deployment", name, 1, 100, 64);
            pod_spec(&mut new)["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
            return vec![volume, claim, new];
        }
        _ => {
            let mut range = namespaced("v1", "LimitRange", NAMESPACE, "largest");
            range["spec"] = json!({"limits": [{"type": "Container", "max": {"cpu": "1"}}]});
            (beside, old) = (Some(range), workload("Deployment", name, 1, cpu, 64));
        }
    }
    beside.into_iter().chain([old]).collect()
}
