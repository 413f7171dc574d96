//! The commands of a resize, as each installer needs them.

use serde_json::json;
use sketch::{Sketch, deployment, local_volume, node, pod, static_pod};

use crate::support::{Home, Ran, run_on};

fn calculate(flags: &str) -> Ran {
    Home::new().run(&format!("quorum --distribution {flags}")).exits(0)
}

fn with_down(up: usize, down: usize) -> Sketch {
    let dead = (1..=down).map(|number| node(&format!("dead-{number}")).control_plane().unreachable());
    Sketch::with_nodes(up, 1).with(dead.collect::<Vec<_>>())
}

#[test]
fn without_a_quorum_there_is_recovery_and_no_change_of_members() {
    let lost = with_down(1, 2).patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.1+k3s1"}}}));
    let etcd = json!({"metadata": {"labels": {cluster::keys::ETCD: "true"}}});
    let lost = lost.patched("Node", "cp-", etcd.clone()).patched("Node", "dead-", etcd);
    for (flags, recovery) in [("--to 1", "k3s server --cluster-reset"), ("--to 5 --distribution kubeadm", "etcdutl")] {
        let ran =
            run_on(&lost, &format!("quorum {flags}")).exits(0).says("loses nothing: dead-1, dead-2").says(recovery);
        assert!(!ran.stdout.contains("delete node") && !ran.stdout.contains("snapshot save"), "{}", ran.stdout);
    }
}

#[test]
fn kubespray_gets_its_playbooks_with_the_flags_for_a_dead_host_and_an_even_inventory() {
    let steps = |ran: Ran| ran.exits(0).json()["resize"]["steps"].take();
    let removals = steps(run_on(&with_down(2, 1), "quorum --distribution kubespray --to 1 -o json"));
    let play = "ansible-playbook -i INVENTORY --become remove-node.yml -e node";
    assert_eq!(
        [&removals[1]["commands"], &removals[2]["commands"]],
        [
            &json!([format!("{play}=dead-1 -e reset_nodes=false -e allow_ungraceful_removal=true")]),
            &json!([format!("{play}=cp-2 -e ignore_assert_errors=yes")])
        ]
    );
    assert!(!calculate("kubespray --members 3 --to 1").says("remove-node.yml").stdout.contains("kubeadm reset"));
}

#[test]
fn kubeadm_logs_in_to_etcd_and_does_not_reset_one_that_is_not_its_own() {
    let ran = run_on(&with_down(2, 1), "quorum --distribution kubeadm --to 1").says("member remove");
    assert!(ran.stdout.lines().filter(|line| line.contains(" etcdctl")).all(|line| line.contains("--cert=")));
    let on_the_host = Sketch::with_nodes(3, 1).with(static_pod("kube-apiserver", "cp-1"));
    assert!(!run_on(&on_the_host, "quorum --to 1").says("etcdctl member remove").stdout.contains("kubeadm reset"));
}

#[test]
fn what_goes_for_good_with_a_node_is_named() {
    let sketch = Sketch::with_nodes(3, 1)
        .with(vec![pod("shop/debug").on(&["cp-3"]), deployment("shop/db").on(&["cp-2"]).claim("rows")])
        .with(local_volume("shop/rows", "cp-2"));
    run_on(&sketch, "quorum --distribution kubeadm --to 1")
        .says("quarterdeck drain cp-3 --apply --accept=shop/debug")
        .says("--delete-emptydir-data --force -- cp-3")
        .says("--delete-emptydir-data -- cp-2")
        .says("deleted for good: shop/debug")
        .says("(claim rows)");
}

#[test]
fn each_installer_gets_what_its_own_commands_need() {
    calculate("kops --members 1 --zones 3 --to 3").says("--role=Master --subnet=zone-3 -- control-plane-zone-3");
    calculate("rke2 --members 3 --to 1").says("disable --now rke2-server && sudo rke2-killall.sh");
    calculate("kube-hetzner --members 3 --to 5").says("terraform apply -parallelism=1");
    calculate("kube-hetzner --members 3 --to 1").says("destroys the Hetzner load balancer");
    Home::new().run("quorum --demo --to 1").says("One of them leaves. Take the one that status does not list");
}

#[test]
fn a_single_kube_hetzner_node_keeps_its_ingress_address_when_it_grows() {
    let keeps = |workers| {
        let ran = run_on(&Sketch::with_nodes(1, workers), "quorum --distribution kube-hetzner --to 3 -o json");
        ran.exits(0).stdout.contains("enable_klipper_metal_lb = true")
    };
    assert_eq!([0, 1].map(keeps), [true, false]);
}
