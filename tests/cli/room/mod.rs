//! Questions of room: the what-if flags, `capacity`, the advice to add workers, and `fit`.

mod advice;
mod capacity;
mod fit;
mod manifests;
mod real_use;
mod what_if;

use serde_json::{Value, json};
use sketch::{Part, Sketch, WorkloadSketch, deployment, node};

use crate::plan::TAINT;
use crate::support::{Home, Ran};

/// One control-plane node and some workers, each with 4 CPUs and 8Gi.
fn nodes(workers: usize) -> Sketch {
    Sketch::with_nodes(1, workers)
}

fn closed(workers: usize) -> Sketch {
    nodes(workers).tainted("cp-", &[TAINT])
}

/// A control-plane node and a worker in each of these zones.
fn zoned(zones: &[&str]) -> Sketch {
    let pair =
        |zone: &&str| [node(&format!("cp-{zone}")).control_plane().zone(zone), node(&format!("w-{zone}")).zone(zone)];
    Sketch::default().with(zones.iter().flat_map(pair).collect::<Vec<_>>())
}

/// Its rollout needs no spare room.
fn app(name: &str, cpu: &str, nodes: &[&str]) -> WorkloadSketch {
    surging(name, cpu, nodes).patch(json!({"spec": {"strategy": {"type": "Recreate"}}}))
}

fn surging(name: &str, cpu: &str, nodes: &[&str]) -> WorkloadSketch {
    deployment(&format!("app/{name}")).on(nodes).requests(cpu, "64Mi")
}

/// The top-level object alone, as it would be written.
fn manifest(workload: WorkloadSketch) -> Value {
    let mut object = workload.objects().remove(0);
    sketch::merge(&mut object, json!({"metadata": {"uid": null}, "status": null}));
    object
}

/// Runs a command on the sketch, in a folder where `change.yaml` has these objects.
fn run_with(sketch: &Sketch, objects: &[Value], line: &str) -> Ran {
    let home = Home::new();
    home.write("cluster.json", sketch.json());
    let documents: Vec<_> = objects.iter().map(|it| serde_saphyr::to_string(it).unwrap()).collect();
    home.write("change.yaml", documents.join("---\n"));
    home.run(&format!("{line} -f cluster.json"))
}

fn words(list: &Value) -> String {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}
