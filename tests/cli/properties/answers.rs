use cluster::{Taint, keys};
use fastrand::Rng;
use serde_json::{Value, json};
use sketch::{Sketch, cron_job, daemon_set, deployment, stateful_set};

use super::pick;
use crate::regressions::records;
use crate::support::{Home, Ran};

/// Workloads that crowd their nodes and constrain one another, so that the order of scheduling matters.
pub fn crowded_cluster(rng: &mut Rng) -> Vec<Value> {
    let nodes = ["cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3"];
    let mut sketch = Sketch::with_nodes(3, 3).with(daemon_set("system/agent").on(&nodes));
    for number in 0..10 {
        let path = format!("shop/app-{number}");
        let mut hosts = [&nodes[..], &[""]].concat();
        rng.shuffle(&mut hosts);
        hosts.truncate(rng.usize(1..=3));
        let workload = match rng.u8(..8) {
            0 => cron_job(&path),
            1 | 2 => stateful_set(&path).on(&hosts),
            _ => deployment(&path).on(&hosts),
        };
        let workload = workload.requests(pick(rng, &["100m", "500m", "1200m"]), "256Mi");
        sketch = sketch.with(match rng.u8(..8) {
            0 => workload.apart(keys::HOSTNAME),
            1 => workload.spread(keys::HOSTNAME),
            2 => workload.selects(keys::CONTROL_PLANE, ""),
            3 => workload.tolerates_everything(),
            _ => workload,
        });
    }
    sketch.objects()
}

pub fn run(objects: &[Value], line: &str, threads: usize) -> Ran {
    let home = Home::new();
    home.write("cluster.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let mut command = home.command(&format!("{line} -o json -f cluster.json"));
    Ran::from(command.env("RAYON_NUM_THREADS", threads.to_string()).output().unwrap()).exits(0)
}

#[track_caller]
fn assert_order_is_irrelevant(mut objects: Vec<Value>, line: &str, rng: &mut Rng) {
    let first = run(&objects, line, 1).stdout;
    rng.shuffle(&mut objects);
    assert!(run(&objects, line, 7).stdout == first, "{line} differs, at seed {}", rng.get_seed());
}

#[test]
fn neither_object_order_nor_thread_count_changes_an_answer() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let objects = crowded_cluster(&mut rng);
        for line in ["plan --move", "explain -A", "outage", "drain", "check --fail-on never"] {
            assert_order_is_irrelevant(objects.clone(), line, &mut rng);
        }
    }
}

#[test]
fn nor_do_they_on_dumps_of_a_real_control_plane() {
    for (_, record) in records("gz") {
        assert_order_is_irrelevant(record.items, &record.arguments.join(" "), &mut Rng::with_seed(record.seed));
    }
}

#[test]
fn planning_again_after_applying_gives_no_step() {
    let mut patches = 0;
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let mut objects = crowded_cluster(&mut rng);
        let taint =
            pick(&mut rng, &["--taint dedicated=system:NoExecute", "--taint CriticalAddonsOnly=true:NoSchedule"]);
        let mut line = format!("plan {taint} {}", pick(&mut rng, &["", "--label pool=system"]));
        let unfixed = run(&objects, &line, 1).json();
        for outlook in unfixed["workloads"].as_array().unwrap().iter().filter(|outlook| outlook["fix"].is_object()) {
            line += &format!(" --fix {}/{}", text(&outlook["namespace"]), text(&outlook["name"]));
        }
        let plan = run(&objects, &line, 1).json();
        let steps = plan["steps"].as_array().unwrap();
        assert!(steps.len() >= 3, "seed {seed}: each control-plane node needs a step");
        patches += steps.iter().filter(|step| step["action"] == "patch").count();
        steps.iter().for_each(|step| apply(step, &mut objects));
        assert_eq!(run(&objects, &line, 1).json()["steps"], json!([]), "seed {seed}: {line}");
    }
    assert!(patches > 0, "no seed needed a fix");
}

fn apply(step: &Value, objects: &mut [Value]) {
    let node = json!({"kind": "Node", "name": step["node"]});
    let target = step.get("fix").map_or(&node, |fix| &fix["target"]);
    let is_target = |it: &&mut Value| it["kind"] == target["kind"] && it["metadata"]["name"] == target["name"];
    let object = objects.iter_mut().find(is_target).unwrap();
    match text(&step["action"]) {
        "taint" => object["spec"]["taints"] = json!([text(&step["taint"]).parse::<Taint>().unwrap()]),
        "label" => object["metadata"]["labels"][text(&step["key"])] = step["value"].clone(),
        "patch" => step["fix"]["patch"].as_array().unwrap().iter().for_each(|operation| add(operation, "", object)),
        other => panic!("unexpected step {other}"),
    }
    // The rollout brings a patch to the pods.
    for pod in objects.iter_mut().filter(|it| it["kind"] == "Pod" && it["metadata"]["labels"]["app"] == target["name"])
    {
        step["fix"]["patch"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|operation| add(operation, "/spec/template", pod));
    }
}

/// The `add` of a JSON patch, with the start of its path skipped.
fn add(operation: &Value, skipped: &str, object: &mut Value) {
    assert_eq!(operation["op"], "add");
    let (parent, field) = text(&operation["path"]).trim_start_matches(skipped).rsplit_once('/').unwrap();
    match (object.pointer_mut(parent).unwrap(), field) {
        (Value::Array(items), "-") => items.push(operation["value"].clone()),
        (parent, field) => parent[field] = operation["value"].clone(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
