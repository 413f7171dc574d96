//! Turns forecasts into the parts of a plan.

use cluster::{NodeSet, WorkloadId};
use simulate::TemplateFix;
use simulate::scenario::isolation::Fixes;

use super::blockers::{self, Accepted};
use super::forecast::{Forecast, PlanContext};
use super::{
    Blocker, Left, Outcome, Outlook, Request, Step, Unfinished, fixes, future_workers, moves, relabelled, ties, verdict,
};
use crate::{Survey, WorkloadName};

pub(super) struct Planner<'p, 'a> {
    pub context: &'p PlanContext<'a>,
    pub request: &'p Request,
    /// Under the taint alone.
    pub plain: &'p Forecast<'a>,
    /// With the chosen fixes.
    pub planned: &'p Forecast<'a>,
    pub offered: Fixes,
    pub accepted: Accepted,
}

impl Planner<'_, '_> {
    /// With `--expect-workers`, also the workloads that have no node until one joins.
    pub fn blockers(&self, forecast: &Forecast) -> (Vec<Blocker>, Vec<WorkloadId>) {
        let survey = self.context.survey;
        if !self.request.expect_workers {
            return (blockers::find(self.context, forecast, &self.accepted, self.request), Vec::new());
        }
        let cluster = future_workers::joined(survey.cluster, &self.context.nodes);
        let mut future_survey = Survey::new(&cluster, survey.policy);
        let same_nodes = |nodes: &NodeSet| {
            survey.cluster.node_names(nodes).iter().filter_map(|name| cluster.node_named(name)).collect()
        };
        future_survey.control_plane.nodes = same_nodes(&survey.control_plane.nodes);
        let nodes = same_nodes(&self.context.nodes);
        let relabelled = relabelled(&future_survey, &nodes);
        let labelled = relabelled
            .as_ref()
            .map(|it| simulate::Model::relabelled(it, &cluster).with_operators(&survey.policy.operators));
        let context = PlanContext::new(&future_survey, nodes, labelled.as_ref());
        let future = context.forecast(forecast.taint(), forecast.fixes());

        let blocks = |forecast: &Forecast, id| forecast.verdicts.get(&id).is_some_and(|it| it.outcome.blocks());
        let is_pending_until_then = |id: WorkloadId| {
            cluster[id].pods.iter().filter(|&&pod| cluster[pod].is_waiting_for_a_node()).any(|&pod| {
                let fits =
                    |world: &simulate::World| world.has_room_for(&simulate::PodToSchedule::of_pod(world.model, pod));
                !fits(&forecast.isolated.world) && fits(&context.today)
            })
        };
        let waits = |&id: &WorkloadId| (blocks(forecast, id) && !blocks(&future, id)) || is_pending_until_then(id);
        (
            blockers::find(&context, &future, &self.accepted, self.request),
            cluster.workload_ids().filter(waits).collect(),
        )
    }

    /// Tolerations come before the taint, and other fixes after it, so that nothing rolls twice or onto the control plane.
    pub fn steps(&self, unfinished: &[Unfinished]) -> (Vec<Step>, Vec<Left>) {
        let (survey, taint) = (self.context.survey, self.planned.taint());
        let patches = |is_toleration: bool| {
            let fixes = self
                .planned
                .fixes()
                .iter()
                .filter(move |(_, fix)| matches!(fix, TemplateFix::Tolerate(_)) == is_toleration);
            fixes.filter_map(|(&id, fix)| {
                let (workload, fix) = ((&survey.cluster[id]).into(), fixes::describe(self.context, id, fix)?);
                Some(match fixes::needs_a_commit(&survey.cluster[id]) {
                    true => Step::Commit { workload, fix },
                    false => Step::Patch { workload, fix },
                })
            })
        };
        let nodes = || self.context.nodes.iter().map(|node| &survey.cluster[node]);
        let taints = nodes().filter(|node| !node.spec.taints.contains(taint)).map(|node| {
            let replaces =
                node.spec.taints.iter().find(|other| taint.takes_the_place_of(other)).map(ToString::to_string);
            Step::Taint { node: node.name().clone(), taint: taint.to_string(), replaces }
        });
        let labels = nodes().flat_map(|node| {
            let missing = survey.policy.labels.iter().filter(|(key, value)| !node.metadata.labels.is(key, value));
            missing.map(|(key, value)| {
                let replaces = node.metadata.labels.get(key).cloned();
                Step::Label { node: node.name().clone(), key: key.clone(), value: value.clone(), replaces }
            })
        });
        let (moves, left) = match self.request.move_pods {
            true => {
                moves::plan(self.context, self.planned, unfinished, |id| self.accepted.workload(survey.cluster, id))
            }
            false => Default::default(),
        };
        (patches(true).chain(taints).chain(labels).chain(patches(false)).chain(moves).collect(), left)
    }

