//! Words what an outage does to one workload.

use cluster::{NodeSet, WorkloadId};
use itertools::Itertools;
use simulate::controllers::is_tied_to_nodes;
use simulate::controllers::operators::is_per_node;
use simulate::{Cause, Effects, Stuck, WorkloadEffect, World};

use super::failover::Delay;
use super::{Impact, Outcome};
use crate::{causes, operators, roles};

/// One scenario, once everything has settled.
pub(super) struct Aftermath<'a> {
    pub today: &'a World<'a>,
    pub world: &'a World<'a>,
    pub effects: &'a Effects,
    pub lost: &'a NodeSet,
    pub control_plane_works: bool,
    pub delay: Delay,
}

impl Aftermath<'_> {
    /// `evicted_after` is when the first of its pods is evicted.
    pub fn impact(&self, id: WorkloadId, ready_during: usize, evicted_after: Option<u64>) -> Impact {
        let (cluster, ready_before) = (self.world.model.cluster, self.today.ready_pods(id));
        let untouched = WorkloadEffect::untouched(self.world.ready_pods(id));
        let effect = self.effects.workloads.get(&id).unwrap_or(&untouched);
        let (mut reasons, mut actions): (Vec<_>, Vec<_>) = effect.causes.iter().map(|it| self.describe(id, it)).unzip();
        let stuck = effect.first_stuck().filter(|stuck| stuck.replaces.is_some());
        if let Some(stuck) = stuck {
            let pods = causes::stuck_pods(stuck, effect.stuck.len());
            reasons.push(format!("{pods}: {}", causes::why_stuck(self.world, stuck)));
            actions.push(causes::remedy_for_stuck(self.world, stuck, self.lost));
        }
        reasons.extend(effect.preempted_by.map(|by| format!("preempted by {}", cluster[by].path())));
        reasons.extend(causes::gain(effect, ready_before));
        let is_at_risk = effect.ready < ready_before && effect.higher_count().is_some();
        if is_at_risk {
            reasons.push(causes::DEPENDS_ON_ORDER.to_owned());
        }

        reasons.extend(operators::basis(self.world.model, id));

        // A pod that certainly has no node stays without one, whatever else is in doubt.
        let voids_refusals = |cause: &Cause| matches!(cause, Cause::Unmodelled(doubt) if doubt.voids_refusals());
        let is_settled = stuck.is_some_and(|it| self.is_pinned(it)) && !effect.causes.iter().any(voids_refusals);
        let is_in_doubt = !is_settled && !effect.causes.iter().chain(stuck.map(|it| &it.cause)).all(Cause::is_certain);
        let ready_after = if is_in_doubt { effect.ready.min(ready_during) } else { effect.ready };
        // A pod that was not ready changes no count, but it can still be lost.
        let is_lost_for_good =
            ready_after == 0 && (stuck.is_some() || effect.causes.iter().any(|it| *it != Cause::TiedToItsNode));
        let outcome = match ready_after {
            _ if ready_after >= ready_before && !is_lost_for_good => Outcome::Recovers,
            _ if is_in_doubt || is_at_risk => Outcome::Unknown,
            0 => Outcome::Down,
            _ => Outcome::Reduced,
        };
        let back_after = evicted_after.filter(|_| ready_after > ready_during);
        Impact {
            workload: (&cluster[id]).into(),
            ready_before,
            ready_during,
            ready_after,
            ready_at_best: effect.higher_count(),
            outcome,
            back_after_seconds: back_after.map(|it| self.delay.time(it)),
            back_after_range: back_after.and_then(|it| self.delay.range(it)),
            reasons,
            gist: effect.causes.iter().chain(stuck.map(|it| &it.cause)).next().and_then(causes::gist),
            actions: actions.into_iter().flatten().unique().collect(),
            unplaced: causes::without_a_node(effect),
            is_dns: roles::is_dns(cluster, &cluster[id]),
            is_per_node_by_operator: is_per_node(self.world.model, id),
            is_per_node: is_tied_to_nodes(self.world.model, id),
        }
    }

    /// Adds that a CronJob's next run has no node.
    pub fn strand(&self, impact: &mut Impact, next_run: &Stuck) {
        impact.outcome = if impact.ready_after == 0 { Outcome::Down } else { Outcome::Reduced };
        impact.unplaced = causes::Unplaced { pods: impact.unplaced.pods.max(1), lacks_room: true };
        impact.reasons.push(format!("its next run would never start: {}", causes::why_stuck(self.world, next_run)));
        impact.actions.extend(causes::remedy_for_stuck(self.world, next_run, self.lost));
    }

    fn describe(&self, id: WorkloadId, cause: &Cause) -> (String, Option<String>) {
        match cause {
            Cause::EvictionStalls if !self.control_plane_works => (
                "with no control plane, nothing is evicted or replaced".into(),
                Some("restore the control plane".into()),
            ),
            _ => (causes::word(self.world, id, cause), causes::remedy(cause, &self.world.model.cluster[id].namespace)),
        }
    }

    pub fn is_pinned(&self, stuck: &Stuck) -> bool {
        causes::is_pinned(self.world, &stuck.template, self.lost)
    }
}
