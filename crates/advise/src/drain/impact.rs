//! Words what a drain does to each workload, and says whether it completes.

use cluster::{NodeSet, Taint, Text, WorkloadId};
use itertools::Itertools;
use simulate::api::eviction::EvictionRefusal;
use simulate::controllers::is_tied_to_nodes;
use simulate::filters::pinning_volumes;
use simulate::scenario::drain::Drained;
use simulate::{Cause, PodRef, State, Stuck, WorkloadEffect, World};

use super::{Impact, Outcome, unblock};
use crate::{Survey, causes, operators, roles};

const NEVER_CONFIRMED: &str =
    "its node is unreachable and never confirms that the pod has stopped, so the drain waits for ever";
const COMES_BACK: &str = "it tolerates the cordon, so its new pod can land on the same node and stop with it";
const UNTIL_UNCORDONED: &str = "it runs again once the node is uncordoned";
const NEVER_RETURNS: &str = "it does not tolerate that node's taint, so it stays Pending after the uncordon too";
const VOLUME_ON_THE_NODE: &str = "a volume on the drained node, so the pod runs again only after the uncordon";
const VOLUME_ON_A_TAINTED_NODE: &str =
    "a volume on a node with a taint that is not tolerated: the pod stays Pending after the uncordon too";
const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
/// The taints that mirror a node's conditions, and its cordon, go by themselves.
const OF_A_CONDITION: &str = "node.kubernetes.io/";
const WAITS_FOR_A_DOUBT: &str = "its budget waits for a replacement that may never turn ready";
const ORDER_OF_EVICTION: &str = "how many of its pods are evicted depends on the order of eviction and scheduling";

/// One drain, once everything has settled.
pub(super) struct Aftermath<'a> {
    pub survey: &'a Survey<'a>,
    pub world: &'a World<'a>,
    pub nodes: &'a NodeSet,
    pub drained: &'a Drained,
}

