//! What the loss of nodes does to each kind of datastore.

use cluster::{Cluster, keys};
use serde_json::json;
use sketch::{NodeSketch, Sketch, WorkloadSketch, node, static_pod};

use super::Quorum::*;
use super::*;
use crate::{Policy, Survey};

struct Found(Cluster, Datastore);

fn found(sketch: Sketch, voters: &str) -> Found {
    let cluster = sketch.cluster();
    let voters = Voters(voters.split_whitespace().map(|voter| voter.parse().unwrap()).collect());
    let datastore = Datastore::find(&Survey::new(&cluster, &Policy::default()), &voters).unwrap();
    Found(cluster, datastore)
}

impl Found {
    fn without(&self, names: &str) -> AfterLoss {
        self.1.after_losing(&names.split_whitespace().map(|name| self.0.node_named(name).unwrap()).collect())
    }

    fn verdicts<const N: usize>(&self, losses: [&str; N]) -> [Quorum; N] {
        losses.map(|names| self.without(names).quorum)
    }
}

fn microk8s(nodes: usize) -> Sketch {
    Sketch::with_nodes(nodes, 1).patched("Node", "", json!({"metadata": {"labels": {"microk8s.io/cluster": "true"}}}))
}

fn k3s(name: &str) -> NodeSketch {
    node(name).kubelet("v1.33.4+k3s1")
}

fn k3s_etcd(name: &str, reason: &str) -> NodeSketch {
    let status = if reason == "MemberNotLearner" { "True" } else { "False" };
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "EtcdIsVoter", "status": status, "reason": reason}]);
    k3s(name).label(keys::ETCD, "true").patch(json!({"status": {"conditions": conditions}}))
}

fn api_server(node: &str, etcd_servers: &str) -> WorkloadSketch {
    static_pod("kube-apiserver", node).container(json!({"command": [format!("--etcd-servers={etcd_servers}")]}))
}

#[test]
fn stacked_etcd_is_where_its_pods_are() {
    let pods = ["cp-1", "cp-2", "cp-3"].map(|node| static_pod("etcd", node));
    let found = found(Sketch::with_nodes(4, 1).with(pods.to_vec()), "");
    assert_eq!(found.verdicts(["cp-1 cp-4 worker-1", "cp-1 cp-2"]), [Held, Lost]);
    let expected = AfterLoss { quorum: Held, voters_left: Some(2), voters: Some(3), api_servers_left: Some(3) };
    assert_eq!(found.without("cp-1"), expected);
}

#[test]
fn a_voter_that_is_down_already_uses_up_the_margin() {
    let node_down = Sketch::with_nodes(2, 0).with(node("cp-3").control_plane().unreachable());
    let crashing = static_pod("etcd", "cp-3").pods(json!({"status": {"conditions": []}}));
    let pod_down =
        Sketch::with_nodes(3, 0).with(vec![static_pod("etcd", "cp-1"), static_pod("etcd", "cp-2"), crashing]);
    for sketch in [node_down, pod_down] {
        assert_eq!(found(sketch, "").verdicts(["cp-3", "cp-1"]), [Held, Lost]);
    }
}

#[test]
fn every_etcd_cluster_of_kops_needs_its_quorum() {
    let main = ["cp-1", "cp-2", "cp-3"].map(|node| static_pod("etcd-manager-main", node));
    let found = found(Sketch::with_nodes(3, 0).with(main.to_vec()).with(static_pod("etcd-manager-events", "cp-1")), "");
    assert_eq!(found.1.groups.iter().map(|group| &*group.name).collect::<Vec<_>>(), ["main", "events"]);
    assert_eq!(found.verdicts(["cp-2", "cp-1"]), [Held, Lost]);
}

