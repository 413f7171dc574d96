use advise::drain::{Drain, Gate, Impact, MovePlan, Outcome, Rolling, Scenario};
use advise::words::{count, some_of};
use cluster::{Cluster, Text};
use itertools::Itertools;

use super::{Brief, MOST_ROWS, Member, Next, Sufferer, by_workload, cell, counted, ready, to_do};
use crate::account::drain::{self, Case};
use crate::account::outage::quorum;
use crate::account::{Few, Tone};
use crate::text;
use crate::text::workers::command;

const HARMS: [Outcome; 5] = [Outcome::Blocks, Outcome::Down, Outcome::Unknown, Outcome::Reduced, Outcome::Gap];

pub struct Asked<'a> {
    pub is_sweep: bool,
    /// Those of this run.
    pub flags: &'a [String],
    /// Those that select the same cluster.
    pub cluster_flags: &'a [String],
    /// Those that a suggested `drain --apply` repeats.
    pub apply_flags: &'a [String],
}

pub fn brief(cluster: &Cluster, drain: &Drain, asked: &Asked) -> Brief {
    let mut brief = match (&drain.rolling, &drain.scenarios[..]) {
        (Some(rolling), _) => upgrade(cluster, drain, rolling, asked),
        (None, [scenario]) if !asked.is_sweep => one(cluster, drain, scenario, asked),
        _ => each_in_turn(cluster, drain, asked),
    };
    for cause in &drain.unknown {
        brief.add(Tone::Warning, "UNKNOWN", format!("cannot tell whether a drain completes, as {cause}"));
    }
    // What blocks a drain comes before what it leaves Pending.
    let is_stuck = |it: &Scenario| it.with_outcome(Outcome::Blocks).any(|it| it.ready_after == it.ready_before);
    let first = brief.next.take_if(|_| drain.scenarios.iter().any(is_stuck));
    brief.add_room(drain.more_workers.as_ref(), "drain", asked.flags);
    brief.next = first.or(brief.next);
    brief.add_assumptions(&drain.assumptions, &drain.caveats);
    brief
}

fn one(cluster: &Cluster, drain: &Drain, scenario: &Scenario, asked: &Asked) -> Brief {
    let (case, nodes) = (Case::new(scenario), some_of(&scenario.nodes));
    let quorum = format!("Once switched off, quorum {}.", quorum(&scenario.control_plane).1);
    let mut brief = match &drain.gate {
        Some(Gate { may_go: true, .. }) => Brief::new(Tone::Good, "GO:", format!("{nodes} may go now. {quorum}")),
        Some(_) => Brief::new(Tone::Bad, "NOT NOW:", format!("{nodes} may not go. {quorum}")),
        None => {
            Brief::new(case.tone, &format!("{}:", case.word.to_uppercase()), format!("the drain of {nodes}. {quorum}"))
        }
    };
    let with = |outcome| scenario.with_outcome(outcome).count();
    let counts = counted(&[
        (with(Outcome::Blocks), "blocks it", "block it"),
        (with(Outcome::Down), "goes down", "go down"),
        (with(Outcome::Unknown), "may not come back", "may not come back"),
        (with(Outcome::Reduced), "is reduced", "are reduced"),
        (with(Outcome::Gap), "has a gap", "have a gap"),
        (with(Outcome::Moves), "moves", "move"),
    ]);
    brief.counts = format!("{}Nothing was changed.", counts.map(|it| it + ". ").unwrap_or_default());
    if let Some(gate) = &drain.gate {
        gate.reasons.iter().take(MOST_ROWS).for_each(|reason| _ = brief.add(Tone::Bad, "GATE", reason));
        gate.warnings.iter().take(MOST_ROWS).for_each(|warning| _ = brief.add(Tone::Warning, "WARNING", warning));
        let more = gate.reasons.len().saturating_sub(MOST_ROWS);
        brief.notes.extend((more > 0).then(|| format!("The gate has {more} more reasons.")));
    }
    causes(&mut brief, cluster, scenario);
    brief.add_warnings(&scenario.warnings);
    drain.apply.iter().for_each(|plan| what_apply_does(&mut brief, scenario, plan, asked.apply_flags));
    brief
}

