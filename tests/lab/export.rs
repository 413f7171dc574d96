//! Exports, given to the programs that they are for.

use std::process::{Command, Output};

use anyhow::Result;
use sketch::{Sketch, daemon_set, deployment};
use xtask::lab::{Lab, LabOptions, PATIENCE, wait_for};
use xtask::programs;

use crate::support::{Home, named, run_on};

fn kubeadm_validate(content: &str) -> Result<Output> {
    // With no version in the file, kubeadm may ask the internet for the newest.
    let api_version = content.lines().next().unwrap();
    let pinned =
        format!("{api_version}\nkind: ClusterConfiguration\nkubernetesVersion: v{}\n", programs::DEFAULT_VERSION);
    let home = Home::new();
    let path = home.write("kubeadm.yaml", format!("{content}---\n{pinned}"));
    Ok(Command::new(programs::kubeadm()?).args(["config", "validate", "--config"]).arg(path).env_clear().output()?)
}

#[test]
fn kubeadm_accepts_its_files_in_both_current_formats() -> Result<()> {
    for (version, name) in itertools::iproduct!(["v1.34.3", "v1.29.4"], ["kubeadm-init.yaml", "kubeadm-join.yaml"]) {
        let kubelet = serde_json::json!({"status": {"nodeInfo": {"kubeletVersion": version}}});
        let sketch = Sketch::with_nodes(3, 1).patched("Node", "", kubelet);
        let content =
            run_on(&sketch, &format!("export --for kubeadm --taint a=true:NoExecute --only {name}")).exits(0).stdout;
        let output = kubeadm_validate(&content)?;
        assert!(output.status.success(), "{content}\n{}", String::from_utf8_lossy(&output.stderr));
        assert!(!kubeadm_validate(&content.replace("taints:", "taint:"))?.status.success());
    }
    Ok(())
}

#[test]
fn the_exported_patches_cure_what_the_plan_predicts_and_may_run_twice() -> Result<()> {
    let nodes = ["cp-1", "worker-1"];
    let sketch = Sketch::with_nodes(1, 1)
        .with(daemon_set("kube-system/agent").on(&nodes).tolerates("edge:NoSchedule"))
        .with(deployment("kube-system/coredns").on(&nodes).spread(cluster::keys::HOSTNAME));
    let lab = Lab::start_with(LabOptions::default(), &sketch.objects())?;
    let home = Home::new();
    let run =
        |line| home.run(&format!("{line} --taint dedicated=cp:NoSchedule --kubeconfig {}", lab.kubeconfig().display()));
    let before = run("plan -o json").json();
    assert_eq!(
        ["agent", "coredns"].map(|name| named(&before["workloads"], name)["outcome"].clone()),
        ["shrinks", "breaks"]
    );

    let script = run("export --only patch-add-ons.sh").exits(0).stdout;
    let script = format!("kubectl() {{ \"$KUBECTL\" \"$@\"; }}\n{}", script.repeat(2));
    let mut bash = Command::new("/bin/bash");
    bash.args(["-c", &script]).env_clear().env("HOME", home.path()).env("KUBECONFIG", lab.kubeconfig());
    let output = bash.env("KUBECTL", programs::kubectl()?).output()?;
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));

    wait_for("the rollouts to make the plan safe", PATIENCE, || {
        let plan = run("plan -o json").json();
        Ok(plan["safe"] == true
            && plan["workloads"].as_array().unwrap().iter().all(|each| each["outcome"] != "shrinks"))
    })?;
    let agent = lab.get("/apis/apps/v1/namespaces/kube-system/daemonsets/agent")?;
    assert_eq!(agent["spec"]["template"]["spec"]["tolerations"].as_array().map(Vec::len), Some(2));
    Ok(())
}
