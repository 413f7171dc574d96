use advise::capacity::{Amounts, Capacity, Goal, GoalName, Load, Obstacle, PoolLoad};
use advise::words::{amount, count};
use itertools::Itertools;

use super::rows::{and_more, headed};
use super::{Page, Tone, workers};

const BAR: usize = 10;

pub fn capacity(page: &mut Page, capacity: &Capacity) {
    let rows = capacity
        .goals
        .iter()
        .flat_map(|goal| headed([title(goal.goal).to_owned(), figure(goal)], remarks(capacity, goal)));
    page.table("  ", &rows.collect_vec());

    let lasting = not_cured(capacity);
    if !lasting.is_empty() {
        page.gap();
        page.tagged(Tone::Warning, "NO WORKER CURES", "these, which the counts leave out");
        page.table(
            "  ",
            &lasting.iter().take(page.most_rows()).map(|it| vec![it.workload.path(), it.reason.clone()]).collect_vec(),
        );
        and_more(page, lasting.len());
    }
    capacity.pools.iter().take(page.most_rows()).for_each(|it| pool(page, it));
    and_more(page, capacity.pools.len());
    page.gap();
    workers::warnings(page, &capacity.warnings);
    capacity.unknown.iter().for_each(|it| page.tagged_paragraph(Tone::Warning, "UNKNOWN: ", format!("{it}.")));
    let assumptions = if page.is_verbose() { &capacity.assumptions[..] } else { &[] };
    uncounted(capacity).iter().chain(assumptions).for_each(|it| page.paragraph("* ", it));
}

/// Whether the control plane can be closed as things are, and a sentence.
pub fn verdict(capacity: &Capacity) -> (bool, String) {
    let Some(isolate) = capacity.goals.first() else { return (false, String::new()) };
    let aim = if capacity.taint.is_some() { "close the control plane" } else { "give every pod a place" };
    let exception = match isolate.not_cured.len() {
        0 => String::new(),
        left => format!(", but for {} that no worker helps", count(left, "workload")),
    };
    match isolate.workers_needed {
        None => (false, "It cannot be told how many workers it takes.".to_owned()),
        Some(0) => (true, format!("There are workers enough to {aim}{exception}.")),
        Some(more) => (false, format!("It takes {} to {aim}{exception}.", count(more, "more worker"))),
    }
}

pub fn title(goal: GoalName) -> &'static str {
    match goal {
        GoalName::Isolate => "Isolate",
        GoalName::Node => "Also lose any node",
        GoalName::Zone => "Also lose any zone",
    }
}

pub fn figure(goal: &Goal) -> String {
    match goal.workers_needed {
        None => "-".to_owned(),
        Some(0) => "met".to_owned(),
        Some(more) => format!("+{more}"),
    }
}

pub fn remarks(capacity: &Capacity, goal: &Goal) -> Vec<String> {
    let mut lines = Vec::from_iter(goal.why_not.iter().chain(&goal.description).cloned());
    lines.extend(goal.spare.map(|it| format!("with {} to spare", size(&it))));
    if capacity.pools.len() > 1 && !goal.pools.is_empty() {
        lines.push(format!(
            "must grow: {}",
            goal.pools.iter().map(|(name, more)| format!("pool {name} by {more}")).format("; ")
        ));
    }
    let limit = goal.runs_out.as_deref().filter(|_| goal.workers_needed > Some(0)).map(|limit| match limit {
        "cpu" => "CPU runs out first".to_owned(),
        "pods" => "pod slots run out first".to_owned(),
        "attachLimit" => "the limit on attached volumes is reached first".to_owned(),
        "spread" => "a spread rule runs out of nodes first".to_owned(),
        "antiAffinity" => "an anti-affinity rule runs out of nodes first".to_owned(),
        "hostPort" => "a host port runs out of nodes first".to_owned(),
        "nodes" => "nodes that the pods may use run out first".to_owned(),
        resource => format!("{resource} runs out first"),
    });
    let example =
        goal.example.as_ref().map(|it| format!(", as for {} ({})", it.workload.path(), it.reason)).unwrap_or_default();
    lines.extend(limit.map(|limit| format!("{limit}{example}")));
    if goal.goal == GoalName::Isolate && goal.runs_out.as_deref() == Some("spread") {
        lines.push("plan may offer a fix that costs no worker, and --fix counts on it here".to_owned());
    }
    lines
}

