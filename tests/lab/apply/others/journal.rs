//! A journal that is damaged, or deleted.

use anyhow::Result;
use serde_json::{Value, json};
use sketch::deployment;

use super::{Stage, apply, on};
use crate::apply::bench::{Bench, JOURNAL, TAINT, text};

pub const STAGE: Stage = ("journal", |sketch| sketch.with(on("journal", 1, deployment("journal/web"))), run);

fn run(bench: &Bench) -> Result<()> {
    one_that_is_deleted_in_a_run_is_written_again(bench)?;
    bench.run(&apply("journal", "")).exits(0);
    one_that_is_damaged_is_refused_and_kept(bench)?;
    without_one_undo_names_the_taint(bench)
}

fn one_that_is_deleted_in_a_run_is_written_again(bench: &Bench) -> Result<()> {
    let ran = bench.run_meddling(&apply("journal", ""), "/deployments/", |api| api.delete(JOURNAL).map(drop))?;
    ran.exits(0).says("restored the journal");
    bench.run("undo --yes").exits(0).says("1 change reverted").says("Pods do not move back: journal/web");
    assert_eq!(bench.taints("journal")?, [""; 0]);
    Ok(())
}

fn one_that_is_damaged_is_refused_and_kept(bench: &Bench) -> Result<()> {
    let whole = text(&bench.get(JOURNAL)?["data"]["journal.json"]);
    let mut without_changes: Value = serde_json::from_str(&whole)?;
    without_changes.as_object_mut().unwrap().remove("changes");
    for (data, cause) in [
        (json!({"journal.json": whole.replace("\"changes\"", "\"chnages\"")}), "unknown key \"chnages\""),
        (json!({"journal.json": without_changes.to_string()}), "it has no key changes"),
        (Value::Null, "it has no data"),
    ] {
        bench.patch(JOURNAL, &json!({"data": data}))?;
        for line in ["undo --yes", &apply("journal", "--label tier=control")] {
            bench.run_without_writes(line)?.exits(2).says(cause).says("kubectl edit configmap quarterdeck");
        }
    }
    Ok(())
}

fn without_one_undo_names_the_taint(bench: &Bench) -> Result<()> {
    bench.delete(JOURNAL)?;
    let ran =
        bench.run_without_writes("undo --yes")?.exits(0).says("there is no journal").says(&format!("{TAINT} on "));
    let command = ran.stdout.lines().find(|line| line.contains("kubectl taint") && line.contains(TAINT)).unwrap();
    assert!(bench.command("kubectl")?.args(command.split_whitespace().skip(1)).output()?.status.success());
    assert_eq!(bench.taints("journal")?, [""; 0]);
    Ok(())
}
