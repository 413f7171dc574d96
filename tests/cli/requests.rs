//! The warnings of where requests can fail while pods are replaced.

use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, deployment, service, stateful_set};

use crate::check::each;
use crate::support::{Home, run_on};

fn probed(workload: WorkloadSketch) -> WorkloadSketch {
    workload.container(json!({"readinessProbe": {"httpGet": {"path": "/secret-path", "port": 80}}}))
}

fn pausing(workload: WorkloadSketch) -> WorkloadSketch {
    workload.container(json!({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 5 # secret"]}}}}))
}

fn web() -> WorkloadSketch {
    deployment("shop/web").on(&["cp-1", "worker-1"])
}

fn served(workload: WorkloadSketch) -> Sketch {
    Sketch::with_nodes(1, 2).with(workload).with(service("shop/web", json!({})))
}

fn codes(warnings: &Value) -> Vec<String> {
    each(warnings, "code").into_iter().map(str::to_owned).collect()
}

fn of_a_move(sketch: &Sketch) -> Vec<String> {
    codes(&run_on(sketch, "plan --move --accept web --exit-code -o json").exits(0).json()["warnings"])
}

#[test]
fn each_cause_is_named_only_where_a_workload_has_it() {
    let stops_first = json!({"lifecycle": {"preStop": {"exec": {"command": ["nginx", "-s", "quit"]}}}});
    let native = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}});
    for (workload, expected) in [
        (probed(pausing(web())), &[][..]),
        (probed(web().container(native)), &[]),
        (probed(pausing(deployment("shop/web").on(&["cp-1"]))), &[]),
        (web(), &["no-readiness-probe", "no-pre-stop-pause"]),
        (pausing(web()), &["no-readiness-probe"]),
        (probed(web().container(stops_first)), &["no-pre-stop-pause"]),
        (probed(pausing(web())).pod_spec(json!({"terminationGracePeriodSeconds": 0})), &["no-pre-stop-pause"]),
        (probed(pausing(stateful_set("shop/web").on(&["cp-1"]))), &["no-surge"]),
        (probed(pausing(deployment("shop/web").on(&["cp-1"]).host_ports(&[9000]))), &["host-port"]),
    ] {
        let sketch = served(workload);
        assert_eq!(of_a_move(&sketch), expected);
        let drain = run_on(&sketch, "drain cp-1 -o json").json();
        assert_eq!(codes(&drain["apply"]["trafficWarnings"]), expected);
        for line in ["plan --move --accept web", "drain cp-1"] {
            let page = run_on(&sketch, line).stdout;
            assert_eq!(page.contains("readinessProbe"), expected.contains(&"no-readiness-probe"), "{page}");
        }
    }
}

#[test]
fn nothing_is_said_of_what_has_no_service_or_is_not_restarted() {
    assert_eq!(of_a_move(&Sketch::with_nodes(1, 2).with(web())), [""; 0]);
    assert_eq!(run_on(&served(web()), "plan -o json").json()["warnings"], json!([]));
}

#[test]
fn the_probe_of_a_sidecar_does_not_cover_the_server() {
    let containers = json!({"containers": [
        {"name": "server", "ports": [{"containerPort": 80}], "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}},
        {"name": "metrics", "ports": [{"containerPort": 9090}], "readinessProbe": {"tcpSocket": {"port": 9090}}},
    ]});
    assert_eq!(of_a_move(&served(web().pod_spec(containers))), ["no-readiness-probe"]);
}

#[test]
fn a_snapshot_keeps_that_they_are_there_and_an_older_one_warns_of_neither() {
    let home = Home::new();
    for (workload, expected) in [(probed(pausing(web())), 0), (web(), 2)] {
        let mut snapshot = run_on(&served(workload), "snapshot").exits(0).json();
        assert!(!snapshot.to_string().contains("secret"));
        home.write("new.json", snapshot.to_string());
        assert_eq!(codes(&home.run("plan --move -f new.json -o json").json()["warnings"]).len(), expected);

        assert!(snapshot["quarterdeck"].as_object_mut().unwrap().remove("hasProbes").is_some());
        home.write("old.json", snapshot.to_string());
        for line in ["plan --move", "drain cp-1"] {
            let page = home
                .run(&format!("{line} -f old.json"))
                .says("readiness probes and preStop pauses are not known")
                .stdout;
            assert!(page.matches("older release").count() == 1 && !page.contains("can fail:"), "{page}");
        }
    }
}
