//! Turns the effects of a plan into each workload's outcome, and says why.

mod daemon_set;
mod displaced;
mod next_rollout;
mod per_node;

use std::collections::BTreeMap;

use cluster::{Effect, PodId, Taint, WorkloadId, WorkloadType};
use simulate::controllers::operators::is_per_node;
use simulate::controllers::replacement_template;
use simulate::scenario::isolation::Isolated;
use simulate::scenario::next_rollout::RolloutSearch;
use simulate::{Cause, PodToSchedule, Stuck, TemplateFix, World, withstands};

use super::forecast::PlanContext;
use super::{Outcome, When};
use crate::explain::near_miss;
use crate::{causes, operators};

#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub outcome: Outcome,
    pub when: Option<When>,
    pub reasons: Vec<String>,
    pub gist: Option<String>,
    pub ready_after: usize,
    /// Pods that tolerate the taint although their template does not.
    pub leaving_later: Vec<PodId>,
    pub stays_by_blanket_toleration: bool,
    /// Whether no fix but a toleration could save it.
    pub needs_a_toleration: bool,
    /// Whether a reason says that a restarted pod would not come back today either.
    has_a_fault_today: bool,
}

impl Verdict {
    /// The worst outcome wins, and its reason goes first.
    fn find(&mut self, outcome: Outcome, when: When, reason: String) {
        self.find_with_gist(outcome, when, reason, None);
    }

    /// `gist` is the reason in words that other workloads share.
    fn find_with_gist(&mut self, outcome: Outcome, when: When, reason: String, gist: Option<String>) {
        if outcome < self.outcome {
            (self.outcome, self.when, self.gist) = (outcome, Some(when), gist);
            self.reasons.insert(0, reason);
        } else {
            self.reasons.push(reason);
        }
    }
}

/// One workload, as the judge meets it.
struct Case<'c> {
    id: WorkloadId,
    fix: Option<&'c TemplateFix>,
    /// Its unfinished pods on the nodes to isolate.
    present: Vec<PodId>,
    leaving: &'c [PodId],
    is_listed: bool,
}

struct Judge<'j, 'a> {
    context: &'j PlanContext<'a>,
    taint: &'j Taint,
    isolated: &'j Isolated<'a>,
    /// A copy to experiment on.
    today: World<'a>,
}

/// The verdict on each workload that has a pod on the nodes, or whose outlook changes.
pub(super) fn of_all<'a>(context: &PlanContext<'a>, isolated: &Isolated<'a>) -> BTreeMap<WorkloadId, Verdict> {
    let mut judge = Judge { context, taint: &isolated.taint, isolated, today: context.today.clone() };
    let cases: Vec<_> = context.survey.cluster.workload_ids().map(|id| judge.case(id)).collect();
    let verdicts: Vec<_> = cases.iter().map(|case| judge.judge_what_moves(case)).collect();

    let undecided = cases.iter().zip(&verdicts).filter(|(_, verdict)| !verdict.outcome.blocks());
    let mut search = RolloutSearch::new(&context.today, isolated);
    let next_rollouts = search.find(&undecided.map(|(case, _)| case.id).collect::<Vec<_>>());
    let conclude = |(case, mut verdict): (&Case, Verdict)| {
        if !verdict.outcome.blocks() {
            judge.judge_next_rollout(case, next_rollouts.get(&case.id), &mut search, &mut verdict);
        }
        Some((case.id, judge.conclude(case, verdict)?))
    };
    cases.iter().zip(verdicts).filter_map(conclude).collect()
}

