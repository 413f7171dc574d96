use advise::Survey;
use advise::apply::{Verification, lost_by_fixes};
use advise::plan::Plan;
use advise::words::{count, some_of};
use itertools::Itertools;
use live::apply::{Action, Done, Ending, Report};
use live::session::{DryRun, Progress};

use super::rows::and_more;
use super::{Page, Tone};
use crate::brief::{self, plan::Asked};

pub const NOTHING_CHANGED: &str = "Nothing was changed.";
pub const HOW_TO_GO_ON: &str = "Run the same command again to finish, or `quarterdeck undo` to take it back.";

/// What the question is about.
pub fn proposal(page: &mut Page, survey: &Survey, source: &str, plan: &Plan) {
    super::heading(page, survey, source);
    let taint = plan.taint.as_deref().unwrap_or_default();
    page.paragraph("", format!("Isolate {} with {taint}.", plan.nodes.iter().format(", ")));
    let accepted = plan.workloads.iter().filter(|outlook| outlook.accepted).map(|outlook| outlook.workload.path());
    list(page, Tone::Warning, "Losses accepted: ", accepted);
    plan.notes.iter().for_each(|note| page.paragraph("", note));
    super::plan::steps(page, plan);
    let rows = lost_by_fixes(survey.cluster, plan).map(|(workload, names)| vec![workload.path(), some_of(names)]);
    section(page, "A fix's restart also loses these emptyDir volumes:", rows.collect());
    super::workers::warnings(page, &plan.warnings);
    page.gap();
}

pub fn progress(page: &mut Page, progress: Progress, is_dry_run: bool) {
    let mut waiting = |text: String| page.styled(Tone::Faint, format!("{:<9} {text}", "waiting"));
    match progress {
        Progress::WaitingForServer { cause } => waiting(format!("for the API server to answer: {cause}")),
        Progress::WaitingForNode(node) => waiting(format!("for node {node} to register")),
        Progress::WaitingForTurn { holder } => waiting(format!("for another run to end: {holder}")),
        Progress::Resuming(workload) => waiting(format!("for {}, which an earlier run changed", workload.path())),
        Progress::Replacing { workload, state } => waiting(format!("{}: {state}", workload.path())),
        Progress::HeldUp(reason) => waiting(reason.to_owned()),
        Progress::JournalRestored => {
            page.tagged(Tone::Warning, "restored ", "the journal, which something deleted during this run");
        }
        Progress::Writing => {}
        Progress::Done(Done { object, action }) => {
            let (verb, details) = told(action);
            let note = if is_dry_run { " (server dry run)" } else { "" };
            let tone = if matches!(action, Action::Skipped { .. }) { Tone::Warning } else { Tone::Good };
            page.tagged(tone, &format!("{verb:<9}"), format!("{}: {details}{note}", object.path()));
        }
    }
}

fn told(action: &Action) -> (&'static str, String) {
    match action {
        Action::Tainted { taint } => ("tainted", taint.clone()),
        Action::Labelled { label } => ("labelled", label.clone()),
        Action::Patched { fix } => ("patched", fix.clone()),
        Action::Settled { ready, desired, note: None } => ("settled", format!("{ready}/{desired} ready")),
        Action::Settled { ready, desired, note: Some(note) } => ("settled", format!("{ready}/{desired} ready; {note}")),
        Action::Moved { from, to, .. } if to.is_empty() => ("moved", format!("off {}", some_of(from))),
        Action::Moved { ready, desired, from, to } => {
            ("moved", format!("{ready}/{desired} ready, {} -> {}", some_of(from), some_of(to)))
        }
        Action::Skipped { reason } => ("skipped", reason.clone()),
        Action::Cordoned => ("cordoned", "it takes no new pod".to_owned()),
        Action::Evicted { pod } => ("evicted", format!("pod {pod}")),
        Action::Reverted { change } => ("removed", change.clone()),
    }
}

/// How the command was run.
pub struct Invocation<'a> {
    pub source: &'a str,
    pub dry_run: Option<DryRun>,
    /// The flags to repeat in a suggested command; `None` for a saved plan, which takes no others.
    pub retry: Option<&'a [String]>,
}

