//! Whether a workload that got no warning loses a request while it moves.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Table, items, while_measuring};
use crate::lab::text;
use crate::real_nodes::cluster::{Cluster, kubectl};
use crate::real_nodes::guest::ANSWER;
use crate::real_nodes::node;
use crate::real_nodes::workloads::{self, PODS, Workload};

/// 20 requests a second to each workload, whether or not the last was answered.
const INTERVAL: Duration = Duration::from_millis(50);
const TIMEOUT: Duration = Duration::from_secs(3);
/// The node whose ports get the requests. No pod starts out there.
const ENTRANCE: &str = "cp-3";
/// It has a gap whatever is done, so it moves only if that is accepted.
const RECREATED: &str = "recreated";

struct Tally {
    sent: usize,
    failed: Vec<usize>,
}

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    let workloads = [
        Workload::new("single", 1),
        Workload::new("pair", 2),
        Workload::new("four", 4),
        Workload { pauses: false, ..Workload::new("no-pause", 2) },
        Workload { has_probe: false, ..Workload::new("no-probe", 2) },
        Workload { strategy: "Recreate", ..Workload::new(RECREATED, 1) },
    ];
    let ours = |arguments: &str| {
        let answer = cluster.quarterdeck(&format!("{arguments} --yes --accept default/{RECREATED}"))?;
        ensure!(answer["result"] == "applied", "quarterdeck {arguments} ended as {}", answer["result"]);
        Ok(answer)
    };
    let (applied, moved) = under_requests(cluster, &workloads, ["cp-1", "cp-2"], || ours("apply --move"))?;
    rows(table, "apply --move", &workloads, &applied["plan"]["warnings"], &moved, None);

    let drain = "drain worker-1 --ignore-daemonsets";
    let (_, by_kubectl) = under_requests(cluster, &workloads, node::WORKERS, || kubectl(drain))?;
    let (drained, by_us) = under_requests(cluster, &workloads, node::WORKERS, || ours("drain worker-1 --apply"))?;
    rows(table, "drain --apply", &workloads, &drained["plan"]["trafficWarnings"], &by_us, Some(&by_kubectl));
    kubectl("uncordon worker-1").map(drop)
}

/// Deploys afresh, and counts the requests that fail while `empty` takes every pod off the first node.
fn under_requests<T>(
    cluster: &Cluster,
    workloads: &[Workload],
    [first, second]: [&str; 2],
    empty: impl FnOnce() -> Result<T>,
) -> Result<(T, Tally)> {
    let ports = workloads::deploy(cluster, workloads, first, second)?;
    let addresses: Vec<_> = ports.into_iter().map(|port| SocketAddr::from((node::address(ENTRANCE), port))).collect();
    cluster.until("every pod to answer", |_| Ok((0..20).all(|_| addresses.iter().all(is_answered))))?;
    let work = || {
        let result = empty()?;
        cluster.settle()?;
        // A pod with no probe is ready before it listens.
        sleep(Duration::from_secs(5));
        let is_left = |pod: &Value| pod["spec"]["nodeName"] == first;
        ensure!(!cluster.api.list(PODS)?.iter().any(is_left), "a pod is still on {first}");
        Ok(result)
    };
    while_measuring(work, |goes_on| send(&addresses, goes_on))
}

fn send(addresses: &[SocketAddr], goes_on: &dyn Fn() -> bool) -> Tally {
    let failed: Vec<_> = addresses.iter().map(|_| AtomicUsize::new(0)).collect();
    let (start, mut sent) = (Instant::now(), 0);
    thread::scope(|scope| {
        while goes_on() {
            for (address, failed) in addresses.iter().zip(&failed) {
                scope.spawn(move || failed.fetch_add(usize::from(!is_answered(address)), Ordering::Relaxed));
            }
            sent += 1;
            sleep((INTERVAL * sent).saturating_sub(start.elapsed()));
        }
    });
    Tally { sent: sent as usize, failed: failed.into_iter().map(AtomicUsize::into_inner).collect() }
}

/// On a connection of its own, with no retry.
fn is_answered(address: &SocketAddr) -> bool {
    let ask = || {
        let mut stream = TcpStream::connect_timeout(address, TIMEOUT)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).map(|_| answer == ANSWER)
    };
    ask().unwrap_or(false)
}

fn rows(table: &mut Table, how: &str, workloads: &[Workload], warnings: &Value, ours: &Tally, kubectl: Option<&Tally>) {
    for (index, workload) in workloads.iter().enumerate() {
        let names_it = |warning: &&Value| items(&warning["objects"]).iter().any(|it| it["name"] == workload.name);
        let codes: Vec<_> = items(warnings).iter().filter(names_it).map(|it| text(&it["code"])).collect();
        let predicted =
            if codes.is_empty() { "none fails".to_owned() } else { format!("warned: {}", codes.join(", ")) };
        let beside = kubectl.map(|it| format!("; {} of {} under kubectl drain", it.failed[index], it.sent));
        let observed = format!("{} of {} failed{}", ours.failed[index], ours.sent, beside.unwrap_or_default());
        // Otherwise a warning for every workload would pass.
        let lacks_nothing = workload.has_probe && workload.pauses && workload.name != RECREATED;
        let holds = if lacks_nothing { codes.is_empty() && ours.failed[index] == 0 } else { !codes.is_empty() };
        table.row(&format!("{how}: {}", workload.name), predicted, observed, holds);
    }
}