fn causes(brief: &mut Brief, cluster: &Cluster, scenario: &Scenario) {
    let harmed = scenario.workloads.iter().filter(|it| it.outcome <= Outcome::Reduced && it.is_missed());
    brief.add_by_cause(harmed.map(|it| sufferer(cluster, it)));
    brief.add_traffic(&scenario.traffic, (Tone::Bad, "TRAFFIC"));
    let gaps = scenario.with_outcome(Outcome::Gap).map(|it| Member::named(cluster, &it.workload)).collect();
    brief.add_members(Tone::Warning, "GAP", "no ready pod until the new one starts", gaps);
    let with_data = scenario.workloads.iter().filter_map(|it| {
        Some(Member { figure: format!("({})", it.leaves_data.as_ref()?), ..Member::named(cluster, &it.workload) })
    });
    brief.add_members(Tone::Warning, "DATA", "stays behind on the node", with_data.collect());
    let losing = scenario.workloads.iter().filter(|it| !it.loses_empty_dirs.is_empty());
    let losing = some_of(losing.map(|it| it.workload.path()));
    if !losing.is_empty() {
        brief.add(Tone::Neutral, "DATA", format!("emptyDir lost: {losing}"));
    }
}

fn sufferer(cluster: &Cluster, impact: &Impact) -> Sufferer {
    let (tone, tag) = match impact.outcome {
        Outcome::Blocks => (Tone::Bad, "BLOCKS"),
        Outcome::Down => (Tone::Bad, "DOWN"),
        Outcome::Unknown => (Tone::Warning, "UNKNOWN"),
        _ => (Tone::Warning, "REDUCED"),
    };
    let reason = impact.reasons.join("; ");
    let member = Member {
        outcome: tag.to_lowercase(),
        figure: ready(impact.ready_before, impact.ready_after),
        advice: to_do(&impact.actions),
        ..Member::named(cluster, &impact.workload)
    };
    Sufferer { tone, tag, gist: impact.gist.clone().unwrap_or_else(|| reason.clone()), reason, member }
}

fn what_apply_does(brief: &mut Brief, scenario: &Scenario, plan: &MovePlan, flags: &[String]) {
    let spared = plan.spares(scenario).map(|it| it.workload.path()).collect_vec();
    if !spared.is_empty() {
        let spared = if spared.len() > 2 { count(spared.len(), "workload") } else { spared.join(" and ") };
        brief.add(Tone::Good, "--apply", format!("starts the new pod first where it can, and so would spare {spared}"));
    }
    brief.next = Some(match text::drain::why_apply_refuses(plan) {
        Some(why) => Next::say(why),
        None => Next::run(text::drain::apply_command(plan, flags)),
    });
}

fn each_in_turn(cluster: &Cluster, drain: &Drain, asked: &Asked) -> Brief {
    let (cases, all) = (drain::worst_first(drain), count(drain.scenarios.len(), "node"));
    let with = |completes| drain.scenarios.iter().filter(|it| it.completes == completes).count();
    let mut brief = match (with(Some(false)), with(None)) {
        (0, 0) => {
            let tone = cases.first().map_or(Tone::Good, |case| case.tone);
            Brief::new(tone, "COMPLETES:", format!("every drain of {all}, each alone."))
        }
        (0, unknown) => Brief::new(Tone::Warning, "MAY BE STUCK:", format!("{unknown} of {all}, each drained alone.")),
        (stuck, _) => Brief::new(Tone::Bad, "STUCK:", format!("{stuck} of {all} cannot be drained.")),
    };
    brief.counts = "Nothing was changed.".to_owned();
    table(&mut brief, "DRAIN", cases.iter().map(|it| (some_of(&it.scenario.nodes), it)).collect());
    culprits(&mut brief, cluster, &drain.scenarios);
    brief.next = cases.first().filter(|case| case.tone != Tone::Good).map(|case| closer_look(case.scenario, asked));
    brief
}

