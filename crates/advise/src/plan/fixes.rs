//! Finds the one patch that saves a workload, and offers it only once the model has confirmed it.

use std::cell::LazyCell;

use cluster::{Claim, Controller, InclusionPolicy, Kind, PodSpec, Taint, Version, Workload, WorkloadId, WorkloadType};
use serde_json::{Value, json};
use simulate::controllers::operators::{self, TolerationsField};
use simulate::controllers::volume_attachment::attaches_to_one_node;
use simulate::controllers::{deployment, rolls, waits_for_a_dead_node};
use simulate::scenario::isolation::Fixes;
use simulate::scenario::next_rollout::RolloutSearch;
use simulate::{PodToSchedule, TemplateFix, filters, withstands};

use super::forecast::{Forecast, PlanContext};
use super::{Fix, FixType, Outcome, PlanError};
use crate::ObjectRef;
use crate::journal::{Cause, Rollout};
use crate::lasting::{self, Form};
use crate::policy::Choice;
use crate::words::shell_word;

/// The first release in which `nodeTaintsPolicy` is on by default.
const TAINTS_POLICY: Version = Version(26);

pub(super) const WAITS_FOR_A_DEAD_NODE: &str = "its rollout would wait for a pod on a node that is not ready";

/// The confirmed fix of each workload that needs one. `plain` is the forecast with no fix.
pub(super) fn offered(context: &PlanContext, plain: &Forecast) -> Fixes {
    let mut search = LazyCell::new(|| RolloutSearch::new(&context.today, &plain.isolated));
    let mut offered = Fixes::new();
    for (&id, verdict) in plain.verdicts.iter().filter(|(_, verdict)| verdict.outcome <= Outcome::Shrinks) {
        let could_help = |fix: &TemplateFix| !verdict.needs_a_toleration || matches!(fix, TemplateFix::Tolerate(_));
        let mut candidates = candidates(context, id, plain.taint()).into_iter().filter(could_help);
        offered.extend(candidates.find(|fix| search.confirms(id, fix)).map(|fix| (id, fix)));
    }
    offered
}

/// The controller whose template can be patched, or why there is none.
fn patchable<'a>(context: &PlanContext<'a>, id: WorkloadId) -> Result<&'a Controller, &'static str> {
    let workload = &context.survey.cluster[id];
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Bare | WorkloadType::Static, _) => Err("it is a pod with no template"),
        (WorkloadType::Custom, _) => Err("its pods come from a custom resource, where a toleration belongs"),
        (WorkloadType::Job, _) => Err("a Job's template cannot be changed; add a toleration where the Job is made"),
        (_, None) => Err("its controller is not in the input"),
        (_, Some(controller)) if controller.spec.paused => Err("it is paused, so a patch would not reach its pods"),
        (_, Some(controller)) if controller.partition() > 0 => {
            Err("its update has a partition, so a patch would not reach every pod")
        }
        _ if waits_for_a_dead_node(&context.today, id) => Err(WAITS_FOR_A_DEAD_NODE),
        (WorkloadType::Deployment, Some(controller)) if may_wait_for_its_own_disk(context, id, controller) => {
            Err("a new pod on another node would wait for ever for the old pod's disk; set the strategy to Recreate")
        }
        (_, Some(controller)) => Ok(controller),
    }
}

/// Whether the rollout needs a new pod before an old one stops, although only one node at a time can attach its disk.
fn may_wait_for_its_own_disk(context: &PlanContext, id: WorkloadId, deployment: &Controller) -> bool {
    let (cluster, model) = (context.survey.cluster, context.today.model);
    let is_attached = |claim: &Claim| {
        cluster.volumes.named(&claim.spec.volume_name).is_some_and(|it| attaches_to_one_node(cluster, it))
    };
    let names = deployment.template().spec.claim_names();
    let mut claims = names.filter_map(|name| cluster.claims.get(&cluster[id].namespace, name));
    let has_a_choice = |template: PodToSchedule| {
        let mut nodes = model.nodes_selected_by(&template.spec);
        filters::pinning_volumes(model, &template).iter().for_each(|(_, reaching)| nodes.keep_only(reaching));
        nodes.len() > 1
    };
    let (_, unavailable) = deployment::surge_and_unavailable(deployment);
    unavailable < deployment.replicas() as usize
        && context.today.pods_of(id).next().is_some()
        && claims.any(|claim| claim.spec.is_single_node() && is_attached(claim))
        && PodToSchedule::next(model, id, None).is_some_and(has_a_choice)
}

