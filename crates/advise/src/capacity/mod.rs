//! How many more workers it takes to close the control plane, and then to lose a node or a zone.

mod answer;
mod load;
mod trial;

use std::collections::BTreeMap;

use cluster::{PodId, Taint, Text, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::Cause;

pub use answer::*;

use self::trial::Trial;
use crate::plan::{self, PlanError};
use crate::words::some_of;
use crate::workers::{Addition, Need, Search, Size, Troubles, WorkerError};
use crate::{Survey, autoscalers, causes, roles, usage};

const GOALS: [GoalName; 3] = [GoalName::Isolate, GoalName::Node, GoalName::Zone];

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub like: Option<Text>,
    pub size: Size,
    /// Sizes for each HorizontalPodAutoscaler at its `maxReplicas`, all at once.
    pub at_max_replicas: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CapacityError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Worker(#[from] WorkerError),
}

pub fn capacity(survey: &Survey, request: &Request) -> Result<Capacity, CapacityError> {
    let (taint, fixes) = plan::taint_and_fixes(survey)?;
    let scaled = request.at_max_replicas.then(|| autoscalers::at_their_maximums(survey)).flatten();
    let scaled = scaled.as_ref().map(|cluster| Survey::new(cluster, survey.policy));
    let subject = scaled.as_ref().unwrap_or(survey);
    let search = Search::among(subject, request.like.as_ref(), request.size)?;
    let mut answer = Capacity {
        taint: (!survey.control_plane.nodes.is_empty()).then(|| taint.to_string()),
        pods_without_requests: usage::pods_without_requests(survey, survey.cluster.pod_ids()),
        assumptions: assumptions(survey, request, &taint, scaled.is_some()),
        ..Capacity::default()
    };
    if let Some(cause) = survey.why_no_pods() {
        answer.goals = GOALS.map(|goal| impossible(goal, cause)).into();
        answer.unknown.push(cause.to_owned());
        return Ok(answer);
    }

    // Scaling may have preempted a bare pod, which shifts the ids.
    let same = |id: WorkloadId| {
        subject.cluster.workload_named(
            &survey.cluster[id].kind,
            &survey.cluster[id].namespace,
            &survey.cluster[id].name,
        )
    };
    let fixes = fixes.into_iter().filter_map(|(id, fix)| Some((same(id)?, fix))).collect();
    let trial = Trial::new(taint, fixes);
    let ask = |goal, start: &Addition| {
        let troubles = search.with(start, |survey| trial.troubles(survey, goal, None));
        search.fewest(start, troubles, |survey, lasting| trial.troubles(survey, goal, lasting))
    };
    let isolate = ask(GoalName::Isolate, &Addition::default());
    let zones = survey.cluster.nodes.iter().filter_map(|node| node.zone()).unique().count();
    let (node, zone) = rayon::join(
        || ask(GoalName::Node, &isolate.addition),
        || (zones > 1).then(|| ask(GoalName::Zone, &isolate.addition)),
    );
    for (name, need) in GOALS.into_iter().zip([Some(isolate.clone()), Some(node), zone]) {
        let Some(mut need) = need else {
            answer.goals.push(impossible(
                name,
                if zones == 0 { "no node has a zone label" } else { "every node is in one zone" },
            ));
            continue;
        };
        if need.just_short.is_empty() {
            need.just_short = isolate.just_short.clone();
        }
        let spare = (need.addition.total() == 0).then(|| trial.spare(subject, name));
        answer.goals.push(Goal { spare, ..goal(subject, &search, name, &need) });
    }
    answer.pools = load::pools(survey, subject, &search, &trial, &isolate.addition);
    trial.isolate(subject, |context, isolated| {
        answer.unknown = doubts(isolated);
        answer.warnings.extend(usage::overload(subject, &isolated.world));
        answer.warnings.extend(autoscalers::ceilings(&context.today, &isolated.world));
    });
    Ok(answer)
}

fn impossible(goal: GoalName, cause: &str) -> Goal {
    let (zones, pools, flags, not_cured) = Default::default();
    let (workers_needed, description, runs_out, example, spare) = Default::default();
    Goal {
        goal,
        workers_needed,
        why_not: Some(cause.to_owned()),
        zones,
        pools,
        description,
        flags,
        runs_out,
        example,
        spare,
        not_cured,
    }
}

fn goal(survey: &Survey, search: &Search, name: GoalName, Need { addition, lasting, just_short }: &Need) -> Goal {
    let (mut zones, mut pools) = (BTreeMap::new(), BTreeMap::new());
    for ((pool, zone), count) in &addition.0 {
        *pools.entry(search.pools[*pool].name.clone()).or_default() += count;
        zone.iter().for_each(|zone| *zones.entry(zone.clone()).or_default() += count);
    }
    let obstacles = |troubles: &Troubles, limit: Option<&Text>| {
        let concerned = troubles.iter().filter(|(_, it)| limit.is_none_or(|limit| it.limits.contains(limit)));
        concerned
            .map(|(&id, it)| Obstacle { workload: (&survey.cluster[id]).into(), reason: it.reason.clone() })
            .collect_vec()
    };
    let limits = just_short.values().flat_map(|it| &it.limits).counts();
    let runs_out = limits
        .into_iter()
        .min_by_key(|&(limit, count)| (std::cmp::Reverse(count), limit))
        .map(|(limit, _)| limit.clone());
    Goal {
        goal: name,
        workers_needed: Some(addition.total()),
        why_not: None,
        zones,
        pools,
        description: (addition.total() > 0).then(|| search.describe(addition)),
        flags: search.flags(addition),
        example: obstacles(just_short, runs_out.as_ref()).into_iter().next(),
        runs_out,
        spare: None,
        not_cured: obstacles(lasting, None),
    }
}

/// The pods that are counted where the default scheduler would put them, although they may go elsewhere.
fn doubts(isolated: &simulate::scenario::isolation::Isolated) -> Vec<String> {
    let world = &isolated.world;
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (&id, effect) in &isolated.effects.workloads {
        for cause in effect.causes.iter().filter(|it| matches!(it, Cause::Unmodelled(_) | Cause::UnknownOperator)) {
            by_cause.entry(causes::word(world, id, cause)).or_default().push(world.model.cluster[id].path());
        }
    }
    by_cause.into_iter().map(|(cause, names)| format!("{}: {cause}", some_of(names))).collect()
}

fn assumptions(survey: &Survey, request: &Request, taint: &Taint, is_scaled: bool) -> Vec<String> {
    let cluster = survey.cluster;
    let mut notes = vec![
        "Only room is judged: plan has what else the taint breaks, and outage the quorum and what waits for a lost node."
            .to_owned(),
    ];
    notes.extend(match (request.at_max_replicas, is_scaled) {
        (true, true) => Some("Every autoscaled workload is at its maxReplicas.".to_owned()),
        (true, false) => Some(
            "No HorizontalPodAutoscaler was read that could add a pod, so --max-replicas changes nothing.".to_owned(),
        ),
        _ if cluster.autoscalers.is_empty() => None,
        _ => Some("Autoscaled workloads have today's replicas; --max-replicas sizes for their maximums.".to_owned()),
    });
    let is_bare =
        |&pod: &PodId| cluster[pod].is_active() && cluster[cluster.workload_of(pod)].r#type == WorkloadType::Bare;
    let bare = survey.control_plane.nodes.iter().flat_map(|node| cluster.pods_on(node)).copied().filter(is_bare);
    let bare = some_of(bare.map(|pod| cluster[pod].metadata.path()));
    notes.extend((!bare.is_empty()).then(|| format!("No room is kept for pods that nothing would recreate: {bare}.")));
    let stays = |&pod: &PodId| {
        let id = cluster.workload_of(pod);
        cluster[pod].is_active()
            && simulate::withstands(&cluster[pod].spec, taint)
            && !simulate::controllers::is_tied_to_nodes(survey.model(), id)
            && !survey.is_add_on(&cluster[id])
    };
    let staying = survey.control_plane.nodes.iter().flat_map(|node| cluster.pods_on(node)).copied().filter(stays);
    let staying = some_of(staying.map(|pod| cluster[cluster.workload_of(pod)].path()).unique());
    notes.extend(
        (!staying.is_empty())
            .then(|| format!("These tolerate the taint, and are left on the control plane: {staying}.")),
    );
    notes.extend(
        roles::autoscaler(cluster).map(|it| format!("{} may add nodes by itself, which is not modelled.", it.path())),
    );
    notes
}
