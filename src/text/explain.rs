use advise::explain::{Explanation, NodeAnswer, PodAnswer};
use advise::words::{count, some_of};
use itertools::Itertools;

use super::rows::and_more;
use super::{Page, Tone};

pub fn explanation(page: &mut Page, explanation: &Explanation) {
    for cause in &explanation.unknown {
        page.tagged_paragraph(Tone::Warning, "UNKNOWN: ", format!("cannot tell which pods are waiting, as {cause}."));
    }
    if explanation.pods.is_empty() && explanation.unknown.is_empty() {
        page.paragraph("", "No pod is waiting for a node.");
    }
    // Replicas have the same answer, and are shown once.
    let objections = |node: &NodeAnswer| node.reasons.iter().map(|reason| reason.in_general.clone()).collect_vec();
    let is_alike = |a: &PodAnswer, b: &PodAnswer| {
        (&a.kind, &a.namespace, &a.unknown, &a.notes) == (&b.kind, &b.namespace, &b.unknown, &b.notes)
            && (&a.refusals, &a.replica_failure) == (&b.refusals, &b.replica_failure)
            && a.nodes.iter().map(objections).eq(b.nodes.iter().map(objections))
    };
    let groups = explanation.pods.chunk_by(is_alike).chain(explanation.daemon_sets.chunks(1)).collect_vec();
    groups.iter().take(page.most_rows()).for_each(|group| pods(page, group));
    and_more(page, groups.len());
    page.gap();
}

fn pods(page: &mut Page, group: &[PodAnswer]) {
    let pod = &group[0];
    let fitting = pod.nodes.iter().filter(|node| node.fits == Some(true)).count();
    let is_template = pod.kind != "Pod";
    let (tone, verdict) = match pod.fits {
        _ if is_template && pod.is_refused() => (Tone::Bad, "REFUSED: ".to_owned()),
        Some(true) => (Tone::Good, format!("FITS {fitting} of {}: ", count(pod.nodes.len(), "node"))),
        Some(false) => (Tone::Bad, "FITS NOWHERE: ".to_owned()),
        None => (Tone::Warning, "UNKNOWN: ".to_owned()),
    };
    let subject = if is_template { format!("the template of {} ", pod.kind) } else { String::new() };
    page.gap();
    page.tagged_paragraph(
        tone,
        &verdict,
        format!("{subject}{}", some_of(group.iter().map(|it| format!("{}/{}", it.namespace, it.name)))),
    );

    if !is_template {
        nodes(page, pod);
        refusals(page, pod, "Its replacement");
    } else {
        refusals(page, pod, "It");
        if pod.is_refused() && fitting > 0 {
            page.paragraph("  ", format!("Once created, it fits {fitting} of {}.", count(pod.nodes.len(), "node")));
        } else {
            nodes(page, pod);
        }
    }
    pod.unknown.iter().for_each(|why| page.paragraph("  Cannot tell: ", why));
    pod.notes.iter().for_each(|note| page.paragraph("  ", note));
    if let Some(remedy) = &pod.smallest_change {
        page.paragraph(
            "  Smallest change: ",
            format!("{}. It then fits on {}.", remedy.changes.join(", and "), remedy.node),
        );
    }
}

fn refusals(page: &mut Page, pod: &PodAnswer, subject: &str) {
    for refusal in &pod.refusals {
        let verb = if refusal.certain { "would" } else { "may" };
        page.paragraph("  ", format!("{subject} {verb} be refused by {}:", refusal.by));
        page.paragraph("      ", &refusal.message);
        if let Some(remedy) = &refusal.remedy {
            page.paragraph("      To fix: ", remedy);
        }
    }
    if let Some(recorded) = &pod.replica_failure
        && pod.refusals.iter().all(|refusal| refusal.message != **recorded)
    {
        page.paragraph("  Its controller's ReplicaFailure: ", recorded);
    }
}

fn nodes(page: &mut Page, pod: &PodAnswer) {
    let by_reasons =
        pod.nodes.iter().into_group_map_by(|node| node.reasons.iter().map(|it| &it.in_general).unique().collect_vec());
    let by_reasons =
        by_reasons.into_iter().sorted_by_key(|(reasons, nodes)| (reasons.len(), &nodes[0].name)).collect_vec();
    for (reasons, nodes) in by_reasons.iter().take(page.most_rows()) {
        page.paragraph("  ", some_of(nodes.iter().map(|node| &node.name)));
        match &nodes[..] {
            _ if reasons.is_empty() => page.paragraph("      ", "nothing that is modelled stands in the way"),
            [only] => only.reasons.iter().for_each(|reason| page.paragraph("      ", &reason.message)),
            _ => reasons.iter().for_each(|reason| page.paragraph("      ", reason)),
        }
    }
    and_more(page, by_reasons.len());
}