impl<'j> Judge<'j, '_> {
    fn case(&self, id: WorkloadId) -> Case<'j> {
        let (cluster, fix) = (self.context.survey.cluster, self.isolated.fixes.get(&id));
        let is_there = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| self.context.nodes.contains(node));
        let mut present: Vec<_> = cluster[id].pods.iter().copied().filter(is_there).collect();
        let is_listed = !present.is_empty() || fix.is_some();
        present.retain(|&pod| cluster[pod].is_active());
        Case { id, fix, present, leaving: self.isolated.leaving.get(&id).map_or(&[], Vec::as_slice), is_listed }
    }

    fn judge_what_moves(&mut self, case: &Case) -> Verdict {
        let mut verdict = Verdict {
            outcome: Outcome::Stays,
            when: None,
            reasons: Vec::new(),
            gist: None,
            ready_after: self.isolated.ready_pods(case.id),
            leaving_later: Vec::new(),
            stays_by_blanket_toleration: false,
            needs_a_toleration: false,
            has_a_fault_today: false,
        };
        match self.context.survey.cluster[case.id].r#type {
            WorkloadType::Static => {}
            _ if operators::is_never_replaced(self.today.model, case.id) => self.judge_bare_pod(case, &mut verdict),
            _ if is_per_node(self.today.model, case.id) => self.judge_per_node_pods(case, &mut verdict),
            WorkloadType::DaemonSet => self.judge_daemon_set(case, &mut verdict),
            _ => self.judge_departure(case, &mut verdict),
        }
        self.judge_effect(case, &mut verdict);
        if !verdict.outcome.blocks() {
            self.judge_ordinals(case, &mut verdict);
        }
        verdict
    }

    /// `None` for a workload that has no pod on the nodes, and for which nothing changes.
    fn conclude(&self, case: &Case, mut verdict: Verdict) -> Option<Verdict> {
        if verdict.outcome == Outcome::Stays && case.leaving.is_empty() && case.is_listed {
            self.say_why_it_stays(case, &mut verdict);
        }
        let ready_today = self.today.ready_pods(case.id);
        let gain = self.isolated.effects.workloads.get(&case.id).and_then(|effect| causes::gain(effect, ready_today));
        let has_changed = verdict.outcome != Outcome::Stays || verdict.ready_after != ready_today || gain.is_some();
        if verdict.reasons.is_empty() {
            verdict.reasons.extend(gain);
        }
        if verdict.outcome != Outcome::Stays {
            verdict.reasons.extend(operators::basis(self.today.model, case.id));
        }
        (case.is_listed || has_changed).then_some(verdict)
    }

    /// The taint goes without saying, unless the pod very nearly tolerates it.
    fn why_stuck(&self, stuck: &Stuck) -> String {
        let (cause, spec) = (causes::why_stuck(&self.isolated.world, stuck), &stuck.template.spec);
        let is_shut_out = matches!(stuck.cause, Cause::Unschedulable(_)) && !withstands(spec, self.taint);
        match near_miss::of_toleration(spec, self.taint) {
            Some(miss) if is_shut_out => format!("{cause}; {miss}"),
            _ => cause,
        }
    }

    fn is_pinned(&self, template: &PodToSchedule) -> bool {
        causes::is_pinned(&self.isolated.world, template, &self.context.nodes)
    }

    /// When a pod that does not tolerate the taint goes.
    fn departure(&self, otherwise: When) -> When {
        if self.taint.effect == Effect::NoExecute { When::Now } else { otherwise }
    }

    fn judge_bare_pod(&self, case: &Case, verdict: &mut Verdict) {
        match self.taint.effect {
            _ if case.leaving.is_empty() => {}
            Effect::NoExecute => {
                verdict.find(Outcome::Breaks, When::Now, "it is deleted, and nothing would recreate it".into())
            }
            _ => verdict.reasons.push("it has no controller: nothing would recreate it, so it is left alone".into()),
        }
    }

    fn say_why_it_stays(&self, case: &Case, verdict: &mut Verdict) {
        let cluster = self.context.survey.cluster;
        let spec = case.present.first().map(|&pod| &cluster[pod].spec);
        let by_name =
            |spec: &cluster::PodSpec| spec.tolerations.iter().any(|it| !it.is_blanket() && it.tolerates(self.taint));
        let comes_back_tolerant =
            || withstands(&replacement_template(&self.today, case.present[0].into()).spec, self.taint);
        let reason = match spec {
            _ if case.fix.is_some() => "with the fix it tolerates the taint, and may stay on the control plane",
            None if cluster[case.id].pods.iter().any(|&pod| cluster[pod].is_finished()) => {
                "its pods there have finished"
            }
            None => "its pods there are being deleted",
            Some(_) if cluster[case.id].r#type == WorkloadType::Static => {
                "a static pod: the kubelet runs it whatever the taints"
            }
            Some(_) if !self.taint.is_hard() => "PreferNoSchedule moves nothing",
            Some(spec) if !withstands(spec, self.taint) && comes_back_tolerant() => {
                "its template tolerates the taint, so a restarted pod may come back"
            }
            Some(spec) if !withstands(spec, self.taint) => {
                "its template sets nodeName, which bypasses the scheduler and NoSchedule"
            }
            Some(spec) if by_name(spec) => "it tolerates the taint",
            Some(_) => {
                verdict.stays_by_blanket_toleration = true;
                match cluster[case.id].r#type {
                    WorkloadType::DaemonSet => "a blanket toleration covers every taint",
                    _ => "a blanket toleration covers every taint, so its pods will favour the emptied nodes",
                }
            }
        };
        verdict.reasons.insert(0, reason.to_owned());
    }
}
