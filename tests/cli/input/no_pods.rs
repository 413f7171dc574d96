//! Without the pods, no command gives an all-clear.

use serde_json::{Value, json};
use sketch::{Sketch, deployment};

use super::list;
use crate::support::{Home, Ran, named};

/// Runs on a snapshot that holds no pod, and that lists pods under `kindsRead` or `kindsRefused`.
fn run(pods_are: &str, line: &str) -> Ran {
    let taint = "node-role.kubernetes.io/control-plane:NoSchedule";
    let sketch = Sketch::with_nodes(3, 2).tainted("cp-", &[taint]).with(deployment("shop/web")).without("Pod");
    let mut dump = list(sketch.objects());
    dump["quarterdeck"] = json!({"formatVersion": 1, "kindsRead": [], "kindsRefused": []});
    dump["quarterdeck"][pods_are] = json!(["Pod"]);
    let home = Home::new();
    home.write("dump", dump.to_string());
    home.run(&format!("{line} -f dump"))
}

#[test]
fn refused_pods_are_not_taken_for_none() {
    for (line, all_clear) in [
        ("explain --exit-code", "No pod is waiting"),
        ("explain shop/web --exit-code", "FITS"),
        ("outage --exit-code", "SURVIVES"),
        ("outage --node worker-1 --exit-code", "No workload loses"),
    ] {
        run("kindsRead", line).exits(0).says(all_clear);
        let ran = run("kindsRefused", line).exits(1).says("the server refused to list pods");
        assert!(!ran.stdout.contains(all_clear), "{line}: {}", ran.stdout);
    }
    assert!(run("kindsRead", "plan --exit-code").exits(0).stdout.starts_with("SAFE"));
    run("kindsRefused", "plan --exit-code").exits(1).says("NOT SAFE").says("the server refused to list pods");
    run("kindsRefused", "check --fail-on warning").exits(1).says("[pods-not-read]");
    let page = run("kindsRefused", "report").exits(0).says("Cannot tell which workloads are hurt").stdout;
    assert!(!page.contains("No workload is hurt"));
    for command in ["explain", "outage"] {
        let answer = run("kindsRefused", &format!("{command} -o json")).exits(0).json();
        assert_eq!(answer["unknown"], json!(["the server refused to list pods"]));
    }
}

#[test]
fn a_named_workload_is_still_judged_from_its_template() {
    let answer = &run("kindsRefused", "explain shop/web -o json").exits(0).json()["pods"][0];
    let (closed, open) = (named(&answer["nodes"], "cp-1"), named(&answer["nodes"], "worker-1"));
    assert_eq!((&closed["fits"], &closed["reasons"][0]["filter"]), (&json!(false), &json!("TaintToleration")));
    assert_eq!((&open["fits"], &answer["fits"]), (&Value::Null, &Value::Null));
}
