use advise::undo::{RemainingTaint, Revert, Undo};
use advise::words::{count, shell_word, some_of};
use itertools::Itertools;
use live::apply::Ending;
use live::session::DryRun;
use live::undo::UndoReport;

use super::apply::{NOTHING_CHANGED, list, refusal, section, without_effect};
use super::{Page, Tone};

/// What the question is about.
pub fn proposal(page: &mut Page, source: &str, undo: &Undo) {
    let row = |revert: &Revert| {
        let restores = revert.restores.iter().map(|old| format!(", and restore {old}"));
        let restarts = revert.restarts.then(|| "; RESTARTS its pods".to_owned());
        let warning = revert.warning.iter().map(|warning| format!("; WARNING: {warning}"));
        let notes: String = restores.chain(restarts).chain(warning).collect();
        vec![revert.object.to_string(), format!("remove {}{notes}", revert.removes)]
    };
    let mut rows: Vec<_> = undo.reverts.iter().map(row).collect();
    rows.push(vec!["ConfigMap kube-system/quarterdeck".into(), "delete the journal, with its accepted losses".into()]);
    page.styled(Tone::Strong, format!("Undo, in {source}:"));
    page.table("  ", &rows);
    beyond_reach(page, undo);
    page.gap();
}

pub fn report(page: &mut Page, UndoReport { result, reasons, undo }: &UndoReport, dry_run: Option<DryRun>) {
    match result {
        Ending::Applied => {
            page.tagged(Tone::Good, "Undone:", format!("{} reverted.", count(undo.reverts.len(), "change")));
            let restarting = undo.reverts.iter().filter(|revert| revert.restarts).map(|revert| revert.object.path());
            list(page, Tone::Warning, "Restarting now: ", restarting);
            beyond_reach(page, undo);
        }
        Ending::Unchanged => {
            page.tagged(Tone::Good, "Nothing to undo:", "there is no journal. Nothing was changed.");
            remaining_taints(page, undo);
        }
        Ending::Refused | Ending::Stopped => {
            refusal(page, reasons);
            page.paragraph("", NOTHING_CHANGED);
        }
        Ending::DryRun | Ending::Declined => without_effect(page, dry_run),
    }
}

fn remaining_taints(page: &mut Page, undo: &Undo) {
    for RemainingTaint { taint, nodes } in &undo.remaining_taints {
        let text = format!("{taint} on {}. No journal says that apply set it there. To remove it:", some_of(nodes));
        page.tagged_paragraph(Tone::Warning, "Remains: ", text);
        let nodes = nodes.iter().map(|node| shell_word(node)).format(" ");
        page.line(format!("  kubectl taint nodes {nodes} {}", shell_word(&format!("{taint}-"))));
    }
}

fn beyond_reach(page: &mut Page, undo: &Undo) {
    remaining_taints(page, undo);
    let rows = undo.left_alone.iter().map(|it| vec![it.object.to_string(), format!("{}: {}", it.change, it.reason)]);
    section(page, "Left alone, as others have changed it since:", rows.collect());
    if undo.not_moved_back.is_empty() {
        page.paragraph("", "Pods do not move back.");
    } else {
        list(page, Tone::Warning, "Pods do not move back: ", undo.not_moved_back.iter().map(|it| it.path()));
        page.paragraph(
            "",
            "Any emptyDir contents are gone, and restarted Deployments keep their restartedAt annotation.",
        );
    }
}
