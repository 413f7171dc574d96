//! The add-ons of k3s and RKE2: charts, packaged manifests and ServiceLB, and how each takes a lasting change.

use cluster::{Cluster, Text, Workload};

use super::reverter::{annotation, helm_release, is_system, label};
use super::signs;

const SERVICE_NAME: &str = "svccontroller.k3s.cattle.io/svcname";
const SERVICE_NAMESPACE: &str = "svccontroller.k3s.cattle.io/svcnamespace";
pub const SERVICE_TOLERATIONS: &str = "svccontroller.k3s.cattle.io/tolerations";
pub const SERVICE_TOLERATIONS_RELEASES: &str = "k3s 1.28.13, 1.29.8, 1.30.4 or later";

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

pub fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    if let Some(service) = label(cluster, workload, SERVICE_NAME) {
        return Some(format!(
            "ServiceLB rewrites this DaemonSet: put tolerations in the annotation \
             {SERVICE_TOLERATIONS} of Service {service}. It takes {SERVICE_TOLERATIONS_RELEASES}."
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

/// The namespace and name of the Service that a ServiceLB DaemonSet serves.
pub fn service_of<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<(&'a Text, &'a Text)> {
    Some((
        label(cluster, workload, SERVICE_NAMESPACE).unwrap_or(&workload.namespace),
        label(cluster, workload, SERVICE_NAME)?,
    ))
}

pub fn uses_service_lb(cluster: &Cluster) -> bool {
    cluster.workloads.iter().any(|workload| workload.name.starts_with("svclb-"))
}
