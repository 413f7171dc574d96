use std::collections::HashSet;

use advise::plan::{Blocker, BlockerCode, Lasting, Move, Outcome, Outlook, Plan, Step, Unfinished, fixes_among};
use advise::traffic::Loss;
use advise::words::{count, some_of};
use itertools::Itertools;

use super::rows::{and_more, headed};
use super::{Page, Tone, traffic, workers};

const MOST_FIXES_IN_A_COMMAND: usize = 40;

/// Every workload, the choice of taint, the patches and the steps.
pub fn in_full(page: &mut Page, plan: &Plan) {
    let general = plan.blockers.iter().filter(|it| it.object.is_none() && plan.taint.is_some());
    general.for_each(|blocker| page.tagged(Tone::Bad, "BLOCKED:", &blocker.message));
    outlook(page, plan);
    alternatives(page, plan);
    patches(page, plan);
    steps(page, plan);
    page.gap();
    workers::advice(page, plan.more_workers.as_ref());
}

fn outlook(page: &mut Page, plan: &Plan) {
    for (outcome, tone, title) in [
        (Outcome::Breaks, Tone::Bad, "BREAKS"),
        (Outcome::Unknown, Tone::Warning, "UNKNOWN"),
        (Outcome::Shrinks, Tone::Warning, "SHRINKS"),
    ] {
        section(page, plan, outcome, tone, title);
    }
    traffic::losses(page, &plan.traffic);
    section(page, plan, Outcome::Moves, Tone::Strong, "MOVES");
    stays(page, plan);
    page.gap();
    if !plan.waiting_for_workers.is_empty() {
        page.paragraph(
            "Pending until a worker joins: ",
            plan.waiting_for_workers.iter().map(|it| it.path()).format(", "),
        );
    }
    if let Some(fullest) = plan.load.first() {
        let (node, cpu, memory) = (&fullest.node, fullest.cpu_percent, fullest.memory_percent);
        let used = fullest.cpu_used_percent.zip(fullest.memory_used_percent);
        let used = used.map(|(cpu, memory)| format!(", and {cpu}% and {memory}% in use")).unwrap_or_default();
        page.paragraph(
            "",
            format!(
                "Fullest worker afterwards: {node}, with {cpu}% of its CPU and {memory}% of its memory requested{used}."
            ),
        );
    }
    workers::warnings(page, &plan.warnings);
    plan.notes.iter().for_each(|note| page.paragraph("", note));
}

/// Why the plan is safe, or is not.
pub fn verdict(plan: &Plan) -> String {
    if plan.safe {
        return match accepted_losses(plan) {
            Some(losses) => format!("it is safe only as you accept {losses}."),
            None if plan.waiting_for_workers.is_empty() => {
                "nothing breaks, now or at the next restart, run or rollout.".to_owned()
            }
            None => "nothing breaks once a worker has joined.".to_owned(),
        };
    }
    let of = |code| plan.blockers.iter().filter(|blocker| blocker.code == code).count();
    let general = plan
        .blockers
        .iter()
        .filter(|blocker| blocker.object.is_none())
        .map(|blocker: &Blocker| blocker.message.clone());
    let counted = [
        (of(BlockerCode::WorkloadBreaks), "workload", "would break"),
        (of(BlockerCode::WorkloadUnknown), "workload", "may break"),
        (of(BlockerCode::TrafficLost), "entry point", "would lose addresses"),
    ];
    let counted = counted
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, verb)| format!("{} {verb}", count(number, noun)));
    format!("{}.", general.chain(counted).join("; "))
}

