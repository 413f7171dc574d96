//! The lines that open and close every answer about a cluster.

use advise::Survey;
use advise::words::some_of;
use itertools::Itertools;

use super::{Page, Tone};

pub fn heading(page: &mut Page, survey: &Survey, source: &str) {
    let (cluster, found) = (survey.cluster, &survey.control_plane);
    let names =
        if found.nodes.is_empty() { "none found".to_owned() } else { some_of(cluster.node_names(&found.nodes)) };
    let (title, workers) = (survey.distribution().title(), cluster.nodes.len() - found.nodes.len());
    let of = if title.ends_with("Kubernetes") { "" } else { ", Kubernetes" };
    page.paragraph(
        "",
        format!("{title}{of} {}, from {source}. Control plane: {names}. Workers: {workers}.", cluster.version()),
    );
    if !found.evidence.is_empty() {
        let signs = found.evidence.iter().map(|each| match each.nodes.len() == found.nodes.len() {
            true => each.sign.clone(),
            false => format!("{} (on {})", each.sign, some_of(&each.nodes)),
        });
        page.tagged_paragraph(Tone::Faint, "Found by: ", signs.format("; "));
    }
    if let Some(warning) = survey.version_warning() {
        page.tagged_paragraph(Tone::Warning, "Note: ", warning);
    }
    if !cluster.coverage.supposed.is_empty() {
        page.tagged_paragraph(
            Tone::Warning,
            "WHAT IF: ",
            format!("{}.", cluster.coverage.supposed.iter().format("; ")),
        );
    }
    page.gap();
}

pub fn not_checked(page: &mut Page, survey: &Survey) {
    let refused = &survey.cluster.coverage.refused;
    let (refused, absent): (Vec<_>, Vec<_>) = survey.not_checked().into_iter().partition(|kind| refused.contains(kind));
    if !refused.is_empty() {
        page.tagged_paragraph(Tone::Warning, "Not checked, as the server refused them: ", refused.iter().format(", "));
    }
    let (optional, absent): (Vec<_>, Vec<_>) = absent.into_iter().partition(|kind| kind.is_optional());
    if !absent.is_empty() {
        page.paragraph("", format!("Not in the input, so taken as empty: {}.", absent.iter().format(", ")));
    }
    if !optional.is_empty() {
        page.paragraph("", format!("Not in the input, so not checked: {}.", optional.iter().format(", ")));
    }
}
