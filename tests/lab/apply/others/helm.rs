//! Helm 4 upgrades by server-side apply, and fails on a field that another manager owns.

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Part, cron_job};

use super::{Stage, apply};
use crate::apply::bench::{Bench, items, workload_path};
use crate::support::Ran;

pub const STAGE: Stage = ("helm", |sketch| sketch, helm_upgrades_after_a_fix_and_after_its_undo);

const CRON_JOB: &str = "cronjobs/helm/backup";

fn helm_upgrades_after_a_fix_and_after_its_undo(bench: &Bench) -> Result<()> {
    let fix = || bench.run(&apply("helm", "--fix helm/backup")).exits(0).says("patched helm/backup");
    release(bench, &[])?.exits(0);
    fix();
    assert_eq!(tolerations(bench)?, 2);
    release(bench, &["first:NoSchedule"])?.exits(0);
    bench.run("undo --yes").exits(0);

    fix();
    bench.run("undo --yes").exits(0).says("removed helm/backup");
    release(bench, &["first:NoSchedule", "second:NoSchedule"])?.exits(0);
    assert_eq!(tolerations(bench)?, 3);

    // This Helm does see conflicts.
    let pod_spec = json!({"tolerations": [{"key": "theirs", "operator": "Exists"}]});
    bench.patch(
        &workload_path(CRON_JOB),
        &json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": pod_spec}}}}}),
    )?;
    release(bench, &[])?.exits(1).says("conflict");
    Ok(())
}

/// Installs or upgrades a chart with a CronJob that can run only on the stage's node.
fn release(bench: &Bench, tolerated: &[&str]) -> Result<Ran> {
    let backup = cron_job("helm/backup").selects("stage", "helm").tolerates("own:NoSchedule");
    let mut object: Value = tolerated.iter().fold(backup, |job, taint| job.tolerates(taint)).objects().remove(0);
    object["metadata"] = json!({"name": "backup"});
    let chart = bench.home.path().join("chart");
    std::fs::create_dir_all(chart.join("templates"))?;
    std::fs::write(chart.join("Chart.yaml"), "apiVersion: v2\nname: backup\nversion: 1.0.0\n")?;
    std::fs::write(chart.join("templates/job.yaml"), format!("{object:#}"))?;
    Ok(bench
        .command("helm")?
        .args(["upgrade", "--install", "--namespace=helm", "--create-namespace", "backup"])
        .arg(chart)
        .output()?
        .into())
}

fn tolerations(bench: &Bench) -> Result<usize> {
    Ok(items(&bench.workload(CRON_JOB)?["spec"]["jobTemplate"]["spec"]["template"]["spec"]["tolerations"]).len())
}
