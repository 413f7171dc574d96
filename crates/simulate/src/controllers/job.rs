//! The Job controller. Follows upstream's `pkg/controller/job/job_controller.go` and `pod_failure_policy.go`.

use cluster::{Controller, FailureRule, WorkloadId};

use super::{Removal, Rollout, RolloutStep};
use crate::state::{PodRef, PodToSchedule, Slot, World};

/// How a container ends on SIGTERM, unless it handles the signal.
const EVICTED_EXIT_CODE: i32 = 143;
const DEFAULT_BACKOFF_LIMIT: u32 = 6;

/// How many pods of one run may have to work together. With more completions than that, they take turns by design.
pub fn pods_of_a_run(controller: &Controller) -> usize {
    let spec = controller.run_spec();
    let parallelism = spec.parallelism.unwrap_or(1);
    Some(spec.completions.unwrap_or(parallelism)).filter(|&pods| pods <= parallelism).unwrap_or(1).max(1) as usize
}

/// Starts so many pods together, once those of the last run are gone.
pub(crate) fn run(world: &World, id: WorkloadId, pods: usize) -> Option<Rollout> {
    let template = PodToSchedule::of(world.model, id, Slot::Any, &world.revision(id))?;
    let creations = (0..pods.min(world.model.pod_capacity().saturating_add(1)))
        .map(|_| RolloutStep::Create(template.clone(), None));
    Some(Rollout::in_batches(vec![world.running_pods_of(id).map(RolloutStep::Delete).chain(creations).collect()]))
}

pub(super) fn replaces_only_failed_pods(world: &World, pod: PodRef) -> bool {
    owner(world, pod)
        .is_some_and(|job| job.spec.pod_failure_policy.is_some() || job.spec.pod_replacement_policy == "Failed")
}

pub(super) fn fails(world: &World, pod: PodRef, removal: Removal) -> bool {
    match removal {
        Removal::Restarted => false,
        Removal::Evicted { together } => owner(world, pod).is_some_and(|job| fails_by_eviction(job, together)),
    }
}

fn owner<'m>(world: &World<'m>, pod: PodRef) -> Option<&'m Controller> {
    let cluster = world.model.cluster;
    let Slot::Like(stored) = world.slot_of(pod) else { return None };
    cluster[cluster.workload_of(stored)].owner_of(&cluster[world.original_of(pod).unwrap_or(stored)])
}

/// Whether the Job fails once this many of its pods have been evicted.
fn fails_by_eviction(job: &Controller, evicted: usize) -> bool {
    let mut rules = job.spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    match rules.find(|rule| matches_an_evicted_pod(rule)).map(|rule| rule.action.as_str()) {
        Some("Ignore") => false,
        Some("FailJob" | "FailIndex") => true,
        _ => {
            let per_index = job.spec.backoff_limit_per_index;
            let limit = job.spec.backoff_limit.unwrap_or(per_index.map_or(DEFAULT_BACKOFF_LIMIT, |_| u32::MAX));
            per_index == Some(0) || job.status.failed as usize + evicted > limit as usize
        }
    }
}

fn matches_an_evicted_pod(rule: &FailureRule) -> bool {
    match &rule.on_exit_codes {
        Some(codes) => codes.values.contains(&EVICTED_EXIT_CODE) == (codes.operator == "In"),
        None => rule.on_pod_conditions.iter().any(|it| it.r#type == "DisruptionTarget" && it.status != "False"),
    }
}
