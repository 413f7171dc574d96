//! The workloads that a taint breaks or shrinks, and the changes that keep them whole.

use cluster::{Taint, Toleration, Workload, WorkloadId, WorkloadType};
use serde_json::{Value, json};
use simulate::TemplateFix;
use simulate::controllers::operators::profile_of;

use super::Wanted;
use super::kubectl::{self, Write};
use crate::instructions::File;
use crate::journal::{Alteration, Journal};
use crate::lasting::{self, Home};
use crate::plan::{FixType, Outcome, Outlook, Plan};
use crate::words::some_of;
use crate::{ObjectRef, Survey, WorkloadName};

pub struct Override<'a> {
    pub workload: &'a Workload,
    /// All that it should have: a list of Helm values replaces the chart's own.
    pub tolerations: Vec<Toleration>,
    /// The plan's JSON patch, where it needs `nodeTaintsPolicy` and no toleration.
    pub(super) spread_patch: Option<Value>,
    pub(super) r#type: FixType,
    /// The whole list that the fix changes.
    pub(super) list: Vec<Value>,
    pub(super) home: Option<Home>,
    /// How to move its data, where that is better than the fix.
    pub(super) move_data: Option<String>,
    /// Who may revert a patch; empty if nobody.
    warning: String,
    /// An application is patched only where it was asked for, and nothing that an operator makes ever is.
    may_be_patched: bool,
}

/// The add-ons that need a change, what breaks and cannot leave, and whatever the policy fixes. What no patch cures
/// goes to `notes`.
pub(super) fn needed<'a>(
    survey: &Survey<'a>,
    plan: &Plan,
    taint: &Taint,
    notes: &mut Vec<String>,
) -> Vec<Override<'a>> {
    let cluster = survey.cluster;
    let is_harmed = |it: &&Outlook| it.fixed || matches!(it.outcome_without_fix, Outcome::Breaks | Outcome::Shrinks);
    let (mut overrides, mut too_big) = (Vec::new(), Vec::new());
    for outlook in plan.workloads.iter().filter(is_harmed).filter(|outlook| !outlook.accepted) {
        let ObjectRef { kind, namespace, name } = &outlook.workload;
        let Some(id) = cluster.workload_named(kind, namespace, name) else { continue };
        let (is_chosen, breaks) =
            (outlook.fixed || survey.is_add_on(&cluster[id]), outlook.outcome_without_fix == Outcome::Breaks);
        if !is_chosen && !outlook.cannot_leave {
            too_big.extend(breaks.then(|| outlook.workload.path()));
        } else if outlook.fix.is_none() && breaks {
            let best = outlook.move_data.as_ref().map(|how| format!(" Instead, {how}.")).unwrap_or_default();
            notes.push(format!("{} breaks, and no override is known to cure it.{best}", outlook.workload));
        } else if outlook.fix.is_none() && cluster.spec_of(&cluster[id]).is_some_and(|spec| spec.tolerates(taint)) {
            notes.push(format!("{} leaves the control plane although it tolerates the taint.", outlook.workload));
        } else {
            let spread_fix = outlook.fix.as_ref().filter(|fix| fix.r#type == FixType::HonorTaints);
            let mut each = Override::new(survey, id, taint, spread_fix.map(|fix| fix.patch.clone()));
            each.may_be_patched &= is_chosen || each.home.is_none();
            overrides.push(Override { move_data: outlook.move_data.clone(), ..each });
        }
    }
    if !too_big.is_empty() {
        notes.push(format!(
            "No fix is written for {}: nothing ties them to the control plane, and `quarterdeck plan` says what they \
             lack on the workers. --fix writes one all the same.",
            some_of(too_big)
        ));
    }
    // A fix that `apply` has made is only a patch, which the next upgrade may revert.
    let journal = Journal::of(cluster).unwrap_or_default();
    let patched = journal.changes.iter().filter(|it| matches!(it.alteration, Alteration::Toleration { .. }));
    let patched = patched.filter_map(|it| WorkloadName::from(&it.object).find(cluster).ok());
    for id in survey.choices.fixes.iter().filter_map(|choice| choice.workload.find(cluster).ok()).chain(patched) {
        let is_listed = overrides.iter().any(|each| std::ptr::eq(each.workload, &cluster[id]));
        if !is_listed && lasting::own_tolerations(cluster, &cluster[id]).contains(&taint.toleration()) {
            overrides.push(Override::new(survey, id, taint, None));
        }
    }
    overrides
}

/// A script that patches now what no native setting covers. Each patch may run twice.
pub(super) fn script(wanted: &mut Wanted) -> Option<File> {
    let mut writes = Vec::new();
    for each in std::mem::take(&mut wanted.overrides) {
        let (name, warning) = (ObjectRef::from(each.workload), &each.warning);
        match each.patch() {
            Some(write) => writes.push(write),
            None if each.home.is_some() => {}
            None => wanted
                .notes
                .push(format!("{name} needs an override that kubectl cannot give. {warning}").trim_end().to_owned()),
        }
    }
    let purpose = "For what you keep in no file: run it with kubectl pointed at the cluster. A comment says what may \
                   revert each patch.";
    let warning = "Each patch restarts its workload, and sets the whole list of tolerations as it was read: export \
                   again if one has changed since.";
    (!writes.is_empty()).then(|| kubectl::script("patch-add-ons.sh", purpose, &writes).warn([warning]))
}

impl<'a> Override<'a> {
    fn new(survey: &Survey<'a>, id: WorkloadId, taint: &Taint, spread_patch: Option<Value>) -> Self {
        let (cluster, workload) = (survey.cluster, &survey.cluster[id]);
        let (r#type, fix) = match spread_patch {
            Some(_) => (FixType::HonorTaints, TemplateFix::HonorTaints),
            None => (FixType::Tolerate, TemplateFix::Tolerate(taint.clone())),
        };
        let mut tolerations = lasting::own_tolerations(cluster, workload);
        if !tolerations.contains(&taint.toleration()) {
            tolerations.push(taint.toleration());
        }
        Self {
            workload,
            tolerations,
            spread_patch,
            r#type,
            list: lasting::fixed_list(cluster, workload, &fix),
            home: survey.home(id, r#type),
            move_data: None,
            warning: survey.reverter(workload).unwrap_or_default(),
            may_be_patched: workload.operator.is_none() && profile_of(cluster, id).is_none(),
        }
    }

    /// `None` where a patch is refused, as for a Job, or would be taken back at once by an operator.
    fn patch(&self) -> Option<Write> {
        let workload = self.workload;
        let template = json!({"spec": {"template": {"spec": {"tolerations": self.tolerations}}}});
        let (kind, tolerate) = match workload.r#type {
            _ if !self.may_be_patched => return None,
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
