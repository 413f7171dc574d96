use advise::traffic::Loss;
use advise::words::some_of;
use itertools::Itertools;

use super::rows::and_more;
use super::{Page, Tone};

pub fn losses(page: &mut Page, losses: &[Loss]) {
    if losses.is_empty() {
        return;
    }
    let row = |loss: &Loss| vec![loss.object.to_string(), where_and_why(loss)];
    page.gap();
    page.styled(if losses.iter().any(Loss::is_public) { Tone::Bad } else { Tone::Warning }, "STOPS ANSWERING");
    page.table(
        "  ",
        &losses.iter().sorted_by_key(|loss| !loss.is_public()).take(page.most_rows()).map(row).collect_vec(),
    );
    and_more(page, losses.len());
}

pub fn where_and_why(loss: &Loss) -> String {
    let ports = if loss.ports.len() == 1 { "port" } else { "ports" };
    let end = if loss.comes_back { "until pods are replaced".to_owned() } else { loss.when.to_string() };
    let (numbers, addresses) = (loss.ports.iter().format(", "), some_of(&loss.lost_addresses));
    let end = match some_of(&loss.interrupted_addresses) {
        none if none.is_empty() => end,
        some => format!("{end} ({some} only until pods are replaced)"),
    };
    format!("{ports} {numbers} on {addresses}, {end}: {}", loss.reason)
}
