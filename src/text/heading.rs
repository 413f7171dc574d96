//! The lines that say which cluster an answer is about, and what the input lacked.

use advise::Survey;
use advise::words::{count, some_of};
use cluster::Kind;
use itertools::Itertools;

use super::{Page, Tone};
use crate::account::gaps_in_the_input;

/// Before a question to the operator, and before files: which cluster this is comes first.
pub fn heading(page: &mut Page, survey: &Survey, source: &str) {
    identity(page, survey, source);
    premises(page, survey);
    page.gap();
}

pub fn premises(page: &mut Page, survey: &Survey) {
    for premise in premises_in_words(survey) {
        page.styled(Tone::Warning, premise);
    }
    page.gap();
}

pub fn premises_in_words(survey: &Survey) -> Vec<String> {
    let supposed = &survey.cluster.coverage.supposed;
    let what_if = (!supposed.is_empty()).then(|| format!("WHAT IF: {}.", supposed.iter().format("; ")));
    what_if.into_iter().chain(survey.version_warning().map(|warning| format!("Note: {warning}"))).collect()
}

pub fn source_in_full(page: &mut Page, survey: &Survey, source: &str) {
    identity(page, survey, source);
    gaps_in_the_input(survey, |_| true).iter().for_each(|gap| page.paragraph("", gap));
}

pub fn source_in_brief(page: &mut Page, survey: &Survey, source: &str, needs: &[Kind]) {
    let mut lines = source_in_words(survey, source, needs);
    let last = lines.pop().unwrap_or_default();
    lines.iter().for_each(|gap| page.paragraph("", gap));
    page.styled(Tone::Faint, format!("{last} Everything: -v"));
}

/// The gaps in the input that matter, and then the source.
pub fn source_in_words(survey: &Survey, source: &str, needs: &[Kind]) -> Vec<String> {
    let cluster = survey.cluster;
    let matters = |kind: Kind| {
        needs.contains(&kind)
            || cluster.coverage.refused.contains(&kind)
            || (kind.is_controller() && cluster.workloads.iter().any(|it| it.kind == kind.name()))
    };
    let (nodes, pods) = (count(cluster.nodes.len(), "node"), count(cluster.pods.len(), "pod"));
    let identity = format!("{}, {nodes}, {pods}, from {source}.", product(survey));
    gaps_in_the_input(survey, matters).into_iter().chain([identity]).collect()
}

fn product(survey: &Survey) -> String {
    let title = survey.distribution().title();
    let of = if title.ends_with("Kubernetes") { "" } else { ", Kubernetes" };
    format!("{title}{of} {}", survey.cluster.version())
}

fn identity(page: &mut Page, survey: &Survey, source: &str) {
    let (cluster, found) = (survey.cluster, &survey.control_plane);
    let names =
        if found.nodes.is_empty() { "none found".to_owned() } else { some_of(cluster.node_names(&found.nodes)) };
    let workers = cluster.nodes.len() - found.nodes.len();
    page.paragraph("", format!("{}, from {source}. Control plane: {names}. Workers: {workers}.", product(survey)));
    if !found.evidence.is_empty() {
        let signs = found.evidence.iter().map(|each| match each.nodes.len() == found.nodes.len() {
            true => each.sign.clone(),
            false => format!("{} (on {})", each.sign, some_of(&each.nodes)),
        });
        page.tagged_paragraph(Tone::Faint, "Found by: ", signs.format("; "));
    }
}