fn upgrade(cluster: &Cluster, drain: &Drain, rolling: &Rolling, asked: &Asked) -> Brief {
    let (_, verdict, rest) = text::drain::upgrade_verdict(rolling, &drain.scenarios);
    let tone = drain::upgrade(drain).map_or(Tone::Neutral, |(tone, _)| tone);
    let mut brief = Brief::new(tone, &format!("THE UPGRADE {}", verdict.to_uppercase()), rest);
    let largest = rolling.largest_safe_max_unavailable.map(|it| format!("Largest safe --max-unavailable: {it}. "));
    brief.counts = format!("{}Nothing was changed.", largest.unwrap_or_default());
    let cases = drain.scenarios.iter().map(Case::new).collect_vec();
    let mut steps =
        cases.iter().zip(1..).map(|(it, step)| (format!("{step}. {}", some_of(&it.scenario.nodes)), it)).collect_vec();
    if steps.len() > MOST_ROWS {
        steps.sort_by_key(|(_, case)| case.tone);
    }
    table(&mut brief, "STEP", steps);
    match drain.scenarios.iter().find(|it| it.completes != Some(true)) {
        Some(stuck) => {
            brief.next = Some(closer_look(stuck, asked));
            brief.add_by_cause(stuck.workloads.iter().filter(|it| it.holds_up).map(|it| sufferer(cluster, it)));
            let down = suffering(&drain.scenarios, Impact::may_stay_down);
            brief.add_members(
                Tone::Bad,
                "DOWN",
                "on the way, or may be, at the step in brackets",
                by_workload(cluster, down),
            );
        }
        None => culprits(&mut brief, cluster, &drain.scenarios),
    }
    let silent = drain.scenarios.iter().flat_map(|it| &it.silent_once_off).unique();
    let bunched = rolling.bunched.iter().map(|it| it.workload.path());
    for (tone, tag, lead, names) in [
        (Tone::Bad, "BLOCKS", "held up as well, in any place of the order", some_of(&rolling.also_stuck)),
        (Tone::Warning, "WAITS", "for the control plane", some_of(&rolling.not_reached)),
        (Tone::Warning, "TRAFFIC", "answers nowhere while a batch is off", some_of(silent.map(|it| it.path()))),
        (Tone::Warning, "WARNING", "ends with every pod on one node", some_of(bunched)),
    ] {
        if !names.is_empty() {
            brief.add(tone, tag, format!("{lead}: {names}"));
        }
    }
    brief
}

fn closer_look(scenario: &Scenario, asked: &Asked) -> Next {
    // No name may pass for a flag.
    let word = |node: &Text| if node.starts_with('-') { format!("node/{node}") } else { node.to_string() };
    Next::run(command("drain", scenario.nodes.iter().map(word).collect_vec().iter().chain(asked.cluster_flags)))
}

fn table(brief: &mut Brief, title: &str, cases: Vec<(String, &Case)>) {
    let header = [title, "RESULT", "QUORUM", "BLOCKS", "DOWN", "UNKNOWN", "REDUCED", "GAP"];
    let row = |(name, case): (String, &Case)| {
        let counts = HARMS.map(|outcome| cell(case.scenario.with_outcome(outcome).count()));
        [name, case.word.to_owned(), quorum(&case.scenario.control_plane).1].into_iter().chain(counts).collect()
    };
    let Few { shown, more } = Few::new(MOST_ROWS, cases).map(row);
    brief.table = [header.map(str::to_owned).to_vec()].into_iter().chain(shown).collect();
    brief.notes.extend((more > 0).then(|| format!("The table leaves out {more} more, none of them worse.")));
}

fn culprits(brief: &mut Brief, cluster: &Cluster, scenarios: &[Scenario]) {
    let blocking = by_workload(cluster, suffering(scenarios, |it| it.holds_up));
    brief.add_members(Tone::Bad, "BLOCKS", "the drain in brackets, or may", blocking);
    let down = by_workload(cluster, suffering(scenarios, |it| it.may_stay_down() && !it.holds_up));
    brief.add_members(Tone::Bad, "DOWN", "after the drain in brackets, or may be", down);
}

fn suffering(scenarios: &[Scenario], test: fn(&Impact) -> bool) -> impl Iterator<Item = (&advise::ObjectRef, String)> {
    scenarios.iter().flat_map(move |Scenario { workloads, nodes, .. }| {
        workloads.iter().filter(move |it| test(it)).map(|it| (&it.workload, some_of(nodes.iter())))
    })
}