/// What a verdict of safe rests on, if on anything.
pub fn accepted_losses(plan: &Plan) -> Option<String> {
    let workloads = plan.workloads.iter().filter(|it| it.accepted && it.outcome.blocks()).map(|it| match it.outcome {
        Outcome::Breaks => format!("that {} breaks", it.workload.path()),
        _ => format!("that {} may break", it.workload.path()),
    });
    let addresses = plan.traffic.iter().filter(|it| it.is_public() && plan.waiting_for_workers.is_empty());
    let addresses = addresses.map(|it| format!("that {} loses {}", it.object.path(), count_of_addresses(it)));
    Some(some_of(workloads.chain(addresses))).filter(|it| !it.is_empty())
}

fn count_of_addresses(loss: &Loss) -> String {
    match loss.lost_addresses.len() {
        1 => "an address".to_owned(),
        several => format!("{several} addresses"),
    }
}

fn section(page: &mut Page, plan: &Plan, outcome: Outcome, tone: Tone, title: &str) {
    let mut members: Vec<_> = plan.workloads.iter().filter(|it| it.outcome == outcome).collect();
    members.sort_by_key(|it| (it.when, !it.is_dns));
    for group in members.chunk_by(|a, b| a.when == b.when) {
        page.gap();
        page.tagged(
            tone,
            title,
            format!("{} (ready pods before -> after)", group[0].when.map(|it| it.to_string()).unwrap_or_default()),
        );
        page.table("  ", &group.iter().take(page.most_rows()).flat_map(|it| rows(it)).collect_vec());
        and_more(page, group.len());
    }
}

/// The reasons, the losses and the fix of one workload.
pub fn remarks(outlook: &Outlook) -> Vec<String> {
    let mut lines = outlook.reasons.clone();
    if !outlook.loses_empty_dirs.is_empty() {
        lines.push(format!("loses emptyDir {}", outlook.loses_empty_dirs.iter().format(", ")));
    }
    lines.extend(outlook.move_data.iter().map(|how| format!("best: {how}")));
    if let Some(fix) = outlook.advised_fix() {
        let restarts = if fix.restarts { " (restarts its pods)" } else { "" };
        let word = match (outlook.fixed, &outlook.move_data) {
            (true, _) => "fixed",
            (false, Some(_)) => "or fix",
            (false, None) => "fix",
        };
        lines.push(format!("{word}: {}{restarts}", fix.description));
    }
    lines.extend(outlook.accepted.then(|| "accepted".to_owned()));
    lines
}

fn rows(outlook: &Outlook) -> Vec<Vec<String>> {
    let has_pods = outlook.ready_before + outlook.ready_after_plan > 0;
    let counts =
        if has_pods { format!("{} -> {}", outlook.ready_before, outlook.ready_after_plan) } else { "-".to_owned() };
    headed([outlook.workload.path(), counts], remarks(outlook))
}

fn stays(page: &mut Page, plan: &Plan) {
    let staying = plan.workloads.iter().filter(|it| it.outcome == Outcome::Stays);
    let groups =
        staying.into_group_map_by(|it| it.reasons.join("; ")).into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
    if !groups.is_empty() {
        page.gap();
        page.styled(Tone::Strong, "STAYS");
    }
    for (reason, members) in groups.iter().take(page.most_rows()) {
        page.list("  ", "", &members.iter().map(|it| it.workload.path()).collect_vec());
        page.paragraph("      ", reason);
    }
    and_more(page, groups.len());
}

/// Why this taint, beside the usual others.
fn alternatives(page: &mut Page, plan: &Plan) {
    if plan.alternatives.is_empty() {
        return;
    }
    page.gap();
    page.tagged_paragraph(Tone::Strong, "WHY THIS TAINT: ", &plan.taint_reason);
    if !crate::account::plan::taints_differ(plan) {
        return;
    }
    let header = ["", "moves", "shrinks", "unknown", "breaks"].map(str::to_owned).to_vec();
    let rows = plan.alternatives.iter().map(|it| {
        let counts = [it.moves, it.shrinks, it.unknown, it.breaks.len()].map(|number| number.to_string());
        std::iter::once(it.taint.clone()).chain(counts).collect()
    });
    page.table("  ", &std::iter::once(header).chain(rows).collect_vec());
    let chosen = plan.alternatives.iter().find(|it| Some(&it.taint) == plan.taint.as_ref());
    let broken_anyway: HashSet<_> = chosen.iter().flat_map(|it| &it.breaks).collect();
    for other in &plan.alternatives {
        let names = some_of(other.breaks.iter().filter(|it| !broken_anyway.contains(it)).map(|it| it.path()));
        if !names.is_empty() {
            page.paragraph("  ", format!("{} would also break {names}", other.taint));
        }
    }
}