impl Aftermath<'_> {
    pub fn verdict(&self) -> (Option<bool>, Vec<Impact>) {
        let Drained { effects, leaving, .. } = self.drained;
        let is_changed = |&(&id, effect): &(&WorkloadId, &WorkloadEffect)| {
            let before = self.drained.ready_before(id);
            (effect.ready, effect.ready_at_best) != (before, before)
                || effect.preempted_by.is_some()
                || !effect.not_evicted.is_empty()
        };
        let changed = effects.workloads.iter().filter(is_changed).map(|(id, _)| id);
        let mut impacts: Vec<_> = leaving.keys().merge(changed).dedup().map(|&id| self.impact(id)).collect();
        impacts.sort_by_key(|it| (it.outcome, !it.holds_up));

        // Under a shared budget, each order may leave the pod of another workload.
        let is_certain = |(&id, effect): (&WorkloadId, &WorkloadEffect)| {
            effect.not_evicted.is_empty() || !self.may_wait_in_vain(id, effect)
        };
        let always_leaves_a_pod =
            effects.orders_blocked == effects.orders_tried && effects.workloads.iter().all(is_certain);
        let completes = match always_leaves_a_pod || impacts.iter().any(|it| it.outcome == Outcome::Blocks) {
            true => Some(false),
            false => (!impacts.iter().any(|it| it.holds_up)).then_some(true),
        };
        (completes, impacts)
    }

    fn impact(&self, id: WorkloadId) -> Impact {
        let (world, cluster) = (self.world, self.survey.cluster);
        let (pods, ready_before) = (self.pods(id), self.drained.ready_before(id));
        let untouched = WorkloadEffect::untouched(ready_before);
        let effect = self.drained.effects.workloads.get(&id).unwrap_or(&untouched);
        let stuck = effect.stall.as_ref().or(effect.first_stuck().filter(|stuck| stuck.replaces.is_some()));
        let refusals = effect.not_evicted.iter().map(|(_, cause)| cause).unique().collect_vec();
        let never_stops = pods.iter().any(|&(pod, _)| world.state(pod) == State::Terminating);
        let moves_to: NodeSet = self.drained.destinations(world, id).collect();
        let is_per_node = is_tied_to_nodes(world.model, id);

        let (mut reasons, mut actions) = (Vec::new(), Vec::new());
        for &refusal in &refusals {
            reasons.push(causes::word(world, id, refusal));
            actions.extend(unblock::smallest_change(self, id, refusal, stuck));
        }
        reasons.extend(effect.reaction.map(|reaction| operators::reaction(reaction).to_owned()));
        if never_stops {
            reasons.push(NEVER_CONFIRMED.to_owned());
            actions.extend(causes::remedy(&Cause::StaysTerminating, &cluster[id].namespace));
        }
        for cause in effect.causes.iter().filter(|&cause| !(never_stops && *cause == Cause::StaysTerminating)) {
            reasons.push(causes::word(world, id, cause));
            actions.extend(causes::remedy(cause, &cluster[id].namespace));
        }
        if let Some(stuck) = stuck {
            let (pods, why) = (causes::stuck_pods(stuck, effect.stuck.len().max(1)), causes::why_stuck(world, stuck));
            if self.never_returns(stuck) {
                reasons.insert(0, format!("{pods}: {why}; {NEVER_RETURNS}"));
                actions.push("first move its data to another node, or let it tolerate the taint".to_owned());
            } else if self.is_pinned(stuck) {
                reasons.push(format!("{pods}: {why}; {UNTIL_UNCORDONED}"));
            } else {
                reasons.push(format!("{pods}: {why}"));
                actions.extend(causes::remedy(&stuck.cause, &cluster[id].namespace));
            }
        }
        reasons.extend(effect.preempted_by.map(|by| format!("preempted by {}", cluster[by].path())));
        reasons.extend(causes::gain(effect, ready_before));
        if moves_to.overlaps(self.nodes) {
            reasons.push(COMES_BACK.to_owned());
        }

        let is_in_doubt = self.is_in_doubt(effect);
        let finalizer = self.finalizer(id);
        reasons.extend(
            finalizer.map(|it| format!("its pod is Terminating, and the drain waits until finalizer {it} is removed")),
        );
        let may_wait_in_vain = self.may_wait_in_vain(id, effect) || finalizer.is_some();
        let evictions_vary = effect.not_evicted.len() != effect.not_evicted_at_best;
        let is_at_risk = (effect.ready < ready_before && effect.higher_count().is_some())
            || (stuck.is_some() && effect.stuck_at_best == 0 && !effect.stalls_in_every_order);
        if evictions_vary {
            reasons.push(ORDER_OF_EVICTION.to_owned());
        } else if is_at_risk {
            reasons.push(causes::DEPENDS_ON_ORDER.to_owned());
        }
        if may_wait_in_vain && effect.waits_for_a_budget && !is_held_on_a_guess(effect) {
            reasons.push(WAITS_FOR_A_DOUBT.to_owned());
        }

        let were_ready = pods.iter().filter(|&&(_, state)| state == State::Ready).count();
        let ready_after = if is_in_doubt { effect.ready.min(ready_before - were_ready) } else { effect.ready };
        let ready_lowest = effect.lowest_ready.min(ready_before).min(ready_after);
        // A pod that was not ready changes no count, but it can still be lost.
        let loses_a_pod = stuck.is_some() || effect.causes.iter().any(is_never_replaced);
        let outcome = match ready_after {
            _ if never_stops || (!refusals.is_empty() && !evictions_vary && !may_wait_in_vain) => Outcome::Blocks,
            _ if is_in_doubt || is_at_risk || evictions_vary || may_wait_in_vain => Outcome::Unknown,
            0 if ready_before > 0 || loses_a_pod => Outcome::Down,
            _ if ready_after < ready_before || loses_a_pod => Outcome::Reduced,
            _ if ready_lowest == 0 && ready_before > 0 => Outcome::Gap,
            _ => Outcome::Moves,
        };
        let evicted = || pods.iter().filter(|&&(pod, was)| was.is_running() && !world.state(pod).is_running());
        let empty_dirs = evicted().flat_map(|&(pod, _)| world.pod(pod).spec.empty_dirs());
        Impact {
            workload: (&cluster[id]).into(),
            outcome,
            pods: pods.len(),
            pods_left: effect.not_evicted.len(),
            ready_before,
            ready_lowest,
            ready_after,
            ready_at_best: effect.higher_count(),
            holds_up: never_stops || !refusals.is_empty() || may_wait_in_vain,
            budgets: refusals.iter().flat_map(|cause| budgets_in(cause)).cloned().sorted().dedup().collect(),
            moves_to: cluster.node_names(&moves_to),
            loses_empty_dirs: empty_dirs.map(|volume| volume.name.clone()).sorted().dedup().collect(),
            leaves_data: evicted().find_map(|&(pod, _)| self.data_left_behind(pod, &moves_to)),
            reasons: reasons.into_iter().unique().collect(),
            gist: match stuck.filter(|_| refusals.is_empty()) {
                Some(stuck) if self.never_returns(stuck) => Some(VOLUME_ON_A_TAINTED_NODE.to_owned()),
                Some(stuck) if self.is_pinned(stuck) => Some(VOLUME_ON_THE_NODE.to_owned()),
                _ => refusals
                    .iter()
                    .copied()
                    .chain(stuck.map(|it| &it.cause))
                    .chain(&effect.causes)
                    .next()
                    .and_then(causes::gist),
            },
            actions: actions.into_iter().unique().collect(),
            is_per_node,
            unplaced: if is_per_node { Default::default() } else { causes::without_a_node(effect) },
            never_returns: stuck.is_some_and(|it| self.never_returns(it)),
            stops_with_the_node: moves_to.overlaps(self.nodes)
                && world.running_pods_of(id).all(|pod| world.node_of(pod).is_some_and(|it| self.nodes.contains(it))),
        }
    }

    pub fn pods(&self, id: WorkloadId) -> &[(PodRef, State)] {
        self.drained.leaving.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn is_pinned(&self, stuck: &Stuck) -> bool {
        causes::is_pinned(self.world, &stuck.template, self.nodes)
    }

    /// One that holds a pod which is Terminating already. The Job controller removes its own once the pod has stopped.
    fn finalizer(&self, id: WorkloadId) -> Option<&Text> {
        let terminating = self.pods(id).iter().filter(|(_, was)| *was == State::Terminating);
        let pods = terminating.filter_map(|&(pod, _)| self.world.id_of(pod));
        pods.flat_map(|pod| &self.survey.cluster[pod].metadata.finalizers).find(|it| *it != JOB_TRACKING)
    }

    /// Whether the nodes that its volume holds it to have a taint, other than the cordon, that keeps it off.
    fn never_returns(&self, stuck: &Stuck) -> bool {
        let keeps_it_off = |taint: &Taint| {
            taint.is_hard() && !taint.key.starts_with(OF_A_CONDITION) && !stuck.template.spec.tolerates(taint)
        };
        let is_closed = |nodes: &NodeSet| nodes.iter().all(|node| self.world.taints_of(node).any(keeps_it_off));
        let pins = pinning_volumes(self.world.model, &stuck.template);
        pins.iter().any(|(_, nodes)| nodes.is_subset_of(self.nodes) && is_closed(nodes))
    }

    /// Whether the model cannot tell if its new pods run. One that certainly has no node stays without one.
    fn is_in_doubt(&self, effect: &WorkloadEffect) -> bool {
        let stuck = effect.first_stuck();
        let causes = effect.causes.iter().filter(|cause| !matches!(cause, Cause::BudgetScaleUnknown(_)));
        let voids_refusals = |cause: &Cause| matches!(cause, Cause::Unmodelled(doubt) if doubt.voids_refusals());
        !causes.chain(stuck.map(|it| &it.cause)).all(Cause::is_certain)
            && (!stuck.is_some_and(|it| self.is_pinned(it)) || effect.causes.iter().any(voids_refusals))
    }

    /// Whether it is a guess that its budget lets its pods go, or that it does not.
    fn may_wait_in_vain(&self, id: WorkloadId, effect: &WorkloadEffect) -> bool {
        let budgets = |id| self.pods(id).iter().flat_map(|&(pod, _)| self.world.budgets_of(pod));
        let shares_a_budget =
            |other| other == id || budgets(other).any(|theirs| budgets(id).any(|own| std::ptr::eq(own, theirs)));
        let mut effects = self.drained.effects.workloads.iter();
        effect.causes.iter().any(|cause| matches!(cause, Cause::BudgetScaleUnknown(_)))
            || is_held_on_a_guess(effect)
            || (effect.waits_for_a_budget
                && effects.any(|(&other, theirs)| self.is_in_doubt(theirs) && shares_a_budget(other)))
    }

    fn data_left_behind(&self, pod: PodRef, moves_to: &NodeSet) -> Option<String> {
        let (cluster, id) = (self.survey.cluster, self.world.id_of(pod)?);
        if moves_to.is_subset_of(self.nodes) || cluster[id].spec.host_paths().next().is_none() {
            return None;
        }
        roles::data_on_the_node(cluster, &cluster[id], self.survey.is_add_on(&cluster[cluster.workload_of(id)]))
    }
}

fn is_held_on_a_guess(effect: &WorkloadEffect) -> bool {
    let is_a_guess = |cause: &Cause| {
        matches!(cause, Cause::EvictionRefused(EvictionRefusal::Operator { .. } | EvictionRefusal::Webhook(_)))
            && !cause.is_certain()
    };
    effect.not_evicted.iter().any(|(_, cause)| is_a_guess(cause))
}

fn is_never_replaced(cause: &Cause) -> bool {
    matches!(cause, Cause::NoController | Cause::JobFails | Cause::TiedToItsNode)
}

fn budgets_in(cause: &Cause) -> &[Text] {
    match cause {
        Cause::EvictionRefused(EvictionRefusal::SeveralBudgets(names)) => names,
        Cause::EvictionRefused(EvictionRefusal::Operator { budget, .. }) => budget.as_slice(),
        Cause::EvictionRefused(EvictionRefusal::Budget { name, .. }) => std::slice::from_ref(name),
        _ => &[],
    }
}