/// Whether a fix goes in a custom resource, which we never write.
pub(super) fn needs_a_commit(workload: &Workload) -> bool {
    workload.r#type == WorkloadType::Custom
}

/// The field of a custom resource from which an operator makes the workload's pods.
fn field(context: &PlanContext, id: WorkloadId, r#type: FixType) -> Option<TolerationsField> {
    let is_scheduled = operators::makes_scheduled_pods(context.today.model, id)
        && operators::recreation(context.today.model, id)?.is_ok();
    match context.survey.home(id, r#type)?.form {
        Form::Resource(field) if is_scheduled && field.entry.is_none() => Some(field),
        _ => None,
    }
}

/// The spec that a fix would change, or why none can.
fn fixable<'a>(context: &PlanContext<'a>, id: WorkloadId) -> Result<&'a PodSpec, &'static str> {
    let cluster = context.survey.cluster;
    let of_an_operator = cluster.spec_of(&cluster[id]).filter(|_| field(context, id, FixType::Tolerate).is_some());
    of_an_operator.map_or_else(|| patchable(context, id).map(|controller| &*controller.template().spec), Ok)
}

fn candidates(context: &PlanContext, id: WorkloadId, taint: &Taint) -> Vec<TemplateFix> {
    let Ok(spec) = fixable(context, id) else { return Vec::new() };
    let can_honor = context.today.model.version >= TAINTS_POLICY
        && ignoring_taints(spec).next().is_some()
        && (!needs_a_commit(&context.survey.cluster[id]) || field(context, id, FixType::HonorTaints).is_some());
    let can_tolerate = !spec.tolerates(taint);
    let all = [(can_honor, TemplateFix::HonorTaints), (can_tolerate, TemplateFix::Tolerate(taint.clone()))];
    all.into_iter().filter_map(|(applies, fix)| applies.then_some(fix)).collect()
}

/// The places of the hard spread constraints that count tainted nodes.
fn ignoring_taints(spec: &PodSpec) -> impl Iterator<Item = usize> {
    let constraints = spec.topology_spread_constraints.iter().enumerate();
    constraints
        .filter(|(_, it)| it.is_hard() && it.node_taints_policy != Some(InclusionPolicy::Honor))
        .map(|(index, _)| index)
}

/// The fixes that the policy asks for. One that is in place already needs nothing, so that a command can be run twice.
pub(super) fn chosen(
    context: &PlanContext,
    plain: &Forecast,
    offered: &Fixes,
    unfinished: &[Rollout],
) -> Result<Fixes, PlanError> {
    let mut chosen = Fixes::new();
    let is_applied = context.nodes.iter().all(|node| context.survey.cluster[node].spec.taints.contains(plain.taint()));
    // Harm that the taint has done already does not block, but can still be repaired.
    let repairs = LazyCell::new(|| {
        let untainted = context.without(plain.taint());
        self::offered(&untainted, &untainted.forecast(plain.taint(), &Fixes::new()))
    });
    for Choice { workload: name, is_from_a_pattern, .. } in &context.survey.choices.fixes {
        let id = name.find(context.survey.cluster)?;
        let workload = &context.survey.cluster[id];
        let has_one = match workload.controller.as_deref() {
            Some(controller) => has_a_fix(&controller.template().spec, plain.taint()),
            None => needs_a_commit(workload) && is_committed(context, workload, plain.taint()),
        };
        // Until its rollout ends, the old pods would seem to call for a second fix.
        if has_one && unfinished.iter().any(|it| it.cause == Cause::Fix && it.workload == ObjectRef::from(workload)) {
            continue;
        }
        if let Some(fix) = offered.get(&id) {
            chosen.insert(id, fix.clone());
            continue;
        }
        if *is_from_a_pattern {
            continue;
        }
        let outcome = plain.verdicts.get(&id).map_or(Outcome::Stays, |verdict| verdict.outcome);
        let why = match fixable(context, id) {
            _ if has_one && (is_applied || outcome > Outcome::Shrinks) => continue,
            Err(why) => why,
            Ok(_) if outcome <= Outcome::Shrinks => "neither nodeTaintsPolicy: Honor nor a toleration would save it",
            Ok(_) if let Some(fix) = repairs.get(&id) => {
                chosen.insert(id, fix.clone());
                continue;
            }
            // The what-if may be what has cured it.
            Ok(_) if !context.survey.cluster.coverage.supposed.is_empty() => continue,
            Ok(_) => "it needs none",
        };
        return Err(PlanError::NoFix { workload: name.clone(), why: why.to_owned() });
    }
    Ok(chosen)
}