/// Where each offered fix belongs, and the command that makes it now.
fn patches(page: &mut Page, plan: &Plan) {
    let fixes: Vec<_> = plan.workloads.iter().filter_map(|it| Some((&it.workload, it.advised_fix()?))).collect();
    if !fixes.is_empty() {
        page.gap();
        page.tagged(Tone::Strong, "PATCHES", "last only in their owner's files, which `export --fix WORKLOAD` writes");
    }
    for (workload, fix) in fixes.iter().take(page.most_rows()) {
        if let Some(Lasting { file, place }) = &fix.lasting {
            page.paragraph("  ", format!("{}: {place} ({file})", workload.path()));
        }
        page.line(format!("  {}", fix.command));
        fix.warning.iter().for_each(|warning| page.paragraph("      ", warning));
    }
    and_more(page, fixes.len());
}

/// The steps, with every restart and loss that they bring.
pub fn steps(page: &mut Page, plan: &Plan) {
    if !plan.has_nothing_to_do() {
        page.gap();
        page.styled(Tone::Strong, "STEPS");
    }
    for (step, number) in steps_in_words(plan).zip(1..) {
        page.paragraph(&format!("{number:>3}. "), step);
    }
    if !plan.left.is_empty() {
        page.gap();
        page.tagged(Tone::Strong, "NOT MOVED NOW:", "these keep their pods until they are next replaced");
        page.table("  ", &plan.left.iter().map(|left| vec![left.workload.path(), left.reason.clone()]).collect_vec());
    }
}

pub fn steps_in_words(plan: &Plan) -> impl Iterator<Item = String> {
    let is_alike = |a: &Step, b: &Step| match (a, b) {
        (Step::Taint { replaces: a, .. }, Step::Taint { replaces: b, .. }) => a == b,
        _ => false,
    };
    let waits = |first| plan.unfinished.iter().filter(move |it| it.comes_first == first).map(describe_wait);
    let (changes, moves) = plan.changes_and_moves();
    waits(true).chain(changes.chunk_by(is_alike).map(describe)).chain(waits(false)).chain(moves.chunks(1).map(describe))
}

pub fn describe_wait(Unfinished { workload, holdup, skip, .. }: &Unfinished) -> String {
    let wait = format!("wait for {workload}, which an earlier run changed");
    match holdup {
        Some(holdup) => {
            format!("{wait}: {holdup}. If that lasts, the run stops here; --skip {skip} goes on without it")
        }
        None => wait,
    }
}

