//! Who else writes a workload, and may take a patch back.

use cluster::{Cluster, Text, Workload, WorkloadType};

use super::Distribution;
use super::add_ons::labels_of;

/// A sentence that says who may revert a patch of this workload, and where the change belongs instead.
pub fn reverter(cluster: &Cluster, distribution: Distribution, workload: &Workload) -> Option<String> {
    by_longhorn(workload)
        .or_else(|| by_operator(workload))
        .or_else(|| by_git(cluster, workload))
        .or_else(|| (distribution.profile().reverter)(cluster, workload))
        .or_else(|| by_helm(cluster, workload))
}

/// Longhorn writes these itself, mostly without an owner reference to say so.
fn by_longhorn(workload: &Workload) -> Option<String> {
    let prefixes = ["engine-image-", "instance-manager-", "csi-", "longhorn-csi-plugin"];
    (workload.namespace == "longhorn-system" && prefixes.iter().any(|prefix| workload.name.starts_with(prefix)))
        .then(|| "Longhorn may revert a patch: put the taint in its setting taint-toleration.".to_owned())
}

fn by_operator(workload: &Workload) -> Option<String> {
    let (kind, name) = match &workload.operator {
        Some(owner) => (&owner.kind, &owner.name),
        None if workload.r#type == WorkloadType::Custom => (&workload.kind, &workload.name),
        None => return None,
    };
    // The Jobs of k3s and RKE2 charts have an owner too, and those distributions can say more.
    (kind != "HelmChart").then(|| format!("Its operator may revert a patch: put the change in {kind} {name}."))
}

fn by_git(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let label = |key| label(cluster, workload, key);
    let tracked = annotation(workload, "argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    if let Some(name) = tracked.or_else(|| label("argocd.argoproj.io/instance").map(Text::as_str)) {
        return Some(format!(
            "Argo CD may revert a patch at its next sync: put the change in the source of Application {name}."
        ));
    }
    let of_release = label("helm.toolkit.fluxcd.io/name").map(|name| format!("the values of HelmRelease {name}"));
    let place = of_release
        .or_else(|| Some(format!("the source of Kustomization {}", label("kustomize.toolkit.fluxcd.io/name")?)))?;
    Some(format!("Flux may revert a patch when it next reconciles: put the change in {place}."))
}

fn by_helm(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let release = helm_release(cluster, workload)?;
    Some(format!(
        "Helm may revert a patch at the next upgrade: put the change in the values of release {release}. \
         After a patch by kubectl, Helm 4 needs --force-conflicts."
    ))
}

pub(super) fn helm_release<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<&'a Text> {
    let label = |key| label(cluster, workload, key);
    let says_helm = |key| label(key).is_some_and(|tool| tool == "Helm" || tool == "Tiller");
    annotation(workload, "meta.helm.sh/release-name").or_else(|| {
        let name = label("app.kubernetes.io/instance").or_else(|| label("release")).unwrap_or(&workload.name);
        (says_helm("app.kubernetes.io/managed-by") || says_helm("heritage")).then_some(name)
    })
}

pub(super) fn label<'a>(cluster: &'a Cluster, workload: &'a Workload, key: &str) -> Option<&'a Text> {
    labels_of(cluster, workload).find_map(|labels| labels.get(key))
}

pub(super) fn annotation<'a>(workload: &'a Workload, key: &str) -> Option<&'a Text> {
    workload.controller.as_ref()?.metadata.annotations.get(key)
}

/// Whether it is one of these workloads of `kube-system`.
pub fn is_system(workload: &Workload, names: &[&str]) -> bool {
    workload.namespace == "kube-system" && names.contains(&workload.name.as_str())
}
