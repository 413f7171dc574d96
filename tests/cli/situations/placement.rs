//! Spread constraints and volumes decide where a pod can go, whatever room there is.

use sketch::{local_volume, pod};

use super::*;

#[test]
fn a_tainted_node_counts_as_an_empty_spread_domain() {
    let nodes = ["cp-1", "worker-1", "worker-1", "worker-2", "worker-2", "worker-3", "worker-3"];
    let spread = deployment("shop/api").spread(keys::HOSTNAME);
    let before = Sketch::with_nodes(1, 3).with(spread.clone().on(&nodes));
    let plan = answer(&before, "plan");
    assert_eq!(named(&plan["workloads"], "api")["outcome"], "breaks");
    mentions(&named(&plan["workloads"], "api")["fix"], &["nodeTaintsPolicy", "Honor"]);
    let fixed = answer(&before, "plan --fix shop/api");
    assert_eq!((&fixed["safe"], &named(&fixed["workloads"], "api")["readyAfterPlan"]), (&json!(true), &json!(7)));
    assert_eq!(found(&before.tainted("cp-", &[TAINT]), "leftover-pods", "error", &[]), ["api"]);

    let three_of_seven = spread.on(&["worker-1", "worker-2", "worker-3", "", "", "", ""]);
    let pending = |workload| answer(&Sketch::with_nodes(1, 3).tainted("cp-", &[TAINT]).with(workload), "explain");
    let fits =
        |answer: &Value| Value::from_iter(answer["pods"].as_array().unwrap().iter().map(|pod| pod["fits"].clone()));
    let stuck = pending(three_of_seven.clone());
    assert_eq!(fits(&stuck), json!([false, false, false, false]));
    assert_eq!(each(&named(&stuck["pods"][0]["nodes"], "worker-1")["reasons"], "filter"), ["PodTopologySpread"]);
    mentions(&stuck["pods"][0]["smallestChange"], &["nodeTaintsPolicy", "Honor"]);

    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": keys::CONTROL_PLANE, "operator": "DoesNotExist"}]}]});
    let affinity = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
    assert_eq!(fits(&pending(three_of_seven.pod_spec(affinity))), json!([true, true, true, true]));
}

#[test]
fn a_local_volume_ties_an_operators_database_to_a_tainted_node() {
    let primary = pod("data/pg-1").on(&["cp-1"]).claim("pg-1").owned_by("Cluster", "pg");
    let sketch =
        Sketch::with_nodes(3, 3).tainted("cp-", &[TAINT]).with(primary).with(local_volume("data/pg-1", "cp-1"));
    let words = ["stranded at the next restart", "claim pg-1", "migrate the data", "do not evict", "in Cluster pg"];
    assert_eq!(found(&sketch, "leftover-pods", "error", &words), ["pg"]);
    let plan = answer(&sketch, "plan --move");
    let outlook = named(&plan["workloads"], "pg");
    assert_eq!(json!([outlook["outcome"], outlook["readyAfter"], outlook["fix"]]), json!(["breaks", 0, null]));
    mentions(outlook, &["pg-1", "cp-1"]);
    assert_eq!(plan["steps"], json!([]));
}
