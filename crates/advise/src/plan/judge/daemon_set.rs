//! A DaemonSet's pods do not move: it only has fewer nodes.

use cluster::{Effect, NodeSet, PodId, WorkloadId, WorkloadType};
use simulate::eviction::{seconds_tolerated, withstands};
use simulate::{State, Template, World, daemon};

use super::{Case, Judge, Judgement};
use crate::explain::near_miss;
use crate::plan::{Outcome, When};
use crate::roles;
use crate::words::some_of;

impl Judge<'_, '_> {
    pub(super) fn judge_daemon_set(&self, case: &Case, judgement: &mut Judgement) {
        let (cluster, after) = (self.stage.survey.cluster, &self.isolated.world);
        let Some(template) = Template::next(after.model, case.id, case.fix) else { return };
        let wanted = daemon::wanted_nodes(after, &template);
        let mut lost = daemon::wanted_nodes(&self.today, &template);
        case.present.iter().filter_map(|&pod| cluster.node_of(pod)).for_each(|node| lost.insert(node));
        lost.keep_only(&self.stage.nodes);
        let still_wanted = lost.overlaps(&wanted);
        lost.remove_all(&wanted);

        if let Some(seconds) = seconds_tolerated(&template.spec, [self.taint]).filter(|_| still_wanted) {
            let reason = format!(
                "it tolerates the taint for {seconds} s only, so its pods are deleted and recreated without end"
            );
            return judgement.find(Outcome::Breaks, When::Now, reason);
        }
        let is_the_cause = !withstands(&template.spec, self.taint) || !std::ptr::eq(after.model, self.today.model);
        if lost.is_empty() || !is_the_cause {
            return;
        }
        let is_on_a_lost_node = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| lost.contains(node));
        judgement.leaving_later = case.present.iter().copied().filter(is_on_a_lost_node).collect();

        let (names, when) = (some_of(cluster.node_names(&lost)), self.departure(When::NextRollout));
        let when = if withstands(&template.spec, self.taint) { When::Now } else { when };
        let miss =
            near_miss::of_toleration(&template.spec, self.taint).map(|miss| format!("; {miss}")).unwrap_or_default();
        if wanted.is_empty() {
            judgement.find(Outcome::Breaks, when, format!("it leaves {names}, and no other node is left for it{miss}"));
        } else if let Some((agent, needy)) = self.pods_that_need_it(case, &lost) {
            judgement.find(
                Outcome::Breaks,
                when,
                format!("it leaves {names}, where it is the {agent} agent of {needy}{miss}"),
            );
        } else {
            judgement.find(Outcome::Shrinks, when, format!("it leaves {names}, and will still look healthy{miss}"));
        }
    }

    fn pods_that_need_it(&self, case: &Case, lost: &NodeSet) -> Option<(roles::Agent, String)> {
        let cluster = self.stage.survey.cluster;
        let agent = roles::node_agent(cluster, &cluster[case.id])?;
        let stays = |&pod: &PodId| {
            let is_bare = cluster[cluster.workload_of(pod)].r#type == WorkloadType::Bare;
            let is_left_alone = is_bare && self.taint.effect == Effect::NoSchedule;
            cluster[pod].is_active() && (is_left_alone || self.isolated.world.state(pod.into()) != State::Gone)
        };
        let staying = lost.iter().flat_map(|node| cluster.pods_on(node)).copied().filter(stays);
        let needy = staying.filter(|&pod| {
            cluster.workload_of(pod) != case.id && agent.is_needed_by(cluster, &cluster[case.id], &cluster[pod])
        });
        let will_run_there = |&id: &WorkloadId| {
            let World { model, fixes, .. } = &self.isolated.world;
            let next_run = (cluster[id].r#type == WorkloadType::CronJob)
                .then(|| Template::next(model, id, fixes.get(&id)))
                .flatten();
            next_run.is_some_and(|Template { spec, .. }| {
                let nodes = model.nodes_selected_by(&spec);
                let is_held_there = !nodes.is_empty() && nodes.is_subset_of(lost) && withstands(&spec, self.taint);
                is_held_there && agent == roles::Agent::Network && !spec.host_network
            })
        };
        let later = cluster.workload_ids().filter(will_run_there).map(|id| cluster[id].path());
        let names: Vec<_> = needy.map(|pod| cluster[pod].metadata.path()).chain(later).collect();
        (!names.is_empty()).then(|| (agent, some_of(names)))
    }
}
