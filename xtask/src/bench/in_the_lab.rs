//! The baselines that need a control plane: the real scheduler, and kubectl.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::generate::ZONE;
use super::measure::{Cost, Job, measure_each};
use crate::lab::{DUMPED, Lab, LabOptions, in_parallel, read_list, text, wait_for};

const LONG: Duration = Duration::from_secs(1800);

pub struct LabCosts {
    /// Loading the surviving cluster, and placing the lost zone's pods.
    pub real_scheduler_seconds: f64,
    pub kubectl: Cost,
    pub live_plan: Cost,
}

pub fn run(binary: &Path, dump: &Path, zone: &str, runs: usize) -> Result<LabCosts> {
    let mut objects = read_list(dump)?;
    objects.iter_mut().for_each(|object| object["metadata"]["resourceVersion"] = Value::Null);
    let name = |object: &Value| text(&object["metadata"]["name"]).to_owned();
    let nodes: Vec<_> = objects.iter().filter(|object| object["kind"] == "Node").map(name).collect();
    let lost: HashSet<_> =
        objects.iter().filter(|object| object["metadata"]["labels"][ZONE] == zone).map(name).collect();
    let is_on_a_lost_node = |object: &Value| lost.contains(text(&object["spec"]["nodeName"]));
    let (mut scheduled, rest): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| match text(&object["kind"]) {
        "Namespace" => name(object) != "kube-system",
        "Node" => !lost.contains(&name(object)),
        "Pod" => !is_on_a_lost_node(object) || object["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet",
        _ => false,
    });
    scheduled
        .iter_mut()
        .filter(|object| is_on_a_lost_node(object))
        .for_each(|pod| pod["spec"]["nodeName"] = Value::Null);

    let lab =
        Lab::start(LabOptions { scheduler_config: json!({"percentageOfNodesToScore": 0}), ..LabOptions::api_only() })?;
    // Idle kubelets keep the baseline to what the scheduler needs.
    nodes.iter().for_each(|node| lab.kubelets().power_off(node));
    let start = Instant::now();
    create(&lab, &scheduled)?;
    lab.start_scheduler()?;
    wait_for("every pod to be judged", LONG, || {
        std::thread::sleep(Duration::from_secs(2));
        Ok(lab
            .list("/api/v1/pods?fieldSelector=spec.nodeName=")?
            .iter()
            .all(|pod| pod["status"]["conditions"].is_array()))
    })?;
    let real_scheduler_seconds = start.elapsed().as_secs_f64();
    lab.stop_scheduler();

    create(&lab, &rest.into_iter().filter(|object| object["kind"] != "Namespace").collect::<Vec<_>>())?;
    nodes.iter().for_each(|node| lab.kubelets().power_on(node));
    wait_for("every bound pod to run", LONG, || {
        std::thread::sleep(Duration::from_secs(5));
        Ok(lab.get("/api/v1/pods?limit=1&fieldSelector=status.phase=Pending,spec.nodeName!=")?["items"][0].is_null())
    })?;
    nodes.iter().for_each(|node| lab.kubelets().power_off(node));
    let (mut get, mut plan) = (lab.command("kubectl")?, Command::new(binary));
    get.args(["get", &DUMPED.map(|(_, kind)| kind).join(","), "-A", "-o", "json"]);
    plan.args(["plan", "-o", "json", "--kubeconfig"]).arg(lab.kubeconfig());
    let [kubectl, live_plan] = measure_each([get, plan].map(|command| Job::new(command, runs)))?;
    Ok(LabCosts { real_scheduler_seconds, kubectl, live_plan })
}

fn create(lab: &Lab, objects: &[Value]) -> Result<()> {
    let (first, pods): (Vec<_>, Vec<_>) = objects.iter().partition(|object| object["kind"] != "Pod");
    [first, pods].into_iter().try_for_each(|batch| in_parallel(batch, |object| lab.create(object).map(drop)))
}
