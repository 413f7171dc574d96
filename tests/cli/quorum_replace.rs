//! `quorum --replace`.

use serde_json::{Value, json};
use sketch::{Sketch, node};

use crate::support::{Home, run_on};

fn with_dead(up: usize, dead: &[&str]) -> Sketch {
    Sketch::with_nodes(up, 1).with(dead.iter().map(|name| node(name).control_plane().unreachable()).collect::<Vec<_>>())
}

fn resize(sketch: &Sketch, flags: &str) -> Value {
    run_on(sketch, &format!("quorum -o json --replace {flags}")).exits(0).json()["resize"].take()
}

/// `VOTERS/TOLERATES` after each step that changes them.
fn margins(resize: &Value) -> Vec<String> {
    let sizes = resize["steps"].as_array().unwrap().iter().map(|step| &step["after"]).filter(|it| !it.is_null());
    sizes.map(|it| format!("{}/{}", it["voters"], it["tolerates"])).collect()
}

#[test]
fn a_dead_member_leaves_first_and_one_that_runs_leaves_last() {
    for distribution in ["kubeadm", "kubespray", "k0s", "talos", "salt"] {
        let dead = resize(&with_dead(2, &["dead"]), &format!("dead --distribution {distribution}"));
        assert_eq!((&dead["replaces"]["order"], margins(&dead).join(" ")), (&json!("removeFirst"), "2/0 3/1".into()));
        assert!(!dead.to_string().contains("quarterdeck drain"), "{distribution}");
        let small = resize(&with_dead(3, &[]), &format!("cp-2 --distribution {distribution}"));
        assert_eq!((&small["replaces"]["order"], margins(&small).join(" ")), (&json!("addFirst"), "4/1 3/1".into()));
        assert_eq!((small["steps"].to_string().matches("Back up").count(), &small["to"]), (1, &json!(3)));
    }
}

#[test]
fn each_installer_replaces_in_its_own_way() {
    let says = |flags: &str, words| {
        run_on(&with_dead(3, &[]), &format!("quorum --replace cp-2 --distribution {flags}")).exits(0).says(words)
    };
    says("kubeadm", "quarterdeck drain cp-2 --apply").says("kubeadm join").says("REPLACE cp-2: add first");
    says("k3s --voters cp-1,cp-2,cp-3", "kubectl delete node -- cp-2").says("EtcdIsVoter");
    says("kops", "kops delete instance --yes -- cp-2").says("0 to spare");
    says("kube-hetzner --voters cp-1,cp-2,cp-3", "-replace=ADDRESS").says("remove first").says("do not pause there");
    says("kubespray", "cluster.yml -e etcd_retries=10 -e ignore_assert_errors=yes");
    says("openshift", "follow the manual");
    Home::new().run("quorum --demo --replace cp-2").exits(0).says("microk8s remove-node cp-2").says("joins in rack-b");
}

#[test]
fn what_must_come_first_is_the_only_step() {
    for (sketch, flags, first) in [
        (with_dead(2, &["dead"]), "cp-1 --distribution kubeadm", "replace what is down: dead"),
        (with_dead(1, &["dead", "gone"]), "dead --distribution kubeadm", "The quorum is lost"),
        (with_dead(1, &[]), "cp-1 --distribution microk8s", "grow to 3"),
    ] {
        let resize = resize(&sketch, flags);
        assert!(resize["steps"][0]["text"].as_str().unwrap().contains(first), "{resize:#}");
        assert_eq!((&resize["replaces"]["order"], margins(&resize).len()), (&json!(null), 0));
    }
}

#[test]
fn another_dead_member_narrows_the_margin() {
    let steps = resize(&with_dead(3, &["dead", "gone"]), "dead --distribution kubeadm")["steps"].take();
    let spares: Vec<_> = steps.as_array().unwrap().iter().filter_map(|step| step["spare"].as_u64()).collect();
    assert_eq!(spares, [0, 1]);
}

#[test]
fn beside_an_external_etcd_no_member_changes() {
    let resize = resize(&with_dead(2, &[]), "cp-1 --distribution kubeadm --voters e1=a,e2=b,e3=c");
    assert!(margins(&resize).is_empty() && resize["replaces"]["reason"].as_str().unwrap().contains("does not change"));
}

#[test]
fn a_name_that_is_no_member_is_an_error() {
    Home::new().run("quorum --demo --replace cp2").exits(2).says("The nearest is cp-2");
    Home::new().run("quorum --demo --replace worker-1").exits(2).says("no member of the control plane");
    Home::new().run("quorum --members 3 --replace cp-1").exits(2).says("cannot be used with");
}
