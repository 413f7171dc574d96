//! Whether one cluster meets a goal.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use cluster::{NodeSet, Taint, Text, WorkloadType, keys};
use itertools::Itertools;
use simulate::filters::Reason;
use simulate::scenario::isolation::{Fixes, Isolated, isolate};
use simulate::scenario::room::{self, Shortages};
use simulate::{Cause, Resources, World};

use super::{Amounts, GoalName};
use crate::plan::{PlanContext, with_context};
use crate::workers::{Trouble, Troubles, is_excused};
use crate::{Survey, causes};

/// Where more pods than this lack a node, the cluster is so full that its rollouts tell nothing more.
const MOST_PENDING_PODS: usize = 200;

pub(super) struct Trial {
    taint: Taint,
    fixes: Fixes,
    /// The rollouts that stall, by what has been added to the cluster. The goals ask for the same ones.
    rollouts: Mutex<BTreeMap<Vec<Text>, Troubles>>,
}

impl Trial {
    pub fn new(taint: Taint, fixes: Fixes) -> Self {
        Self { taint, fixes, rollouts: Mutex::default() }
    }

    pub fn isolate<T>(&self, survey: &Survey, ask: impl for<'a> FnOnce(&PlanContext<'a>, &Isolated<'a>) -> T) -> T {
        with_context(survey, survey.control_plane.nodes.clone(), |context| {
            ask(context, &isolate(&context.labelled, &context.nodes, &self.taint, &self.fixes))
        })
    }

    /// With `lasting`, it stops at the first trouble beyond those.
    pub fn troubles(&self, survey: &Survey, goal: GoalName, lasting: Option<&Troubles>) -> Troubles {
        let is_decided = |troubles: &Troubles| {
            lasting.is_some_and(|lasting| troubles.iter().any(|(&id, it)| !is_excused(lasting, id, it)))
        };
        self.isolate(survey, |context, isolated| {
            let (short, mut troubles) = (room::without_a_place(isolated), Troubles::new());
            note(&mut troubles, &isolated.world, &short, "");
            let mut worlds = if goal == GoalName::Isolate { Vec::new() } else { room::placements(isolated) };
            let (losses, is_one_of_many) = (losses(&isolated.world, goal), worlds.len() > 1);
            for (placement, (name, lost)) in (0..worlds.len()).cartesian_product(&losses) {
                if is_decided(&troubles) {
                    return troubles;
                }
                worlds[placement].with_rollback(|world| {
                    let short = match is_one_of_many {
                        true => room::after_losing_in_placement(world, lost, placement),
                        false => room::after_losing(world, lost),
                    };
                    note(&mut troubles, world, &short, &format!("without {name}, "));
                });
            }
            let pending: usize = short.values().map(|(pods, _)| pods).sum();
            let is_excused = lasting.is_some() || !survey.cluster.coverage.supposed.is_empty();
            if !is_decided(&troubles) && (pending <= MOST_PENDING_PODS || is_excused) {
                for (id, trouble) in self.stalled_rollouts(context, isolated, &short) {
                    troubles.entry(id).or_insert(trouble);
                }
            }
            troubles
        })
    }

    fn stalled_rollouts<'a>(&self, context: &PlanContext<'a>, isolated: &Isolated<'a>, short: &Shortages) -> Troubles {
        let known = || self.rollouts.lock().unwrap_or_else(PoisonError::into_inner);
        let added = &context.survey.cluster.coverage.supposed;
        if let Some(troubles) = known().get(added) {
            return troubles.clone();
        }
        let mut troubles = Troubles::new();
        note(
            &mut troubles,
            &isolated.world,
            &room::stalled_rollouts(&context.today, isolated, short),
            "at its next rollout or run, ",
        );
        known().insert(added.clone(), troubles.clone());
        troubles
    }

    /// What stays free on the workers, after the loss that takes most from them.
    pub fn spare(&self, survey: &Survey, goal: GoalName) -> Amounts {
        self.isolate(survey, |context, isolated| {
            let mut world = isolated.world.clone();
            let size = |lost: &NodeSet| {
                let workers = lost.iter().filter(|&node| context.workers.contains(node));
                workers.map(|node| world.model.allocatable(node).cpu).fold(0, i64::saturating_add)
            };
            if let Some((_, lost)) = losses(&world, goal).into_iter().min_by_key(|(_, lost)| Reverse(size(lost))) {
                room::after_losing(&mut world, &lost);
            }
            let mut free = Resources::default();
            let is_open = |&node: &_| !world.down().contains(node) && !world.cordoned().contains(node);
            context.workers.iter().filter(is_open).for_each(|node| free.add(world.free(node)));
            (&free).into()
        })
    }
}

