//! Objects that cannot matter change no verdict.

use fastrand::Rng;
use serde_json::{Value, json};
use sketch::{Part, deployment, node, pod};

use super::answers::{crowded_cluster, run};
use crate::regressions::records;

const PADDING: &str = "padding";

fn finished_pods(objects: &[Value], count: usize) -> Vec<Value> {
    let nodes = objects.iter().filter(|it| it["kind"] == "Node").filter_map(|it| it["metadata"]["name"].as_str());
    let finished = |(number, node)| {
        let pod = pod(&format!("padding/done-{number}")).on(&[node]).requests("1", "1Gi");
        pod.pods(json!({"status": {"phase": "Succeeded", "conditions": []}}))
    };
    nodes.cycle().take(count).enumerate().map(finished).collect::<Vec<_>>().objects()
}

/// Nodes that are nearly full of pods that can go nowhere else.
fn another_pool(pods: usize) -> Vec<Value> {
    let names: Vec<_> = (0..pods / 50).map(|number| format!("gpu-{number}")).collect();
    let sized = |name: &String| node(name).size("5", "64Gi").label("pool", "gpu").taint("gpu:NoSchedule");
    let hosts: Vec<_> = names.iter().map(String::as_str).cycle().take(pods).collect();
    let workloads = hosts.chunks(10).enumerate().map(|(number, hosts)| {
        let workload = deployment(&format!("padding/app-{number}")).on(hosts).requests("100m", "1Mi");
        workload.selects("pool", "gpu").tolerates("gpu:NoSchedule")
    });
    [names.iter().map(sized).collect::<Vec<_>>().objects(), workloads.collect::<Vec<_>>().objects()].concat()
}

fn verdicts(objects: &[Value], line: &str) -> Vec<String> {
    let answer = run(objects, line, 2).json();
    let answer = answer.get("scenarios").map_or(&answer, |scenarios| &scenarios[0]);
    let own = answer["workloads"].as_array().unwrap().iter().filter(|it| it["namespace"] != PADDING);
    let verdicts = own.map(|it| format!("{} {} {} {}", it["name"], it["outcome"], it["readyAfter"], it["fix"]["type"]));
    verdicts.chain([answer["safe"].to_string()]).collect()
}

#[test]
fn finished_pods_change_no_verdict_on_a_saved_record() {
    let all = records("json").into_iter().chain(records("gz"));
    let scenarios = all.filter(|(_, it)| ["plan", "outage"].contains(&it.arguments[0].as_str()));
    for (index, (path, record)) in scenarios.enumerate() {
        let line = record.arguments.join(" ");
        let expected = verdicts(&record.items, &line);
        for count in [130, 3000].into_iter().take(if index % 8 == 0 { 2 } else { 1 }) {
            let padded = [record.items.clone(), finished_pods(&record.items, count)].concat();
            assert_eq!(verdicts(&padded, &line), expected, "{} with {count} more", path.display());
        }
    }
}

#[test]
fn nor_does_a_node_pool_that_shares_nothing_with_the_rest() {
    let mut unsafe_plans = 0;
    for seed in 0..6 {
        // A pod that tolerates every taint, or that spreads over every node, does share the pool.
        let mut objects = crowded_cluster(&mut Rng::with_seed(seed));
        for object in &mut objects {
            let paths = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec", "/spec"];
            let Some(path) = paths.into_iter().find(|path| object.pointer(&format!("{path}/containers")).is_some())
            else {
                object["metadata"]["labels"]["pool"] = "general".into();
                continue;
            };
            object.pointer_mut(path).unwrap()["nodeSelector"]["pool"] = "general".into();
        }
        let line = "plan --taint dedicated:NoSchedule";
        let expected = verdicts(&objects, line);
        unsafe_plans += usize::from(expected.last().is_some_and(|safe| safe == "false"));
        assert_eq!(verdicts(&[objects, another_pool(1000)].concat(), line), expected, "seed {seed}");
    }
    assert!(unsafe_plans > 0);
}
