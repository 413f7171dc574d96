//! The HTML report: one page with no script, which needs nothing beside it.
//!
//! Each module picks what its section shows, and `templates/` lays that out. askama escapes every value.

mod changes;
mod drains;
mod map;
mod matrix;
mod parts;
mod verdict;

use advise::drain::Drain;
use advise::outage::Outage;
use advise::plan::Plan;
use advise::{Survey, check, quorum, words};
use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::Cluster;
use sha2::{Digest, Sha256};

use self::changes::Changes;
use self::map::{Map, Mark};
use self::matrix::Matrix;
use self::parts::{Few, Tone};
use self::verdict::Tile;
use crate::{invocation, text};

pub struct Answers<'a> {
    pub source: &'a str,
    pub today: &'a Survey<'a>,
    pub plan: Plan,
    /// A sentence, and the command to which it leads.
    pub next: (String, Option<String>),
    /// `None` where no taint is advised.
    pub isolated: Option<&'a Cluster>,
    pub capacity: advise::capacity::Capacity,
    pub fit: Option<advise::fit::Fit>,
    pub check: check::Report,
    pub outages_today: Outage,
    pub outages_isolated: Option<Outage>,
    pub drains: Drain,
    /// `None` for a cluster so large that it would hold the page up.
    pub upgrade: Option<Drain>,
    pub quorum: quorum::Report,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Report<'a> {
    answers: &'a Answers<'a>,
    plan: &'a Plan,
    style: &'a str,
    /// The Content-Security-Policy allows this style sheet and nothing else.
    style_hash: String,
    tiles: [Tile; 4],
    maps: Vec<Map>,
    changes: Changes<'a>,
    matrices: Vec<Matrix<'a>>,
    drains: Few<drains::Row<'a>>,
    upgrade: Option<(Tone, String)>,
    voters_with_no_zone: Vec<&'a quorum::Member>,
}

pub fn render(answers: &Answers) -> Result<String> {
    // A browser hashes the text with its line ends made plain, whatever git checked out.
    let style = &include_str!("templates/style.css").replace('\r', "");
    let isolated = answers.outages_isolated.iter().map(|outage| Matrix::new("After isolation", outage));
    let voters = answers.quorum.groups.iter().take(1).flat_map(|group| &group.members);
    let report = Report {
        answers,
        plan: &answers.plan,
        style,
        style_hash: BASE64_STANDARD.encode(Sha256::digest(style)),
        tiles: verdict::tiles(answers),
        maps: map::before_and_after(answers.today, answers.isolated, &answers.plan),
        changes: Changes::new(&answers.plan),
        matrices: [Matrix::new("Today", &answers.outages_today)].into_iter().chain(isolated).collect(),
        drains: drains::rows(&answers.drains),
        upgrade: answers.upgrade.as_ref().and_then(drains::upgrade),
        voters_with_no_zone: voters.filter(|voter| voter.zone.is_none()).collect(),
    };
    // Characters that hide or reverse text are spelled out, as on a terminal.
    Ok(report.render()?.lines().map(|line| text::spelled_out(line.to_owned()) + "\n").collect())
}
