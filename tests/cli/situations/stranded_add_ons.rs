//! A taint strands an add-on.

use sketch::{daemon_set, job, service};

use super::*;

fn with_add_ons(sketch: Sketch, node: &str) -> Sketch {
    let add_ons = [dns(), deployment("kube-system/metrics-server"), deployment("kube-system/local-path-provisioner")];
    sketch.with(Vec::from(add_ons.map(|add_on| packaged(add_on).on(&[node]))))
}

#[test]
fn a_home_made_key_on_the_only_node_leaves_dns_pending() {
    const HOME_MADE: &str = "k3s-controlplane=true:NoExecute";
    let tainted = with_add_ons(k3s(1, 0).tainted("cp-", &[HOME_MADE]), "");
    let stranded = found(&tainted, "tainted-without-worker", "error", &["no untainted node remains"]);
    assert_eq!(stranded, ["cp-1", "coredns", "local-path-provisioner", "metrics-server"]);

    let plan = answer(&with_add_ons(k3s(1, 0), "cp-1"), &format!("plan --taint {HOME_MADE}"));
    assert_eq!(plan["safe"], false);
    assert!(each(&plan["blockers"], "code").contains(&"no-worker"));
    assert_eq!(each(&plan["workloads"], "outcome"), ["breaks"; 3]);
    assert_eq!(plan["workloads"][0]["name"], "coredns");
    let breaks = |taint: &str| {
        let alternatives = plan["alternatives"].as_array().unwrap();
        alternatives.iter().find(|each| each["taint"] == taint).unwrap()["breaks"].as_array().unwrap().len()
    };
    assert_eq!([TAINT, "CriticalAddonsOnly=true:NoSchedule", OLD_TAINT].map(breaks), [0, 0, 3]);
}

#[test]
fn the_installer_job_is_what_gets_stuck() {
    let finished = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let installer = job("kube-system/helm-install-traefik").patch(finished);
    let cluster = |agents| with_add_ons(k3s(3, agents), "cp-1").with(installer.clone());
    let tainted = |agents| cluster(agents).tainted("cp-", &["CriticalAddonsOnly=true:NoExecute"]);
    let words = ["Nothing breaks now, but the next add-on upgrade has no node"];
    assert_eq!(found(&tainted(0), "job-has-no-node", "warning", &words), ["helm-install-traefik"]);
    not_found(&tainted(1), "job-has-no-node");
    assert_eq!(named(&answer(&cluster(0), "plan")["workloads"], "helm-install-traefik")["outcome"], "breaks");
    assert_eq!(answer(&cluster(1), "plan")["safe"], true);
}

#[test]
fn the_helper_pod_of_a_local_provisioner_does_not_tolerate_the_taint() {
    for (class, provisioner) in [("microk8s-hostpath", "microk8s.io/hostpath"), ("local-path", "rancher.io/local-path")]
    {
        let sketch = Sketch::with_nodes(1, 1)
            .tainted("cp-", &[TAINT])
            .with(deployment("data/wiki").on(&[""]).tolerates(TAINT).claim("pages"))
            .with(json!({
                "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
                "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer",
            }))
            .with(json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"storageClassName": class},
                "metadata": {"namespace": "data", "name": "pages", "annotations": {keys::SELECTED_NODE: "cp-1"}},
            }));
        let words = ["Waiting for a volume on a tainted node", "likely cause", "helper pod"];
        assert_eq!(found(&sketch, "volume-waits-on-tainted-node", "warning", &words), ["pages"]);
        let pod = &answer(&sketch, "explain")["pods"][0];
        assert_eq!(named(&pod["nodes"], "cp-1")["reasons"], json!([]));
        mentions(&pod["notes"], &words[1..]);
    }
}

#[test]
fn microk8s_asks_which_taint_and_whether_its_add_ons_survive() {
    let role = json!({keys::CONTROL_PLANE: null, keys::MICROK8S_CONTROL_PLANE: "microk8s-controlplane"});
    let node_port = json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}});
    let sketch = labelled(Sketch::with_nodes(3, 4), "cp-", role)
        .with(daemon_set("kube-system/calico-node").on(&["cp-1", "worker-1"]).tolerates_everything())
        .with(dns().on(&["cp-1"]).toleration(json!({"key": keys::CRITICAL_ADDONS_ONLY, "operator": "Exists"})))
        .with(deployment("shop/site").on(&["cp-2"]))
        .with(service("shop/site", node_port));
    assert_eq!(found(&sketch, "control-plane-untainted", "error", &[]), ["cp-1", "cp-2", "cp-3"]);

    const SOFT: &str = "cp-node=true:PreferNoSchedule";
    found(&sketch.clone().tainted("cp-", &[SOFT]), "control-plane-softly-tainted", "warning", &["only a preference"]);
    for (taint, outcomes) in [
        (TAINT, ["stays", "moves", "moves"]),
        ("CriticalAddonsOnly=true:NoSchedule", ["stays", "stays", "moves"]),
        (SOFT, ["stays", "stays", "stays"]),
    ] {
        let plan = answer(&sketch, &format!("plan --taint {taint}"));
        let outcome = |name| named(&plan["workloads"], name)["outcome"].clone();
        assert_eq!(["calico-node", "coredns", "site"].map(outcome), outcomes, "{taint}");
        assert_eq!(plan["traffic"], json!([]), "a taint does not close a NodePort");
    }
}