pub fn report(page: &mut Page, survey: &Survey, report: &Report, Invocation { source, dry_run, retry }: Invocation) {
    let Report { result, reasons, plan, done, verification } = report;
    let (nodes, taint) = (some_of(&plan.nodes), plan.taint.as_deref().unwrap_or_default());
    match result {
        Ending::Applied => page.tagged_paragraph(Tone::Good, "Applied: ", format!("{}.", summary(done))),
        Ending::Unchanged => {
            let text = format!("{taint} is already on {nodes} ({source}). Nothing was changed.");
            page.tagged_paragraph(Tone::Good, "Nothing to do: ", text);
        }
        Ending::Refused => {
            super::heading(page, survey, source);
            if !plan.blockers.is_empty() {
                let asked = Asked { verb: "apply", flags: &[], export_flags: &[] };
                let brief = brief::plan::brief(survey.cluster, plan, &asked);
                super::brief::verdict(page, &brief);
                if page.is_verbose() {
                    super::plan::in_full(page, plan)
                } else {
                    super::brief::body(page, &brief)
                }
                page.gap();
            }
            refusal(page, reasons);
            match retry.filter(|_| plan.safe_with.is_some() || plan.more_workers.is_some()) {
                Some(flags) => super::plan::next(page, plan, "apply", flags),
                None => page.paragraph("", NOTHING_CHANGED),
            }
        }
        Ending::Stopped => {
            reasons.iter().for_each(|reason| page.tagged_paragraph(Tone::Bad, "Stopped: ", reason));
            match dry_run {
                Some(_) => page.paragraph("", "This was a dry run. Nothing was changed."),
                None => {
                    page.paragraph("", format!("Done in this run: {}.", summary(done)));
                    page.paragraph("", HOW_TO_GO_ON);
                }
            }
        }
        Ending::DryRun | Ending::Declined => without_effect(page, dry_run),
    }
    if let Some(verification) = verification {
        verified(page, verification);
    }
    if *result == Ending::Applied {
        page.paragraph(
            "",
            "A control-plane node that joins or rejoins is not tainted: run apply again, or the controller.",
        );
        page.paragraph("", "To reverse: quarterdeck undo (pods do not move back).");
    }
}

pub fn refusal(page: &mut Page, reasons: &[String]) {
    reasons.iter().take(page.most_rows()).for_each(|reason| page.tagged_paragraph(Tone::Bad, "Refused: ", reason));
    and_more(page, reasons.len());
}

/// The end of a dry run, or of a run to which the answer was no.
pub fn without_effect(page: &mut Page, dry_run: Option<DryRun>) {
    page.paragraph(
        "",
        match dry_run {
            Some(DryRun::Server) => "Dry run: the server accepted every write. Nothing was changed.",
            Some(DryRun::Client) => "Dry run: no write was sent. Nothing was changed.",
            None => "Declined. Nothing was changed.",
        },
    );
}

fn summary(done: &[Done]) -> String {
    let verbs = ["patched", "tainted", "labelled", "settled", "moved", "skipped"];
    let parts = verbs.into_iter().filter_map(|verb| {
        let is_told = |each: &&Done| told(&each.action).0 == verb;
        let objects = done.iter().filter(is_told).map(|each| each.object.path()).unique().collect_vec();
        (!objects.is_empty()).then(|| format!("{verb} {}", some_of(objects)))
    });
    Some(parts.format("; ").to_string()).filter(|text| !text.is_empty()).unwrap_or("nothing".to_owned())
}

fn verified(page: &mut Page, found: &Verification) {
    let pending = |is_new| found.pending.iter().filter(move |each| each.is_new == is_new).map(|each| each.pod.path());
    match (pending(true).count(), pending(false).count()) {
        (0, 0) => page.tagged(Tone::Good, "Verified from pods:", "nothing is Pending."),
        (0, _) => page.tagged(Tone::Good, "Verified from pods:", "nothing new is Pending."),
        _ => list(page, Tone::Bad, "Newly Pending (see `quarterdeck explain`): ", pending(true)),
    }
    list(page, Tone::Warning, "Pending before this run: ", pending(false));
    list(page, Tone::Warning, "Pending until a worker joins: ", found.waiting_for_workers.iter().map(|it| it.path()));

    let remaining = found.remaining.iter().map(|it| vec![it.workload.path(), count(it.pods, "pod"), it.reason.clone()]);
    section(page, "Still on the control plane:", remaining.collect());
    let later = found.later.iter().map(|each| vec![each.workload.path(), each.message.clone()]);
    section(page, "Still to come:", later.collect());
}

/// Nothing where there are no items.
pub fn list(page: &mut Page, tone: Tone, lead: &str, items: impl Iterator<Item = String>) {
    let items = some_of(items);
    if !items.is_empty() {
        page.tagged_paragraph(tone, lead, items);
    }
}

/// Nothing where there are no rows.
pub fn section(page: &mut Page, title: &str, rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        page.styled(Tone::Strong, title);
        page.table("  ", &rows[..rows.len().min(page.most_rows())]);
        and_more(page, rows.len());
    }
}
