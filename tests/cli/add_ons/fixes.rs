//! Each fix is written where its owner keeps it.

use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, daemon_set, deployment, local_volume, stateful_set};

use super::{broker, instance_manager};
use crate::plan::{TAINT, each, plan};
use crate::support::{named, run_on};

fn toleration() -> Value {
    json!({"key": cluster::keys::CONTROL_PLANE, "operator": "Equal", "effect": "NoSchedule"})
}

/// The files of the export that are for workloads, by name.
fn exported(sketch: &Sketch, flags: &str) -> Value {
    let export = run_on(sketch, &format!("export -o json --taint {TAINT} {flags}")).exits(0).json();
    let parse = |file: &Value| {
        let path = file["path"].as_str().filter(|it| it.ends_with("-values.yaml") || it.ends_with("-patch.yaml"))?;
        Some((path.to_owned(), serde_saphyr::from_str(file["content"].as_str()?).unwrap()))
    };
    Value::Object(export["files"].as_array().unwrap().iter().filter_map(parse).collect())
}

fn names(files: &Value) -> Vec<&str> {
    files.as_object().unwrap().keys().map(String::as_str).collect()
}

/// On the control plane, with its data.
fn pinned(workload: WorkloadSketch) -> Sketch {
    Sketch::with_nodes(1, 1).with(workload.on(&["cp-1"]).claim("data")).with(local_volume("app/data", "cp-1"))
}

fn of_chart(workload: WorkloadSketch, release: &str, chart: &str, component: &str) -> WorkloadSketch {
    let labels = json!({"helm.sh/chart": chart, "app.kubernetes.io/component": component});
    workload.patch(json!({"metadata": {"labels": labels, "annotations": {"meta.helm.sh/release-name": release}}}))
}

#[test]
fn helm_gets_values_with_the_tolerations_that_it_has_now_and_the_data_comes_first() {
    let own = json!({"key": "disk", "operator": "Equal", "value": "ssd"});
    let sketch = pinned(of_chart(stateful_set("app/safe").toleration(own.clone()), "keys", "vault-0.30.0", "server"));
    assert_eq!(exported(&sketch, ""), json!({"keys-values.yaml": {"server": {"tolerations": [own, toleration()]}}}));
    assert_eq!(exported(&sketch, "--accept app/safe"), json!({}));
    assert_eq!(named(&plan(&sketch, "")["workloads"], "safe")["fix"]["lasting"]["file"], "keys-values.yaml");
    let text = run_on(&sketch, "plan").says("server.tolerations in the values of Helm release keys").stdout;
    assert!(text.find("to leave: back up its data").unwrap() < text.find("to stay: a toleration").unwrap());
    run_on(&sketch, "plan --fix app/safe -v").says("Helm may revert a patch");
}

#[test]
fn a_key_is_never_guessed() {
    let unknown = pinned(of_chart(deployment("app/wiki"), "wiki", "wiki-1.0.0", "server"));
    let patch = &exported(&unknown, "")["app.wiki-deployment-patch.yaml"];
    assert_eq!(patch["spec"]["template"]["spec"]["tolerations"], json!([toleration()]));
    run_on(&unknown, "export").says("The key for app/wiki in chart wiki of release wiki is not known");

    let subchart = pinned(of_chart(stateful_set("app/db"), "wiki", "postgresql-17.1.0", "primary"));
    assert_eq!(names(&exported(&subchart, "")), ["wiki-values.yaml"]);
    let wrapped = subchart.with(of_chart(deployment("app/wiki").on(&["worker-1"]), "wiki", "wiki-1.0.0", "server"));
    assert_eq!(names(&exported(&wrapped, "")), ["app.db-statefulset-patch.yaml"]);
}

#[test]
fn a_known_parent_takes_the_values_of_its_subchart_and_of_its_custom_resource() {
    let server = stateful_set("app/prometheus-main").made_by("monitoring.coreos.com/v1", "Prometheus", "main");
    let metrics = deployment("app/metrics").on(&["cp-1"]).selects(cluster::keys::HOSTNAME, "cp-1");
    let sketch = pinned(of_chart(server.clone(), "mon", "kube-prometheus-stack-88.5.3", "prometheus")).with(of_chart(
        metrics,
        "mon",
        "kube-state-metrics-8.4.0",
        "metrics",
    ));
    let list = json!({"tolerations": [toleration()]});
    let values = json!({"kube-state-metrics": list, "prometheus": {"prometheusSpec": list}});
    assert_eq!(exported(&sketch, ""), json!({"mon-values.yaml": values}));
    assert_eq!(exported(&pinned(server), "")["app.main-prometheus-patch.yaml"]["spec"], list);
}

