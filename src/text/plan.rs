use std::collections::HashSet;

use advise::plan::{Blocker, BlockerCode, Lasting, Move, Outcome, Outlook, Plan, Step, Unfinished};
use advise::words::{count, some_of};
use itertools::Itertools;

use super::rows::{MOST_ROWS, and_more, headed};
use super::{Page, Tone, traffic, workers};

/// The verdict and what becomes of each workload.
pub fn outlook(page: &mut Page, plan: &Plan) {
    let Some(taint) = &plan.taint else {
        return plan
            .blockers
            .iter()
            .for_each(|blocker| page.paragraph("", format!("Nothing to plan: {}.", blocker.message)));
    };
    page.tagged_paragraph(Tone::Strong, "Taint ", format!("{} with {taint}", some_of(&plan.nodes)));
    let (tone, word) = if plan.safe { (Tone::Good, "SAFE: ") } else { (Tone::Bad, "NOT SAFE: ") };
    page.tagged_paragraph(tone, word, verdict(plan));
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
        let has_losses =
            plan.workloads.iter().any(|it| it.outcome.blocks()) || plan.traffic.iter().any(|it| it.is_public());
        let text = if has_losses {
            "nothing breaks but what is accepted or waived."
        } else {
            "nothing breaks, now or at the next restart, run or rollout."
        };
        return text.to_owned();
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
        page.table("  ", &group.iter().take(MOST_ROWS).flat_map(|it| rows(it)).collect_vec());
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
    for (reason, members) in groups.iter().take(MOST_ROWS) {
        let names = members.iter().take(MOST_ROWS).map(|it| it.workload.path()).join(", ");
        let more =
            members.len().checked_sub(MOST_ROWS + 1).map(|it| format!(" and {} more", it + 1)).unwrap_or_default();
        page.paragraph("  ", format!("{names}{more}"));
        page.paragraph("      ", reason);
    }
    and_more(page, groups.len());
}

/// Why this taint, beside the usual others.
pub fn alternatives(page: &mut Page, plan: &Plan) {
    if plan.alternatives.is_empty() {
        return;
    }
    page.gap();
    page.tagged_paragraph(Tone::Strong, "WHY THIS TAINT: ", &plan.taint_reason);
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
pub fn patches(page: &mut Page, plan: &Plan) {
    let fixes: Vec<_> = plan.workloads.iter().filter_map(|it| Some((&it.workload, it.advised_fix()?))).collect();
    if !fixes.is_empty() {
        page.gap();
        page.tagged(Tone::Strong, "PATCHES", "last only in their owner's files, which `export --fix WORKLOAD` writes");
    }
    for (workload, fix) in fixes.iter().take(MOST_ROWS) {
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
        page.styled(Tone::Strong, "NOT MOVED");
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

fn describe_wait(Unfinished { workload, holdup, skip, .. }: &Unfinished) -> String {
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
    let command = |more: &[String]| Some(workers::command(verb, flags.iter().chain(more)));
    let is_a_what_if = flags.iter().any(|flag| flag == "--add-node" || flag == "--with");
    let (sentence, command) = match &plan.safe_with {
        Some(more) if more.len() > 2 * MOST_ROWS => (" safeWith, in -o json, has the flags that make it safe.", None),
        Some(more) if more.iter().any(|word| word == "--accept") => {
            (" This would be safe (--accept repairs nothing: it agrees to the loss):", command(more))
        }
        Some(more) => (" This would be safe:", command(more)),
        None if plan.safe && plan.has_nothing_to_do() => {
            return ("Nothing to do: the control plane already has all this.".to_owned(), None);
        }
        None if plan.safe && is_a_what_if => (" Once the cluster really is so, plan again without the what-if.", None),
        None if plan.steps.iter().any(|step| matches!(step, Step::Commit { .. })) => {
            (" Commit what the steps name, and then run quarterdeck apply with the same choices.", None)
        }
        None if plan.safe && verb == "apply" => (" To do it:", command(&[])),
        None if plan.safe => (" To do it, run quarterdeck apply with the same choices on the live cluster.", None),
        None => ("", None),
    };
    (format!("Nothing was changed.{sentence}"), command)
}
