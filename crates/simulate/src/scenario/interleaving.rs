//! Nobody can know in which order pods reach the scheduler, or how it breaks ties. This file says which orders are
//! tried, and how many.

use std::cmp::Reverse;

use cluster::WorkloadId;

use crate::controllers::Pace;
use crate::draw::draw;
use crate::scheduler::filters::Prepared;
use crate::state::{Model, Waiting, World};

/// With fewer orders than this, agreement between them shows little, and the search counts as cut short.
pub(super) const ENOUGH_ORDERS: usize = 8;
const MOST_ORDERS: usize = 96;
/// About how many pods are placed, over all orders, once enough orders have been tried.
const PLACEMENTS: usize = 12_000;
/// Where more pods than this compete, enough orders would take too long.
pub(super) const MOST_COMPETING_PODS: usize = 4_000;

/// One way in which things that happen at about the same time may follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interleaving {
    pub(super) seed: u64,
    arrival: Arrival,
    /// A Job backs off before it replaces a pod, so its pods come last, whatever their priority.
    pub(super) jobs_last: bool,
    /// Pods that are pending already win the room that a rollout frees. Otherwise they are backing off meanwhile.
    pub(super) pending_first: bool,
    pub(super) pace: Pace,
    /// The quota controller has stopped counting the pods that are stuck Terminating, so their replacements compete too.
    pub(super) quota_has_resynced: bool,
    /// Each evicted pod is replaced before the next is evicted.
    pub(super) evicts_one_by_one: bool,
    /// Pending pods of a higher priority, which may not preempt, win the room that a preemptor has made.
    pub(super) preemptors_wait: bool,
}

/// The order in which pods that were created together reach the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arrival {
    AsListed,
    SmallestCpuFirst,
    SmallestMemoryFirst,
    MostChoicesFirst,
    LargestCpuFirst,
    /// Shuffled, but for the largest pod.
    LargestCpuLast,
    /// One workload's pods often arrive together.
    ByWorkload,
    Shuffled,
}

impl Interleaving {
    /// The first ones are the unkind orders, which chance alone would seldom find.
    pub fn nth(number: usize) -> Self {
        let arrival = match number % 16 {
            _ if number == 0 => Arrival::AsListed,
            1 => Arrival::SmallestCpuFirst,
            2 => Arrival::SmallestMemoryFirst,
            3 => Arrival::MostChoicesFirst,
            4 => Arrival::LargestCpuFirst,
            5..=10 => Arrival::ByWorkload,
            _ => Arrival::Shuffled,
        };
        let is_even = number.is_multiple_of(2);
        Self {
            seed: number as u64,
            arrival,
            jobs_last: is_even,
            pending_first: is_even,
            quota_has_resynced: number % 3 == 1,
            // The slowest pace needs the least room, so it takes the place of none of the first orders.
            pace: match number % 16 {
                14 | 15 => Pace::StartsAndStopsOneByOne,
                _ if number % 4 >= 2 => Pace::StopsOneByOne,
                _ => Pace::Together,
            },
            evicts_one_by_one: number % 3 == 2,
            preemptors_wait: matches!(number % 5, 1 | 3),
        }
    }

    /// The orders that leave the least room for a large pod, with other ties for each number.
    pub(super) fn unkind(number: usize) -> Self {
        use Arrival::{LargestCpuLast, Shuffled, SmallestCpuFirst, SmallestMemoryFirst};
        let arrivals = [SmallestCpuFirst, LargestCpuLast, SmallestMemoryFirst, LargestCpuLast, Shuffled];
        Self { arrival: arrivals[number % arrivals.len()], ..Self::nth(number) }
    }

    /// As many as show a risk in a script that moves one workload.
    pub fn enough() -> impl Iterator<Item = Self> + Clone {
        (0..ENOUGH_ORDERS).map(Self::nth)
    }

