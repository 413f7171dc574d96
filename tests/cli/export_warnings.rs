//! What an exported setting switches beyond the taint, and the versions that it is for.

use advise::distribution::Distribution;
use cluster::keys;
use serde_json::{Value, json};
use sketch::{Sketch, daemon_set, deployment, local_volume, stateful_set};

use crate::export::{CUSTOM, chart_values, everywhere, export_of, file, service_lb, stock, toleration};
use crate::support::{Home, named, run_on};

const WORKER: &str = "node-role.kubernetes.io/worker";

fn running(version: &str, sketch: Sketch) -> Sketch {
    sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))
}

/// The comments of a file, as one line.
fn comments(content: &str) -> String {
    content.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn warnings(export: &Value, name: &str) -> String {
    let mut files = export["files"].as_array().unwrap().iter();
    comments(files.find(|file| file["path"].as_str().unwrap().ends_with(name)).unwrap()["content"].as_str().unwrap())
}

#[test]
fn every_warning_is_in_the_file_that_only_prints_and_out_writes() {
    let home = Home::new();
    let crowded = Sketch::with_nodes(1, 0).with(deployment("shop/api").on(&["cp-1"]).requests("100m", "500Gi"));
    home.write("cluster.json", crowded.json());
    for distribution in Distribution::ALL.into_iter().filter(|&each| each != Distribution::Managed) {
        let command = format!("export -f cluster.json --for {distribution} {CUSTOM}");
        let export = home.run(&format!("{command} --out {distribution} -o json")).exits(0).json();
        let mut all = String::new();
        for file in export["files"].as_array().unwrap() {
            let name = file["path"].as_str().unwrap().rsplit('/').next().unwrap();
            let printed = home.run(&format!("{command} --only {name}")).exits(0).stdout;
            assert_eq!(std::fs::read_to_string(home.path().join(format!("{distribution}/{name}"))).unwrap(), printed);
            for warning in file["warnings"].as_array().unwrap() {
                assert!(comments(&printed).contains(warning.as_str().unwrap()), "{warning} in {printed}");
            }
            all += &comments(&printed);
        }
        assert!(all.contains("request more than would be left") && all.contains("do not taint"), "{distribution}");
    }
}

#[test]
fn kube_hetzner_turns_klipper_on_only_where_it_runs_and_restarts_one_server_at_a_time() {
    let klipper = |export: &Value| file(export, "kube.tf")["module"]["kube-hetzner"]["enable_klipper_metal_lb"].clone();
    let of = |sketch| export_of(&sketch, "--distribution kube-hetzner");
    let (unread, balanced) = (stock("--for kube-hetzner"), of(Sketch::with_nodes(3, 1)));
    assert_eq!([klipper(&unread), klipper(&balanced)], [Value::Null, Value::Null]);
    assert_eq!(klipper(&of(Sketch::with_nodes(1, 1).with(service_lb("traefik", "traefik")))), true);
    let single = Sketch::with_nodes(1, 0);
    assert_eq!(klipper(&of(single.clone())), Value::Null);
    assert_eq!(klipper(&of(single.with(daemon_set("kube-system/svclb-traefik").on(&["cp-1"])))), true);
    for words in ["destroys the Hetzner load balancer", "hcloud-csi-node", "-parallelism=1"] {
        assert!(warnings(&unread, "kube.tf").contains(words), "{words}");
    }
    assert!(warnings(&balanced, "kube.tf").contains("out of the targets"));
    assert!(balanced["steps"].to_string().contains("terraform apply -parallelism=1"));
    let reserved = &file(&unread, "kube.tf")["locals"]["control_plane_kubelet_args"][0];
    assert_eq!(reserved, "kube-reserved=cpu=500m,memory=1536Mi,ephemeral-storage=1Gi");
}

#[test]
fn kube_hetzner_leaves_the_csi_plugin_under_a_mounted_volume() {
    let with_volume_on = |node| {
        let csi = json!({"spec": {"local": null, "nodeAffinity": null, "csi": {"driver": "csi.hetzner.cloud"}}});
        Sketch::with_nodes(1, 1)
            .with(everywhere("kube-system/hcloud-csi-node").tolerates_everything())
            .with(stateful_set("media/library").on(&[node]).claim("films"))
            .with(local_volume("media/films", node))
            .patched("PersistentVolume", "", csi)
    };
    let settings = |export: &Value| {
        let file = file(export, "kube.tf");
        json!([
            file["module"]["kube-hetzner"]["allow_scheduling_on_control_plane"],
            file["locals"]["control_plane_taints"]
        ])
    };
    let flags = "--distribution kube-hetzner";
    let (there, gone) = (with_volume_on("cp-1"), with_volume_on("worker-1"));
    assert_eq!(settings(&export_of(&there, flags)), json!([true, [format!("{}:NoSchedule", keys::CONTROL_PLANE)]]));
    assert!(warnings(&export_of(&there, flags), "kube.tf").contains("Hetzner volume: media/library-0"));
    assert_eq!(settings(&export_of(&gone, flags)), json!([false, []]));
    run_on(&there, &format!("plan --move {flags}")).says("Hetzner volume: media/library-0");
    assert!(!run_on(&gone, &format!("plan {flags}")).stdout.contains("Hetzner volume"));
}

#[test]
fn kube_hetzner_says_which_module_has_each_variable() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(["traefik/traefik", "kube-system/hcloud-csi-controller"].map(everywhere).to_vec());
    let said = warnings(&export_of(&sketch, "--distribution kube-hetzner"), "kube.tf");
    assert!(said.contains("hetzner_csi_merge_values from v3.0.0, traefik_merge_values from v2.18.5"), "{said}");
}

