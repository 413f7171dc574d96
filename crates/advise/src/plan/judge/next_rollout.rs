//! A `NoSchedule` taint does its harm later: at the next rollout, or the next run.

use cluster::{Effect, WorkloadId, WorkloadType};
use simulate::eviction::withstands;
use simulate::rollout::{self, Options, Rollout};
use simulate::{Template, filters, job};

use super::samples::{Moment, Samples, is_small};
use super::{Case, Judge, Judgement};
use crate::explain;
use crate::plan::{Outcome, When};

/// What is played, and what to call it if it stalls.
#[derive(Clone, Copy)]
struct Occasion<'o> {
    when: When,
    stall: &'static str,
    options: Options<'o>,
}

/// The plays of one moment, each with its twin that has no taint.
struct Plays {
    moment: Moment,
    after: Vec<Rollout>,
    today: Vec<Rollout>,
}

impl Plays {
    fn twins(&self) -> impl Iterator<Item = (&Rollout, &Rollout)> {
        self.after.iter().zip(&self.today)
    }

    /// The first play that stalls only with the taint.
    fn new_stall(&self) -> Option<usize> {
        self.twins().position(|(after, today)| after.stuck.is_some() && today.stuck.is_none())
    }

    fn always_stalls_today(&self) -> bool {
        self.today.iter().all(|rollout| rollout.stuck.is_some())
    }

    fn always_stalls(&self) -> bool {
        self.after.iter().all(|rollout| rollout.stuck.is_some())
    }
}

impl Judge<'_, '_> {
    pub(super) fn judge_next_rollout(&mut self, case: &Case, judgement: &mut Judgement) {
        let (workload, model) = (&self.stage.survey.cluster[case.id], self.isolated.world.model);
        // A soft taint closes no node, and can only shift the free room.
        if !self.taint.is_hard() && std::ptr::eq(model, self.today.model) && !is_small(self.stage) {
            return;
        }
        if workload.r#type == WorkloadType::DaemonSet && !workload.controller.as_deref().is_some_and(rollout::surges) {
            return self.judge_restarts(case, &case.present, judgement);
        }
        let Some(occasion) = self.occasion(case) else { return };
        let Some(template) = Template::next(model, case.id, case.fix) else { return };
        let doubts = filters::doubts(&self.isolated.world, &template);
        if let Some(doubt) = doubts.first().filter(|_| self.may_need_the_control_plane(case, &template)) {
            return judgement.find(Outcome::Unknown, occasion.when, explain::doubt(doubt));
        }
        if doubts.iter().any(filters::Doubt::voids_refusals) {
            return;
        }

