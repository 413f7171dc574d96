//! Custom resources on a real API server. Their operators do not run.

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, custom, local_volume, pod};
use xtask::lab::{Lab, LabOptions};

use crate::support::{Home, Ran};

/// A definition that takes any fields.
fn definition(api_version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions});
    custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

fn kubectl(lab: &Lab, home: &Home, line: &str) -> Result<Ran> {
    Ok(Ran::from(lab.command("kubectl")?.args(line.split(' ')).current_dir(home.path()).output()?).exits(0))
}

#[test]
fn custom_resources_are_read_and_only_their_owner_changes_them() -> Result<()> {
    let broker = pod("kafka/events-dual-0").on(&["cp-1"]).claim("log").pod_label("strimzi.io/pool-name", "dual");
    let broker = broker.made_by("core.strimzi.io/v1", "StrimziPodSet", "events-dual");
    let sketch = Sketch::with_nodes(1, 1).with(broker).with(local_volume("kafka/log", "cp-1"));
    let (lab, home) = (Lab::start_with(LabOptions::api_only(), &sketch.objects())?, Home::new());
    let run = |line: &str| home.run(&format!("{line} --kubeconfig {}", lab.kubeconfig().display()));
    let create = |objects: &[Value]| {
        home.write("objects.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
        kubectl(&lab, &home, "create --validate=false -f objects.json")
    };
    let (cilium, strimzi) = ("cilium.io/v2alpha1", "kafka.strimzi.io/v1");
    create(&[
        definition(cilium, "CiliumL2AnnouncementPolicy", "ciliuml2announcementpolicies", "Cluster"),
        definition(cilium, "CiliumBGPClusterConfig", "ciliumbgpclusterconfigs", "Cluster"),
        definition(strimzi, "KafkaNodePool", "kafkanodepools", "Namespaced"),
    ])?;
    kubectl(&lab, &home, "wait --for=condition=Established crd --all")?;
    let lease = |name: &str| custom("coordination.k8s.io/v1", "Lease", &format!("kube-system/{name}"), json!({}));
    create(&[
        custom(cilium, "CiliumL2AnnouncementPolicy", "lan", json!({})),
        custom(cilium, "CiliumBGPClusterConfig", "in-an-older-version", json!({})),
        custom(strimzi, "KafkaNodePool", "kafka/dual", json!({"spec": {"replicas": 1}})),
        lease("cilium-l2announce-app-web"),
        lease("unrelated"),
    ])?;
    let snapshot = run("snapshot").exits(0).says("in-an-older-version").says("cilium-l2announce-app-web");
    assert!(!snapshot.stdout.contains("unrelated"));

    run("apply --fix kafka/events-dual --yes").exits(1).says("apply changes no custom resource");
    assert_eq!(kubectl(&lab, &home, "get node cp-1 -o json")?.json()["spec"]["taints"], Value::Null);
    assert!(!kubectl(&lab, &home, "get configmaps -A")?.stdout.contains("quarterdeck"));
    run("export --out .").exits(0);
    let patch = "--type=merge --patch-file=kafka.dual-kafkanodepool-patch.yaml -o json";
    let pool = kubectl(&lab, &home, &format!("patch kafkanodepool.kafka.strimzi.io/dual -n kafka {patch}"))?.json();
    assert_eq!(pool["spec"]["replicas"], 1);
    assert_eq!(pool["spec"]["template"]["pod"]["tolerations"][0]["key"], cluster::keys::CONTROL_PLANE);
    Ok(())
}