#[test]
fn git_gets_values_for_a_helm_source_and_otherwise_a_kustomize_patch() {
    let place = |labels: Value| {
        let mut all = json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "db"});
        sketch::merge(&mut all, json!({"helm.sh/chart": "redis-23.1.1", "app.kubernetes.io/component": "master"}));
        sketch::merge(&mut all, labels);
        let sketch = pinned(stateful_set("app/db").patch(json!({"metadata": {"labels": all}})));
        let lasting = named(&plan(&sketch, "")["workloads"], "db")["fix"]["lasting"].clone();
        assert_eq!(names(&exported(&sketch, "")), [lasting["file"].as_str().unwrap()]);
        lasting["place"].clone()
    };
    assert_eq!(
        place(json!({"helm.toolkit.fluxcd.io/name": "db"})),
        "master.tolerations in spec.values of Flux's HelmRelease db"
    );
    assert_eq!(
        place(json!({"argocd.argoproj.io/instance": "db"})),
        "master.tolerations in the Helm values of Argo CD's Application db"
    );
    assert_eq!(
        place(json!({"kustomize.toolkit.fluxcd.io/name": "apps"})),
        "a Kustomize patch in the source of Flux's Kustomization apps"
    );
}

#[test]
fn an_operators_pods_are_fixed_in_the_custom_resource_by_a_commit() {
    let with = |broker: WorkloadSketch| {
        Sketch::with_nodes(1, 1).with(broker.claim("log")).with(local_volume("kafka/log", "cp-1"))
    };
    let sketch = with(broker(0, "cp-1"));
    let pool = json!({
        "apiVersion": "kafka.strimzi.io/v1beta2",
        "kind": "KafkaNodePool",
        "metadata": {"name": "dual", "namespace": "kafka"},
        "spec": {"template": {"pod": {"tolerations": [toleration()]}}},
    });
    assert_eq!(exported(&sketch, ""), json!({"kafka.dual-kafkanodepool-patch.yaml": pool}));
    let fixed = plan(&sketch, "--fix kafka/events-dual");
    assert_eq!(
        (&fixed["safe"], each(&fixed["steps"], "action")),
        (&json!(true), vec!["commit".into(), "taint".into()])
    );
    let committed = plan(&with(broker(0, "cp-1").tolerates(TAINT)), "--fix kafka/events-dual");
    assert_eq!(each(&committed["steps"], "action"), ["taint"]);
}

#[test]
fn an_item_of_a_list_is_patched_by_position_once_its_name_is_tested() {
    let nodes = stateful_set("app/logs-es-hot").made_by("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs");
    let patch = json!([
        {"op": "test", "path": "/spec/nodeSets/0/name", "value": "hot"},
        {"op": "add", "path": "/spec/nodeSets/0/podTemplate/spec/tolerations", "value": [toleration()]},
    ]);
    assert_eq!(exported(&pinned(nodes), ""), json!({"app.logs.hot-elasticsearch-patch.yaml": patch}));
}

#[test]
fn what_longhorn_makes_is_fixed_in_its_setting_and_never_patched() {
    let manager = daemon_set("longhorn-system/longhorn-manager").on(&["cp-1", "worker-1"]);
    let plugin = daemon_set("longhorn-system/longhorn-csi-plugin").on(&["cp-1", "worker-1"]);
    let parts = Sketch::with_nodes(1, 1).with(plugin).with(instance_manager("cp-1"));
    let plain = parts.clone().with(manager.clone());
    assert_eq!(exported(&plain, "")["longhorn-system.taint-toleration-setting-patch.yaml"]["value"], TAINT);
    let script = run_on(&plain, "export --only patch-add-ons.sh").exits(0).stdout;
    assert!(script.contains("longhorn-manager") && !script.contains("csi-plugin"), "{script}");
    let values =
        json!({"defaultSettings": {"taintToleration": TAINT}, "longhornManager": {"tolerations": [toleration()]}});
    let by_helm = parts.with(of_chart(manager, "longhorn", "longhorn-1.9.0", ""));
    assert_eq!(exported(&by_helm, ""), json!({"longhorn-values.yaml": values}));
}

