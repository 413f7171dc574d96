//! k3s, and what RKE2 and kube-hetzner share with it.

use cluster::{Cluster, Node, NodeId, Text, Workload, kept, keys};

use super::reverter::{annotation, helm_release, is_system, label};
use super::{ConfiguredTaints, Profile, RunsAs, signs};
use crate::Survey;
use crate::quorum::{Datastore, DatastoreKind, Group, Member};

pub const PROFILE: Profile = Profile {
    name: "k3s",
    aliases: &["k3d"],
    title: "k3s",
    signs,
    runs_as: RunsAs::HostProcesses,
    native_setting: "node-taint in /etc/rancher/k3s/config.yaml",
    undone_by: "A server that is replaced, or that registers again, comes back without the taint unless node-taint \
                has it. Restarts and upgrades keep it.",
    reservations: "kube-reserved and system-reserved under kubelet-arg in /etc/rancher/k3s/config.yaml",
    configured_taints,
    add_on_namespaces: &[],
    reverter,
    datastore,
};

const SERVICE_NAME: &str = "svccontroller.k3s.cattle.io/svcname";

pub fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::kubelet_version(cluster, "+k3s"),
        signs::annotation(cluster, "k3s.io/node-args"),
        signs::provider(cluster, "k3s://"),
    ])
}

fn configured_taints(node: &Node) -> ConfiguredTaints {
    let Some(flags) = node.server_flags() else { return ConfiguredTaints::NotVisible };
    let lists = ["--node-taint", "--register-with-taints"].into_iter().flat_map(|name| kept::values_of(&flags, name));
    ConfiguredTaints::Taints(lists.flat_map(|list| list.split(',')).filter_map(|text| text.parse().ok()).collect())
}

/// The HelmChart that installs a workload: one that comes with the distribution, or one that has an install Job.
fn chart_of<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<&'a Text> {
    let is_system = workload.namespace == "kube-system";
    let is_packaged = |name: &str| is_system && (name == "traefik" || name.starts_with("rke2-"));
    let has_job = |name: &str| signs::find_workload(cluster, "kube-system", &format!("helm-install-{name}")).is_some();
    let is_chart =
        |name: &str| signs::find_workload(cluster, "kube-system", name).is_some_and(|it| it.kind == "HelmChart");
    let release = annotation(workload, "meta.helm.sh/release-name");
    // Without the annotation the release is a guess, and Traefik's instance label is not its release.
    let release = release.or((is_system && workload.name == "traefik").then_some(&workload.name));
    release
        .or_else(|| helm_release(cluster, workload))
        .filter(|name| is_packaged(name) || has_job(name) || is_chart(name))
}

fn is_install_job(workload: &Workload) -> bool {
    workload.kind == "HelmChart" || (workload.kind == "Job" && workload.name.starts_with("helm-install-"))
}

fn is_packaged_manifest(workload: &Workload) -> bool {
    is_system(workload, &["coredns", "metrics-server", "local-path-provisioner"])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    if let Some(service) = label(cluster, workload, SERVICE_NAME) {
        return Some(format!(
            "ServiceLB rewrites this DaemonSet: put tolerations in the annotation \
             svccontroller.k3s.cattle.io/tolerations of Service {service}."
        ));
    }
    if is_install_job(workload) {
        return Some(
            "The Helm controller makes this Job anew for each upgrade: keep a node that it tolerates.".to_owned(),
        );
    }
    if let Some(chart) = chart_of(cluster, workload) {
        return Some(format!(
            "The next upgrade of its chart may revert a patch: put the change in HelmChartConfig {chart}."
        ));
    }
    let is_from_a_file = is_packaged_manifest(workload) && helm_release(cluster, workload).is_none();
    is_from_a_file.then(|| {
        "k3s applies its own manifest again whenever a server starts: put a .skip file next to the manifest in \
         /var/lib/rancher/k3s/server/manifests, or disable the add-on and run your own copy."
            .to_owned()
    })
}

fn datastore(survey: &Survey) -> Datastore {
    let (cluster, servers) = (survey.cluster, &survey.control_plane.nodes);
    let embedded = cluster.nodes_where(runs_etcd);
    if !embedded.is_empty() {
        let members = embedded.iter().filter_map(|id| voter(cluster, id)).collect();
        let datastore = Datastore::new(survey, DatastoreKind::Etcd, vec![Group::of("etcd", members)]);
        return match embedded.iter().all(|id| cluster[id].condition("EtcdIsVoter").is_some()) {
            true => datastore,
            false => datastore.assuming("each etcd node that lacks the condition EtcdIsVoter votes"),
        };
    }
    if servers.iter().any(|id| names_an_endpoint(&cluster[id])) {
        return Datastore::new(survey, DatastoreKind::External, Vec::new());
    }
    match servers.len() {
        0 => Datastore::unseen(survey),
        1 => {
            Datastore::new(survey, DatastoreKind::Sqlite, vec![Group::of("sqlite", Member::on_each(cluster, servers))])
                .assuming("SQLite, since the only server shows neither etcd nor a datastore endpoint")
        }
        _ => Datastore::new(survey, DatastoreKind::External, Vec::new())
            .assuming("an external datastore, since there are several servers and none runs etcd"),
    }
}

fn runs_etcd(node: &Node) -> bool {
    let names = ["etcd.k3s.cattle.io/node-name", "etcd.rke2.cattle.io/node-name"];
    node.metadata.labels.has(keys::ETCD)
        || node.condition("EtcdIsVoter").is_some()
        || names.iter().any(|key| node.metadata.annotations.has(key))
}

/// An unhealthy member still counts towards the size of the quorum. A learner does not.
fn voter(cluster: &Cluster, id: NodeId) -> Option<Member> {
    let member = Member::on(cluster, id);
    match cluster[id].condition("EtcdIsVoter").filter(|condition| condition.status == "False") {
        None => Some(member),
        Some(condition) if matches!(&*condition.reason, "MemberIsLearner" | "NotAMember") => None,
        Some(_) => Some(Member { is_down: true, ..member }),
    }
}

fn names_an_endpoint(node: &Node) -> bool {
    let variables =
        ["k3s.io/node-env", "rke2.io/node-env"].into_iter().filter_map(|key| node.metadata.annotations.get(key));
    node.server_flags().is_some_and(|flags| flags.iter().any(|flag| flag == "--datastore-endpoint"))
        || variables.into_iter().any(|names| names.contains("DATASTORE_ENDPOINT"))
}
