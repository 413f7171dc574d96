use advise::outage::Outage;
use advise::words::{count, duration, shell_word, some_of};
use cluster::Cluster;
use itertools::Itertools;

use super::{Brief, MOST_ROWS, Member, Next, Sufferer, by_workload, cell, counted, ready, to_do};
use crate::account::outage::{Case, End, Fate, Hurt, Sweep, quorum};
use crate::account::{Few, Tone};
use crate::text::workers::command;

/// `flags` are those of this run.
pub fn brief(cluster: &Cluster, outage: &Outage, is_sweep: bool, flags: &[String]) -> Brief {
    let sweep = Sweep::new(outage, None);
    let mut brief = match &sweep.cases[..] {
        [case] if !is_sweep => one(cluster, case),
        _ => each_in_turn(cluster, &sweep, flags),
    };
    for cause in &outage.unknown {
        brief.add(Tone::Warning, "UNKNOWN", format!("cannot tell what goes down, as {cause}"));
    }
    brief.add_room(outage.more_workers.as_ref(), "outage", flags);
    brief.add_assumptions(&outage.assumptions, &outage.caveats);
    brief
}

fn with(case: &Case, fates: &[Fate]) -> usize {
    case.hurts.iter().filter(|it| fates.contains(&it.fate)).count()
}

const DOWN: [Fate; 2] = [Fate::Down, Fate::NoNextRun];

fn one(cluster: &Cluster, case: &Case) -> Brief {
    let scenario = case.scenario;
    let nodes = if scenario.lost.len() > 1 { format!(" ({})", some_of(&scenario.lost)) } else { String::new() };
    let subject = format!("losing {}{nodes}. Quorum {}.", scenario.name, quorum(&scenario.control_plane).1);
    let mut brief = Brief::new(case.end.tone(), &format!("{}:", case.end.word().to_uppercase()), subject);
    let counts = counted(&[
        (with(case, &DOWN), "stays down", "stay down"),
        (with(case, &[Fate::Unknown]), "may not come back", "may not come back"),
        (with(case, &[Fate::Short]), "stays short", "stay short"),
        (with(case, &[Fate::Gap]), "has a gap", "have a gap"),
        (with(case, &[Fate::StaysUp]), "loses pods and stays up", "lose pods and stay up"),
    ]);
    let otherwise = if case.end == End::Unknown { "" } else { "No workload loses a pod that could run elsewhere." };
    brief.counts = counts.map_or(otherwise.to_owned(), |it| it + ".");

    if !scenario.control_plane.control_plane_works() {
        brief.add(Tone::Bad, "STOPS", "the control plane: running pods go on, and nothing is evicted or replaced");
    }
    if scenario.stops_dns() {
        brief.add(Tone::Bad, "STOPS", "cluster DNS");
    }
    brief.add_by_cause(case.hurts.iter().filter(|it| it.fate <= Fate::Short).map(|it| sufferer(cluster, it)));
    brief.add_traffic(&scenario.traffic, (Tone::Bad, "TRAFFIC"));
    let gaps = case.hurts.iter().filter(|it| it.fate == Fate::Gap).collect_vec();
    let wait = gaps.iter().filter_map(|it| it.impact.back_after_seconds).max().map(duration).unwrap_or_default();
    let gaps = gaps.iter().map(|it| Member::named(cluster, &it.impact.workload)).collect();
    brief.add_members(Tone::Warning, "GAP", format!("no ready pod for about {wait}, and then back by itself"), gaps);
    brief.timeline = scenario.timeline.iter().map(|it| vec![it.when(), it.event.clone()]).collect();
    brief.notes = scenario.notes.clone();
    brief
}

fn sufferer(cluster: &Cluster, hurt: &Hurt) -> Sufferer {
    let impact = hurt.impact;
    let reason = impact.reasons.first().cloned().unwrap_or_default();
    Sufferer {
        tone: hurt.fate.tone(),
        tag: match hurt.fate {
            Fate::Unknown => "UNKNOWN",
            Fate::Short => "SHORT",
            _ => "DOWN",
        },
        gist: impact.gist.clone().unwrap_or_else(|| reason.clone()),
        reason,
        member: Member {
            outcome: hurt.fate.word().to_owned(),
            figure: ready(impact.ready_before, impact.ready_after),
            advice: to_do(&impact.actions),
            ..Member::named(cluster, &impact.workload)
        },
    }
}

fn each_in_turn(cluster: &Cluster, sweep: &Sweep, flags: &[String]) -> Brief {
    let worst = sweep.cases.first().map_or(End::Survives, |case| case.end);
    let subject = format!("{} of {}, each alone.", sweep.count(worst), count(sweep.cases.len(), "outage"));
    let mut brief = Brief::new(worst.tone(), &format!("{}:", worst.word().to_uppercase()), subject);
    let others = End::ALL.into_iter().filter(|&end| end != worst && sweep.count(end) > 0);
    let others = others.map(|end| format!(" {}: {}.", capitalised(end.word()), sweep.count(end))).join("");
    brief.counts = format!("That means: {}.{others}", worst.meaning());

    let header = ["LOSE", "RESULT", "QUORUM", "DOWN", "UNKNOWN", "SHORT", "GAP", "ADDRESSES LOST"];
    let row = |case: &Case| {
        let addresses = case.traffic.iter().filter(|it| it.is_public()).flat_map(|it| &it.lost_addresses).unique();
        let counts = [&DOWN[..], &[Fate::Unknown], &[Fate::Short], &[Fate::Gap]].map(|fates| with(case, fates));
        let start = [case.scenario.name.clone(), case.end.word().to_owned(), quorum(&case.scenario.control_plane).1];
        start.into_iter().chain(counts.into_iter().chain([addresses.count()]).map(cell)).collect()
    };
    let Few { shown, more } = Few::new(MOST_ROWS, &sweep.cases).map(row);
    brief.table = [header.map(str::to_owned).to_vec()].into_iter().chain(shown).collect();
    brief.notes.extend((more > 0).then(|| format!("The table leaves out {more} more, none of them worse.")));

    let suffering = |fates: &'static [Fate]| {
        let hurts = sweep.cases.iter().flat_map(|case| case.hurts.iter().map(move |hurt| (case, hurt)));
        let hurts = hurts.filter(move |(_, hurt)| fates.contains(&hurt.fate));
        hurts.map(|(case, hurt)| (&hurt.impact.workload, case.scenario.name.clone()))
    };
    let down = by_workload(cluster, suffering(&DOWN));
    brief.add_members(Tone::Bad, "DOWN", "until someone acts, after the loss in brackets", down);
    let without_dns = some_of(sweep.cases.iter().filter(|it| it.scenario.stops_dns()).map(|it| &it.scenario.name));
    if !without_dns.is_empty() {
        brief.add(Tone::Bad, "STOPS", format!("cluster DNS, after the loss of {without_dns}"));
    }
    if let Some(gain) = &sweep.outage.cheapest_gain {
        brief.add(Tone::Neutral, "GAIN", format!("the cheapest is {gain}"));
    }
    // A sweep by a label has no flag for one of its groups.
    let worst_node = sweep.cases.iter().find(|it| it.scenario.lost.len() == 1 && it.end != End::Survives);
    brief.next = worst_node
        .filter(|_| flags.iter().all(|flag| !flag.starts_with("--by")))
        .map(|case| Next::run(command(&format!("outage --node {}", shell_word(&case.scenario.lost[0])), flags)));
    brief
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