/// The fullest come first, since they are the likeliest to end a trial. One that moves no pod is left out.
fn losses(world: &World, goal: GoalName) -> Vec<(String, NodeSet)> {
    let cluster = world.model.cluster;
    let nodes = cluster.node_ids().filter(|&node| !world.down().contains(node));
    let groups = match goal {
        GoalName::Isolate => Vec::new(),
        GoalName::Node => nodes.map(|node| (cluster[node].name().to_string(), NodeSet::from_iter([node]))).collect(),
        GoalName::Zone => {
            let zones = nodes.filter_map(|node| Some((cluster[node].zone()?, node))).into_group_map();
            zones.into_iter().map(|(zone, nodes)| (format!("zone {zone}"), nodes.into_iter().collect())).collect()
        }
    };
    let load = |lost: &NodeSet| {
        let pods = lost.iter().flat_map(|node| world.pods_on(node)).map(|pod| world.pod(pod));
        let moving =
            pods.filter(|it| !matches!(cluster[it.workload].r#type, WorkloadType::DaemonSet | WorkloadType::Static));
        moving.map(|it| it.requests.cpu.saturating_add(1)).fold(0, i64::saturating_add)
    };
    let loaded =
        groups.into_iter().map(|(name, lost)| (Reverse(load(&lost)), name, lost)).filter(|(load, ..)| load.0 > 0);
    loaded.sorted_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1))).map(|(_, name, lost)| (name, lost)).collect()
}

/// Keeps the worst of each workload. `when` starts the reason.
fn note(troubles: &mut Troubles, world: &World, shortages: &Shortages, when: &str) {
    for (&id, (pods, stuck)) in shortages {
        if troubles.get(&id).is_none_or(|it| it.pods < *pods) {
            let reason = format!("{when}{}: {}", causes::stuck_pods(stuck, *pods), causes::why_stuck(world, stuck));
            let limits = limits(&stuck.cause);
            let is_zone_skew = limits == ["spread"] && !is_skewed_by_host(&stuck.cause);
            troubles.insert(id, Trouble { pods: *pods, reason, limits, is_zone_skew });
        }
    }
}

fn is_skewed_by_host(cause: &Cause) -> bool {
    let Cause::Unschedulable(obstacles) = cause else { return false };
    obstacles.iter().any(|(it, _)| matches!(it, Reason::Skew { key, .. } if key == keys::HOSTNAME))
}

fn limits(cause: &Cause) -> Vec<Text> {
    let Cause::Unschedulable(obstacles) = cause else { return Vec::new() };
    let lacks_room = obstacles.iter().any(|(it, _)| matches!(it, Reason::Insufficient { .. }));
    let limit = |(reason, _): &(Reason, _)| match reason {
        Reason::Insufficient { resource, .. } => Some(resource.clone()),
        Reason::AttachLimit { .. } => Some("attachLimit".into()),
        // A rule about zones only says where the room is missing.
        Reason::Skew { key, .. } | Reason::AntiAffinity { key, .. } | Reason::Repelled { key, .. }
            if key != keys::HOSTNAME && lacks_room =>
        {
            None
        }
        Reason::Skew { .. } => Some("spread".into()),
        Reason::AntiAffinity { .. } | Reason::Repelled { .. } => Some("antiAffinity".into()),
        Reason::HostPort { .. } => Some("hostPort".into()),
        _ => None,
    };
    obstacles.iter().filter_map(limit).unique().pad_using(1, |_| "nodes".into()).collect()
}
