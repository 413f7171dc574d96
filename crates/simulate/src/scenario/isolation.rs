//! The script of a plan: a taint goes on, and every pod there that does not tolerate it leaves.

use std::collections::BTreeMap;

use cluster::{Cluster, Effect, NodeSet, PodId, Taint, WorkloadId, WorkloadType};

use super::explore::explore_until;
use super::{Action, Effects, Interleaving, Pods, restart_alone, run};
use crate::api::tolerations::withstands;
use crate::controllers::taint_eviction::must_leave;
use crate::controllers::{operators, replacement_template, rolls};
use crate::state::{PodRef, State, TemplateFix, World};

pub type Fixes = BTreeMap<WorkloadId, TemplateFix>;

/// What the taint does, once everything has settled.
pub struct Isolated<'m> {
    pub nodes: NodeSet,
    pub taint: Taint,
    pub fixes: Fixes,
    /// As one order leaves it.
    pub world: World<'m>,
    /// The pods of today that must leave, by workload.
    pub leaving: BTreeMap<WorkloadId, Vec<PodId>>,
    pub effects: Effects,
    pub(super) before: World<'m>,
}

pub fn isolate<'m>(before: &World<'m>, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> Isolated<'m> {
    isolate_until(before, nodes, taint, fixes, |_| false)
}

/// The same, but it tries no more orders once the effects are bad enough.
pub fn isolate_until<'m>(
    before: &World<'m>,
    nodes: &NodeSet,
    taint: &Taint,
    fixes: &Fixes,
    is_bad_enough: impl Fn(&Effects) -> bool,
) -> Isolated<'m> {
    let mut world = before.clone();
    let leaving = world.with_rollback(|world| leaving_pods(world, nodes, taint, fixes));
    let effects = explore_until(&mut world, &script(before, nodes, taint, fixes), is_bad_enough);
    Isolated {
        nodes: nodes.clone(),
        taint: taint.clone(),
        fixes: fixes.clone(),
        world,
        leaving,
        effects,
        before: before.clone(),
    }
}

