use advise::plan::{BlockerCode, FixType, Outcome, Outlook, Plan, Step, fixes_among};
use advise::traffic::Loss;
use advise::words::{count, some_of};
use cluster::Cluster;
use itertools::Itertools;

use super::{Brief, Member, Next, Sufferer, counted, ready};
use crate::account::Tone;
use crate::account::plan::Change;
use crate::text;
use crate::text::workers::command;

/// How the plan was asked for, so that the next command asks about the same.
pub struct Asked<'a> {
    /// `apply` where that can follow, and otherwise `plan`.
    pub verb: &'a str,
    /// The cluster's flags and the plan's.
    pub flags: &'a [String],
    /// Those of them that `export` takes.
    pub export_flags: &'a [String],
}

pub fn brief(cluster: &Cluster, plan: &Plan, asked: &Asked) -> Brief {
    let Some(taint) = &plan.taint else {
        let why = plan.blockers.iter().map(|it| &it.message).join("; ");
        return Brief::new(Tone::Neutral, "Nothing to plan:", format!("{why}."));
    };
    let (tone, word) = if plan.safe { (Tone::Good, "SAFE") } else { (Tone::Bad, "NOT SAFE") };
    let mut brief = match (plan.is_in_place, some_of(&plan.nodes)) {
        (true, nodes) => Brief::new(tone, &format!("{word}:"), format!("{taint} is on {nodes} already")),
        (false, nodes) => Brief::new(tone, word, format!("to taint {nodes} with {taint}")),
    };
    brief.counts = counts(plan);
    for blocker in plan.blockers.iter().filter(|it| it.object.is_none()) {
        brief.add(Tone::Bad, "BLOCKED", &blocker.message);
    }
    let sorted = plan.workloads.iter().sorted_by_key(|it| (it.outcome, !it.is_dns, it.when));
    let harmed = sorted.filter(|it| it.outcome <= Outcome::Shrinks);
    let (accepted, open): (Vec<_>, Vec<_>) = harmed.partition(|it| it.accepted);
    // With no worker everything breaks, and for that one reason.
    if plan.blockers.iter().all(|it| it.code != BlockerCode::NoWorker) {
        brief.add_by_cause(open.into_iter().map(|it| sufferer(cluster, it)));
        let blocks = |loss: &Loss| plan.blockers.iter().any(|it| it.object.as_ref() == Some(&loss.object));
        brief.add_traffic(plan.traffic.iter().filter(|it| blocks(it)), (Tone::Bad, "TRAFFIC"));
        brief.add_traffic(plan.traffic.iter().filter(|it| !blocks(it)), (Tone::Warning, "ACCEPTED"));
    }
    let accepted = accepted.into_iter().map(|it| member(cluster, it)).collect();
    brief.add_members(Tone::Warning, "ACCEPTED", "you have agreed to these losses", accepted);
    brief.add_room(plan.more_workers.as_ref(), "plan", asked.flags);
    brief.add_warnings(&plan.warnings);
    changes(&mut brief, cluster, plan);
    // An all-clear says all that it rests on.
    brief.notes = plan.notes.iter().filter(|note| plan.safe || !plan.assumptions.contains(note)).cloned().collect();
    brief.next = brief.next.or_else(|| next(plan, asked));
    brief
}

fn counts(plan: &Plan) -> String {
    let with = |outcome| plan.workloads.iter().filter(|it| it.outcome == outcome).count();
    let counts = counted(&[
        (with(Outcome::Breaks), "breaks", "break"),
        (with(Outcome::Unknown), "may break", "may break"),
        (with(Outcome::Shrinks), "shrinks", "shrink"),
        (with(Outcome::Moves), "moves", "move"),
        (with(Outcome::Stays), "stays", "stay"),
    ]);
    let lost =
        text::plan::accepted_losses(plan).filter(|_| plan.safe).map(|it| format!("It is safe only as you accept {it}"));
    let sentences = counts.into_iter().chain(lost).chain(["Nothing was changed".to_owned()]);
    sentences.map(|sentence| sentence + ".").join(" ")
}

fn member(cluster: &Cluster, outlook: &Outlook) -> Member {
    let change = Change::new(outlook);
    let when = outlook.when.map(|it| format!(" {it}")).unwrap_or_default();
    Member {
        outcome: format!("{}{when}", change.word),
        figure: ready(outlook.ready_before, change.ready_after),
        ..Member::named(cluster, &outlook.workload)
    }
}

