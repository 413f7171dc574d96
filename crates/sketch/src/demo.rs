//! The cluster behind `--demo`: a small library service on MicroK8s, whose control plane was never tainted.

use cluster::keys;
use serde_json::json;

use crate::*;

const NODES: [&str; 7] = ["cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3", "worker-4"];

pub fn demo() -> Sketch {
    let nodes = NODES.iter().enumerate().map(|(index, name)| {
        let node = node(name).label("microk8s.io/cluster", "true").zone(["rack-a", "rack-b", "rack-c"][index % 3]);
        // MicroK8s holds back only its eviction threshold.
        let node = node.patch(json!({"status": {"allocatable": {"memory": "8092Mi"}}}));
        match index {
            0..3 => node.label(keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane").address(11 + index),
            _ => node.label("node.kubernetes.io/microk8s-worker", "microk8s-worker").address(18 + index),
        }
    });
    applications(add_ons(Sketch::default().with(nodes.collect::<Vec<_>>())))
}

fn add_ons(sketch: Sketch) -> Sketch {
    let critical = json!({"key": keys::CRITICAL_ADDONS_ONLY, "operator": "Exists"});
    let network = daemon_set("kube-system/calico-node").on(&NODES).requests("250m", "128Mi").tolerates_everything();
    let dns = deployment("kube-system/coredns").on(&["cp-1"]).requests("100m", "70Mi").memory_limit("170Mi");
    let network_controller = deployment("kube-system/calico-kube-controllers").on(&["cp-2"]);
    let dns_ports = json!([{"name": "dns", "port": 53, "protocol": "UDP"}]);
    sketch
        .with(network.pod_spec(json!({"hostNetwork": true})).host_path("cni", "/etc/cni/net.d"))
        .with(network_controller.toleration(critical.clone()).tolerates(&format!("{}:NoSchedule", keys::CONTROL_PLANE)))
        .with(dns.pod_label("k8s-app", "kube-dns").toleration(critical))
        .with(service("kube-system/kube-dns", json!({"spec": {"selector": {"app": "coredns"}, "ports": dns_ports}})))
        .with(deployment("kube-system/hostpath-provisioner").on(&["cp-1"]))
        .with(daemon_set("ingress/nginx-ingress").on(&NODES).host_ports(&[80, 443]))
        .with(daemon_set("monitoring/node-exporter").on(&NODES).requests("50m", "64Mi").memory_limit("128Mi"))
}

fn applications(sketch: Sketch) -> Sketch {
    let search = deployment("library/search").on(&["cp-1", "cp-3", "worker-1", "worker-2", "worker-3", "worker-4"]);
    let database = stateful_set("data/postgres").on(&["cp-2"]).claim_template("data");
    let cache = stateful_set("data/cache").on(&["worker-1"]).claim_template("data");
    sketch
        .with(search.requests("300m", "512Mi").memory_limit("1Gi").spread(keys::HOSTNAME))
        .with(deployment("library/catalogue").on(&["cp-1", "worker-2"]).requests("200m", "256Mi"))
        .with(service("library/catalogue", json!({})))
        .with(deployment("library/loans").on(&["cp-3"]).requests("250m", "512Mi").memory_limit("512Mi"))
        .with(budget("library/loans", 1))
        .with(deployment("library/cover-scanner").on(&["cp-3"]).requests("500m", "1Gi").empty_dir("scratch"))
        .with(deployment("library/indexer").on(&["cp-2", "worker-3"]).requests("200m", "256Mi").tolerates_everything())
        .with(pod("library/import-shell").on(&["cp-1"]))
        .with(database.requests("1", "2Gi").memory_limit("2Gi"))
        .with(local_volume("data/data-postgres-0", "cp-2"))
        .with(cache.requests("100m", "512Mi").memory_limit("512Mi"))
        .with(local_volume("data/data-cache-0", "worker-1"))
        .with(cron_job("data/nightly-dump").requests("100m", "128Mi").claim("dumps"))
        .with(local_volume("data/dumps", "cp-3"))
}
