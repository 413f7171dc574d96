//! What blocks a move, and why operators want one.

use sketch::budget;

use super::*;

#[test]
fn a_budget_blocks_the_drain_but_neither_a_surge_nor_no_execute() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(deployment("istio-system/istiod").on(&["cp-1"]))
        .with(budget("istio-system/istiod", 1));
    let words = ["budget istiod", "Add a replica", "rolling restart"];
    assert_eq!(found(&sketch, "budget-blocks-move", "warning", &words), ["istiod"]);
    let plan = answer(&sketch, "plan --move");
    assert_eq!(plan["safe"], true);
    mentions(named(&plan["workloads"], "istiod"), &["budget"]);
    mentions(&plan["steps"], &["istiod"]);
    let evicting = answer(&sketch, "plan --taint dedicated=cp:NoExecute");
    assert_eq!(named(&evicting["workloads"], "istiod")["when"], "now");
}

#[test]
fn applications_starve_the_control_plane() {
    let cluster = |workers| {
        Sketch::with_nodes(1, workers)
            .with(deployment("ci/runner").on(&["cp-1", "cp-1"]).memory_limit("256Mi").empty_dir("work"))
            .with(deployment("shop/api").on(&["cp-1"]).requests("1", "2Gi").memory_limit("2Gi"))
            .with(deployment("shop/search").on(&["cp-1"]).requests("10m", "16Mi"))
    };
    let words = ["No memory limit: shop/search", "An emptyDir on the node's disk: ci/runner"];
    assert_eq!(found(&cluster(1), "applications-on-control-plane", "warning", &words), ["search", "runner", "api"]);

    let page = run_on(&cluster(0), "check").exits(0).says("Give each a memory limit").says("Reserve resources").stdout;
    assert!(!page.contains("taint"), "{page}");
}
