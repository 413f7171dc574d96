//! Chooses the taint, and compares the usual ones.

use cluster::{Effect, Taint, keys};
use itertools::Itertools;
use simulate::scenario::isolation::Fixes;

use super::forecast::{Forecast, PlanContext};
use super::{Alternative, Outcome};
use crate::Survey;
use crate::words::count;

pub(super) struct TaintChoice<'a> {
    /// Under the chosen taint, with no fix.
    pub forecast: Forecast<'a>,
    pub reason: String,
    pub alternatives: Vec<Alternative>,
}

/// In order of preference, which starts with the one that the distribution sets itself.
fn usual_taints(survey: &Survey) -> impl Iterator<Item = Taint> {
    let common = [(keys::CONTROL_PLANE, ""), (keys::MASTER, ""), (keys::CRITICAL_ADDONS_ONLY, "true")]
        .map(|(key, value)| Taint::new(key, value, Effect::NoSchedule));
    [survey.distribution().usual_taint(survey.cluster.version())].into_iter().chain(common)
}

/// The taint that is not ours to choose, and why.
fn settled(context: &PlanContext, journalled: Option<&Taint>) -> Option<(Taint, String)> {
    let settled = [
        (context.survey.policy.taint.clone(), "it was asked for"),
        (journalled.cloned(), "the journal says that it was applied before"),
        (carried(context), "the control plane already carries it"),
    ];
    settled.into_iter().find_map(|(taint, reason)| Some((taint?, reason.to_owned())))
}

/// The same taint as [`choose`] gives, with no forecast where none could change it.
pub(super) fn without_comparing(context: &PlanContext, journalled: Option<&Taint>) -> Taint {
    let first = context.survey.distribution().usual_taint(context.survey.cluster.version());
    match settled(context, journalled) {
        Some((taint, _)) => taint,
        None if usual_taints(context.survey).all(|other| other == first || are_alike(context, &first, &other)) => first,
        None => choose(context, None).forecast.taint().clone(),
    }
}

pub(super) fn choose<'a>(context: &PlanContext<'a>, journalled: Option<&Taint>) -> TaintChoice<'a> {
    let settled = settled(context, journalled);
    let candidates = settled.iter().map(|(taint, _)| taint.clone()).chain(usual_taints(context.survey)).unique();

    let (mut forecasts, mut alternatives) = (Vec::<Forecast>::new(), Vec::new());
    for taint in candidates {
        let twin = forecasts.iter().position(|known| are_alike(context, known.taint(), &taint));
        let index = twin.unwrap_or_else(|| {
            forecasts.push(context.forecast(&taint, &Fixes::new()));
            forecasts.len() - 1
        });
        alternatives.push(compare(context, &taint, &forecasts[index]));
    }
    let breaks = |forecast: &Forecast| forecast.with_outcome(Outcome::Breaks).count();
    let best = forecasts.iter().position_min_by_key(|forecast| breaks(forecast)).filter(|_| settled.is_none());
    let forecast = forecasts.swap_remove(best.unwrap_or(0));
    let reason = settled.map(|(_, reason)| reason).unwrap_or_else(|| match breaks(&forecast) {
        fewest if alternatives[0].breaks.len() > fewest => {
            format!(
                "it breaks {}, where the standard key breaks {}",
                count(fewest, "workload"),
                alternatives[0].breaks.len()
            )
        }
        _ if forecast.taint().key != keys::CONTROL_PLANE => {
            let title = context.survey.distribution().title();
            format!("it is the key that {title} sets, and no other usual key breaks fewer workloads")
        }
        _ => "it is the standard key, and no other usual key breaks fewer workloads".to_owned(),
    });
    TaintChoice { forecast, reason, alternatives }
}

/// The `NoSchedule` role taint that most control-plane nodes carry.
fn carried(context: &PlanContext) -> Option<Taint> {
    let nodes = context.survey.control_plane.nodes.iter().chain(context.nodes.iter()).unique();
    let taints = nodes.flat_map(|node| &context.survey.cluster[node].spec.taints);
    let roles = taints.filter(|taint| {
        taint.effect == Effect::NoSchedule && [keys::CONTROL_PLANE, keys::MASTER].contains(&&*taint.key)
    });
    let most_common =
        roles.counts().into_iter().min_by_key(|(taint, nodes)| (std::cmp::Reverse(*nodes), &taint.key, &taint.value));
    most_common.map(|(taint, _)| taint.clone())
}

/// Two taints whose keys nothing in the cluster names have the same forecast.
fn are_alike(context: &PlanContext, a: &Taint, b: &Taint) -> bool {
    let cluster = context.survey.cluster;
    let is_either = |key: &cluster::Text| *key == a.key || *key == b.key;
    let templates = cluster.workloads.iter().filter_map(|workload| cluster.spec_of(workload));
    let there = context.nodes.iter().flat_map(|node| cluster.pods_on(node)).map(|&pod| &*cluster[pod].spec);
    let of_classes = cluster.runtime_classes.iter().flat_map(|class| &class.scheduling.tolerations);
    a.effect == b.effect
        && !templates.chain(there).flat_map(|spec| &spec.tolerations).chain(of_classes).any(|it| is_either(&it.key))
        && !cluster.nodes.iter().flat_map(|node| &node.spec.taints).any(|taint| is_either(&taint.key))
}

fn compare(context: &PlanContext, taint: &Taint, forecast: &Forecast) -> Alternative {
    Alternative {
        taint: taint.to_string(),
        breaks: forecast.with_outcome(Outcome::Breaks).map(|id| (&context.survey.cluster[id]).into()).collect(),
        shrinks: forecast.with_outcome(Outcome::Shrinks).count(),
        moves: forecast.with_outcome(Outcome::Moves).count(),
        unknown: forecast.with_outcome(Outcome::Unknown).count(),
    }
}
