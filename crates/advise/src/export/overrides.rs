//! The add-ons that a taint breaks or shrinks, and the changes that keep them whole.

use cluster::{Cluster, Taint, Toleration, Workload, WorkloadType};
use serde_json::{Value, json};

use super::Wanted;
use super::kubectl::{self, Write};
use crate::instructions::File;
use crate::plan::{FixType, Outcome, Outlook, Plan};
use crate::{ObjectRef, Survey};

pub struct Override<'a> {
    pub workload: &'a Workload,
    /// All that it should have: a list of Helm values replaces the chart's own.
    pub tolerations: Vec<Toleration>,
    /// The plan's JSON patch, where it needs `nodeTaintsPolicy` and no toleration.
    pub(super) spread_patch: Option<Value>,
    /// Who may revert a patch; empty if nobody.
    warning: String,
}

/// The add-ons that need a change, and whatever the policy fixes. What no patch cures goes to `notes`.
pub(super) fn needed<'a>(
    survey: &Survey<'a>,
    plan: &Plan,
    taint: &Taint,
    notes: &mut Vec<String>,
) -> Vec<Override<'a>> {
    let cluster = survey.cluster;
    let is_harmed = |outlook: &&Outlook| matches!(outlook.outcome_without_fix, Outcome::Breaks | Outcome::Shrinks);
    let mut overrides = Vec::new();
    for outlook in plan.workloads.iter().filter(is_harmed).filter(|outlook| !outlook.accepted) {
        let ObjectRef { kind, namespace, name } = &outlook.workload;
        let found = cluster.workload_named(kind, namespace, name).map(|id| &cluster[id]);
        let Some(workload) = found.filter(|it| outlook.fixed || survey.is_add_on(it)) else {
            continue;
        };
        if outlook.fix.is_none() && outlook.outcome_without_fix == Outcome::Breaks {
            notes.push(format!("{} breaks, and no override is known to cure it.", outlook.workload));
            continue;
        }
        if outlook.fix.is_none() && cluster.spec_of(workload).is_some_and(|spec| spec.tolerates(taint)) {
            notes.push(format!("{} leaves the control plane although it tolerates the taint.", outlook.workload));
            continue;
        }
        let spread_fix = outlook.fix.as_ref().filter(|fix| fix.r#type == FixType::HonorTaints);
        let mut tolerations = own_tolerations(cluster, workload);
        tolerations.push(taint.toleration());
        let warning = survey.reverter(workload).unwrap_or_default();
        overrides.push(Override {
            workload,
            tolerations,
            warning,
            spread_patch: spread_fix.map(|fix| fix.patch.clone()),
        });
    }
    // A fix that `apply` has made is only a patch, which the next upgrade may revert.
    for id in survey.policy.fixes.iter().filter_map(|choice| choice.workload.find(cluster).ok()) {
        let (workload, tolerations) = (&cluster[id], own_tolerations(cluster, &cluster[id]));
        let is_listed = overrides.iter().any(|each| std::ptr::eq(each.workload, workload));
        if !is_listed && tolerations.contains(&taint.toleration()) {
            let warning = survey.reverter(workload).unwrap_or_default();
            overrides.push(Override { workload, tolerations, warning, spread_patch: None });
        }
    }
    overrides
}

/// Those of its template. Where the input has only pods, theirs, less those that Kubernetes adds to each.
fn own_tolerations(cluster: &Cluster, workload: &Workload) -> Vec<Toleration> {
    if let Some(controller) = &workload.controller {
        return controller.template().spec.tolerations.to_vec();
    }
    let is_added = |toleration: &Toleration| {
        toleration.key.starts_with("node.kubernetes.io/")
            && (workload.r#type == WorkloadType::DaemonSet || toleration.toleration_seconds == Some(300))
    };
    let of_a_pod = workload.pods.iter().take(1).flat_map(|&pod| &cluster[pod].spec.tolerations);
    of_a_pod.filter(|toleration| !is_added(toleration)).cloned().collect()
}

/// A script that patches whatever no native setting covers. Each patch may run twice.
pub(super) fn script(wanted: &mut Wanted) -> Option<File> {
    let mut writes = Vec::new();
    for each in std::mem::take(&mut wanted.overrides) {
        let (name, warning) = (ObjectRef::from(each.workload), &each.warning);
        match each.patch() {
            Some(write) => writes.push(write),
            None => wanted
                .notes
                .push(format!("{name} needs an override that kubectl cannot give. {warning}").trim_end().to_owned()),
        }
    }
    let purpose = "Run it with kubectl pointed at the cluster. A comment says what may revert each patch.";
    let warning = "Each patch restarts its workload, and sets the whole list of tolerations as it was read: export \
                   again if one has changed since.";
    (!writes.is_empty()).then(|| kubectl::script("patch-add-ons.sh", purpose, &writes).warn([warning]))
}

impl Override<'_> {
    /// `None` where a patch is refused, as for a Job, or would be taken back at once by an operator.
    fn patch(&self) -> Option<Write> {
        let workload = self.workload;
        let template = json!({"spec": {"template": {"spec": {"tolerations": self.tolerations}}}});
        let (kind, tolerate) = match workload.r#type {
            _ if workload.operator.is_some() => return None,
            WorkloadType::Deployment => ("deployment", template),
            WorkloadType::DaemonSet => ("daemonset", template),
            WorkloadType::StatefulSet => ("statefulset", template),
            WorkloadType::CronJob => ("cronjob", json!({"spec": {"jobTemplate": template}})),
            _ => return None,
        };
        let (style, patch) = self.spread_patch.as_ref().map_or(("merge", &tolerate), |patch| ("json", patch));
        Some(Write {
            remark: format!("{}. {}", ObjectRef::from(workload), self.warning),
            verb: "patch",
            object: format!("{kind}/{}", workload.name),
            namespace: workload.namespace.to_string(),
            arguments: vec![format!("--type={style}"), "--patch".to_owned(), patch.to_string()],
        })
    }

    /// Sets `tolerations` in Helm values, under `section` unless that is empty.
    pub fn put_in(&self, values: &mut Value, section: &str) {
        let section = if section.is_empty() { values } else { &mut values[section] };
        section["tolerations"] = json!(self.tolerations);
    }
}
