//! Words what an outage does to one workload.

use cluster::{NodeSet, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::filters::{self, Doubt};
use simulate::outage::{Hold, Recovery};
use simulate::{Stuck, Template, World};

use super::{Impact, Outcome};
use crate::explain::{self, Wording};
use crate::roles;
use crate::words::count;

const RELEASE: &str =
    "once the machine is known to be off, delete its Node, or taint it node.kubernetes.io/out-of-service:NoExecute";

const RESTORE: &str = "bring the node back, or restore the data from a backup onto another";

/// One scenario, once everything has settled.
pub(super) struct Aftermath<'a> {
    pub today: &'a World<'a>,
    pub world: &'a World<'a>,
    pub recovery: &'a Recovery,
    pub survivors: NodeSet,
    pub control_plane_works: bool,
}

impl Aftermath<'_> {
    /// `evicted_after` is when the first of its pods is evicted.
    pub fn impact(&self, id: WorkloadId, ready_during: usize, evicted_after: Option<u64>) -> Impact {
        let cluster = self.world.model.cluster;
        let (fate, holds) = (self.recovery.fates.get(&id), self.recovery.holds.get(&id).map_or(&[][..], Vec::as_slice));
        let (mut reasons, mut actions) = (Vec::new(), Vec::new());
        for (reason, action) in holds.iter().dedup().unique().map(|hold| self.describe(id, hold)) {
            reasons.push(reason);
            actions.extend(action);
        }
        let stuck = fate.map_or(&[][..], |fate| &fate.stuck);
        let first_stuck = stuck.iter().filter(|it| it.replaces.is_some()).min_by_key(|it| it.behind.is_some());
        if let Some((cause, action)) =
            first_stuck.map(|stuck| self.why_stuck(stuck)).filter(|(cause, _)| !cause.is_empty())
        {
            reasons.push(format!("no node for {}: {cause}", count(stuck.len(), "pod")));
            actions.push(action);
        }
        reasons.extend(fate.and_then(|it| it.pushed_out_by).map(|by| format!("preempted by {}", cluster[by].path())));
        let (ready_before, ready) =
            (self.today.ready_pods(id), fate.map_or(self.world.ready_pods(id), |fate| fate.ready));
        let ready_at_best = fate.map(|fate| fate.ready_at_best).filter(|&best| best > ready);
        let is_at_risk = ready < ready_before && ready_at_best.is_some();
        reasons.extend(fate.and_then(|fate| explain::gain(fate, ready_before)));
        reasons.extend(is_at_risk.then(|| "at risk: how it ends depends on the order of scheduling".to_owned()));

        // A pod that certainly has no node stays without one, whatever else is in doubt.
        let is_voided = |hold: &Hold| matches!(hold, Hold::Doubt(doubt) if Doubt::voids_refusals(doubt));
        let is_settled = first_stuck.is_some_and(|it| self.is_pinned(&it.template)) && !holds.iter().any(is_voided);
        let is_in_doubt = !holds.iter().all(Hold::is_certain) && !is_settled;
        let ready_after = if is_in_doubt { ready.min(ready_during) } else { ready };
        // A pod that was not ready changes no count, but it can still be lost.
        let is_lost_for_good =
            ready_after == 0 && (first_stuck.is_some() || holds.iter().any(|it| *it != Hold::TiedToItsNode));
        let outcome = match ready_after {
            _ if ready_after >= ready_before && !is_lost_for_good => Outcome::Recovers,
            _ if is_in_doubt || is_at_risk => Outcome::Unknown,
            0 => Outcome::Down,
            _ => Outcome::Reduced,
        };
        Impact {
            workload: (&cluster[id]).into(),
            ready_before,
            ready_during,
            ready_after,
            ready_at_best,
            outcome,
            back_after_seconds: evicted_after.filter(|_| ready_after > ready_during),
            reasons,
            actions: actions.into_iter().unique().collect(),
            is_dns: roles::is_dns(cluster, &cluster[id]),
            is_per_node: matches!(cluster[id].r#type, WorkloadType::DaemonSet | WorkloadType::Static),
        }
    }

    /// Adds that a CronJob's next run has no node.
    pub fn strand(&self, impact: &mut Impact, next_run: &Template) {
        let (cause, action) = self.why_no_node(next_run);
        impact.outcome = if impact.ready_after == 0 { Outcome::Down } else { Outcome::Reduced };
        impact.reasons.push(format!("its next run would never start: {cause}"));
        impact.actions.push(action);
    }

    fn describe(&self, id: WorkloadId, hold: &Hold) -> (String, Option<&'static str>) {
        let workload = &self.world.model.cluster[id];
        let (reason, action) = match hold {
            Hold::EvictionStalls if !self.control_plane_works => {
                ("with no control plane, nothing is evicted or replaced", Some("restore the control plane"))
            }
            Hold::EvictionStalls => ("eviction stalls, so its pods are not replaced", Some(RELEASE)),
            Hold::ToleratesForGood => (
                "it tolerates the node's failure for good, so it is never evicted",
                Some("delete its pods there, and narrow the toleration"),
            ),
            Hold::TiedToItsNode if workload.r#type == WorkloadType::Static => {
                ("a static pod belongs to its node", None)
            }
            Hold::TiedToItsNode => ("a DaemonSet's pod belongs to its node", None),
            Hold::NoController => ("it has no controller, so it is deleted for good", Some("create it again")),
            Hold::StaysTerminating => {
                ("its pod stays Terminating, and is not replaced until it is gone", Some(RELEASE))
            }
            Hold::JobFails => {
                ("the eviction fails the Job, by its backoffLimit or podFailurePolicy", Some("create the Job again"))
            }
            Hold::Operator => ("how its operator replaces pods is not modelled", None),
            Hold::Attached(claim) => {
                return (format!("the volume of claim {claim} stays attached to the lost node"), Some(RELEASE));
            }
            Hold::Pinned(claim) => {
                return (
                    format!("its pod stays Terminating, and only the lost nodes reach the volume of claim {claim}"),
                    Some(RESTORE),
                );
            }
            Hold::Doubt(doubt) => return (explain::doubt(doubt), None),
            Hold::Webhook { name, is_certain } => {
                let verb = if *is_certain { "refuses" } else { "may refuse" };
                let action =
                    "set the webhook's failurePolicy to Ignore until its backend is up, and exempt its own namespace";
                return (format!("webhook {name} has no backend left, and {verb} its new pods"), Some(action));
            }
        };
        (reason.to_owned(), action)
    }

    fn why_stuck(&self, stuck: &Stuck) -> (String, &'static str) {
        match stuck.behind {
            Some(pod) => (
                format!("the StatefulSet first waits for {}", self.world.model.cluster[pod].metadata.name),
                "get that pod running",
            ),
            None => self.why_no_node(&stuck.template),
        }
    }

    fn why_no_node(&self, template: &Template) -> (String, &'static str) {
        let cause = match self.survivors.is_empty() {
            true => "no node is left".to_owned(),
            false => Wording { world: self.world, template }.no_node(&self.survivors),
        };
        (
            cause,
            if self.is_pinned(template) {
                RESTORE
            } else {
                "add a node that it can use, or relax what keeps it off the others"
            },
        )
    }

    pub fn is_pinned(&self, template: &Template) -> bool {
        filters::pinning_volumes(self.world.model, template).iter().any(|(_, nodes)| !nodes.overlaps(&self.survivors))
    }
}