/// We do not read the custom resource, so only its pods can show that it has the fix.
fn is_committed(context: &PlanContext, workload: &Workload, taint: &Taint) -> bool {
    let pods = workload.pods.iter().map(|&pod| &context.survey.cluster[pod]);
    pods.filter(|pod| pod.is_active()).all(|pod| has_a_fix(&pod.spec, taint))
}

fn has_a_fix(spec: &PodSpec, taint: &Taint) -> bool {
    let honors =
        spec.topology_spread_constraints.iter().any(|it| it.node_taints_policy == Some(InclusionPolicy::Honor));
    honors || (taint.is_hard() && withstands(spec, taint))
}

/// Why a workload that blocks has no fix on offer, where that helps.
pub(super) fn hint(context: &PlanContext, id: WorkloadId) -> Option<String> {
    fixable(context, id).err().map(|why| format!("no fix is offered: {why}"))
}

pub(super) fn describe(context: &PlanContext, id: WorkloadId, fix: &TemplateFix) -> Option<Fix> {
    let (cluster, workload) = (context.survey.cluster, &context.survey.cluster[id]);
    let (r#type, description) = match fix {
        TemplateFix::HonorTaints => (FixType::HonorTaints, "set nodeTaintsPolicy: Honor"),
        TemplateFix::Tolerate(_) => {
            (FixType::Tolerate, "tolerate the taint, with which it may stay on the control plane")
        }
    };
    let active = workload.pods.iter().filter(|&&pod| cluster[pod].is_active()).count();
    let lasting = context.survey.home(id, r#type).map(|home| home.describe(r#type));
    let described = |target: ObjectRef, resource: &str, style: &str, patch: Value| {
        let object = format!("{}/{}", resource.to_lowercase(), target.name);
        let words = ["kubectl", "patch", &object, "-n", &target.namespace, style, "-p", &patch.to_string()];
        let (command, description) = (words.map(shell_word).join(" "), description.to_owned());
        Fix { r#type, target, description, patch, command, restarts: false, has_gap: false, warning: None, lasting }
    };
    if let Some(field) = field(context, id, r#type) {
        let mut patch = json!({});
        lasting::set(&mut patch, field.path.split('.'), lasting::fixed_list(cluster, workload, fix));
        let resource = format!("{}.{}", field.kind, field.api_version.split('/').next()?);
        let target = ObjectRef { kind: field.kind, namespace: field.namespace, name: field.name };
        let fix = described(target, &resource, "--type=merge", patch);
        return Some(Fix { restarts: active > 0, has_gap: active == 1, warning: field.caveat.map(Into::into), ..fix });
    }
    let controller = patchable(context, id).ok()?;
    let (target, restarts) = (ObjectRef::new(controller.kind, &controller.metadata), rolls(workload) && active > 0);
    Some(Fix {
        restarts,
        has_gap: restarts && super::disruption::has_gap(cluster, workload, controller),
        warning: context.survey.reverter(workload),
        ..described(target, controller.kind.name(), "--type=json", json_patch(controller, fix))
    })
}

fn json_patch(controller: &Controller, fix: &TemplateFix) -> Value {
    let root =
        if controller.kind == Kind::CronJob { "/spec/jobTemplate/spec/template/spec" } else { "/spec/template/spec" };
    let add = |path: &str, value: Value| json!({"op": "add", "path": format!("{root}/{path}"), "value": value});
    let spec = &controller.template().spec;
    match fix {
        TemplateFix::HonorTaints => ignoring_taints(spec)
            .map(|index| add(&format!("topologySpreadConstraints/{index}/nodeTaintsPolicy"), json!("Honor")))
            .collect(),
        TemplateFix::Tolerate(taint) if spec.tolerations.is_empty() => {
            json!([add("tolerations", json!([taint.toleration()]))])
        }
        TemplateFix::Tolerate(taint) => json!([add("tolerations/-", json!(taint.toleration()))]),
    }
}
