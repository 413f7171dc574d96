//! Makes room for a pod by removing pods of lower priority.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::{NodeId, WorkloadId, WorkloadType};
use fastrand::Rng;

use crate::filters::Prepared;
use crate::queue::Waiting;
use crate::scheduler::SAMPLE;
use crate::{PodRef, State, Template, World, budget};

/// The pod that was placed, and those that it pushed out, each with the state that it had.
pub(crate) struct Preempted {
    pub pod: PodRef,
    pub victims: Vec<(PodRef, State)>,
}

impl World<'_> {
    pub(crate) fn preempt(&mut self, template: &Arc<Template>, state: State, rng: &mut Rng) -> Option<Preempted> {
        let may_preempt = template.spec.preemption_policy != "Never" && !template.skips_the_scheduler();
        if !may_preempt || !self.model.has_pods_below(template.priority()) {
            return None;
        }
        let prepared = Prepared::new(self, template);
        let mut nodes = Prepared::ignoring_other_pods(self, template, None).gate.open;
        nodes.remove_all(self.down());
        let start = rng.usize(..self.model.cluster.nodes.len().max(1));
        let candidates =
            nodes.iter_from(start).filter_map(|node| Some((node, self.victims_on(node, template, &prepared, rng)?)));
        let mut candidates: Vec<_> = candidates.take(SAMPLE).collect();
        rng.shuffle(&mut candidates);
        let (node, victims) = candidates.into_iter().min_by_key(|(_, victims)| self.harm(victims))?;

        let victims: Vec<_> = victims.into_iter().map(|pod| (pod, self.state(pod))).collect();
        victims.iter().for_each(|&(pod, _)| self.set_state(pod, State::Gone));
        Some(Preempted { pod: self.start(template, &prepared, node, state), victims })
    }

    /// Adds any pods that it pushes out to `victims`.
    pub(crate) fn place_or_preempt(
        &mut self,
        template: &Arc<Template>,
        state: State,
        victims: &mut Vec<(PodRef, State)>,
        rng: &mut Rng,
    ) -> Option<PodRef> {
        let placed = self.place(template, state, rng).map(|placed| placed.pod);
        placed.or_else(|| self.preempt(template, state, rng).inspect(|it| victims.extend(&it.victims)).map(|it| it.pod))
    }

    /// Returns the workloads of those that do not come back.
    pub(crate) fn replace_victims(&mut self, victims: Vec<(PodRef, State)>, rng: &mut Rng) -> BTreeSet<WorkloadId> {
        let stranded = |(victim, was)| {
            let placed = Waiting::for_victim(self, victim, was).and_then(|it| self.place(&it.template, was, rng));
            placed.is_none().then(|| self.pod(victim).workload)
        };
        victims.into_iter().filter(|&(_, was)| was != State::Terminating).filter_map(stranded).collect()
    }

    /// Removes every pod of lower priority, then spares as many as it can, the most important first.
    fn victims_on(
        &mut self,
        node: NodeId,
        template: &Template,
        prepared: &Prepared,
        rng: &mut Rng,
    ) -> Option<Vec<PodRef>> {
        let is_removable = |&pod: &PodRef| {
            self.priority(pod) < template.priority()
                && self.model.cluster[self.pod(pod).workload].r#type != WorkloadType::Static
        };
        let mut lower: Vec<_> = self.pods_on(node).filter(is_removable).collect();
        let mut room = self.free(node).clone();
        lower.iter().for_each(|&pod| room.add(self.pod(pod).requests));
        if lower.is_empty() || !template.requests.fits_in(&room) {
            return None;
        }
        rng.shuffle(&mut lower);
        lower.sort_by_cached_key(|&pod| Reverse((self.is_protected(pod), self.priority(pod))));

        let gate_may_change = !prepared.gate.open.contains(node) || !template.spec.required_affinity().is_empty();
        let fits = |world: &World| {
            prepared.admits(world, template, node)
                && (!gate_may_change || Prepared::new(world, template).gate.open.contains(node))
        };
        self.and_back(|world| {
            let states: Vec<_> = lower.iter().map(|&pod| (pod, world.state(pod))).collect();
            lower.iter().for_each(|&pod| world.set_state(pod, State::Gone));
            fits(world).then_some(())?;
            let must_go = |(pod, state)| {
                world.set_state(pod, state);
                (!fits(world)).then(|| world.set_state(pod, State::Gone)).map(|()| pod)
            };
            Some(states.into_iter().filter_map(must_go).collect())
        })
    }

    /// Upstream's order of preference between nodes.
    fn harm(&self, victims: &[PodRef]) -> impl Ord + use<> {
        let priorities = || victims.iter().map(|&pod| i64::from(self.priority(pod)));
        let protected = victims.iter().filter(|&&pod| self.is_protected(pod)).count();
        (protected, priorities().max(), priorities().map(|priority| priority + (1 << 31)).sum::<i64>(), victims.len())
    }

    fn priority(&self, pod: PodRef) -> i32 {
        self.pod(pod).spec.priority.unwrap_or(0)
    }

    /// A budget with nothing to spare makes a pod the last choice, and no more than that.
    fn is_protected(&self, pod: PodRef) -> bool {
        let cluster = self.model.cluster;
        self.id_of(pod)
            .is_some_and(|id| budget::covering(cluster, id).any(|each| budget::disruptions_allowed(cluster, each) == 0))
    }
}