/// `group` is one step, or the same taint for several nodes.
fn describe(group: &[Step]) -> String {
    let instead_of = |old: Option<String>| old.map(|old| format!(", in place of {old}")).unwrap_or_default();
    let costs = |action: &Move| {
        let gap = action.has_gap.then(|| "; it has no ready pod for a while".to_owned());
        let lost = Some(action.loses_empty_dirs.join(", "))
            .filter(|it| !it.is_empty())
            .map(|it| format!("; loses emptyDir {it}"));
        gap.into_iter().chain(lost).join("")
    };
    match &group[0] {
        Step::Patch { workload, fix } => {
            let restarts = match (fix.restarts, fix.has_gap) {
                (true, true) => ". This restarts its pods, and none is ready for a while",
                (true, false) => ". This restarts its pods",
                (false, _) => "",
            };
            let warning = fix.warning.as_ref().map(|warning| format!(". {warning}")).unwrap_or_default();
            format!("patch {workload}: {}{restarts}{warning}", fix.description)
        }
        Step::Commit { workload, fix } => format!("{}. apply changes nothing until then", fix.to_commit(workload)),
        Step::Taint { taint, replaces, .. } => {
            let nodes =
                group.iter().filter_map(|step| if let Step::Taint { node, .. } = step { Some(node) } else { None });
            format!("taint {} with {taint}{}", nodes.format(", "), instead_of(replaces.clone()))
        }
        Step::Label { node, key, value, replaces } => {
            format!("label {node} with {key}={value}{}", instead_of(replaces.as_ref().map(|old| format!("{old:?}"))))
        }
        Step::Restart(action) => {
            format!("restart {}, which annotates its pod template{}", action.workload, costs(action))
        }
        Step::Evict(action) => {
            format!("evict {} of {}, one at a time{}", some_of(&action.pods), action.workload, costs(action))
        }
    }
}

/// What to run next: the command `verb`, with the `flags` of this run.
pub fn next(page: &mut Page, plan: &Plan, verb: &str, flags: &[String]) {
    let (sentence, command) = next_in_words(plan, verb, flags);
    page.gap();
    page.paragraph("", sentence);
    command.iter().for_each(|command| page.line(format!("  {command}")));
}

/// A sentence, and the command to which it leads.
pub fn next_in_words(plan: &Plan, verb: &str, flags: &[String]) -> (String, Option<String>) {
    if let Some(advice) = &plan.more_workers {
        let sentence = format!("Nothing was changed. {} This shows the plan with them:", workers::in_words(advice));
        return (sentence, Some(workers::command("plan", flags.iter().chain(&advice.flags))));
    }
    let fixes = plan.safe_with.as_deref().map(fixes_among).unwrap_or_default();
    let command = Some(workers::command(verb, flags.iter().chain(&fixes)));
    let left = what_is_left(plan, flags).map(|words| format!(" Next, {words}")).unwrap_or_default();
    let (sentence, command) = match &plan.safe_with {
        Some(all) if fixes.len() > 2 * MOST_FIXES_IN_A_COMMAND && *all == fixes => {
            (" safeWith, in -o json, has the fixes that make it safe.".to_owned(), None)
        }
        Some(all) if *all == fixes => (" This would be safe:".to_owned(), command),
        Some(_) if !fixes.is_empty() => (format!("{left} This makes the fixes that there are:"), command),
        None if plan.safe && plan.has_nothing_to_do() => {
            return ("Nothing to do: the control plane already has all this.".to_owned(), None);
        }
        None if plan.steps.iter().any(|step| matches!(step, Step::Commit { .. })) => {
            (" Commit what the steps name, and then run quarterdeck apply with the same choices.".to_owned(), None)
        }
        None if plan.safe && verb == "apply" => (" To do it:".to_owned(), command),
        _ => (left, None),
    };
    (format!("Nothing was changed.{sentence}"), command)
}

/// The next step, where no command of ours is. Whether to accept a loss is for the operator alone to say.
pub fn what_is_left(plan: &Plan, flags: &[String]) -> Option<String> {
    let is_a_what_if = flags.iter().any(|flag| flag == "--add-node" || flag == "--with");
    let without_a_fix = plan.safe_with.iter().flat_map(|it| it.chunks(2)).filter(|pair| pair[0] == "--accept");
    Some(match some_of(without_a_fix.map(|pair| &pair[1])) {
        names if !names.is_empty() => format!("change or move {names} yourself: no patch is known to help."),
        _ if !plan.safe || plan.has_nothing_to_do() => return None,
        _ if is_a_what_if => "once the cluster really is so, plan again without the what-if.".to_owned(),
        _ => "run quarterdeck apply with the same choices on the live cluster.".to_owned(),
    })
}