#[test]
fn dqlite_is_unknown_exactly_where_it_matters_who_votes() {
    assert_eq!(found(microk8s(1), "").verdicts(["worker-1", "cp-1"]), [Held, Lost]);
    assert_eq!(found(microk8s(2), "").verdicts(["cp-1", "cp-1 cp-2"]), [Unknown, Lost]);
    assert_eq!(found(microk8s(3), "").verdicts(["cp-1", "cp-1 cp-2"]), [Held, Lost]);
    let losses = ["cp-1", "cp-1 cp-4", "cp-1 cp-2 cp-4", "cp-1 cp-2 cp-3 cp-4"];
    assert_eq!(found(microk8s(5), "").verdicts(losses), [Held, Unknown, Unknown, Lost]);
    assert_eq!(found(microk8s(5), "cp-1 cp-2 cp-3").verdicts(losses), [Held, Held, Lost, Lost]);
}

#[test]
fn k3s_counts_the_unhealthy_but_not_learners_and_api_servers_apart() {
    let reasons = [("a", "MemberNotLearner"), ("b", "MemberNotLearner"), ("c", "Unhealthy"), ("d", "MemberIsLearner")];
    let sketch = Sketch::default().with(reasons.map(|(name, reason)| k3s_etcd(name, reason)).to_vec());
    let found = found(sketch.with(k3s("api").control_plane()), "");
    assert_eq!(found.verdicts(["c d", "a"]), [Held, Lost]);
    let without_the_api = found.without("api");
    assert_eq!((without_the_api.voters, without_the_api.quorum), (Some(3), Held));
    assert!(!without_the_api.control_plane_works());
    assert!(found.1.note().unwrap().starts_with("Assumed: no member lacks a Node"));
}

#[test]
fn k3s_without_etcd_has_sqlite_or_an_external_datastore() {
    let alone = found(Sketch::default().with(vec![k3s("a").control_plane(), k3s("b")]), "");
    assert_eq!((alone.1.kind, alone.verdicts(["b", "a"])), (DatastoreKind::Sqlite, [Held, Lost]));

    let arguments = r#"["server","--datastore-endpoint","********"]"#;
    let server = |name| k3s(name).control_plane().zone("x").annotation("k3s.io/node-args", arguments);
    let external = found(Sketch::default().with(vec![server("a"), server("b")]), "");
    assert_eq!((external.1.kind, external.verdicts(["a", "a b"])), (DatastoreKind::External, [NotApplicable, Unknown]));
    assert_eq!(["a", "a b"].map(|lost| external.without(lost).has_api_server()), [true, false]);
}

#[test]
fn etcd_without_pods_is_found_by_the_api_servers_endpoints() {
    let with = |endpoints| Sketch::with_nodes(2, 1).with(node("far").zone("x")).with(api_server("cp-1", endpoints));
    let on_hosts = found(with("https://192.0.2.11:2379,https://192.0.2.12:2379,https://worker-1:2379"), "");
    assert_eq!(on_hosts.verdicts(["cp-1", "cp-1 worker-1"]), [Held, Lost]);

    let elsewhere = "https://198.51.100.1:2379,https://198.51.100.2:2379,https://[2001:db8::3]:2379";
    assert_eq!(found(with(elsewhere), "").1.kind, DatastoreKind::ExternalEtcd);
    assert_eq!(found(with(elsewhere), "").verdicts(["cp-1 cp-2", "far"]), [Held, Unknown]);
    assert_eq!(found(with(elsewhere), "e1=x e2=x e3=y").verdicts(["cp-1 cp-2", "far"]), [Held, Lost]);

    assert_eq!(found(with("https://etcd.example:2379"), "").without("cp-2").voters, None);
    assert_eq!(found(with("https://127.0.0.1:2379"), "").without("cp-2").voters, Some(2));
}

#[test]
fn with_no_control_plane_node_only_a_managed_cluster_has_an_answer() {
    let losing_the_node = |version| found(Sketch::default().with(node("a").kubelet(version)), "").without("a");
    assert_eq!(json!(losing_the_node("v1.30.1-gke.1").quorum), "notApplicable");
    assert_eq!(losing_the_node("v1.30.1+k0s").quorum, Unknown);
    assert!(losing_the_node("v1.30.1+k0s").control_plane_works());
}