#[test]
fn a_k0s_controller_needs_no_profile_and_registers_with_the_taint_once() {
    let (master, control_plane) =
        (format!("{}:NoSchedule", keys::MASTER), format!("{}:NoSchedule", keys::CONTROL_PLANE));
    for (version, own) in [("v1.32.9+k0s", &master), ("v1.33.1+k0s", &control_plane)] {
        let sketch = running(version, Sketch::with_nodes(3, 1));
        assert_eq!(export_of(&sketch, "")["taint"], **own);
        for taint in [&master, &control_plane] {
            let script = file(&export_of(&sketch, &format!("--taint {taint}")), "install-controller.sh");
            let words = shlex::split(script.as_str().unwrap().lines().last().unwrap()).unwrap();
            let mut taints: Vec<_> = words.iter().filter_map(|word| word.strip_prefix("--taints=")).collect();
            taints.extend((!words.contains(&"--no-taints".to_owned())).then_some(own.as_str()));
            assert_eq!(taints, [taint], "{version}");
            let reserved = "--kubelet-extra-args=--kube-reserved=cpu=500m,memory=2048Mi --system-reserved=cpu=250m,memory=256Mi \
                 --eviction-hard=memory.available<400Mi,nodefs.available<10%,nodefs.inodesFree<5%,\
                 imagefs.available<15%,imagefs.inodesFree<5%";
            assert!(
                words.contains(&reserved.to_owned()) && !words.iter().any(|it| it.contains("profile")),
                "{words:?}"
            );
        }
    }
    assert!(warnings(&stock("--for k0s"), ".sh").contains("for k0s 1.33 and later"));
}

#[test]
fn openshift_takes_its_own_key_and_the_worker_label_off_the_masters() {
    let labels = json!({"metadata": {"labels": {WORKER: "", "node.openshift.io/os_id": "rhcos"}}});
    let agent = everywhere("storage/agent").tolerates_everything().selects(WORKER, "");
    let logs = daemon_set("storage/logs").on(&["cp-1", "worker-1"]).tolerates_everything();
    let sketch = Sketch::with_nodes(1, 1).patched("Node", "", labels).with(vec![agent, logs]);
    let outcomes = |flags| {
        let plan = run_on(&sketch, &format!("plan -o json {flags}")).json();
        json!([
            plan["taint"],
            named(&plan["workloads"], "agent")["outcome"],
            named(&plan["workloads"], "logs")["outcome"]
        ])
    };
    assert_eq!(outcomes(""), json!([format!("{}:NoSchedule", keys::MASTER), "shrinks", "stays"]));
    assert_eq!(outcomes(CUSTOM), json!(["dedicated=cp:NoSchedule", "stays", "stays"]));

    let export = export_of(&sketch, "");
    assert!(warnings(&export, "scheduler.yaml").contains(&format!("takes the label {WORKER} off cp-1")));
    // Twice what a master has by default.
    let reserved = &file(&export, "master-reserved.yaml")[0]["spec"]["kubeletConfig"]["systemReserved"];
    assert_eq!(reserved, &json!({"cpu": "1000m", "memory": "2048Mi"}));
}

#[test]
fn kubespray_gets_the_names_that_its_version_reads_and_no_cgroup_switch() {
    for (version, has_master_names) in [("v1.30.4", true), ("v1.31.4", false)] {
        let export = export_of(&running(version, Sketch::with_nodes(1, 1)), "--for kubespray");
        let variables = &file(&export, "kube_control_plane.yml")[0];
        assert_eq!(variables["kube_memory_reserved"], "512Mi");
        assert_eq!(variables["kube_master_memory_reserved"] == "512Mi", has_master_names, "{version}");
        assert_eq!([variables.get("kube_reserved"), variables.get("system_reserved")], [None, None]);
        assert!(export["steps"].to_string().contains("cluster.yml"));
    }
}