    pub(super) fn sort_arrivals(&self, world: &World, pods: &mut [Waiting]) {
        if pods.len() < 2 {
            return;
        }
        if self.arrival != Arrival::AsListed {
            pods.sort_by_cached_key(|pod| draw(!self.seed, pod.key));
        }
        match self.arrival {
            Arrival::AsListed | Arrival::Shuffled => {}
            Arrival::SmallestCpuFirst => pods.sort_by_key(|pod| pod.template.requests.cpu),
            Arrival::SmallestMemoryFirst => pods.sort_by_key(|pod| pod.template.requests.memory),
            Arrival::LargestCpuFirst => pods.sort_by_key(|pod| Reverse(pod.template.requests.cpu)),
            Arrival::LargestCpuLast => {
                let largest = pods.iter().map(|pod| pod.template.requests.cpu).max();
                pods.sort_by_key(|pod| Some(pod.template.requests.cpu) == largest);
            }
            Arrival::ByWorkload => {
                pods.sort_by_key(|pod| draw(self.seed, world.model.workload_key(pod.template.workload)))
            }
            Arrival::MostChoicesFirst if pods.iter().all(|pod| pod.is_of_the_rollout) => {}
            Arrival::MostChoicesFirst => {
                pods.sort_by_cached_key(|pod| Reverse(Prepared::new(world, &pod.template).feasible.open.len()));
            }
        }
        pods.sort_by_key(|pod| pod.is_of_the_rollout == self.pending_first);
    }

    /// The order in which workloads are restarted over the coming weeks. Each odd order is the reverse of the one
    /// before it, so that of any two workloads each comes first once.
    pub(super) fn sort_restarts(&self, model: &Model, workloads: &mut [WorkloadId]) {
        workloads.sort_by_cached_key(|&id| draw(self.seed / 2, model.workload_key(id)));
        if !self.seed.is_multiple_of(2) {
            workloads.reverse();
        }
    }
}

/// The pods, workloads and nodes among which the order could matter. Nothing else counts towards the effort.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contest {
    pub pods: usize,
    pub workloads: usize,
    pub nodes: usize,
}

impl Contest {
    /// How many orders of a script are tried.
    pub fn orders(self) -> usize {
        if self.pods > MOST_COMPETING_PODS {
            return 1;
        }
        // A sweep pays for this once for each node, and replicas give fewer different orders than workloads do.
        let placements = PLACEMENTS.min(500_000 / self.nodes.max(1)).min(500 * self.workloads);
        (placements / self.pods.max(1)).clamp(ENOUGH_ORDERS, MOST_ORDERS)
    }
}

/// In how many orders a change is tried that starts so many pods of so many workloads.
pub(super) fn orders_of_a_change(pods: usize, workloads: usize) -> usize {
    let most = ENOUGH_ORDERS.saturating_mul(workloads + 1).min(MOST_ORDERS / 2);
    if pods > MOST_COMPETING_PODS { 2 } else { (PLACEMENTS / 8 / pods.max(1)).clamp(ENOUGH_ORDERS, most) }
}

/// On how many of the worlds that isolation may leave each loss is tried, in a cluster of so many pods.
pub(super) fn placements_before_a_loss(pods: usize) -> usize {
    (PLACEMENTS / ENOUGH_ORDERS / 2 / pods.max(1)).clamp(1, 2 * ENOUGH_ORDERS)
}

/// In how many orders the next rollouts are tried, where so many pods could be restarted onto the same nodes.
pub(super) fn orders_of_rollouts(pods: usize) -> usize {
    if pods > MOST_COMPETING_PODS { 2 } else { (PLACEMENTS / 2 / pods.max(1)).clamp(ENOUGH_ORDERS, MOST_ORDERS / 2) }
}

/// How often a whole upgrade of a cluster with so many pods is played. Each drain of the first play is explored too.
pub(super) fn plays_of_an_upgrade(pods: usize) -> usize {
    (PLACEMENTS / pods.max(1)).clamp(1, MOST_ORDERS / 4)
}

/// In how many orders each fix is tried before it is offered, where the plan touches so many workloads. A fix that is
/// chosen gets the whole search.
pub(super) fn orders_of_a_fix(workloads: usize) -> usize {
    (1000 / workloads.max(1)).clamp(2, ENOUGH_ORDERS)
}

/// The most orders in which each drain of such an upgrade is explored.
pub(super) fn orders_within_an_upgrade(pods: usize) -> usize {
    (10 * PLACEMENTS / pods.max(1)).clamp(ENOUGH_ORDERS, MOST_ORDERS)
}
