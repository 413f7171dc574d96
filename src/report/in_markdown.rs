//! The report as Markdown: the brief of each answer in turn.

use itertools::Itertools;

use crate::account::Answers;
use crate::brief::drain::Asked;
use crate::brief::{self, Brief};
use crate::{markdown, text};

pub fn markdown(answers: &Answers, plan: Brief) -> String {
    let (cluster, commands) = (answers.today.cluster, &answers.commands);
    let (plain, isolated) = (commands.flags_of("outage"), commands.flags_of("outage --isolated"));
    let isolated = [vec!["--isolated".to_owned()], isolated].concat();
    let outages = |outage, flags: &[String]| brief::outage::brief(cluster, outage, true, flags);
    let drains = |drain| {
        brief::drain::brief(
            cluster,
            drain,
            &Asked { is_sweep: true, flags: &plain, cluster_flags: &plain, apply_flags: &[] },
        )
    };
    let sections = [
        ("Isolating the control plane", Some(plan)),
        ("Capacity", Some(brief::capacity::brief(cluster, &answers.capacity, &commands.flags_of("capacity")))),
        ("The manifests", answers.fit.as_ref().map(brief::fit::brief)),
        ("Findings today", Some(brief::check::brief(&answers.check, &commands.flags_of("check"), false))),
        ("Outages today", Some(outages(&answers.outages_today, &plain))),
        ("Outages after isolation", answers.outages_isolated.as_ref().map(|it| outages(it, &isolated))),
        ("Drains today", Some(drains(&answers.drains))),
        ("An upgrade today", answers.upgrade.as_ref().map(drains)),
    ];
    let premise = answers.sweeps().iter().find_map(|sweep| sweep.premise());
    let source =
        [text::premises_in_words(answers.today), text::source_in_words(answers.today, answers.source, &[])].concat();
    let section = |(index, (title, brief)): (usize, (&str, Option<Brief>))| {
        let notes = match title {
            _ if index == 0 => &source[..],
            "Outages after isolation" => premise.as_slice(),
            _ => &[],
        };
        Some(format!("## {title}\n\n{}", markdown::section(&brief?, notes, "")))
    };
    sections.into_iter().enumerate().filter_map(section).join("\n")
}
