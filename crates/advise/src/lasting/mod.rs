//! Where a workload's owner keeps its pod template, and so where a fix must go to last.

mod charts;
mod release;

use cluster::{Cluster, Text, Toleration, Workload, WorkloadId, WorkloadType};
use itertools::Itertools;
use serde_json::{Value, json};
use simulate::TemplateFix;
use simulate::controllers::operators::{self, TolerationsField, longhorn};

pub use release::{Release, Releases};

use crate::distribution::Distribution;
use crate::distribution::reverter::{argo_application, label};
use crate::fix::{FixType, Lasting};

pub struct Home {
    /// The name of the file that `export` writes. Several workloads may share one.
    pub file: String,
    /// Who reads that file, such as "the values of Helm release vault".
    pub owner: String,
    pub form: Form,
}

pub enum Form {
    Values {
        release: Release,
        section: Vec<&'static str>,
    },
    /// The field's path is that of the list that the fix changes.
    Resource(TolerationsField),
    /// One string for all that Longhorn makes: in the values of its release, or else in its Setting.
    LonghornSetting(Option<Release>),
    /// `unknown_chart` names the chart or release that makes the workload, if one does.
    Manifest {
        unknown_chart: Option<String>,
    },
}

impl Home {
    /// `None` where the distribution or an unknown operator makes the workload, or it has no template to change.
    pub fn of(
        cluster: &Cluster,
        distribution: Distribution,
        releases: &Releases,
        id: WorkloadId,
        fix: FixType,
    ) -> Option<Self> {
        let (workload, for_spread) = (&cluster[id], fix == FixType::HonorTaints);
        let profile = operators::profile_of(cluster, id);
        if profile.is_some_and(|it| it.name == longhorn::NAME) {
            return (!for_spread).then(|| of_longhorn(cluster, releases, workload));
        }
        if distribution.keeps(cluster, workload) {
            return None;
        }
        let release = Release::of(cluster, workload);
        if let Some((release, section)) = release.clone().zip(releases.section(cluster, workload, for_spread)) {
            return Some(in_values(cluster, releases, workload, &release.clone(), Form::Values { release, section }));
        }
        if profile.is_some() {
            let field = operators::tolerations_field(cluster, id)?;
            let path = if for_spread { field.spread_path.clone()? } else { field.path.clone() };
            return Some(Self::of_field(TolerationsField { path, ..field }));
        }
        let has_a_manifest = matches!(
            workload.r#type,
            WorkloadType::Deployment | WorkloadType::StatefulSet | WorkloadType::DaemonSet | WorkloadType::CronJob
        );
        (has_a_manifest && workload.operator.is_none()).then(|| in_a_manifest(cluster, workload, release))
    }

    pub fn of_field(field: TolerationsField) -> Self {
        let name = [&field.name].into_iter().chain(&field.entry).join(".");
        Self {
            file: patch_name(&field.namespace, &name, &field.kind),
            owner: format!("{} {}", field.kind, field.name),
            form: Form::Resource(field),
        }
    }

    pub fn describe(&self, fix: FixType) -> Lasting {
        let key = match &self.form {
            Form::Values { section, .. } => section.iter().chain([&fix.field()]).join("."),
            Form::Resource(field) => field.path.replace("[]", &format!("[{}]", field.entry.as_deref().unwrap_or(""))),
            Form::LonghornSetting(Some(_)) => "defaultSettings.taintToleration".to_owned(),
            Form::LonghornSetting(None) => "the taint".to_owned(),
            Form::Manifest { .. } => "a Kustomize patch".to_owned(),
        };
        Lasting { file: self.file.clone(), place: format!("{key} in {}", self.owner) }
    }
}

fn in_values(cluster: &Cluster, releases: &Releases, workload: &Workload, release: &Release, form: Form) -> Home {
    let owner = match (label(cluster, workload, "helm.toolkit.fluxcd.io/name"), argo_application(cluster, workload)) {
        (Some(name), _) => format!("spec.values of Flux's HelmRelease {name}"),
        (None, Some(name)) => format!("the Helm values of Argo CD's Application {name}"),
        (None, None) => format!("the values of Helm release {}", release.name),
    };
    Home { file: file_name(&format!("{}-values", releases.unique_name(release))), owner, form }
}

