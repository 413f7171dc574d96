//! Decides one workload's outcome, and says why.

mod daemon_set;
mod displaced;
mod next_rollout;
mod samples;
mod single_pods;

use cluster::{Effect, PodId, Taint, WorkloadId, WorkloadType};
use simulate::eviction::withstands;
use simulate::isolation::Isolated;
use simulate::{TemplateFix, World};

use self::samples::Samples;
use super::forecast::Stage;
use super::{Outcome, When};
use crate::explain;

#[derive(Clone, Debug)]
pub(super) struct Judgement {
    pub outcome: Outcome,
    pub when: Option<When>,
    pub reasons: Vec<String>,
    pub ready_after: usize,
    /// Pods that tolerate the taint although their template does not.
    pub leaving_later: Vec<PodId>,
    pub stays_by_blanket_toleration: bool,
}

impl Judgement {
    /// The worst outcome wins, and its reason goes first.
    fn find(&mut self, outcome: Outcome, when: When, reason: String) {
        if outcome < self.outcome {
            (self.outcome, self.when) = (outcome, Some(when));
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
}

pub(super) struct Judge<'j, 'a> {
    stage: &'j Stage<'a>,
    taint: &'j Taint,
    isolated: &'j Isolated<'a>,
    /// A copy to experiment on.
    today: World<'a>,
    samples: Samples<'a>,
    /// Made once a rollout goes wrong.
    untainted_samples: Option<Samples<'a>>,
}

impl<'j, 'a> Judge<'j, 'a> {
    pub fn new(stage: &'j Stage<'a>, isolated: &'j Isolated<'a>) -> Self {
        let (today, samples) = (stage.today.clone(), Samples::with_the_taint(stage, isolated));
        Self { stage, taint: &isolated.taint, isolated, today, samples, untainted_samples: None }
    }

    /// `None` for a workload that has no pod on the nodes, and for which nothing changes.
    pub fn judge(&mut self, id: WorkloadId, fix: Option<&TemplateFix>) -> Option<Judgement> {
        let (cluster, isolated) = (self.stage.survey.cluster, self.isolated);
        let is_there = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| self.stage.nodes.contains(node));
        let mut present: Vec<_> = cluster[id].pods.iter().copied().filter(is_there).collect();
        let is_listed = !present.is_empty() || fix.is_some();
        present.retain(|&pod| cluster[pod].is_active());
        let case = Case { id, fix, present, leaving: isolated.leaving.get(&id).map_or(&[], Vec::as_slice) };
        let mut judgement = Judgement {
            outcome: Outcome::Stays,
            when: None,
            reasons: Vec::new(),
            ready_after: isolated.ready_pods(id),
            leaving_later: Vec::new(),
            stays_by_blanket_toleration: false,
        };
        match cluster[id].r#type {
            WorkloadType::Static => {}
            WorkloadType::Bare => self.judge_bare_pod(&case, &mut judgement),
            WorkloadType::DaemonSet => self.judge_daemon_set(&case, &mut judgement),
            _ => self.judge_departure(&case, &mut judgement),
        }
        self.judge_fate(&case, &mut judgement);
        if !judgement.outcome.blocks() {
            self.judge_ordinals(&case, &mut judgement);
        }
        if !judgement.outcome.blocks() {
            self.judge_next_rollout(&case, &mut judgement);
        }
        if judgement.outcome == Outcome::Stays && case.leaving.is_empty() && is_listed {
            self.say_why_it_stays(&case, &mut judgement);
        }
        let gain = isolated.fates.get(&id).and_then(|fate| explain::gain(fate, self.today.ready_pods(id)));
        let has_changed =
            judgement.outcome != Outcome::Stays || judgement.ready_after != self.today.ready_pods(id) || gain.is_some();
        if judgement.reasons.is_empty() {
            judgement.reasons.extend(gain);
        }
        (is_listed || has_changed).then_some(judgement)
    }

    /// When a pod that does not tolerate the taint goes.
    fn departure(&self, otherwise: When) -> When {
        if self.taint.effect == Effect::NoExecute { When::Now } else { otherwise }
    }

    fn judge_bare_pod(&self, case: &Case, judgement: &mut Judgement) {
        match self.taint.effect {
            _ if case.leaving.is_empty() => {}
            Effect::NoExecute => {
                judgement.find(Outcome::Breaks, When::Now, "it is deleted, and nothing would recreate it".into())
            }
            _ => judgement.reasons.push("it has no controller: nothing would recreate it, so it is left alone".into()),
        }
    }

    fn say_why_it_stays(&self, case: &Case, judgement: &mut Judgement) {
        let cluster = self.stage.survey.cluster;
        let spec = case.present.first().map(|&pod| &cluster[pod].spec);
        let by_name =
            |spec: &cluster::PodSpec| spec.tolerations.iter().any(|it| !it.is_blanket() && it.tolerates(self.taint));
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
            Some(spec) if !withstands(spec, self.taint) => {
                "its template sets nodeName, which bypasses the scheduler and NoSchedule"
            }
            Some(spec) if by_name(spec) => "it tolerates the taint",
            Some(_) => {
                judgement.stays_by_blanket_toleration = true;
                match cluster[case.id].r#type {
                    WorkloadType::DaemonSet => "a blanket toleration covers every taint",
                    _ => "a blanket toleration covers every taint, so its pods will favour the emptied nodes",
                }
            }
        };
        judgement.reasons.insert(0, reason.to_owned());
    }
}