#[test]
fn stock_rke2_has_an_override_for_either_ingress_controller() {
    let export = stock(&format!("--for rke2 {CUSTOM}"));
    assert_eq!(chart_values(&export, "rke2-traefik")["tolerations"], json!([toleration()]));
    assert_eq!(chart_values(&export, "rke2-ingress-nginx")["controller"]["tolerations"], json!([toleration()]));
    assert!(warnings(&export, "rke2-traefik-config.yaml").contains("1.36 or later"));
}

#[test]
fn the_old_snapshot_controller_takes_tolerations_at_the_top() {
    for (version, is_old) in [("v1.27.16", true), ("v1.30.5", true), ("v1.30.6", false), ("v1.32.0", false)] {
        let sketch = Sketch::with_nodes(1, 1).with(everywhere("kube-system/rke2-snapshot-controller"));
        let export = export_of(&running(&format!("{version}+rke2r1"), sketch), CUSTOM);
        let values = chart_values(&export, "rke2-snapshot-controller");
        assert_eq!(values["controller"]["tolerations"], json!([toleration()]));
        assert_eq!(values["tolerations"] == json!([toleration()]), is_old, "{version}");
    }
}

#[test]
fn a_service_lb_that_reads_no_annotation_gets_a_warning_instead() {
    for (version, reads) in [("v1.27.16", false), ("v1.29.7", false), ("v1.29.8", true), ("v1.31.0", true)] {
        let sketch =
            Sketch::with_nodes(1, 1).with(vec![service_lb("kube-system", "traefik"), service_lb("shop", "web")]);
        let export = export_of(&running(&format!("{version}+k3s1"), sketch), CUSTOM);
        assert_eq!(export["files"].as_array().unwrap().len(), if reads { 3 } else { 1 }, "{version}");
        assert_eq!(warnings(&export, "k3s/config.yaml").contains("Service shop/web"), !reads, "{version}");
    }
    assert!(warnings(&stock(&format!("--for k3s {CUSTOM}")), "traefik-config.yaml").contains("1.29.8"));
}

#[test]
fn kops_warns_of_a_taint_that_its_controller_does_not_tolerate() {
    let warns = |flags| warnings(&stock(&format!("--for kops {flags}")), "groups.yaml").contains("kops-controller");
    assert_eq!([CUSTOM, "", "--taint soft:PreferNoSchedule"].map(warns), [true, false, false]);
}

#[test]
fn talos_gets_no_document_that_its_version_lacks() {
    for (image, files) in [("Talos (v1.9.5)", 1), ("Talos (v1.14.0)", 2)] {
        let sketch = Sketch::with_nodes(1, 1).patched("Node", "", json!({"status": {"nodeInfo": {"osImage": image}}}));
        assert_eq!(export_of(&sketch, "")["files"].as_array().unwrap().len(), files, "{image}");
    }
}

#[test]
fn every_distribution_gets_a_threshold_for_memory_and_keeps_those_for_disks() {
    for name in ["kubeadm", "kubespray", "k3s", "rke2", "microk8s", "k0s", "talos", "kops", "openshift", "kube-hetzner"]
    {
        let files = export_of(&Sketch::with_nodes(1, 1), &format!("--for {name}"))["files"].to_string();
        let signals = ["memory.available", "nodefs.available", "imagefs.available"];
        assert!(signals.iter().all(|signal| files.contains(signal)), "{name}: {files}");
    }
}

#[test]
fn the_threshold_is_sized_to_the_node_and_kubeadm_registers_with_the_taint() {
    for (memory, threshold, is_cramped) in [("1536Mi", 250, true), ("2Gi", 750, false), ("16Gi", 1600, false)] {
        let size = serde_json::json!({"status": {"capacity": {"memory": memory}, "allocatable": {"memory": memory}}});
        let export = export_of(&Sketch::with_nodes(1, 1).patched("Node", "cp-", size), "--for kubeadm");
        let flags = &file(&export, "kubeadm-join.yaml")[0]["nodeRegistration"]["kubeletExtraArgs"];
        let value = |name| crate::support::named(flags, name)["value"].as_str().unwrap();
        assert!(value("eviction-hard").starts_with(&format!("memory.available<{threshold}Mi,")), "{flags}");
        assert_eq!(value("register-with-taints"), "node-role.kubernetes.io/control-plane:NoSchedule");
        assert_eq!(export["files"].to_string().contains("which a fast leak outruns"), is_cramped);
    }
}