    pub fn outlooks(&self) -> Vec<Outlook> {
        let cluster = self.context.survey.cluster;
        let outlook = |id: WorkloadId| {
            let (plain, planned) = (self.plain.verdicts.get(&id), self.planned.verdicts.get(&id));
            plain.or(planned)?;
            let outcome = |verdict: Option<&verdict::Verdict>| verdict.map_or(Outcome::Stays, |it| it.outcome);
            let fix = self.offered.get(&id).and_then(|fix| fixes::describe(self.context, id, fix));
            let mut reasons =
                planned.map_or_else(|| vec!["the chosen fixes spare it".to_owned()], |it| it.reasons.clone());
            reasons.extend(fixes::hint(self.context, id).filter(|_| outcome(planned).blocks()));
            let leaving = self
                .planned
                .isolated
                .leaving
                .get(&id)
                .filter(|_| !matches!(outcome(planned), Outcome::Stays | Outcome::Shrinks));
            let effect = self.planned.isolated.effects.workloads.get(&id);
            let breaks = outcome(plain) == Outcome::Breaks;
            let move_data = breaks.then(|| ties::move_data(self.context, id)).flatten();
            Some(Outlook {
                cannot_leave: breaks
                    && (move_data.is_some()
                        || self.offered.get(&id) == Some(&TemplateFix::HonorTaints)
                        || ties::has_rules(self.context, id)),
                move_data,
                workload: (&cluster[id]).into(),
                ready_before: self.context.today.ready_pods(id),
                ready_after: self.plain.ready_pods(id),
                ready_after_plan: self.planned.ready_pods(id),
                ready_at_best: effect.and_then(|it| it.higher_count()),
                outcome: outcome(planned),
                outcome_without_fix: outcome(plain),
                when: planned.and_then(|it| it.when),
                reasons,
                gist: planned.and_then(|it| it.gist.clone()),
                fix,
                needs_workers: false,
                fixed: self.planned.fixes().contains_key(&id),
                accepted: self.accepted.workload(cluster, id),
                loses_empty_dirs: leaving.map(|pods| moves::empty_dirs(cluster, pods)).unwrap_or_default(),
                stays_by_blanket_toleration: planned.is_some_and(|it| it.stays_by_blanket_toleration),
                is_dns: crate::roles::is_dns(cluster, &cluster[id]),
            })
        };
        cluster.workload_ids().filter_map(outlook).collect()
    }

    /// Fixes what can be fixed, plans again, and accepts what still blocks.
    pub fn flags_that_make_it_safe(&self, blockers: &[Blocker]) -> Option<Vec<String>> {
        let cluster = self.context.survey.cluster;
        if blockers.is_empty() || blockers.iter().any(|blocker| blocker.object.is_none()) {
            return None;
        }
        let blocked: rustc_hash::FxHashSet<_> = blockers.iter().filter_map(|blocker| blocker.object.as_ref()).collect();
        let is_behind_a_loss =
            |id| self.planned.traffic.iter().any(|loss| blocked.contains(&loss.object) && loss.causes.contains(id));
        let is_needed = |id| {
            !self.planned.fixes().contains_key(id)
                && (blocked.contains(&crate::ObjectRef::from(&cluster[*id])) || is_behind_a_loss(id))
        };
        let more: Fixes =
            self.offered.iter().filter(|(id, _)| is_needed(id)).map(|(&id, fix)| (id, fix.clone())).collect();
        let remaining = match more.is_empty() {
            true => blockers.to_vec(),
            false => {
                let all = self.planned.fixes().clone().into_iter().chain(more.clone()).collect();
                self.blockers(&self.context.forecast(self.plain.taint(), &all)).0
            }
        };
        let shortest =
            |object: &crate::ObjectRef| match cluster.workload_named(&object.kind, &object.namespace, &object.name) {
                Some(id) => WorkloadName::of(cluster, id),
                None => WorkloadName::from(object),
            };
        let fixes = more.keys().map(|&id| ("--fix", WorkloadName::of(cluster, id)));
        let accepts = remaining.iter().filter_map(|blocker| Some(("--accept", shortest(blocker.object.as_ref()?))));
        let flags: std::collections::BTreeSet<_> =
            fixes.chain(accepts).map(|(flag, name)| (std::cmp::Reverse(flag), name)).collect();
        Some(flags.into_iter().flat_map(|(flag, name)| [flag.0.to_owned(), name.to_string()]).collect())
    }
}
