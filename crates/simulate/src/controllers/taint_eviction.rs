//! Which pods a taint sends away, and when. Follows upstream's `pkg/controller/tainteviction/taint_eviction.go`.

use cluster::{Cluster, Effect, PodId, PodSpec, Taint, WorkloadType};

use super::{daemon_set, operators, replacement_template};
use crate::api::admission::defaults::add_default_tolerations;
use crate::api::tolerations::{seconds_tolerated, withstands};
use crate::state::{PodRef, TemplateFix, World};

/// How long a stored pod stays; `None` is for good. One written by hand lacks the tolerations that every real pod gets.
pub(crate) fn seconds_of_pod(cluster: &Cluster, pod: PodId, taint: &Taint) -> Option<u64> {
    if cluster[pod].spec.tolerates(taint) {
        return seconds_tolerated(&cluster[pod].spec, [taint]);
    }
    let mut spec = PodSpec::clone(&cluster[pod].spec);
    match cluster[cluster.workload_of(pod)].r#type {
        WorkloadType::Static => return None,
        WorkloadType::DaemonSet => daemon_set::add_tolerations(&mut spec),
        _ => add_default_tolerations(&mut spec),
    }
    seconds_tolerated(&spec, [taint])
}

/// Whether a running pod on a node with this taint leaves it: at once under `NoExecute`, or else at its next restart.
pub(crate) fn must_leave(world: &World, pod: PodRef, taint: &Taint) -> bool {
    let (bound, evicts) = (world.pod(pod), taint.effect == Effect::NoExecute);
    let is_refused = !withstands(bound.spec, taint);
    let has_a_toleration_coming =
        || matches!(world.revision(bound.workload).fix.as_deref(), Some(TemplateFix::Tolerate(_)));
    match world.model.cluster[bound.workload].r#type {
        WorkloadType::Static => false,
        // The controller goes by its template, whatever the pod tolerates.
        WorkloadType::DaemonSet => {
            let next = replacement_template(world, pod);
            let is_deselected =
                |node| world.model.is_relabelled(node) && !world.model.nodes_selected_by(&next.spec).contains(node);
            is_refused || (evicts && !next.spec.tolerates(taint)) || world.node_of(pod).is_some_and(is_deselected)
        }
        WorkloadType::Custom if operators::is_per_node(world.model, bound.workload) => {
            taint.is_hard() && ((is_refused && evicts) || !operators::outlasts(world, pod, taint))
        }
        // The run in progress finishes, and the next one has the toleration.
        WorkloadType::CronJob if !evicts && has_a_toleration_coming() => false,
        _ => is_refused && (evicts || !replacement_template(world, pod).skips_the_scheduler()),
    }
}