fn sufferer(cluster: &Cluster, outlook: &Outlook) -> Sufferer {
    const DATA: &str = "data on control-plane disks";
    let own = outlook.reasons.first().cloned().unwrap_or_default();
    let (gist, reason) = match &outlook.move_data {
        Some(_) => (DATA.to_owned(), DATA.to_owned()),
        None => (outlook.gist.clone().unwrap_or_else(|| own.clone()), own),
    };
    let to_leave =
        outlook.move_data.as_ref().map(|_| "to leave: back up its data, and move it to workers first".to_owned());
    let fix = outlook.advised_fix().filter(|_| !outlook.fixed).map(|fix| match (fix.r#type, &fix.lasting) {
        (FixType::Tolerate, Some(lasting)) => format!("to stay: a toleration ({})", lasting.place),
        (FixType::Tolerate, None) => "to stay: a toleration".to_owned(),
        (FixType::HonorTaints, _) => format!("to leave: {}", fix.description),
    });
    let tag = match outlook.outcome {
        Outcome::Breaks => "BREAKS",
        Outcome::Unknown => "UNKNOWN",
        _ => "DECIDE",
    };
    let member = Member { advice: to_leave.into_iter().chain(fix).collect(), ..member(cluster, outlook) };
    Sufferer { tone: Change::new(outlook).tone, tag, gist, reason, member }
}

/// What the plan would do, where that is more than the taint.
fn changes(brief: &mut Brief, cluster: &Cluster, plan: &Plan) {
    let restarts = |outlook: &Outlook| match &outlook.fix {
        Some(fix) if fix.has_gap => "(restarts, with a gap)",
        Some(fix) if fix.restarts => "(restarts)",
        _ => "",
    };
    let fixed = plan.workloads.iter().filter(|it| it.fixed);
    let fixed = fixed.map(|it| Member { figure: restarts(it).to_owned(), ..Member::named(cluster, &it.workload) });
    brief.add_members(Tone::Neutral, "FIXES", "these are patched, as you chose", fixed.collect());

    let moving = plan.workloads.iter().filter(|it| it.outcome == Outcome::Moves).collect_vec();
    if !moving.is_empty() {
        let when = match plan.steps.iter().filter_map(Step::as_move).count() {
            0 => moving.iter().filter_map(|it| it.when).min().map(|it| format!(" {it}")).unwrap_or_default(),
            now if now == moving.len() => " now, one at a time".to_owned(),
            now => format!(": {now} now, one at a time, and the others at their next restart"),
        };
        let losing = some_of(moving.iter().filter(|it| !it.loses_empty_dirs.is_empty()).map(|it| it.workload.path()));
        let lost = if losing.is_empty() { losing } else { format!(". emptyDir lost: {losing}") };
        brief.add(Tone::Neutral, "MOVES", format!("{}{when}{lost}", count(moving.len(), "workload")));
    }
    // What is listed above as harmed is not said again.
    let left = plan.left.iter().filter(|left| moving.iter().any(|it| it.workload == left.workload));
    brief.add_by_cause(left.map(|it| Sufferer {
        tone: Tone::Neutral,
        tag: "LATER",
        gist: format!("not moved now: {}", it.reason),
        reason: format!("not moved now: {}", it.reason),
        member: Member::named(cluster, &it.workload),
    }));
    for unfinished in &plan.unfinished {
        brief.add(Tone::Warning, "WAITS", text::plan::describe_wait(unfinished));
    }
    let waiting = plan.waiting_for_workers.iter().map(|it| Member::named(cluster, it)).collect();
    brief.add_members(Tone::Warning, "PENDING", "until a worker joins", waiting);
}

fn next(plan: &Plan, asked: &Asked) -> Option<Next> {
    let fixes = plan.safe_with.as_deref().map(fixes_among).unwrap_or_default();
    let has_a_commit = plan.steps.iter().any(|step| matches!(step, Step::Commit { .. }));
    if asked.verb == "apply" && plan.safe && !has_a_commit && !plan.has_nothing_to_do() {
        return Some(Next::run(command("apply", asked.flags)));
    }
    if fixes.is_empty() && !has_a_commit {
        return text::plan::what_is_left(plan, asked.flags).map(Next::say);
    }
    // `export` writes the fix of what breaks unasked, but not that of a DaemonSet that takes an address with it.
    let shrinks = |pair: &&[String]| {
        plan.workloads.iter().any(|it| it.outcome == Outcome::Shrinks && pair[1].ends_with(&it.workload.path()))
    };
    let out = ["--out".to_owned(), "fixes".to_owned()];
    Some(Next::run(command(
        "export",
        out.iter().chain(asked.export_flags).chain(fixes.chunks(2).filter(shrinks).flatten()),
    )))
}
