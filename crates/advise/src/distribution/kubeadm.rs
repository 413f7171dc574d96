//! kubeadm, and the installers that drive it, such as Kubespray.

use cluster::{Cluster, Taint, Version, Workload, keys};
use serde_json::{Value, json};

use super::reverter::is_system;
use super::{Profile, signs, unknown};
use crate::control_plane::static_pods;
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "kubeadm",
    aliases: &["kubespray"],
    title: "kubeadm",
    signs,
    native_setting: "nodeRegistration.taints in the InitConfiguration and JoinConfiguration",
    undone_by: "kubeadm taints a node once, at init or join, so a replaced node has only what its configuration \
                says. Kubespray removes the control-plane taint on every run from hosts that are also in kube_node.",
    add_on_namespaces: &["kurl"],
    reverter,
    export,
    resize,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    const ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
    let api_servers = || static_pods(cluster, "kube-apiserver").map(|pod| &cluster[pod].metadata);
    let annotated = api_servers().any(|pod| pod.annotations.has(ENDPOINT));
    let labelled = api_servers().any(|pod| pod.labels.is("tier", "control-plane") && pod.labels.has("component"));
    let mut found = signs::any_of([
        annotated.then(|| format!("annotation {ENDPOINT} on the API server")),
        labelled.then(|| "kube-apiserver static pod with the labels that kubeadm writes".to_owned()),
        signs::annotation(cluster, "kubeadm.alpha.kubernetes.io/cri-socket"),
        signs::on_nodes(cluster, "the two labels that kubeadm gives a control plane", |node| {
            [keys::CONTROL_PLANE, keys::EXCLUDE_FROM_LOAD_BALANCERS].iter().all(|key| node.metadata.labels.is(key, ""))
        }),
    ]);
    if !found.is_empty() {
        found.extend(kubespray_hint(cluster).map(|hint| format!("{hint}, which suggests Kubespray")));
    }
    found
}

fn kubespray_hint(cluster: &Cluster) -> Option<String> {
    ["dns-autoscaler", "nodelocaldns"].iter().find_map(|name| signs::workload(cluster, "kube-system", name))
}

/// Kubespray's variable for more tolerations of a workload.
fn kubespray_variable(workload: &Workload) -> Option<&'static str> {
    let variables = [
        ("coredns", "dns_extra_tolerations"),
        ("dns-autoscaler", "dns_autoscaler_extra_tolerations"),
        ("metrics-server", "metrics_server_extra_tolerations"),
    ];
    variables.into_iter().find(|(name, _)| is_system(workload, &[name])).map(|(_, variable)| variable)
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    match kubespray_variable(workload).filter(|_| kubespray_hint(cluster).is_some()) {
        Some(variable) => Some(format!("Kubespray reverts a patch on its next run: put tolerations in {variable}.")),
        None => is_system(workload, &["coredns", "kube-proxy"])
            .then(|| "`kubeadm upgrade` writes this add-on anew: repeat the patch after each upgrade.".to_owned()),
    }
}

fn export(wanted: &mut Wanted) -> Native {
    let flags = wanted.reservation.flags().into_iter();
    let (version, arguments): (_, Value) = match wanted.version() {
        Version(31..) => ("v1beta4", flags.map(|(name, value)| json!({"name": name, "value": value})).collect()),
        Version(22..) => ("v1beta3", flags.collect()),
        _ => ("v1beta2", flags.collect()),
    };
    let registration = json!({"taints": wanted.all_taints(), "kubeletExtraArgs": arguments});
    let api_version = format!("kubeadm.k8s.io/{version}");
    let configuration = |kind| json!({"apiVersion": api_version, "kind": kind, "nodeRegistration": registration});
    let mut join = configuration("JoinConfiguration");
    join["controlPlane"] = json!({});
    join["discovery"]["bootstrapToken"] = json!({
        "apiServerEndpoint": "control-plane.example:6443",
        "token": "abcdef.0123456789abcdef",
        "caCertHashes": [format!("sha256:{}", "0".repeat(64))],
    });
    let for_joins = "For `kubeadm join --config` on further control-plane nodes. Fill in discovery from \
                     `kubeadm token create --print-join-command`, and controlPlane.certificateKey.";
    let files = [
        File::yaml(
            "kubeadm-init.yaml",
            "Add nodeRegistration to the file for `kubeadm init --config`.",
            &[configuration("InitConfiguration")],
        ),
        File::yaml("kubeadm-join.yaml", for_joins, &[join]),
    ];
    let may_be_kubespray = wanted.is_stock || wanted.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some());
    let flags = wanted.reservation.arguments().map(|argument| format!("--{argument}")).join(" ");
    Native {
        files: files.into_iter().chain(may_be_kubespray.then(|| kubespray_variables(wanted))).collect(),
        overrides: may_be_kubespray.then(|| kubespray_overrides(wanted)).flatten().into_iter().collect(),
        configure: Instruction::new(format!(
            "Keep the files for the next init or join. On the existing control-plane nodes, one at a time, add \
             {flags} to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet, and restart."
        ))
        .run("sudo systemctl restart kubelet"),
        joins: "Join each new control-plane node with kubeadm-join.yaml. Workers join without it.",
        new_cluster: "init with the taint, install the network add-on, join workers, then install the other add-ons.",
        ..Native::default()
    }
}

