//! The scripts of a drain and of a rolling upgrade. Follows kubectl's `pkg/drain/drain.go` and `filters.go`.

use std::collections::BTreeMap;

use cluster::{NodeId, NodeSet, WorkloadId, WorkloadType};

use super::explore::explore_at_most;
use super::interleaving::{orders_within_an_upgrade, plays_of_an_upgrade};
use super::{Action, Effects, Interleaving, Pods, run};
use crate::state::{PodRef, State, World};

/// What a script that empties some nodes has done.
pub struct Drained {
    pub effects: Effects,
    /// The pods that were to be evicted, each with the state that it had.
    pub leaving: BTreeMap<WorkloadId, Vec<(PodRef, State)>>,
    ready_before: Vec<u32>,
    first_new: PodRef,
}

impl Drained {
    pub fn ready_before(&self, id: WorkloadId) -> usize {
        self.ready_before[id.index()] as usize
    }

    /// The node of each new pod of a workload. `world` is as the script left it.
    pub fn destinations<'w>(&self, world: &'w World, id: WorkloadId) -> impl Iterator<Item = NodeId> + use<'w> {
        let first_new = self.first_new;
        world.created_pods_of(id).filter(move |&pod| pod >= first_new).filter_map(|pod| world.node_of(pod))
    }
}

/// Those that `kubectl drain` takes: all but static pods and those of DaemonSets.
pub fn pods_to_evict(world: &World, nodes: &NodeSet) -> Vec<PodRef> {
    let cluster = world.model.cluster;
    let is_drained = |&pod: &PodRef| {
        !matches!(cluster[world.pod(pod).workload].r#type, WorkloadType::DaemonSet | WorkloadType::Static)
    };
    nodes.iter().flat_map(|node| world.pods_on(node)).filter(is_drained).collect()
}

fn script(nodes: &NodeSet) -> [Action; 2] {
    [Action::Cordon(nodes.clone()), Action::Evict(Pods::Drained(nodes.clone()))]
}

/// A patient `kubectl drain`. It leaves `world` as one order does, with the nodes cordoned.
pub fn drain(world: &mut World, nodes: &NodeSet) -> Drained {
    drain_by(world, &pods_to_evict(world, nodes), &script(nodes))
}

/// The same by another script, which is to take these pods.
pub fn drain_by(world: &mut World, pods: &[PodRef], script: &[Action]) -> Drained {
    drain_in(world, pods, script, usize::MAX)
}

fn drain_in(world: &mut World, pods: &[PodRef], script: &[Action], most_orders: usize) -> Drained {
    let mut leaving = BTreeMap::<_, Vec<_>>::new();
    for &pod in pods {
        leaving.entry(world.pod(pod).workload).or_default().push((pod, world.state(pod)));
    }
    let (ready_before, first_new) = (world.ready_counts().to_vec(), world.next_pod());
    Drained { effects: explore_at_most(world, script, most_orders), leaving, ready_before, first_new }
}

/// Drains one batch of nodes after another. Where a pod lands decides what each later drain meets, so several plays
/// of the whole upgrade go on side by side.
pub struct Upgrade<'m> {
    first: World<'m>,
    others: Vec<World<'m>>,
    most_orders: usize,
}

impl<'m> Upgrade<'m> {
    pub fn new(today: &World<'m>) -> Self {
        let pods = today.model.cluster.pods.len();
        let mut first = today.clone();
        first.forget_history();
        Self {
            others: vec![first.clone(); plays_of_an_upgrade(pods) - 1],
            first,
            most_orders: orders_within_an_upgrade(pods),
        }
    }

    /// Only the plays, with no drain explored. The harm that it finds is real, but it may miss some.
    pub fn rough(today: &World<'m>) -> Self {
        Self { most_orders: 1, ..Self::new(today) }
    }

    /// The first play. The pods and destinations of a [`Drained`] are those of this one, and its counts are of all.
    pub fn world(&self) -> &World<'m> {
        &self.first
    }

    /// To be followed by [`Upgrade::uncordon`] or [`Upgrade::take_back`].
    pub fn drain(&mut self, nodes: &NodeSet) -> Drained {
        let pods = pods_to_evict(&self.first, nodes);
        let mut drained = drain_in(&mut self.first, &pods, &script(nodes), self.most_orders);
        for (index, world) in self.others.iter_mut().enumerate() {
            let trace = run(world, &script(nodes), &Interleaving::nth(index + 1));
            drained.effects.add(trace, world, |id| drained.ready_before[id.index()] as usize);
        }
        drained
    }

    pub fn take_back(&mut self) {
        for world in std::iter::once(&mut self.first).chain(&mut self.others) {
            world.roll_back(0);
        }
    }

    /// The nodes are back, and the pods that waited for them start.
    pub fn uncordon(&mut self, nodes: &NodeSet) {
        let script = [Action::Uncordon(nodes.clone()), Action::Settle];
        for (index, world) in std::iter::once(&mut self.first).chain(&mut self.others).enumerate() {
            run(world, &script, &Interleaving::nth(index));
            world.forget_history();
        }
    }
}
