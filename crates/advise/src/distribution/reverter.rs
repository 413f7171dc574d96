//! Who else writes a workload, and may take a patch back.

use cluster::{Cluster, Text, Workload, WorkloadType};
use simulate::controllers::operators;

use super::Distribution;
use super::add_ons::labels_of;

/// A sentence that says who may revert a patch of this workload, and where the change belongs instead.
pub fn reverter(cluster: &Cluster, distribution: Distribution, workload: &Workload) -> Option<String> {
    by_profile(cluster, workload)
        .or_else(|| by_operator(workload))
        .or_else(|| by_git(cluster, workload))
        .or_else(|| (distribution.profile().reverter)(cluster, workload))
        .or_else(|| by_helm(cluster, workload))
}

impl Distribution {
    /// Whether it installs the workload itself, and so has its own way to change it.
    pub(crate) fn keeps(self, cluster: &Cluster, workload: &Workload) -> bool {
        // Outside kube-system, a HelmChart of k3s or RKE2 is the user's own, and takes values like any release.
        let is_the_users = matches!(self, Self::K3s | Self::Rke2) && workload.namespace != "kube-system";
        !is_the_users && by_git(cluster, workload).is_none() && (self.profile().reverter)(cluster, workload).is_some()
    }
}

/// Some operators leave no owner reference on what they make.
fn by_profile(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)?;
    if operators::profile_of(cluster, id)?.name == operators::longhorn::NAME {
        return Some("Longhorn may revert a patch: put the taint in its setting taint-toleration.".to_owned());
    }
    let field = operators::tolerations_field(cluster, id)?;
    Some(format!("Its operator may revert a patch: put the change in {} {}.", field.kind, field.name))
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
    if let Some(name) = argo_application(cluster, workload) {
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

pub fn argo_application<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<&'a str> {
    let tracked = annotation(workload, "argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    tracked.or_else(|| label(cluster, workload, "argocd.argoproj.io/instance").map(Text::as_str))
}

pub fn helm_release<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<&'a Text> {
    let label = |key| label(cluster, workload, key);
    let says_helm = |key| label(key).is_some_and(|tool| tool == "Helm" || tool == "Tiller");
    annotation(workload, "meta.helm.sh/release-name").or_else(|| {
        let name = label("app.kubernetes.io/instance").or_else(|| label("release")).unwrap_or(&workload.name);
        (says_helm("app.kubernetes.io/managed-by") || says_helm("heritage")).then_some(name)
    })
}

pub fn label<'a>(cluster: &'a Cluster, workload: &'a Workload, key: &str) -> Option<&'a Text> {
    labels_of(cluster, workload).find_map(|labels| labels.get(key))
}

pub fn annotation<'a>(workload: &'a Workload, key: &str) -> Option<&'a Text> {
    workload.controller.as_ref()?.metadata.annotations.get(key)
}

/// Whether it is one of these workloads of `kube-system`.
pub fn is_system(workload: &Workload, names: &[&str]) -> bool {
    workload.namespace == "kube-system" && names.contains(&workload.name.as_str())
}
