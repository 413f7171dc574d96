//! What the controller refuses to do, and how it bears a changing policy and other writers.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use cluster::keys;
use serde_json::{Value, json};
use sketch::{Sketch, deployment};
use xtask::lab::{Fault, FaultProxy, LabOptions, PATIENCE, wait_for};

use super::replica::Replica;
use super::{LEASE, gets_event, gets_taint, join, untaint};
use crate::apply::bench::{Bench, JOURNAL, TAINT, items, text, writes};

const LINE: &str = "controller --policy mount/policy.yaml";
const ACCEPT: &str = "accept: [{workload: shop/db, reason: It is spare.}]";

#[test]
fn the_controller_never_makes_things_worse() -> Result<()> {
    let pinned = deployment("shop/db").on(&["cp-1"]).selects(keys::HOSTNAME, "cp-1");
    let bench = &Bench::start(LabOptions::api_only(), &Sketch::with_nodes(1, 1).with(pinned))?;
    mount(bench, ACCEPT)?;
    symlink("..data/policy.yaml", bench.home.path().join("mount/policy.yaml"))?;
    an_audit_writes_only_events(bench)?;

    mount(bench, "kind: Policy")?;
    let is_cut_off = Arc::new(AtomicBool::new(false));
    let cut_off = is_cut_off.clone();
    let proxy = FaultProxy::start(bench, move |seen| {
        if cut_off.load(Ordering::SeqCst) && seen.path.contains("/leases") { Fault::Hang } else { Fault::Pass }
    })?;
    let replica = &Replica::start(bench, proxy.kubeconfig(), LINE)?;
    it_waits_until_the_policy_makes_the_plan_safe(bench, replica)?;
    a_bad_policy_leaves_the_last_good_one(bench, replica)?;
    heartbeats_cause_no_work(bench, replica)?;
    it_backs_off_from_a_fight(bench, replica)?;
    assert_eq!(writes(&proxy).iter().find(|write| write.contains("/shop/")), None);

    let rival = Replica::start(bench, bench.kubeconfig(), LINE)?;
    // The first goes on believing that it leads, until its Lease would have run out.
    is_cut_off.store(true, Ordering::SeqCst);
    wait_for("the Lease to change hands", PATIENCE, || {
        bench.request("DELETE", LEASE, None)?;
        Ok(rival.metric("leader")? == Some(1))
    })?;
    two_leaders_lose_nothing(bench)
}

/// Replaces the policy as a kubelet does with a mounted ConfigMap.
fn mount(bench: &Bench, policy: &str) -> Result<()> {
    let (folder, version) = (bench.home.path().join("mount"), format!("..{:x}", fastrand::u64(..)));
    bench.home.write(&format!("mount/{version}/policy.yaml"), policy);
    symlink(version, folder.join("..next"))?;
    Ok(fs::rename(folder.join("..next"), folder.join("..data"))?)
}

fn an_audit_writes_only_events(bench: &Bench) -> Result<()> {
    let proxy = FaultProxy::start(bench, |_| Fault::Pass)?;
    let audit = Replica::start(bench, proxy.kubeconfig(), &format!("{LINE} --audit"))?;
    audit.waits_because("AuditOnly")?;
    gets_event(bench, "cp-1", "AuditOnly", &format!("would set {TAINT}"))?;
    audit.reports("findings{code=\"control-plane-untainted\",severity=\"error\"}", 1)?;
    audit.stop()?;
    assert_eq!(writes(&proxy).iter().find(|write| !write.contains("/events")), None);
    Ok(())
}

fn it_waits_until_the_policy_makes_the_plan_safe(bench: &Bench, replica: &Replica) -> Result<()> {
    replica.waits_because("UnsafePlan")?;
    gets_event(bench, "cp-1", "UnsafePlan", "shop/db breaks")?;
    mount(bench, "fix: [{workload: shop/db, reason: It stays.}]")?;
    gets_event(bench, "cp-1", "FixNotInPlace", "shop/db")?;
    mount(bench, &format!("{ACCEPT}\ntaint: a:NoExecute"))?;
    gets_event(bench, "cp-1", "WouldEvict", "1 running pod")?;
    assert!(bench.taints("cp-1")?.is_empty() && !bench.exists(JOURNAL)?);

    mount(bench, &format!("{ACCEPT}\nlabels: {{{}: ''}}", keys::MASTER))?;
    gets_taint(bench, "cp-1", TAINT)?;
    gets_event(bench, "cp-1", "Labelled", keys::MASTER)?;

    bench.kubelets().add_node("poser", &[(keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane")])?;
    gets_taint(bench, "poser", TAINT)?;
    gets_event(bench, "poser", "LabelWithheld", keys::MASTER)?;
    assert_eq!(bench.node("poser")?["metadata"]["labels"][keys::MASTER], Value::Null);
    Ok(())
}

fn a_bad_policy_leaves_the_last_good_one(bench: &Bench, replica: &Replica) -> Result<()> {
    mount(bench, "kind: Policy\ntaint: nonsense")?;
    replica.reports("policy_valid", 0)?;
    gets_event(bench, "kube-system", "InvalidPolicy", "line 2")?;
    join(bench, "cp-2")?;
    gets_event(bench, "cp-2", "Labelled", keys::MASTER)?;
    mount(bench, "kind: Policy")?;
    replica.reports("policy_valid", 1)
}

/// Earlier changes may still be under assessment, so it takes one quiet round to pass.
fn heartbeats_cause_no_work(bench: &Bench, replica: &Replica) -> Result<()> {
    wait_for("a round of heartbeats with no assessment", PATIENCE, || {
        let before = replica.metric("assessments_total")?;
        for _ in 0..10 {
            let beat = json!({"metadata": {"annotations": {"example.com/beat": fastrand::u64(..).to_string()}}});
            bench.patch("/api/v1/nodes/worker-1", &beat)?;
            sleep(Duration::from_millis(300));
        }
        Ok(replica.metric("assessments_total")? == before)
    })
}

fn it_backs_off_from_a_fight(bench: &Bench, replica: &Replica) -> Result<()> {
    wait_for("the controller to back off", PATIENCE, || {
        untaint(bench, "cp-2")?;
        Ok(replica.metric("waiting{reason=\"BackingOff\"}")? == Some(1))
    })?;
    gets_event(bench, "cp-2", "BackingOff", "keeps removing")?;
    gets_taint(bench, "cp-2", TAINT).map(drop)
}

fn two_leaders_lose_nothing(bench: &Bench) -> Result<()> {
    let nodes = ["cp-3", "cp-4", "cp-5", "cp-6", "cp-7"];
    nodes.iter().try_for_each(|node| join(bench, node))?;
    for node in nodes {
        gets_taint(bench, node, TAINT)?;
        assert_eq!(bench.taints(node)?, [TAINT]);
    }
    let journal: Value = serde_json::from_str(&text(&bench.get(JOURNAL)?["data"]["journal.json"]))?;
    let entries = |node| items(&journal["changes"]).iter().filter(|change| change["object"]["name"] == node).count();
    assert_eq!(nodes.map(entries), [1; 5], "{journal:#}");
    assert_eq!(journal["accepted"], json!(["shop/db"]));
    Ok(())
}