fn script(world: &World, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> Vec<Action> {
    [closing(world, nodes, taint, fixes), clearing(nodes, taint)].concat()
}

/// What `apply` does: tolerations, then the taint, then the other fixes. No pod is sent away yet.
pub fn closing(world: &World, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> Vec<Action> {
    let (model, cluster) = (world.model, world.model.cluster);
    let patches = |tolerates: bool| {
        let fixes = fixes.iter().filter(move |(_, fix)| matches!(fix, TemplateFix::Tolerate(_)) == tolerates);
        fixes.flat_map(|(&id, fix)| patch(world, id, fix))
    };
    let mut script: Vec<_> =
        patches(true).chain([Action::Taint(nodes.clone(), taint.clone())]).chain(patches(false)).collect();
    // A new label, or a new toleration, can bring a DaemonSet to nodes that it was not on.
    for id in cluster.workload_ids().filter(|&id| cluster[id].r#type == WorkloadType::DaemonSet) {
        let among = nodes.iter().filter(|&node| fixes.contains_key(&id) || model.is_relabelled(node));
        script.push(Action::StartDaemonPods(id, among.collect()));
    }
    script
}

/// A patch, and the rollout that it causes.
pub(super) fn patch(world: &World, id: WorkloadId, fix: &TemplateFix) -> Vec<Action> {
    let cluster = world.model.cluster;
    let has_pods = cluster[id].pods.iter().any(|&pod| cluster[pod].is_active());
    let rollout = (rolls(&cluster[id]) && has_pods).then_some(Action::Rollout(id));
    [Action::SetTemplate(id, fix.clone())].into_iter().chain(rollout).collect()
}

pub(super) fn clearing(nodes: &NodeSet, taint: &Taint) -> Vec<Action> {
    let pods = Pods::NotTolerating(nodes.clone(), taint.clone());
    vec![if taint.effect == Effect::NoExecute { Action::Delete(pods) } else { Action::Restart(pods) }, Action::Settle]
}

/// A pod whose replacement tolerates the taint does not leave, unless the taint evicts it first.
fn leaving_pods(world: &mut World, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> BTreeMap<WorkloadId, Vec<PodId>> {
    let patches: Vec<_> = fixes.iter().map(|(&id, fix)| Action::SetTemplate(id, fix.clone())).collect();
    run(world, &patches, &Interleaving::nth(0));
    let (cluster, mut leaving) = (world.model.cluster, BTreeMap::<_, Vec<_>>::new());
    for pod in nodes.iter().flat_map(|node| cluster.pods_on(node)).copied() {
        let id = cluster.workload_of(pod);
        if !world.state(pod.into()).is_running() || !must_leave(world, pod.into(), taint) {
            continue;
        }
        let is_replaced_in_time = taint.effect != Effect::NoExecute || (fixes.contains_key(&id) && rolls(&cluster[id]));
        let may_stay = is_replaced_in_time
            && !operators::is_per_node(world.model, id)
            && !withstands(&cluster[pod].spec, taint)
            && withstands(&replacement_template(world, pod.into()).spec, taint);
        if !may_stay {
            leaving.entry(id).or_default().push(pod);
        }
    }
    leaving
}

impl<'m> Isolated<'m> {
    /// The world once the taint is on and no pod has left, and once all have.
    pub(super) fn in_order(&self, order: &Interleaving) -> [World<'m>; 2] {
        let mut closed = self.before.clone();
        run(&mut closed, &closing(&self.before, &self.nodes, &self.taint, &self.fixes), order);
        let mut cleared = closed.clone();
        run(&mut cleared, &clearing(&self.nodes, &self.taint), order);
        // Nobody knows when a bare pod ends, so half the orders have it keep its room.
        if !order.seed.is_multiple_of(2) {
            self.restore_bare_pods(&mut cleared);
        }
        self.replace_pods_with_stale_tolerations(&mut cleared, order);
        [closed, cleared]
    }

    /// Replaces the pods that tolerate the taint although their template does not, since they will need a worker at
    /// their next restart. A pod whose replacement fits nowhere is left running; the rollout check reports it.
    fn replace_pods_with_stale_tolerations(&self, world: &mut World, order: &Interleaving) {
        let is_stale = |&pod: &PodRef| {
            let r#type = world.model.cluster[world.pod(pod).workload].r#type;
            !matches!(r#type, WorkloadType::DaemonSet | WorkloadType::Static | WorkloadType::Bare)
                && operators::makes_scheduled_pods(world.model, world.pod(pod).workload)
                && world.state(pod).is_running()
                && !withstands(&replacement_template(world, pod).spec, &self.taint)
        };
        let mut pods: Vec<_> = self.nodes.iter().flat_map(|node| world.pods_on(node)).filter(is_stale).collect();
        fastrand::Rng::with_seed(order.seed).shuffle(&mut pods);
        for pod in pods {
            if restart_alone(world, pod).is_ok() {
                run(world, &[Action::Restart(Pods::These(vec![pod])), Action::Settle], order);
            }
        }
    }

    /// The world as one order leaves it, less these pods, which leave at some later time.
    pub fn in_the_end(&self, order: &Interleaving, leaving_later: &[PodId]) -> World<'m> {
        let mut world = self.before.clone();
        run(&mut world, &script(&self.before, &self.nodes, &self.taint, &self.fixes), order);
        for &pod in leaving_later {
            world.set_state(pod.into(), State::Gone);
        }
        world
    }

    /// The lowest count of ready pods in any order.
    pub fn ready_pods(&self, id: WorkloadId) -> usize {
        self.effects.workloads.get(&id).map_or(self.world.ready_pods(id), |effect| effect.ready)
    }

    /// The count of ready pods if none that left came back.
    pub fn ready_pods_without_replacements(&self, id: WorkloadId) -> usize {
        let is_ready = |pod: &&PodId| self.world.model.cluster[**pod].is_ready();
        let leaving = self.leaving.get(&id).into_iter().flatten().filter(is_ready).count();
        self.before.ready_pods(id).saturating_sub(leaving).min(self.ready_pods(id))
    }

    /// The cluster as one order leaves it.
    pub fn to_cluster(&self) -> Cluster {
        let mut world = self.world.clone();
        self.restore_bare_pods(&mut world);
        world.to_cluster()
    }

    /// The script counts a bare pod as gone, but only `NoExecute` really removes it.
    fn restore_bare_pods(&self, world: &mut World) {
        let cluster = world.model.cluster;
        let is_left_alone =
            |id: WorkloadId| cluster[id].r#type == WorkloadType::Bare && self.taint.effect != Effect::NoExecute;
        for &pod in self.leaving.iter().filter(|(id, _)| is_left_alone(**id)).flat_map(|(_, pods)| pods) {
            world.set_state(pod.into(), self.before.state(pod.into()));
        }
    }
}