        // A fix rolls the workload while the control plane is still full.
        let rolls_at_once = self.taint.effect == Effect::NoSchedule || case.fix.is_some();
        let moments = [Some(Moment::Drained), rolls_at_once.then_some(Moment::AtOnce), Some(Moment::Later)];
        let needs_playing = case.fix.is_some()
            || occasion.options.whole_run
            || (is_small(self.stage) && rollout::has_rivals(&self.today));
        let troubled = |moment| {
            let worlds = self.samples.worlds(moment);
            let is_plain = !needs_playing && worlds.iter().all(|world| rollout::is_sure_to_finish(world, &template));
            if is_plain { None } else { self.troubled_plays(case, moment, occasion.options) }
        };
        let plays: Vec<_> = moments.into_iter().flatten().filter_map(troubled).collect();
        self.judge_stalls(case, &plays, occasion, judgement);
        if !judgement.outcome.blocks() {
            self.judge_victims(&plays, occasion.when, judgement);
        }
    }

    /// `None` for a pod that nothing replaces.
    fn occasion<'c>(&mut self, case: &Case<'c>) -> Option<Occasion<'c>> {
        let workload = &self.stage.survey.cluster[case.id];
        let mut options = Options { fix: case.fix, may_preempt: true, ..Options::default() };
        // A run whose pods take turns even today is judged by its first.
        options.whole_run = workload.controller.as_deref().is_some_and(|own| job::pods_of_a_run(own) > 1) && {
            let whole = Options { fix: None, whole_run: true, ..options };
            self.today.and_back(|world| rollout::play(world, case.id, whole).stuck.is_none())
        };
        let (when, stall) = match workload.r#type {
            WorkloadType::Static | WorkloadType::Bare => return None,
            WorkloadType::DaemonSet => (When::NextRollout, "its next update would stall on a surge pod"),
            _ if options.whole_run => (When::NextRun, "its next run would not start all its pods"),
            WorkloadType::Job | WorkloadType::CronJob => (When::NextRun, "its next run would never start"),
            WorkloadType::Deployment if workload.controller.is_some() => {
                (When::NextRollout, "its next rollout would stall")
            }
            _ => (When::NextRestart, "a restarted pod would not come back"),
        };
        Some(Occasion { when, stall, options })
    }

    /// `None` where every play goes well.
    fn troubled_plays(&mut self, case: &Case, moment: Moment, options: Options) -> Option<Plays> {
        let after = self.samples.play_all(moment, case.id, options);
        after.iter().find(|rollout| rollout.stuck.is_some() || !rollout.stranded.is_empty())?;
        // The rollout that a fix causes would not happen without the plan, so nothing excuses it.
        let today = match case.fix {
            Some(_) => vec![Rollout::default(); after.len()],
            None => self
                .untainted_samples
                .get_or_insert_with(|| Samples::without_the_taint(self.stage, self.isolated))
                .play_all(moment, case.id, options),
        };
        Some(Plays { moment, after, today })
    }

    fn judge_stalls(&mut self, case: &Case, plays: &[Plays], occasion: Occasion, judgement: &mut Judgement) {
        let Occasion { when, stall, options } = occasion;
        let is_certain = |plays: &Plays| plays.moment != Moment::Later && plays.always_stalls();
        // A rollout that is stuck as things stand is not made worse by what else may move.
        let is_stuck_today = plays.iter().any(|plays| plays.moment != Moment::Later && plays.always_stalls_today());
        let counts = |plays: &&Plays| match plays.moment {
            Moment::Later if is_stuck_today => false,
            // A soft taint reshuffles the ties, which alone would set some twins apart.
            _ => self.taint.is_hard() || plays.today.iter().all(|rollout| rollout.stuck.is_none()),
        };
        let new_stalls = plays.iter().filter(counts).filter_map(|plays| Some((plays, plays.new_stall()?)));
        if let Some((worst, number)) = new_stalls.min_by_key(|(plays, _)| !is_certain(plays)) {
            let cause = self.cause_of_stall(case, (worst.moment, number), options);
            let condition = match worst.moment {
                Moment::AtOnce => "while the other pods are still in place, ",
                Moment::Drained if is_certain(worst) => "",
                Moment::Drained => "in some orders of scheduling, ",
                Moment::Later => "once other pods have moved, ",
            };
            return match is_certain(worst) {
                true => judgement.find(Outcome::Breaks, when, format!("{condition}{stall}: {cause}")),
                false => judgement.find(Outcome::Unknown, when, format!("at risk: {condition}{stall} ({cause})")),
            };
        }
        let drained = plays.iter().find(|plays| plays.moment == Moment::Drained);
        if let Some(number) = drained.and_then(|plays| plays.after.iter().position(|it| it.stuck.is_some())) {
            let cause = self.cause_of_stall(case, (Moment::Drained, number), options);
            let fault = format!("already today, {stall}: {cause}");
            judgement.reasons.extend((!judgement.reasons.contains(&fault)).then_some(fault));
            self.judge_restarts(case, &self.stage.survey.cluster[case.id].pods, judgement);
        }
    }

    /// A rollout or run may push out a pod that then has nowhere to go.
    fn judge_victims(&self, plays: &[Plays], when: When, judgement: &mut Judgement) {
        let cluster = self.stage.survey.cluster;
        let blocks_by_itself = |id: WorkloadId| {
            let pushed_out = self.isolated.fates.get(&id).filter(|fate| fate.pushed_out_by.is_some());
            pushed_out.is_some_and(|fate| !fate.stuck.is_empty() || cluster[id].r#type == WorkloadType::Bare)
        };
        let twins = plays.iter().flat_map(Plays::twins);
        let mut victims = twins.flat_map(|(after, today)| after.stranded.difference(&today.stranded));
        if let Some(&id) = victims.find(|&&id| !blocks_by_itself(id)) {
            let name = cluster[id].path();
            let reason = format!("at risk: its next pod would preempt {name}, which would not come back");
            judgement.find(Outcome::Unknown, when, reason);
        }
    }

    fn cause_of_stall(&mut self, case: &Case, play: (Moment, usize), options: Options) -> String {
        let cause = self.samples.play(play, case.id, options, |world, rollout| {
            rollout.stuck.map(|stuck| self.stage.why_no_node(self.taint, world, &stuck))
        });
        cause.filter(|it| !it.is_empty()).unwrap_or_else(|| "it waits for a pod on a node that is not ready".to_owned())
    }

    /// With no pod running elsewhere, nothing shows that it can do without those nodes.
    fn may_need_the_control_plane(&self, case: &Case, template: &Template) -> bool {
        let (cluster, nodes) = (self.stage.survey.cluster, &self.stage.nodes);
        let mut reachable = self.today.model.nodes_selected_by(&template.spec);
        reachable.remove_all(&self.today.nodes_closed_to(&template.spec));
        let is_elsewhere = |&pod: &cluster::PodId| cluster.node_of(pod).is_some_and(|node| !nodes.contains(node));
        !withstands(&template.spec, self.taint)
            && reachable.overlaps(nodes)
            && !cluster[case.id].pods.iter().any(is_elsewhere)
    }
}
