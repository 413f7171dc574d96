//! The advice of an answer whose scenarios leave pods Pending.

use super::{MoreWorkers, Search, Troubles};
use crate::causes::Unplaced;
use crate::{ObjectRef, Survey};

/// Above this, asking the question several more times would take far longer than all the rest.
const MOST_PODS: usize = 5_000;

/// Workloads, each with its pods that find no node. One comes again for each scenario.
pub(crate) type Pending = Vec<(ObjectRef, Unplaced)>;

/// `trial` asks the same question of a grown cluster. Where that is too dear, `notes` get a pointer to `capacity`.
pub(crate) fn for_pending_pods(
    survey: &Survey,
    pending: Pending,
    trial: impl Fn(&Survey) -> Option<Pending>,
    notes: &mut Vec<String>,
) -> Option<MoreWorkers> {
    let short = pending.iter().filter(|(_, it)| it.lacks_room).cloned().collect();
    let short = Some(worst(survey, short)).filter(|it| !it.is_empty())?;
    if survey.cluster.pods.len() > MOST_PODS {
        notes.push("quarterdeck capacity says whether more workers would give the Pending pods a node.".to_owned());
        return None;
    }
    let (search, troubles) = (Some(Search::new(survey)).filter(|it| it.could_help(&short))?, worst(survey, pending));
    let trial =
        |grown: &Survey, _: Option<&Troubles>| trial(grown).map_or_else(|| troubles.clone(), |it| worst(survey, it));
    search.advice(troubles.clone(), trial).map(|(advice, _)| advice)
}

fn worst(survey: &Survey, pending: Pending) -> Troubles {
    let mut troubles = Troubles::new();
    for (workload, Unplaced { pods, .. }) in pending {
        if let Some(id) = survey.cluster.workload_named(&workload.kind, &workload.namespace, &workload.name) {
            let trouble = troubles.entry(id).or_default();
            trouble.pods = trouble.pods.max(pods);
        }
    }
    troubles
}