/// Each workload once, with the reason from the first goal that has it.
pub fn not_cured(capacity: &Capacity) -> Vec<&Obstacle> {
    capacity.goals.iter().flat_map(|goal| &goal.not_cured).unique_by(|it| &it.workload).collect()
}

pub fn uncounted(capacity: &Capacity) -> Option<String> {
    let has_metrics = capacity.pools.iter().any(|it| it.today.used.is_some());
    (capacity.pods_without_requests > 0 && !has_metrics).then(|| {
        format!(
            "There are no metrics, so nothing is counted for {} with no CPU or memory request.",
            count(capacity.pods_without_requests, "pod")
        )
    })
}

pub fn size(it: &Amounts) -> String {
    let cpus = (it.cpu_millis / 10) as f64 / 100.0;
    format!("{cpus} CPU and {} of memory", amount("memory", it.memory_bytes))
}

/// A label, and the CPU, memory and pods that it stands for in percent of the room. `None` where there is no room.
pub fn shares(pool: &PoolLoad) -> Vec<(String, Option<[u64; 3]>)> {
    let percent = |load: &Load, part: &Amounts| {
        let whole = &load.allocatable;
        let pairs =
            [(part.cpu_millis, whole.cpu_millis), (part.memory_bytes, whole.memory_bytes), (part.pods, whole.pods)];
        (load.nodes > 0).then(|| pairs.map(|(part, whole)| (part as f64 * 100.0 / whole.max(1) as f64).round() as u64))
    };
    let grown = pool
        .with_workers
        .iter()
        .map(|load| (format!("with {} more", load.nodes.saturating_sub(pool.isolated.nodes)), load));
    let loads = [("today".to_owned(), &pool.today), ("isolated".to_owned(), &pool.isolated)].into_iter().chain(grown);
    let rows = |(label, load): (String, &Load)| {
        let used = load.used.iter().map(|used| (format!("{label}, in use"), percent(load, used))).collect_vec();
        [(label, percent(load, &load.requested))].into_iter().chain(used)
    };
    loads.flat_map(rows).collect()
}

fn pool(page: &mut Page, pool: &PoolLoad) {
    page.gap();
    page.tagged(
        Tone::Strong,
        "POOL",
        format!("{}: {}, with {}", pool.name, count(pool.today.nodes, "node"), size(&pool.today.allocatable)),
    );
    let bar = |percent: u64| {
        let filled = ((percent as usize).saturating_mul(BAR).saturating_add(50) / 100).min(BAR);
        format!(
            "[{}{}{} {percent:>3}%",
            "#".repeat(filled),
            ".".repeat(BAR - filled),
            if percent > 100 { '>' } else { ']' }
        )
    };
    let row = |(label, shares): (String, Option<[u64; 3]>)| {
        [label].into_iter().chain(shares.map_or_else(|| vec!["no node".to_owned()], |it| it.map(bar).into())).collect()
    };
    let header = ["requested", "CPU", "memory", "pod slots"].map(str::to_owned).to_vec();
    page.table("  ", &[header].into_iter().chain(shares(pool).into_iter().map(row)).collect_vec());
    pool.largest_pod
        .iter()
        .for_each(|it| page.paragraph("  ", format!("The largest pod that would still fit: {}.", size(it))));
}

/// `flags` are those of this run that `plan` takes too.
pub fn command_to_see_them(capacity: &Capacity, flags: &[String]) -> Option<String> {
    let goal = capacity.goals.iter().find(|it| !it.flags.is_empty())?;
    let (verb, more) = match goal.goal {
        GoalName::Isolate => ("plan", None),
        _ => ("outage", capacity.taint.as_ref().map(|_| "--isolated".to_owned())),
    };
    Some(workers::command(verb, flags.iter().chain(&more).chain(&goal.flags)))
}
