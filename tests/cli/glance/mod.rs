//! What people read and type: the first screen, Markdown, names, and the gates for CI.

mod first_screen;
mod gates;
mod markdown;
mod names;
mod near_misses;

use sketch::{Sketch, budget, deployment, local_volume, stateful_set};

/// Thirty applications on the control plane, for which two workers are far too small.
fn crowded() -> Sketch {
    let application = |n| deployment(&format!("team-{}/app-{n}", n % 5)).on(&[&format!("cp-{}", n % 3 + 1)]);
    Sketch::with_nodes(3, 2).with((0..30).map(|n| application(n).requests("400m", "64Mi")).collect::<Vec<_>>())
}

/// Worker 1 has twenty single replicas, five databases on its disk, and a pod that its budget keeps.
fn busy_worker() -> Sketch {
    let single = |n| deployment(&format!("shop/service-{n}")).on(&["worker-1"]);
    let database = |n| stateful_set(&format!("data/db{n}")).on(&["worker-1"]).claim_template("data");
    Sketch::with_nodes(3, 3)
        .with((0..20).map(single).chain((0..5).map(database)).collect::<Vec<_>>())
        .with((0..5).map(|n| local_volume(&format!("data/data-db{n}-0"), "worker-1")).collect::<Vec<_>>())
        .with(budget("shop/service-0", 1))
}