fn in_a_manifest(cluster: &Cluster, workload: &Workload, release: Option<Release>) -> Home {
    let flux = label(cluster, workload, "kustomize.toolkit.fluxcd.io/name");
    let owner = match (&release, argo_application(cluster, workload), flux) {
        (_, Some(name), _) => format!("the source of Argo CD's Application {name}"),
        (Some(release), ..) => format!("a post-renderer of Helm release {}", release.name),
        (.., Some(name)) => format!("the source of Flux's Kustomization {name}"),
        _ => "its manifests".to_owned(),
    };
    let unknown_chart = release.map(|release| match release::chart(cluster, workload) {
        Some(chart) => format!("chart {chart} of release {}", release.name),
        None => format!("the chart of release {}", release.name),
    });
    let file = patch_name(&workload.namespace, &workload.name, &workload.kind);
    Home { file, owner, form: Form::Manifest { unknown_chart } }
}

fn of_longhorn(cluster: &Cluster, releases: &Releases, workload: &Workload) -> Home {
    let manager = cluster.workload_named("DaemonSet", &workload.namespace, longhorn::MANAGER).map(|id| &cluster[id]);
    match manager.and_then(|it| Some((it, Release::of(cluster, it)?))).filter(|it| releases.is_only(&it.1, "longhorn"))
    {
        Some((manager, it)) => in_values(cluster, releases, manager, &it.clone(), Form::LonghornSetting(Some(it))),
        None => Home {
            file: patch_name(&workload.namespace, cluster::LonghornSetting::TOLERATIONS, "setting"),
            owner: "Longhorn's Setting taint-toleration".to_owned(),
            form: Form::LonghornSetting(None),
        },
    }
}

fn patch_name(namespace: &Text, name: &str, kind: &str) -> String {
    let path = [namespace.as_str(), name].into_iter().filter(|part| !part.is_empty()).join(".");
    file_name(&format!("{path}-{kind}-patch"))
}

/// A name from an edited dump must not lead out of the folder, or pass for a flag.
fn file_name(stem: &str) -> String {
    let stem =
        stem.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-.".contains(letter), "_");
    let stem = stem.trim_start_matches(['.', '-']);
    format!("{}.yaml", &stem[stem.len().saturating_sub(200)..])
}

/// Those of its template. Where the input has only pods, theirs, less those that Kubernetes adds to each.
pub fn own_tolerations(cluster: &Cluster, workload: &Workload) -> Vec<Toleration> {
    if let Some(controller) = &workload.controller {
        return controller.template().spec.tolerations.to_vec();
    }
    let is_added = |it: &&Toleration| {
        it.key.starts_with("node.kubernetes.io/")
            && (workload.r#type == WorkloadType::DaemonSet || is_default(cluster, it))
    };
    let of_each_pod = workload.pods.iter().flat_map(|&pod| &cluster[pod].spec.tolerations);
    of_each_pod.unique().filter(|it| !is_added(it)).cloned().collect()
}

/// Whether the API server gives it to every pod: it has the usual time limit, or pods have it whose template does not.
fn is_default(cluster: &Cluster, toleration: &Toleration) -> bool {
    let was_given_it = |workload: &Workload| {
        let sample = workload.pods.first().map(|&pod| &cluster[pod]);
        sample.and_then(|pod| Some((pod, workload.owner_of(pod)?))).is_some_and(|(pod, owner)| {
            pod.spec.tolerations.contains(toleration) && !owner.template().spec.tolerations.contains(toleration)
        })
    };
    toleration.toleration_seconds.is_some_and(|seconds| seconds == 300 || cluster.workloads.iter().any(was_given_it))
}

/// The whole list that a fix changes, as it is afterwards: in values and in patches, a list replaces the one before.
pub fn fixed_list(cluster: &Cluster, workload: &Workload, fix: &TemplateFix) -> Vec<Value> {
    if let TemplateFix::Tolerate(taint) = fix {
        let all = own_tolerations(cluster, workload).into_iter().chain([taint.toleration()]);
        return all.unique().map(|it| json!(it)).collect();
    }
    let mut spec = cluster.spec_of(workload).cloned().unwrap_or_default();
    fix.apply(&mut spec);
    spec.topology_spread_constraints.iter().map(|it| json!(it)).collect()
}

/// Sets `value` under these keys, as a merge patch or a file of values has it.
pub fn set<'k>(document: &mut Value, keys: impl IntoIterator<Item = &'k str>, value: impl serde::Serialize) {
    *keys.into_iter().fold(document, |parent, key| &mut parent[key]) = json!(value);
}
