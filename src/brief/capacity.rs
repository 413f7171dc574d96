use advise::capacity::{Capacity, Goal};
use cluster::Cluster;

use super::{Brief, Member, Next, Sufferer};
use crate::account::Tone;
use crate::text::capacity as words;

/// `flags` are those of this run that `plan` takes too.
pub fn brief(cluster: &Cluster, capacity: &Capacity, flags: &[String]) -> Brief {
    let (is_met, sentence) = words::verdict(capacity);
    let mut brief = Brief::new(Tone::good_if(Some(is_met)), &sentence, "");
    let row = |goal: &Goal| {
        vec![words::title(goal.goal).to_owned(), words::figure(goal), words::remarks(capacity, goal).join("; ")]
    };
    let header = ["GOAL", "WORKERS", "WHICH, AND WHY"].map(str::to_owned).to_vec();
    brief.table = [header].into_iter().chain(capacity.goals.iter().map(row)).collect();
    brief.add_by_cause(words::not_cured(capacity).into_iter().map(|it| {
        let reason = format!("no worker cures this: {}", it.reason);
        let member = Member::named(cluster, &it.workload);
        Sufferer { tone: Tone::Warning, tag: "LEFT OUT", gist: reason.clone(), reason, member }
    }));
    brief.add_warnings(&capacity.warnings);
    capacity.unknown.iter().for_each(|it| _ = brief.add(Tone::Warning, "UNKNOWN", it));
    brief.next = words::command_to_see_them(capacity, flags).map(Next::run);
    brief
}
