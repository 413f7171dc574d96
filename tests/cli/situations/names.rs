//! Role keys and values that nearly match.

use sketch::daemon_set;

use super::*;

#[test]
fn master_became_control_plane() {
    let pinned = deployment("storage/controller").on(&[""]).selects(keys::CONTROL_PLANE, "");
    let cluster = |taints: &[&str], workload| Sketch::with_nodes(1, 1).tainted("cp-", taints).with(workload);
    for (taints, tolerated, words) in [
        (&[TAINT][..], OLD_TAINT, "only the old key"),
        (&[OLD_TAINT], TAINT, "only the new key"),
        (&[TAINT, OLD_TAINT], OLD_TAINT, "only the old key"),
    ] {
        let sketch = cluster(taints, pinned.clone().tolerates(tolerated));
        assert_eq!(found(&sketch, "role-mismatch", "error", &[words]), ["controller"]);
        mentions(named(&answer(&sketch, "explain")["pods"][0]["nodes"], "cp-1"), &[words]);
    }
    let both = cluster(&[TAINT, OLD_TAINT], pinned.tolerates(TAINT).tolerates(OLD_TAINT));
    not_found(&both, "role-mismatch");
    assert_eq!(answer(&both, "explain")["pods"][0]["fits"], true);
}

#[test]
fn new_k3s_servers_lack_the_master_label_that_old_ones_keep() {
    let mixed = labelled(k3s(3, 1), "cp-1", json!({keys::MASTER: "true"}));
    found(&mixed, "role-mismatch", "info", &[r#"master="true" on cp-1"#]);
    let selective = k3s(3, 1).with(deployment("ops/backup").on(&[""]).selects(keys::MASTER, "true"));
    found(&selective, "role-mismatch", "error", &["the node has node-role.kubernetes.io/control-plane instead"]);
}

#[test]
fn an_empty_value_is_no_wildcard() {
    let values = [r#"control-plane="""#, r#"control-plane="true""#];
    for workload in [deployment("kube-system/cloud").on(&[""]), daemon_set("kube-system/cloud")] {
        let sketch =
            k3s(1, 1).tainted("cp-", &[TAINT]).with(workload.selects(keys::CONTROL_PLANE, "").tolerates(TAINT));
        found(&sketch, "role-mismatch", "error", &[values[0], values[1], "operator: Exists"]);
        mentions(&answer(&sketch, "explain kube-system/cloud")["pods"][0], &[values[0], values[1], "Exists"]);
    }
}
