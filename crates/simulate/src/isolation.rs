//! A taint goes on, and every pod there that does not tolerate it leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Effect, NodeId, NodeSet, PodId, Taint, WorkloadId, WorkloadType};
use rustc_hash::FxHashMap;

use crate::eviction::withstands;
use crate::queue::Waiting;
use crate::trials::{self, Fate};
use crate::{State, Template, TemplateFix, World};

pub type Fixes = BTreeMap<WorkloadId, TemplateFix>;

/// What the taint does, once everything has settled.
pub struct Isolated<'m> {
    /// As one order of arrival leaves it.
    pub world: World<'m>,
    /// The pods that must leave, by workload.
    pub leaving: BTreeMap<WorkloadId, Vec<PodId>>,
    /// For each workload that had a pod to place, or lost one to preemption.
    pub fates: BTreeMap<WorkloadId, Fate>,
    drained: World<'m>,
    queue: Vec<Waiting>,
}

pub fn isolate<'m>(before: &World<'m>, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> Isolated<'m> {
    let (model, mut world) = (before.model, before.clone());
    world.taint(nodes, taint);
    let (mut leaving, mut queue) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let mut fixed_templates = FxHashMap::default();
    for (node, pod) in nodes.iter().flat_map(|node| model.cluster.pods_on(node).iter().map(move |&pod| (node, pod))) {
        let (workload, state) = (model.cluster.workload_of(pod), world.state(pod.into()));
        let (r#type, fix) = (model.cluster[workload].r#type, fixes.get(&workload));
        if state == State::Terminating && !world.down().contains(node) {
            world.set_state(pod.into(), State::Gone);
        }
        if matches!(state, State::Terminating | State::Gone) {
            continue;
        }
        let template = match fix {
            // Replicas must share a template to be counted as alike.
            Some(_) if r#type != WorkloadType::StatefulSet => {
                Arc::clone(fixed_templates.entry(workload).or_insert_with(|| Template::replacing(model, pod, fix)))
            }
            _ => Template::replacing(model, pod, fix),
        };
        if must_leave(&world, (pod, node), &template, taint, fix) {
            world.set_state(pod.into(), if world.down().contains(node) { State::Terminating } else { State::Gone });
            leaving.entry(workload).or_default().push(pod);
            if !matches!(r#type, WorkloadType::Bare | WorkloadType::Static | WorkloadType::DaemonSet) {
                queue.push(Waiting { template, replaces: Some(pod), turns_ready: state == State::Ready });
            }
        }
    }
    let drained = world.clone();
    let fates = trials::run(&mut world, queue.clone());
    Isolated { world, leaving, fates, drained, queue }
}

/// A pod is judged by its own tolerations and by those of the pod that would replace it.
fn must_leave(
    world: &World,
    (id, node): (PodId, NodeId),
    next: &Template,
    taint: &Taint,
    fix: Option<&TemplateFix>,
) -> bool {
    let cluster = world.model.cluster;
    let (pod, r#type) = (&cluster[id], cluster[cluster.workload_of(id)].r#type);
    if r#type == WorkloadType::Static || taint.effect == Effect::PreferNoSchedule {
        return false;
    }
    let is_relabelled = world.model.labels(node) != &cluster[node].metadata.labels;
    if is_relabelled && r#type != WorkloadType::Bare && !world.model.nodes_selected_by(&next.spec).contains(node) {
        return true;
    }
    if taint.effect == Effect::NoSchedule && next.skips_the_scheduler() && r#type != WorkloadType::DaemonSet {
        return false;
    }
    let is_fixed = matches!(fix, Some(TemplateFix::Tolerate(_)));
    !withstands(&next.spec, taint) || (!is_fixed && !withstands(&pod.spec, taint))
}

impl<'m> Isolated<'m> {
    /// The world as another order of arrival leaves it.
    pub fn in_another_order(&self, trial: usize) -> World<'m> {
        let mut world = self.drained.clone();
        trials::attempt(&mut world, &self.queue, trial);
        world
    }

    /// The lowest count of ready pods in any order.
    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.fates.get(&workload).map_or(self.world.ready_pods(workload), |fate| fate.ready)
    }

    /// The count of ready pods if none that left came back.
    pub fn ready_pods_without_replacements(&self, workload: WorkloadId) -> usize {
        self.drained.ready_pods(workload).min(self.ready_pods(workload))
    }
}
