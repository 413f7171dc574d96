//! The pods that want a node today, and so compete with those that a what-if displaces.

use std::sync::Arc;

use cluster::{PodId, WorkloadId, WorkloadType};
use fastrand::Rng;
use rustc_hash::FxHashSet;

use crate::eviction::seconds_tolerated;
use crate::filters::doubts;
use crate::queue::Waiting;
use crate::{Model, State, Template, World};

/// Pending pods, times the nodes or pods for which each is tried again.
const MOST_SECOND_CHANCES: usize = 10_000;

/// Only those of which the model can tell.
pub(crate) struct PendingPods {
    /// These are about to get a node. Each is there for a pending pod, or for one that a dead node is about to lose.
    hopeful: Vec<(PodId, Arc<Template>)>,
    /// These have no node. Empty where trying them again in every what-if would cost too much.
    refused: Vec<(PodId, Arc<Template>)>,
}

impl PendingPods {
    pub fn of<'m>(model: &'m Model) -> &'m Self {
        model.pending_pods.get_or_init(|| Self::find(model))
    }

    fn find(model: &Model) -> Self {
        let (cluster, world) = (model.cluster, std::cell::LazyCell::new(|| World::new(model)));
        let is_known = |(_, template): &(_, Arc<Template>)| doubts(&world, template).is_empty();
        let pending = cluster.pod_ids().filter(|&pod| cluster[pod].is_waiting_for_a_node());
        let (mut hopeful, mut refused): (Vec<_>, Vec<_>) = pending
            .map(|pod| (pod, Arc::new(Template::of_pod(model, pod))))
            .filter(is_known)
            .partition(|(_, template)| template.is_nominated(cluster) || world.has_room_for(template));
        if refused.len() * cluster.nodes.len() > MOST_SECOND_CHANCES {
            refused.clear();
        }
        let replacements = awaiting_eviction(model).map(|pod| (pod, Template::replacing(model, pod, None)));
        hopeful.extend(replacements.filter(is_known).filter(|(_, template)| world.has_room_for(template)));
        Self { hopeful, refused }
    }

    /// Adds the hopeful pods, and the refused ones that get their chance now that other pods have left, or once a pod
    /// that they follow has moved.
    pub fn join(&self, world: &World, queue: &mut Vec<Waiting>) {
        let follows_a_mover = |template: &Template| {
            let mut selectors =
                template.spec.required_affinity().iter().filter_map(|term| term.label_selector.as_ref());
            selectors.any(|selector| queue.iter().any(|waiting| selector.matches(&waiting.template.labels)))
        };
        let has_a_chance =
            |(_, template): &&(_, Arc<Template>)| world.has_room_for(template) || follows_a_mover(template);
        let freed: Vec<_> = self.refused.iter().filter(has_a_chance).map(|pod| (pod, true)).collect();
        let mut joining = freed.into_iter().chain(self.hopeful.iter().map(|pod| (pod, false))).peekable();
        if joining.peek().is_none() {
            return;
        }
        let queued: FxHashSet<_> = queue.iter().filter_map(|waiting| waiting.replaces).collect();
        for ((pod, template), turns_ready) in joining.filter(|((pod, _), _)| !queued.contains(pod)) {
            let is_patched = template.existing.is_none() && world.fixes.contains_key(&template.workload);
            let template = if is_patched { world.replacement(*pod) } else { template.clone() };
            queue.push(Waiting { template, replaces: None, turns_ready });
        }
    }

    pub fn is_refused_today(&self, template: &Arc<Template>) -> bool {
        self.refused.iter().any(|(_, refused)| Arc::ptr_eq(refused, template))
    }
}

/// The pods of dead nodes that will be replaced once their tolerations run out.
fn awaiting_eviction<'m>(model: &Model<'m>) -> impl Iterator<Item = PodId> + use<'m> {
    let cluster = model.cluster;
    cluster.node_ids().filter(|&node| !cluster[node].is_ready()).flat_map(move |node| {
        cluster.pods_on(node).iter().copied().filter(move |&pod| {
            matches!(cluster[cluster.workload_of(pod)].r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet)
                && cluster[pod].is_active()
                && seconds_tolerated(&cluster[pod].spec, &cluster[node].spec.taints).is_some()
        })
    })
}

/// The refused pods, where it is affordable to try each again at every step of a rollout.
pub(crate) fn rivals<'m>(model: &'m Model) -> &'m [(PodId, Arc<Template>)] {
    let refused = &PendingPods::of(model).refused;
    if refused.len() * model.cluster.pods.len() <= MOST_SECOND_CHANCES { refused } else { &[] }
}

/// Places the rivals of other workloads that now have a node.
pub(crate) fn admit_rivals(world: &mut World, own: WorkloadId, rng: &mut Rng) {
    for (_, rival) in rivals(world.model).iter().filter(|(_, rival)| rival.workload != own) {
        // A Deployment's fix replaces its pending pods.
        let is_replaced = world.fixes.contains_key(&rival.workload)
            && world.model.cluster[rival.workload].r#type == WorkloadType::Deployment;
        if !is_replaced && !world.has_created(rival) {
            world.place(rival, State::Ready, rng);
        }
    }
}
