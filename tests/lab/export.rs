//! Exports, given to the programs that they are for.

use std::process::{Command, Output};

use anyhow::Result;
use serde_json::json;
use sketch::{Sketch, daemon_set, deployment, pod};
use xtask::lab::{Lab, LabOptions, PATIENCE, wait_for};
use xtask::programs;

use crate::support::{Home, Ran, named, run_on};

fn kubeadm_validate(content: &str) -> Result<Output> {
    // With no version in the file, kubeadm may ask the internet for the newest.
    let api_version = content.lines().find(|line| line.starts_with("apiVersion:")).unwrap();
    let pinned =
        format!("{api_version}\nkind: ClusterConfiguration\nkubernetesVersion: v{}\n", programs::DEFAULT_VERSION);
    let home = Home::new();
    let path = home.write("kubeadm.yaml", format!("{content}---\n{pinned}"));
    Ok(Command::new(programs::kubeadm()?).args(["config", "validate", "--config"]).arg(path).env_clear().output()?)
}

#[test]
fn kubeadm_accepts_its_files_in_both_current_formats() -> Result<()> {
    for (version, name) in itertools::iproduct!(["v1.34.3", "v1.29.4"], ["kubeadm-init.yaml", "kubeadm-join.yaml"]) {
        let kubelet = json!({"status": {"nodeInfo": {"kubeletVersion": version}}});
        let sketch = Sketch::with_nodes(3, 1).patched("Node", "", kubelet);
        let content =
            run_on(&sketch, &format!("export --for kubeadm --taint a=true:NoExecute --only {name}")).exits(0).stdout;
        let output = kubeadm_validate(&content)?;
        assert!(output.status.success(), "{content}\n{}", String::from_utf8_lossy(&output.stderr));
        assert!(!kubeadm_validate(&content.replace("taints:", "taint:"))?.status.success());
    }
    Ok(())
}

/// With the lab's kubectl and Helm.
fn bash(lab: &Lab, home: &Home, script: &str) -> Result<Ran> {
    let folders = [programs::kubectl()?, programs::helm()?].map(|program| program.with_file_name(""));
    let path = std::env::join_paths(folders.into_iter().chain(["/usr/bin".into(), "/bin".into()]))?;
    let mut bash = Command::new("/bin/bash");
    bash.args(["-ec", script]).current_dir(home.path()).env_clear().env("HOME", home.path()).env("PATH", path);
    Ok(bash.env("KUBECONFIG", lab.kubeconfig()).output()?.into())
}

fn quarterdeck(lab: &Lab, home: &Home, line: &str) -> Ran {
    home.run(&format!("{line} --kubeconfig {}", lab.kubeconfig().display())).exits(0)
}

/// A DaemonSet `kube-system/agent`, whose one toleration has the key of the value `key`.
fn write_chart(home: &Home) {
    let labels = json!({"app": "agent"});
    let spec = json!({
        "containers": [{"name": "agent", "image": "agent"}],
        "tolerations": [{"key": "{{ .Values.key }}", "operator": "Exists"}],
    });
    let agent = json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    });
    home.write("chart/Chart.yaml", "apiVersion: v2\nname: agent\nversion: 1.0.0\n");
    home.write("chart/templates/agent.yaml", format!("{agent:#}"));
}

#[test]
fn the_exported_scripts_cure_what_the_plan_predicts_may_run_twice_and_leave_helm_working() -> Result<()> {
    let nodes = ["cp-1", "worker-1"];
    let service_lb = daemon_set("kube-system/svclb-web").pod_label("svccontroller.k3s.cattle.io/svcname", "web");
    let sketch = Sketch::with_nodes(1, 1)
        .with(service_lb.on(&nodes))
        .with(deployment("kube-system/coredns").on(&nodes).spread(cluster::keys::HOSTNAME));
    let (lab, home) = (Lab::start_with(LabOptions::default(), &sketch.objects())?, Home::new());
    write_chart(&home);
    let helm = |key| bash(&lab, &home, &format!("helm upgrade --install agent ./chart -n kube-system --set key={key}"));
    helm("edge")?.exits(0);
    bash(&lab, &home, "kubectl create service clusterip web -n kube-system --tcp=80")?.exits(0);
    let run = |line| quarterdeck(&lab, &home, &format!("{line} --taint dedicated=cp:NoSchedule --distribution k3s"));
    let outcomes = || {
        let plan = run("plan -o json").json();
        let workloads = plan["workloads"].as_array().unwrap();
        ["agent", "coredns"].map(|name| workloads.iter().find(|it| it["name"] == name).map(|it| it["outcome"].clone()))
    };
    wait_for("the agent's pods", PATIENCE, || Ok(outcomes() == [Some(json!("shrinks")), Some(json!("breaks"))]))?;

    run("export --out .");
    bash(&lab, &home, &"bash patch-add-ons.sh; bash annotate-services.sh; ".repeat(2))?.exits(0);
    wait_for("the rollouts to make the plan safe", PATIENCE, || {
        let plan = run("plan -o json").json();
        Ok(plan["safe"] == true && named(&plan["workloads"], "agent")["outcome"] == "stays")
    })?;
    let agent = lab.get("/apis/apps/v1/namespaces/kube-system/daemonsets/agent")?;
    assert_eq!(agent["spec"]["template"]["spec"]["tolerations"].as_array().map(Vec::len), Some(2));
    let service = lab.get("/api/v1/namespaces/kube-system/services/web")?;
    assert!(service["metadata"]["annotations"].to_string().contains("dedicated"), "{service}");
    for object in [agent, service] {
        assert!(!object["metadata"]["managedFields"].to_string().contains("quarterdeck"), "{object}");
    }
    helm("other")?.exits(0);
    Ok(())
}

#[test]
fn the_kubectl_commands_of_a_resize_empty_and_delete_the_nodes_as_printed() -> Result<()> {
    let sketch = Sketch::with_nodes(3, 1)
        .with(deployment("shop/cache").on(&["cp-2", "cp-3"]).empty_dir("scratch"))
        .with(daemon_set("shop/agent").on(&["cp-1", "cp-2", "cp-3", "worker-1"]))
        .with(pod("shop/debug").on(&["cp-3"]));
    let (lab, home) = (Lab::start_with(LabOptions::default(), &sketch.objects())?, Home::new());
    let answer = quarterdeck(&lab, &home, "quorum --distribution kubeadm --to 1 -o json").json();
    let steps = answer["resize"]["steps"].as_array().unwrap();
    let commands = steps.iter().flat_map(|step| step["commands"].as_array().unwrap()).filter_map(|it| it.as_str());
    for command in commands {
        if let Some(drain) = command.strip_prefix("quarterdeck ") {
            quarterdeck(&lab, &home, &format!("{drain} --yes")).says("Drained");
        } else if command.starts_with("kubectl ") {
            bash(&lab, &home, command)?.exits(0);
        }
    }
    let nodes = bash(&lab, &home, "kubectl get nodes --output=name")?.stdout;
    assert_eq!(nodes, "node/cp-1\nnode/worker-1\n");
    Ok(())
}
