use std::process::Command;

use advise::distribution::Distribution;
use cluster::keys;
use hcl::eval::{Context, Evaluate, FuncDef, ParamType};
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, daemon_set, deployment, node};

use crate::support::{Home, run_on};

pub const CUSTOM: &str = "--taint dedicated=cp:NoSchedule";
const HOSTILE: &str = "a'b\"c $(touch x) `touch x` ${d} %{e} \\ \u{1b}[2J\n- f: #g\ntouch x";
const POLICY: &str = "
apiVersion: quarterdeck/v1
kind: Policy
taint: dedicated=cp:NoSchedule
fix: [{workload: shop/api, reason: It belongs there.}]
accept: [{workload: kube-system/logs, reason: Nobody reads them.}]
";

pub fn stock(flags: &str) -> Value {
    Home::new().run(&format!("export -o json {flags}")).exits(0).json()
}

pub fn export_of(sketch: &Sketch, flags: &str) -> Value {
    run_on(sketch, &format!("export -o json {flags}")).exits(0).json()
}

fn bash(home: &Home, arguments: &[&str]) -> String {
    let output = Command::new("bash").args(arguments).current_dir(home.path()).env_remove("BASH_ENV").output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// YAML gives a list of documents, HCL its evaluated value, and a script its text.
fn parse(file: &Value) -> Value {
    let content = file["content"].as_str().unwrap();
    match file["syntax"].as_str().unwrap() {
        "yaml" => Value::Array(serde_saphyr::from_multiple(content).unwrap()),
        "hcl" => {
            let mut context = Context::new();
            context.declare_func("yamlencode", FuncDef::new(|arguments| Ok(arguments[0].clone()), [ParamType::Any]));
            hcl::from_body(hcl::parse(content).unwrap().evaluate(&context).unwrap()).unwrap()
        }
        _ => {
            bash(&Home::new(), &["-n", "-c", content]);
            json!(content)
        }
    }
}

#[track_caller]
pub fn file(export: &Value, end_of_path: &str) -> Value {
    let found =
        export["files"].as_array().unwrap().iter().find(|file| file["path"].as_str().unwrap().ends_with(end_of_path));
    parse(found.unwrap_or_else(|| panic!("no {end_of_path} in {export:#}")))
}

pub fn chart_values(export: &Value, chart: &str) -> Value {
    let config = &file(export, &format!("/manifests/{chart}-config.yaml"))[0];
    assert_eq!((&config["kind"], &config["metadata"]["name"]), (&json!("HelmChartConfig"), &json!(chart)));
    serde_saphyr::from_str(config["spec"]["valuesContent"].as_str().unwrap()).unwrap()
}

pub fn toleration() -> Value {
    json!({"key": "dedicated", "operator": "Equal", "value": "cp", "effect": "NoSchedule"})
}

pub fn everywhere(path: &str) -> WorkloadSketch {
    daemon_set(path).on(&["cp-1", "worker-1"])
}

pub fn service_lb(namespace: &str, service: &str) -> WorkloadSketch {
    everywhere(&format!("kube-system/svclb-{}", service.len()))
        .pod_label("svccontroller.k3s.cattle.io/svcnamespace", namespace)
        .pod_label("svccontroller.k3s.cattle.io/svcname", service)
}

fn pinned(path: &str) -> WorkloadSketch {
    deployment(path).on(&["cp-1"]).selects(keys::CONTROL_PLANE, "")
}

/// Add-ons that each distribution has an override for, with hostile text wherever an export might repeat it.
fn hostile_cluster() -> Sketch {
    let odd = json!({"key": HOSTILE, "operator": "Exists", "effect": "NoSchedule"});
    let names = ["kube-system/traefik", "traefik/traefik", "kube-system/coredns", &format!("kube-system/{HOSTILE}")];
    let group = json!({"metadata": {"labels": {"kops.k8s.io/instancegroup": HOSTILE}}});
    Sketch::with_nodes(1, 1)
        .patched("Node", "cp-", group)
        .with(names.map(|name| everywhere(name).toleration(odd.clone())).to_vec())
        .with(service_lb(HOSTILE, HOSTILE))
}

#[test]
fn every_export_parses_with_a_real_parser() {
    let (hostile, single) = (hostile_cluster(), Sketch::with_nodes(1, 0));
    for distribution in Distribution::ALL {
        let target = format!("--for {distribution}");
        for export in [stock(&target), export_of(&hostile, &format!("{target} {CUSTOM}")), export_of(&single, &target)]
        {
            let files = export["files"].as_array().unwrap();
            assert_eq!(files.is_empty(), distribution == Distribution::Managed, "{distribution}");
            for file in files {
                assert!(!parse(file).is_null() && !file["content"].as_str().unwrap().contains('\u{1b}'), "{file}");
            }
            let steps = export["steps"].as_array().unwrap().iter();
            let commands: Vec<_> =
                steps.flat_map(|step| step["commands"].as_array().unwrap()).filter_map(Value::as_str).collect();
            bash(&Home::new(), &["-n", "-c", &commands.join("\n")]);
        }
    }
}

#[test]
fn cluster_text_stays_text_in_yaml_hcl_and_shell() {
    let export = |target| export_of(&hostile_cluster(), &format!("--for {target} {CUSTOM}"));
    let (k3s, hetzner) = (export("k3s"), export("kube-hetzner"));
    assert_eq!(chart_values(&k3s, "traefik")["tolerations"][0]["key"], HOSTILE);
    assert_eq!(file(&export("kops"), "instance-groups.yaml")[0]["metadata"]["name"], HOSTILE);
    assert_eq!(
        file(&hetzner, "kube.tf")["module"]["kube-hetzner"]["traefik_merge_values"]["tolerations"][0]["key"],
        HOSTILE
    );

    for (script, kind) in [("patch-add-ons.sh", "daemonset"), ("annotate-services.sh", "service")] {
        let home = Home::new();
        let script = format!("kubectl() {{ printf '%s\\0' \"$@\"; }}\n{}", file(&k3s, script).as_str().unwrap());
        let arguments = bash(&home, &["-c", &script]);
        assert!(arguments.split('\0').any(|argument| argument == format!("{kind}/{HOSTILE}")), "{arguments:?}");
        assert!(!home.path().join("x").exists());
    }
}

#[test]
fn k3s_gets_node_taint_and_keeps_the_taints_that_it_has() {
    let sketch =
        Sketch::with_nodes(2, 1).tainted("cp-", &["CriticalAddonsOnly=true:NoExecute", "dedicated=old:NoSchedule"]);
    let config = &file(&export_of(&sketch, &format!("--for k3s {CUSTOM}")), "/etc/rancher/k3s/config.yaml")[0];
    assert_eq!(config["node-taint"], json!(["dedicated=cp:NoSchedule", "CriticalAddonsOnly=true:NoExecute"]));
    assert_eq!(config["kubelet-arg"][0], "kube-reserved=cpu=500m,memory=2048Mi");
}

#[test]
fn klipper_needs_an_override_only_for_a_taint_that_it_does_not_tolerate() {
    let klipper = service_lb("kube-system", "traefik").tolerates("node-role.kubernetes.io/control-plane:NoSchedule");
    let sketch = Sketch::with_nodes(1, 1).with(klipper);
    assert_eq!(export_of(&sketch, "--distribution k3s")["files"].as_array().unwrap().len(), 1);
    run_on(&sketch, "export --distribution k3s").says("ServiceLB (klipper) works with a tainted control plane");

    let values = chart_values(&export_of(&sketch, &format!("--distribution k3s {CUSTOM}")), "traefik");
    let annotation = values["service"]["annotations"]["svccontroller.k3s.cattle.io/tolerations"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(annotation).unwrap(), json!([toleration()]));
}

#[test]
fn a_chart_keeps_its_own_tolerations_beside_the_new_one() {
    let ingress = everywhere("kube-system/rke2-ingress-nginx-controller").tolerates("edge:NoSchedule");
    let export = export_of(&Sketch::with_nodes(1, 1).with(ingress), &format!("--distribution rke2 {CUSTOM}"));
    let tolerations = &chart_values(&export, "rke2-ingress-nginx")["controller"]["tolerations"];
    assert_eq!((&tolerations[0]["key"], &tolerations[1]), (&json!("edge"), &toleration()));
    assert_eq!(file(&export, "/etc/rancher/rke2/config.yaml")[0]["node-taint"], json!(["dedicated=cp:NoSchedule"]));
}

#[test]
fn a_fix_that_is_in_place_still_gets_its_override() {
    let name = "kube-system/rke2-ingress-nginx-controller";
    let numeric = json!({"key": "sla", "operator": "Gt", "value": "900"});
    let ingress = everywhere(name).toleration(numeric.clone()).toleration(toleration());
    let home = Home::new();
    home.write("dump.json", Sketch::with_nodes(1, 1).with(ingress).json());
    home.write("policy.yaml", format!("distribution: rke2\nfix: [{{workload: {name}, reason: Ports.}}]"));
    let export = home.run(&format!("export -o json -f dump.json --policy policy.yaml {CUSTOM}")).exits(0).json();
    assert_eq!(
        chart_values(&export, "rke2-ingress-nginx")["controller"]["tolerations"],
        json!([numeric, toleration()])
    );
}

#[test]
fn commands_and_scripts_keep_to_the_chosen_nodes() {
    let selector = "--control-plane-selector kubernetes.io/hostname=cp-1";
    let export = stock(&format!("--demo {selector} {CUSTOM}"));
    let commands = export["steps"].to_string();
    for command in [format!("plan {CUSTOM} --demo {selector}"), format!("apply {CUSTOM} --move {selector}")] {
        assert!(commands.contains(&command), "{commands}");
    }
    let script = file(&export, "taint-control-plane.sh").to_string();
    assert!(script.contains("--selector=kubernetes.io/hostname=cp-1 "), "{script}");
}

#[test]
fn no_node_gets_a_second_value_of_the_distributions_own_taint() {
    for distribution in ["kops", "k0s", "kube-hetzner"] {
        let export = stock(&format!("--for {distribution} --taint {}=twice:NoSchedule", keys::CONTROL_PLANE));
        assert!(!export["files"].to_string().contains("twice"), "{export:#}");
        assert!(export["notes"].to_string().contains("cannot register"), "{export:#}");
    }
}

#[test]
fn kube_hetzner_sets_the_usual_taint_by_its_switch_and_another_in_the_pools() {
    let usual = file(&stock("--for kube-hetzner"), "kube.tf");
    let expected = json!({"allow_scheduling_on_control_plane": false});
    assert_eq!((&usual["module"]["kube-hetzner"], &usual["locals"]["control_plane_taints"]), (&expected, &json!([])));

    let sketch = Sketch::with_nodes(1, 1).with(pinned("kube-system/cluster-autoscaler"));
    let flags = format!("--distribution kube-hetzner {CUSTOM}");
    let custom = file(&export_of(&sketch, &flags), "kube.tf");
    let expected =
        json!({"allow_scheduling_on_control_plane": false, "cluster_autoscaler_tolerations": [toleration()]});
    assert_eq!(custom["module"]["kube-hetzner"], expected);
    assert_eq!(custom["locals"]["control_plane_taints"], json!(["dedicated=cp:NoSchedule"]));
    run_on(&sketch, &format!("export {flags}")).says("sets node-role.kubernetes.io/control-plane:NoSchedule as well");
}

#[test]
fn each_distribution_has_the_taint_in_its_own_setting() {
    let as_object = json!([{"key": "dedicated", "value": "cp", "effect": "NoSchedule"}]);
    let cases = [
        ("kops", "instance-groups.yaml", "/0/spec/taints", json!(["dedicated=cp:NoSchedule"])),
        ("kubeadm", "kubeadm-init.yaml", "/0/nodeRegistration/taints", as_object.clone()),
        ("kubeadm", "kubeadm-join.yaml", "/0/nodeRegistration/taints", as_object.clone()),
        ("kubespray", "kube_control_plane.yml", "/0/node_taints", json!(["dedicated=cp:NoSchedule"])),
        ("talos", "control-plane.patch.yaml", "/0/machine/nodeTaints", json!({"dedicated": "cp:NoSchedule"})),
        ("talos", "1.14.patch.yaml", "/1/taints", json!({"dedicated": "cp:NoSchedule"})),
        (
            "salt",
            "master.sls",
            "/0/kubernetes/master/kubelet/daemon_opts/register-with-taints",
            json!("dedicated=cp:NoSchedule"),
        ),
        ("unknown", "config.yaml", "/0/registerWithTaints", as_object),
    ];
    for (target, path, pointer, expected) in cases {
        assert_eq!(
            file(&stock(&format!("--for {target} {CUSTOM}")), path).pointer(pointer),
            Some(&expected),
            "{target}"
        );
    }
}

#[test]
fn switches_are_real_booleans_and_flip_on_a_single_node() {
    let cases = [
        ("salt", "master.sls", "/0/kubernetes/master/unschedulable", true),
        ("openshift", "scheduler.yaml", "/0/spec/mastersSchedulable", false),
        ("kube-hetzner", "kube.tf", "/module/kube-hetzner/allow_scheduling_on_control_plane", false),
    ];
    for (target, path, pointer, closed) in cases {
        let flags = format!("--for {target}");
        let both = [stock(&flags), export_of(&Sketch::with_nodes(1, 0), &flags)];
        assert_eq!(
            both.map(|export| file(&export, path).pointer(pointer).cloned()),
            [closed, !closed].map(|it| Some(json!(it)))
        );
    }
    assert_eq!(
        file(&stock("--for talos"), "control-plane.patch.yaml")[0]["cluster"]["allowSchedulingOnControlPlanes"],
        false
    );
}

#[test]
fn microk8s_warns_of_its_join_and_puts_no_taint_in_the_kubelets_flags() {
    let home = Home::new();
    home.run("export --demo")
        .exits(0)
        .says("`microk8s join` copies the kubelet flags")
        .says("workers would inherit the taint");
    let script = home.run("export --demo --only reserve-resources.sh").stdout;
    let script = format!("snap() {{ :; }}\n{}", script.replace("/var/snap/microk8s/current/args/", ""));
    home.write("kubelet", "--cert-dir=${SNAP_DATA}/certs\n--kube-reserved=cpu=1m\n--labels=\"a=b\"");
    bash(&home, &["-c", &script.repeat(2)]);
    let expected = "--cert-dir=${SNAP_DATA}/certs\n--labels=\"a=b\"\n\
                    --kube-reserved=cpu=500m,memory=2048Mi\n--system-reserved=cpu=250m,memory=256Mi\n\
                    --eviction-hard=\"memory.available<400Mi,nodefs.available<1Gi,imagefs.available<1Gi\"\n";
    assert_eq!(std::fs::read_to_string(home.path().join("kubelet")).unwrap(), expected);
}

#[test]
fn overrides_are_for_add_ons_and_chosen_fixes_but_not_for_accepted_losses() {
    let workloads =
        vec![everywhere("kube-system/agent"), everywhere("kube-system/logs"), pinned("shop/api"), pinned("shop/web")];
    let home = Home::new();
    home.write("cluster.json", Sketch::with_nodes(1, 1).with(workloads).json());
    home.write("policy.yaml", POLICY);
    let script = home.run("export -f cluster.json --policy policy.yaml --only patch-add-ons.sh").exits(0).stdout;
    let patched: Vec<_> =
        script.lines().filter_map(|line| line.strip_prefix("kubectl patch ")?.split(' ').next()).collect();
    assert_eq!(patched, ["daemonset/agent", "deployment/api"]);
    assert!(script.contains(r#""key":"dedicated""#), "{script}");
}

#[test]
fn a_single_node_is_told_to_reserve_and_not_to_taint() {
    let single = Sketch::default().with(node("a").control_plane().kubelet("v1.33.4+k3s1").size("2", "4Gi"));
    let export = export_of(&single, "");
    let config = &file(&export, "config.yaml")[0];
    assert_eq!((&export["taint"], config.get("node-taint")), (&Value::Null, None));
    assert_eq!(config["kubelet-arg"][0], "kube-reserved=cpu=500m,memory=1024Mi");

    let warning = "request more than would be left";
    assert!(!export["notes"].to_string().contains(warning));
    run_on(&single.with(deployment("shop/api").on(&["a"]).requests("100m", "3Gi")), "export").says(warning);
}

#[test]
fn only_the_default_source_may_be_missing() {
    let home = Home::new();
    assert!(home.run("export --for k3s").exits(0).stderr.contains("no cluster was read"));
    home.run("export").exits(2).says("no kubeconfig");
    home.run("export --for k3s -f missing.json").exits(2).says("missing.json");
    home.run("export --for k3s --kubeconfig missing").exits(2);
    home.run("export --for k4s").exits(2).says("k3s, kops");
    home.run("export --for k3s --taint 'a b:NoSchedule'").exits(2).says("not a taint");
}

#[test]
fn files_can_be_copied_piped_or_written_and_none_is_overwritten() {
    let home = Home::new();
    let content = home.run("export --for k3s --only config.yaml").exits(0).stdout;
    assert!(
        content.contains("\nkubelet-arg:") && home.run("export --for k3s").stdout.contains(&format!("\n\n{content}"))
    );
    home.run("export --for k3s --only nothing").exits(2).says("choose among config.yaml, traefik-config.yaml");

    let written = || std::fs::read_to_string(home.path().join("out/config.yaml")).unwrap();
    home.run("export --for k3s --out out").exits(0);
    home.run("export --for k3s --out out").exits(0);
    home.run(&format!("export --for k3s --out out {CUSTOM}")).exits(2).says("nothing was written");
    assert_eq!(written(), content);
}