fn kubespray_variables(wanted: &Wanted) -> File {
    let (kube, system) = (wanted.reservation.kube, wanted.reservation.system);
    let variables = json!({
        "node_taints": wanted.all_taints().iter().map(Taint::to_string).collect::<Vec<_>>(),
        "kube_reserved": true, "kube_cpu_reserved": kube.cpu(), "kube_memory_reserved": kube.memory(),
        "system_reserved": true, "system_cpu_reserved": system.cpu(), "system_memory_reserved": system.memory(),
    });
    let purpose = match wanted.taint {
        Some(_) => {
            "With Kubespray, use this instead of the kubeadm files. Take the control-plane hosts out of the group \
             kube_node, or each run removes the taint, and run cluster.yml."
        }
        None => "With Kubespray, use this instead of the kubeadm files, and run cluster.yml.",
    };
    File::yaml("group_vars/kube_control_plane.yml", purpose, &[variables])
}

fn kubespray_overrides(wanted: &mut Wanted) -> Option<File> {
    let tolerations = json!([wanted.taint.as_ref()?.toleration()]);
    let variables: Vec<_> =
        wanted.take_overrides(kubespray_variable).iter().map(|(name, _)| (*name, tolerations.clone())).collect();
    let purpose = "Kubespray adds these to the add-ons' own tolerations on each run.";
    (!variables.is_empty())
        .then(|| File::yaml("group_vars/k8s_cluster/tolerations.yml", purpose, &[Value::from_iter(variables)]))
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    if resizing.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some()) {
        return resize_with_kubespray(resizing);
    }
    let pki = "/etc/kubernetes/pki/etcd";
    let login = format!("--cacert={pki}/ca.crt --cert={pki}/server.crt --key={pki}/server.key");
    resizing.step(
        Instruction::new("Back up etcd on a control-plane node. Copy the file and /etc/kubernetes/pki off it.")
            .run(format!("sudo etcdctl {login} snapshot save etcd-backup.db")),
    );
    if !resizing.grows() {
        resizing.each_member(|change| match change.is_down {
            true => Instruction::new("It is down, so remove its etcd member from another node.")
                .run("etcdctl member remove MEMBER_ID")
                .run_each([change.delete_node()]),
            false => Instruction::new(
                "Take it out of the load balancer, drain it, and reset it, which removes its etcd member.",
            )
            .run_each([change.drain(), Some("sudo kubeadm reset".to_owned()), change.delete_node()]),
        });
        return Ok(());
    }
    resizing.step(
        Instruction::new("Upload the certificates, which stay for two hours, and get a join command.")
            .run("sudo kubeadm init phase upload-certs --upload-certs")
            .run("sudo kubeadm token create --print-join-command"),
    );
    resizing.each_member(|_| {
        Instruction::new("Join it, add it to the load balancer, and wait until it is Ready.").run(
            "sudo kubeadm join ENDPOINT --token TOKEN --discovery-token-ca-cert-hash HASH --control-plane \
             --certificate-key KEY",
        )
    });
    resizing.note(
        "The cluster must have been created with a controlPlaneEndpoint: kubeadm has no supported way to add one \
         later.",
    );
    Ok(())
}

fn resize_with_kubespray(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("Kubespray")?;
    resizing.step(
        Instruction::new("Back up etcd, and copy the file off the machine.")
            .run("sudo etcdctl.sh snapshot save etcd-backup.db"),
    );
    let play = |playbook: &str| format!("ansible-playbook -i INVENTORY --become {playbook}");
    if resizing.grows() {
        resizing.step(
            Instruction::new(
                "Append all the new hosts to the groups kube_control_plane and etcd. Never use scale.yml for this.",
            )
            .run(play("cluster.yml -e etcd_retries=10")),
        );
        resizing.each_member(|_| Instruction::new("The playbook adds it."));
    } else {
        resizing.each_member(|change| {
            Instruction::new("Remove it, then take it out of the inventory.")
                .run(play(&format!("remove-node.yml -e node={}", change.node)))
        });
        resizing.step(Instruction::new("Update the configuration of the others.").run(play("cluster.yml")));
        resizing.note("The first host of a group cannot be removed: first move it down the list, and run cluster.yml.");
    }
    resizing.step(Instruction::new(
        "Check --etcd-servers of each API server, and restart the nginx-proxy pod of each worker.",
    ));
    Ok(())
}
