//! Nobody can know in which order pods reach the scheduler, or how it breaks ties. So we try many orders, and a
//! workload that does not end the same in all of them is at risk.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cluster::WorkloadId;
use fastrand::Rng;

use crate::filters::Prepared;
use crate::pending::PendingPods;
use crate::queue::{Settled, Stuck, Waiting, settle};
use crate::{Model, Template, World, patches};

const MOST_TRIALS: usize = 96;
/// With fewer trials than this, agreement between them shows little.
const ENOUGH_TRIALS: usize = 8;

/// What becomes of one workload, in the worst order that we found.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    pub ready: usize,
    pub stuck: Vec<Stuck>,
    pub pushed_out_by: Option<WorkloadId>,
    /// Whether other orders end better. `ready` is then the lowest count.
    pub is_at_risk: bool,
    /// The highest count of any order.
    pub ready_at_best: usize,
    /// The fewest pods without a node in any order.
    pub stuck_at_best: usize,
}

pub(crate) type Fates = BTreeMap<WorkloadId, Fate>;

/// Settles `queue` in many orders, and leaves `world` as the first of them does.
pub(crate) fn run(world: &mut World, mut queue: Vec<Waiting>) -> Fates {
    PendingPods::of(world.model).join(world, &mut queue);
    if queue.is_empty() {
        return Fates::new();
    }
    let before: BTreeMap<_, _> =
        queue.iter().map(|each| (each.template.workload, world.ready_pods(each.template.workload))).collect();

    let start = world.mark();
    let first = attempt(world, &queue, 0);
    let mut fates = read_fates(world, &queue, &first);
    if !first.is_contested {
        return fates;
    }
    let trials = affordable_trials(world.model, queue.len() + patches::restarted(world, &queue).len());
    if trials < ENOUGH_TRIALS {
        suspect_crowding(world, &queue, &first, &before, &mut fates);
    }
    if trials > 1 {
        world.roll_back(start);
        for trial in 1..trials {
            let others = world.and_back(|world| {
                let settled = attempt(world, &queue, trial);
                read_fates(world, &queue, &settled)
            });
            merge(world, &mut fates, others);
        }
        attempt(world, &queue, 0);
    }
    fates
}

/// The budget shrinks as the cluster grows, because a sweep pays it for every node.
fn affordable_trials(model: &Model, pods: usize) -> usize {
    let placements = (500_000 / model.cluster.nodes.len().max(1)).min(12_000);
    (placements / pods).clamp(1, MOST_TRIALS)
}

/// The first orders are the unkind ones, which chance alone would seldom find.
pub(crate) fn attempt(world: &mut World, queue: &[Waiting], trial: usize) -> Settled {
    let (mut queue, mut rng) = (queue.to_vec(), Rng::with_seed(trial as u64));
    if trial > 0 {
        rng.shuffle(&mut queue);
        patches::play(world, &queue, &mut rng);
    }
    let choices = |waiting: &Waiting| Prepared::new(world, &waiting.template).gate.open.len();
    match trial % 16 {
        1 => queue.sort_by_key(|waiting| waiting.template.requests.cpu),
        2 => queue.sort_by_key(|waiting| waiting.template.requests.memory),
        3 => queue.sort_by_cached_key(|waiting| Reverse(choices(waiting))),
        4 => queue.sort_by_key(|waiting| Reverse(waiting.template.requests.cpu)),
        // One workload's pods often arrive together, and each workload in turn should come last.
        5..=10 => {
            let last = queue.first().map(|waiting| waiting.template.workload);
            queue.sort_by_key(|waiting| Some(waiting.template.workload) == last);
        }
        _ => {}
    }
    settle(world, queue, trial.is_multiple_of(2), &mut rng)
}

fn read_fates(world: &World, queue: &[Waiting], settled: &Settled) -> Fates {
    let mut fates: Fates = queue.iter().map(|waiting| (waiting.template.workload, Fate::default())).collect();
    for &(victim, by) in &settled.victims {
        fates.entry(world.pod(victim).workload).or_default().pushed_out_by = Some(by);
    }
    for stuck in settled.stuck.iter().filter(|stuck| !PendingPods::of(world.model).is_refused_today(&stuck.template)) {
        fates.entry(stuck.template.workload).or_default().stuck.push(stuck.clone());
    }
    for (&workload, fate) in &mut fates {
        fate.ready = world.ready_pods(workload);
        (fate.ready_at_best, fate.stuck_at_best) = (fate.ready, fate.stuck.len());
    }
    fates
}

/// `world` is as it was before any trial. A workload that a trial does not mention was left alone by it.
fn merge(world: &World, fates: &mut Fates, mut others: Fates) {
    let untouched = |ready| Fate { ready, ready_at_best: ready, ..Fate::default() };
    for &workload in others.keys() {
        fates.entry(workload).or_insert_with(|| untouched(world.ready_pods(workload)));
    }
    for (workload, fate) in fates {
        let other = others.remove(workload).unwrap_or_else(|| untouched(world.ready_pods(*workload)));
        fate.is_at_risk |= (other.ready, other.stuck.len()) != (fate.ready, fate.stuck.len());
        fate.pushed_out_by = fate.pushed_out_by.or(other.pushed_out_by);
        fate.ready = fate.ready.min(other.ready);
        fate.ready_at_best = fate.ready_at_best.max(other.ready);
        fate.stuck_at_best = fate.stuck_at_best.min(other.stuck.len());
        if other.stuck.len() > fate.stuck.len() {
            fate.stuck = other.stuck;
        }
    }
}

/// Where trials are too dear and room ran out, any pod that would find no room by coming last is at risk.
fn suspect_crowding(
    world: &World,
    queue: &[Waiting],
    settled: &Settled,
    before: &BTreeMap<WorkloadId, usize>,
    fates: &mut Fates,
) {
    let lacks_only_room = |template: &Template| {
        let open = Prepared::new(world, template).gate.open;
        let has_room = |node| template.requests.fits_in(world.free(node));
        !open.is_empty() && !world.room.narrow(open, &template.requests).iter().any(has_room)
    };
    let crowded_out = settled.stuck.iter().map(|stuck| &stuck.template).filter(|template| lacks_only_room(template));
    let Some(highest) = crowded_out.map(|template| template.priority()).max() else { return };
    for Waiting { template, .. } in queue.iter().filter(|waiting| waiting.template.priority() <= highest) {
        let Some(fate) = fates.get_mut(&template.workload).filter(|fate| !fate.is_at_risk) else { continue };
        let lowest = before[&template.workload];
        if fate.ready > lowest && lacks_only_room(template) {
            (fate.is_at_risk, fate.ready) = (true, lowest);
        }
    }
}