#[test]
fn a_spread_is_fixed_with_no_toleration() {
    let web = deployment("app/web").on(&["cp-1", "worker-1", "worker-2"]).spread(cluster::keys::HOSTNAME);
    let files = exported(&Sketch::with_nodes(1, 2).with(of_chart(web, "web", "podinfo-6.14.1", "")), "");
    assert_eq!(names(&files["web-values.yaml"]), ["topologySpreadConstraints"]);
    assert_eq!(files["web-values.yaml"]["topologySpreadConstraints"][0]["nodeTaintsPolicy"], "Honor");
}

#[test]
fn a_lack_of_room_gets_no_toleration_and_a_lack_of_nodes_does() {
    let big = |name, node| deployment(name).on(&[node]).requests("3", "1Gi").apart(cluster::keys::HOSTNAME);
    let sketch = Sketch::with_nodes(1, 2).with(vec![
        big("app/one", "cp-1"),
        big("app/two", "worker-1"),
        big("app/three", "worker-2"),
    ]);
    assert_eq!(exported(&sketch, ""), json!({}));
    run_on(&sketch, "export").says("No fix is written for app/one");
    let apart = deployment("app/web").on(&["cp-1", "worker-1", "worker-2"]).apart(cluster::keys::HOSTNAME);
    let apart = apart.patch(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(names(&exported(&Sketch::with_nodes(1, 2).with(apart), "")), ["app.web-deployment-patch.yaml"]);
}

#[test]
fn a_name_cannot_lead_out_of_the_folder() {
    let sketch = pinned(of_chart(stateful_set("app/safe"), "../../a\nb", "vault-0.30.0", "server"));
    assert_eq!(names(&exported(&sketch, "")), ["_.._a_b-values.yaml"]);
}

#[test]
fn an_upgrade_plan_that_a_taint_shuts_out_is_warned_of_and_patched() {
    let own = json!({"key": "CriticalAddonsOnly", "operator": "Exists"});
    let with = |key: &str, tolerations: Value| {
        let selector = json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
        let spec = json!({"spec": {"nodeSelector": selector, "tolerations": tolerations}});
        Sketch::with_nodes(1, 1).with(sketch::custom("upgrade.cattle.io/v1", "Plan", "upgrade/server", spec))
    };
    let found = |sketch: Sketch| super::findings(&sketch.tainted("cp-", &[TAINT]), "upgrade-agent-shut-out");
    let sketch = with(cluster::keys::CONTROL_PLANE, json!([own]));
    assert!(plan(&sketch, "")["notes"].to_string().contains("shuts Plan upgrade/server out of cp-1: no upgrades"));
    let patch = &exported(&sketch, "")["upgrade.server-plan-patch.yaml"];
    assert_eq!(patch["spec"], json!({"tolerations": [own, toleration()]}));
    assert!(found(sketch).starts_with("warning"));
    assert_eq!(found(with(cluster::keys::CONTROL_PLANE, json!([toleration()]))), "");
    assert_eq!(found(with("agent", json!([]))), "");
}

#[test]
fn apply_refuses_to_start_while_a_commit_is_missing() {
    let sketch = Sketch::with_nodes(1, 1).with(broker(0, "cp-1").claim("log")).with(local_volume("kafka/log", "cp-1"));
    let name: advise::WorkloadName = "kafka/events-dual".parse().unwrap();
    let (cluster, policy) = (sketch.cluster(), advise::Policy { fixes: vec![name.into()], ..Default::default() });
    let plan = advise::plan::plan(&advise::Survey::new(&cluster, &policy), &Default::default()).unwrap();
    let refusals = advise::apply::refusals(&cluster, &Default::default(), &plan, None);
    assert!(plan.safe && refusals[0].contains("tolerations in KafkaNodePool dual"), "{refusals:?}");
}

#[test]
fn a_custom_resource_does_not_get_the_tolerations_that_the_api_server_adds() {
    let added = json!({"key": cluster::keys::NOT_READY, "operator": "Exists", "tolerationSeconds": 30});
    let sketch = Sketch::with_nodes(1, 1)
        .with(broker(0, "cp-1").claim("log").toleration(added.clone()))
        .with(local_volume("kafka/log", "cp-1"));
    let list = |sketch: &Sketch| {
        exported(sketch, "")["kafka.dual-kafkanodepool-patch.yaml"]["spec"]["template"]["pod"]["tolerations"].clone()
    };
    assert_eq!(list(&sketch), json!([added, toleration()]));
    let witness = deployment("app/web").on(&["worker-1"]).pods(json!({"spec": {"tolerations": [added]}}));
    assert_eq!(list(&sketch.with(witness)), json!([toleration()]));
}
