//! What `drain --apply` is about to do, and what it has done.

use advise::Survey;
use advise::drain::{DrainStep, MovePlan, Outcome};
use advise::words::{shell_word, some_of};
use itertools::Itertools;
use live::apply::{Action, Ending};
use live::drain::{Reached, Report};
use live::session::DryRun;

use super::scenario;
use crate::text::apply::{NOTHING_CHANGED, list, refusal, section, without_effect};
use crate::text::{Page, Tone, heading, traffic};

/// How the command was run.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub source: &'a str,
    pub dry_run: Option<DryRun>,
    /// Those that give kubectl the same cluster.
    pub kubectl_flags: &'a [String],
}

/// What the question is about.
pub fn proposal(page: &mut Page, survey: &Survey, source: &str, plan: &MovePlan) {
    heading(page, survey, source);
    page.paragraph("", format!("Drain {}.", plan.nodes.iter().format(", ")));
    plan.warnings.iter().for_each(|warning| page.tagged_paragraph(Tone::Warning, "Warning: ", warning));
    scenario::impacts(page, plan.workloads.iter().filter(|it| it.outcome != Outcome::Moves));
    traffic::losses(page, &plan.traffic);
    page.gap();
    scenario::losses(page, &plan.workloads);
    crate::text::workers::warnings(page, &plan.traffic_warnings);
    page.gap();
    page.styled(Tone::Strong, "STEPS");
    let cordon = (!plan.cordons.is_empty()).then(|| format!("cordon {}", plan.cordons.iter().format(", ")));
    let steps = cordon.into_iter().chain(plan.steps.iter().map(describe));
    for (step, number) in steps.pad_using(1, |_| "end the drain that an earlier run began".to_owned()).zip(1..) {
        page.paragraph(&format!("{number:>3}. "), step);
    }
    page.gap();
}

fn describe(step: &DrainStep) -> String {
    match step {
        DrainStep::Restart(moving) => {
            format!("restart {}: each new pod is ready before an old one stops", moving.workload)
        }
        DrainStep::Evict(it) if it.ready_after == 0 => format!("evict pod {} of {}", it.pod, it.workload),
        DrainStep::Evict(it) => {
            format!("evict pod {} of {}, and wait for {} ready", it.pod, it.workload, it.ready_after)
        }
    }
}

pub fn report(page: &mut Page, survey: &Survey, report: &Report, invocation: Invocation) {
    let Report { result, reasons, plan, reached, remaining_pods } = report;
    let (nodes, remaining) = (some_of(&plan.nodes), remaining_pods.iter().cloned());
    match result {
        Ending::Applied => {
            page.tagged_paragraph(Tone::Good, "Drained: ", format!("{nodes}."));
            list(page, Tone::Warning, "Arrived since, despite the cordon: ", remaining);
            whereabouts(page, reached, invocation.kubectl_flags);
        }
        Ending::Unchanged => {
            page.tagged_paragraph(
                Tone::Good,
                "Nothing to do: ",
                format!("no pod to evict on {nodes}. {NOTHING_CHANGED}"),
            );
            whereabouts(page, reached, invocation.kubectl_flags);
        }
        Ending::Refused => {
            heading(page, survey, invocation.source);
            refusal(page, reasons);
            let culprits =
                plan.objections.iter().filter_map(|it| plan.impact_on(&it.workload)).unique_by(|it| &it.workload);
            let cures =
                culprits.flat_map(|it| it.actions.iter().map(|action| vec![it.workload.path(), action.clone()]));
            section(page, "To do:", cures.collect());
            page.paragraph("", NOTHING_CHANGED);
            whereabouts(page, reached, invocation.kubectl_flags);
            if plan.goes_ahead_accepting.is_some() {
                page.paragraph("", "If a loss is what you intend, --accept WORKLOAD agrees to it.");
            }
        }
        Ending::Stopped => {
            reasons.iter().for_each(|reason| page.tagged_paragraph(Tone::Bad, "Stopped: ", reason));
            list(page, Tone::Warning, "Still there: ", remaining);
            stop(page, reached, invocation.kubectl_flags);
        }
        Ending::DryRun if reached.done.iter().any(|it| matches!(it.action, Action::Skipped { .. })) => {
            page.paragraph("", "Dry run: the server refuses some steps for now, and a real run would wait for them.");
            page.paragraph("", NOTHING_CHANGED);
        }
        Ending::DryRun | Ending::Declined => without_effect(page, invocation.dry_run),
    }
}

/// Where a run that has ended early leaves the cluster.
pub fn stop(page: &mut Page, reached: &Reached, kubectl_flags: &[String]) {
    if moved(reached).next().is_none() {
        page.paragraph("", "No move was completed in this run.");
    }
    whereabouts(page, reached, kubectl_flags);
    page.paragraph("", "Run the same command again to go on.");
}

fn moved(reached: &Reached) -> impl Iterator<Item = String> {
    let moves = reached.done.iter().filter(|it| matches!(it.action, Action::Moved { .. } | Action::Evicted { .. }));
    moves.map(|it| it.object.path()).unique()
}

fn whereabouts(page: &mut Page, reached: &Reached, kubectl_flags: &[String]) {
    if moved(reached).next().is_some() {
        page.paragraph("Moved in this run: ", format!("{}.", moved(reached).format(", ")));
    }
    if !reached.cordoned.is_empty() {
        let words = reached.cordoned.iter().map(|node| node.as_str()).chain(kubectl_flags.iter().map(String::as_str));
        page.paragraph("Cordoned: ", format!("{}.", reached.cordoned.iter().format(", ")));
        page.line(format!("To uncordon: kubectl uncordon {}", words.map(shell_word).format(" ")));
    }
}
