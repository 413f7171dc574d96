//! Turns a seed into namespaces with admission settings, and Deployments that come close to each limit.

use serde_json::{Value, json};

use crate::differential::generate::{Dice, container, namespaced, node, object};

const DEPLOYMENTS_PER_NAMESPACE: usize = 6;
const NODE: &str = "worker";
const CPU: [&str; 5] = ["100m", "200m", "300m", "500m", "1"];
const MEMORY: [&str; 5] = ["64Mi", "128Mi", "256Mi", "512Mi", "1Gi"];

pub struct Tenant {
    /// The namespace as it is in the end. It starts with no label, so that it takes the pods that it has.
    pub namespace: Value,
    /// In the order of their creation.
    pub objects: Vec<Value>,
}

/// The objects that have no namespace, and enough tenants for this many Deployments.
pub fn cluster(seed: u64, deployments: usize, version: &str) -> (Vec<Value>, Vec<Tenant>) {
    let dice = Dice::new(seed);
    let priority_class = |name, value: i32, is_default: bool| {
        let mut class = object("scheduling.k8s.io/v1", "PriorityClass", name);
        (class["value"], class["globalDefault"]) = (value.into(), is_default.into());
        class
    };
    let mut sandbox = object("node.k8s.io/v1", "RuntimeClass", "sandbox");
    sandbox["handler"] = "sandbox".into();
    sandbox["overhead"] = json!({"podFixed": {"cpu": "100m", "memory": "64Mi"}});
    sandbox["scheduling"] = json!({"nodeSelector": {"pool": "sandbox"}});
    let worker = node(NODE, version, json!({"cpu": "1000", "memory": "1Ti", "pods": "10000"}));
    let shared = vec![worker, priority_class("high", 100, false), priority_class("low", 1, dice.chance(50)), sandbox];

    // Pod-level resources are on by default from 1.34.
    let has_pod_resources = version >= "1.34";
    let tenants = (0..deployments.div_ceil(DEPLOYMENTS_PER_NAMESPACE))
        .map(|n| tenant(&dice, &format!("team-{n}"), has_pod_resources));
    (shared, tenants.collect())
}

fn tenant(dice: &Dice, name: &str, has_pod_resources: bool) -> Tenant {
    let mut namespace = object("v1", "Namespace", name);
    let mut objects = vec![namespace.clone()];
    objects.extend(["default", "app"].map(|account| namespaced("v1", "ServiceAccount", name, account)));
    for n in 0..dice.roll(0..=3) {
        let mut pod = namespaced("v1", "Pod", name, &format!("old-{n}"));
        pod["spec"] = json!({"nodeName": NODE, "containers": [sized_container(dice, "main")]});
        dice.maybe(25, &mut pod["spec"], "activeDeadlineSeconds", || 86400);
        dice.maybe(25, &mut pod["spec"], "priorityClassName", || "high");
        dice.maybe(20, &mut pod, "status", || json!({"phase": "Succeeded"}));
        objects.push(pod);
    }
    let is_secured = dice.chance(40);
    for n in 0..DEPLOYMENTS_PER_NAMESPACE {
        let labels = json!({"app": format!("app-{n}")});
        let mut template = json!({"metadata": {"labels": labels}, "spec": pod_spec(dice, has_pod_resources)});
        if is_secured {
            secure(dice, &mut template);
        }
        let mut deployment = namespaced("apps/v1", "Deployment", name, &format!("app-{n}"));
        deployment["spec"] = json!({"selector": {"matchLabels": labels}, "template": template});
        objects.push(deployment);
    }
    if dice.chance(35) {
        objects.push(limit_range(dice, name));
    }
    objects.extend((0..dice.pick(&[0, 0, 1, 1, 2])).map(|n| quota(dice, name, n)));

    let mut labels = json!({});
    if is_secured {
        labels["pod-security.kubernetes.io/enforce"] =
            dice.pick(&["baseline", "baseline", "restricted", "restricted", "restricted", "privileged"]).into();
        let versions =
            ["latest", "v1.7", "v1.18", "v1.21", "v1.22", "v1.24", "v1.26", "v1.28", "v1.31", "v1.33", "v1.99"];
        dice.maybe(50, &mut labels, "pod-security.kubernetes.io/enforce-version", || dice.pick(&versions));
    }
    namespace["metadata"]["labels"] = labels;
    dice.maybe(4, &mut namespace, "status", || json!({"phase": "Terminating"}));
    Tenant { namespace, objects }
}

fn sized_container(dice: &Dice, name: &str) -> Value {
    let (mut container, mut requests, mut limits) = (container(name), json!({}), json!({}));
    if dice.chance(85) {
        for (resource, sizes) in [("cpu", CPU), ("memory", MEMORY)] {
            let size = dice.roll(0..=3);
            dice.maybe(80, &mut requests, resource, || sizes[size]);
            dice.maybe(65, &mut limits, resource, || sizes[dice.roll(size..=4)]);
        }
    }
    dice.maybe(10, &mut limits, "example.com/gpu", || "1");
    dice.maybe(10, &mut limits, "ephemeral-storage", || "1Gi");
    container["resources"] = json!({"requests": requests, "limits": limits});
    container
}

fn pod_spec(dice: &Dice, has_pod_resources: bool) -> Value {
    let mut spec = json!({"containers": (0..dice.pick(&[1, 1, 2])).map(|n| sized_container(dice, &format!("main-{n}"))).collect::<Value>()});
    dice.maybe(25, &mut spec, "initContainers", || {
        let mut init = sized_container(dice, "init");
        dice.maybe(50, &mut init, "restartPolicy", || "Always");
        json!([init])
    });
    if has_pod_resources && dice.chance(6) {
        spec = json!({"containers": [container("main")], "resources": sized_container(dice, "")["resources"]});
        spec["resources"]["limits"] = json!({"cpu": dice.pick(&["500m", "1"]), "memory": "1Gi"});
    }
    dice.maybe(20, &mut spec, "serviceAccountName", || dice.pick(&["app", "app", "default", "gone"]));
    dice.maybe(30, &mut spec, "priorityClassName", || {
        dice.pick(&["high", "high", "high", "low", "system-cluster-critical", "gone"])
    });
    dice.maybe(2, &mut spec, "priority", || dice.pick(&[0, 1, 100]));
    dice.maybe(2, &mut spec, "preemptionPolicy", || dice.pick(&["Never", "PreemptLowerPriority"]));
    dice.maybe(15, &mut spec, "runtimeClassName", || dice.pick(&["sandbox", "sandbox", "sandbox", "gone"]));
    dice.maybe(20, &mut spec, "nodeSelector", || json!({"pool": dice.pick(&["sandbox", "other"])}));
    dice.maybe(1, &mut spec, "overhead", || json!({"cpu": "100m", "memory": "64Mi"}));
    dice.maybe(10, &mut spec, "affinity", || {
        let term = json!({"topologyKey": "zone", "namespaces": ["default"], "labelSelector": {}});
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    });
    spec
}

/// Makes a template meet `restricted`, and then most often changes one thing.
fn secure(dice: &Dice, template: &mut Value) {
    let spec = &mut template["spec"];
    spec["securityContext"] = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            container["securityContext"] =
                json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        }
    }
    let name = spec["containers"][0]["name"].as_str().unwrap_or_default().to_owned();
    let sysctl = dice.pick(&[
        "kernel.shm_rmid_forced",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_rmem",
        "kernel.msgmax",
    ]);
    let volume = dice.pick(&[
        json!({"name": "v", "hostPath": {"path": "/"}}),
        json!({"name": "v", "nfs": {"server": "files", "path": "/"}}),
        json!({"name": "v", "configMap": {"name": "c"}}),
        json!({"name": "v", "emptyDir": {}}),
    ]);
    let of_container = |field: &str, value: Value| (format!("containers/0/{field}"), value);
    let of_pod = |field: &str, value: Value| (field.to_owned(), value);
    let changes = [
        of_pod(dice.pick(&["hostNetwork", "hostPID", "hostIPC"]), json!(true)),
        of_pod("volumes", json!([volume])),
        of_pod("securityContext/sysctls", json!([{"name": sysctl, "value": "1"}])),
        of_pod("securityContext/runAsNonRoot", dice.pick(&[json!(false), Value::Null])),
        of_pod("securityContext/runAsUser", json!(dice.pick(&[0, 1000]))),
        of_pod("securityContext/seccompProfile", dice.pick(&[json!({"type": "Unconfined"}), Value::Null])),
        of_pod(
            "securityContext/seLinuxOptions",
            json!({dice.pick(&["type", "type", "user", "level"]): dice.pick(&["container_t", "container_engine_t", "spc_t"])}),
        ),
        of_container("securityContext", dice.pick(&[json!({"privileged": true}), Value::Null])),
        of_container("securityContext/allowPrivilegeEscalation", dice.pick(&[json!(true), Value::Null])),
        of_container(
            "securityContext/capabilities/add",
            json!([dice.pick(&["NET_BIND_SERVICE", "CHOWN", "NET_ADMIN"])]),
        ),
        of_container("securityContext/capabilities/drop", json!(["NET_RAW"])),
        of_container("securityContext/runAsNonRoot", json!(dice.chance(50))),
        of_container("securityContext/seccompProfile", json!({"type": dice.pick(&["Unconfined", "RuntimeDefault"])})),
        of_container("ports", json!([{"containerPort": 80, "hostPort": dice.pick(&[0, 80])}])),
        of_container("livenessProbe", json!({"tcpSocket": {"port": 80, "host": dice.pick(&["", "db"])}})),
        of_container("lifecycle", json!({"preStop": {"httpGet": {"port": 80, "host": "db"}}})),
    ];
    if dice.chance(5) {
        let key = format!("container.apparmor.security.beta.kubernetes.io/{name}");
        template["metadata"]["annotations"] = json!({key: dice.pick(&["unconfined", "runtime/default"])});
    } else if dice.chance(85) {
        let (path, value) = dice.pick(&changes);
        let field =
            path.split('/').fold(spec, |parent, key| if key == "0" { &mut parent[0] } else { &mut parent[key] });
        *field = value;
    }
}

fn limit_range(dice: &Dice, namespace: &str) -> Value {
    let is_of_pods = dice.chance(30);
    let mut limit = json!({"type": if is_of_pods { "Pod" } else { "Container" }});
    let (resource, sizes) = dice.pick(&[("cpu", CPU), ("memory", MEMORY)]);
    dice.maybe(40, &mut limit, "min", || json!({resource: sizes[dice.roll(0..=1)]}));
    dice.maybe(50, &mut limit, "max", || json!({resource: sizes[dice.roll(3..=4)]}));
    if !is_of_pods {
        dice.maybe(50, &mut limit, "default", || json!({"cpu": CPU[2], "memory": MEMORY[2]}));
        dice.maybe(40, &mut limit, "defaultRequest", || json!({"cpu": CPU[1], "memory": MEMORY[1]}));
    }
    dice.maybe(25, &mut limit, "maxLimitRequestRatio", || json!({resource: dice.pick(&["1500m", "2"])}));
    let mut range = namespaced("v1", "LimitRange", namespace, "limits");
    range["spec"] = json!({"limits": [limit]});
    range
}

fn quota(dice: &Dice, namespace: &str, index: usize) -> Value {
    let scope = dice.pick(&[
        "",
        "",
        "",
        "Terminating",
        "NotTerminating",
        "BestEffort",
        "NotBestEffort",
        "PriorityClass",
        "CrossNamespacePodAffinity",
    ]);
    let mut hard = json!({});
    for _ in 0..dice.roll(1..=2) {
        let (cpu, memory) = (dice.pick(&["500m", "1", "1500m", "2"]), dice.pick(&["512Mi", "1Gi", "1536Mi"]));
        let count = dice.pick(&["0", "1", "2", "3"]);
        let resources = [
            ("pods", count),
            ("count/pods", count),
            ("cpu", cpu),
            ("requests.cpu", cpu),
            ("limits.cpu", cpu),
            ("memory", memory),
            ("requests.memory", memory),
            ("limits.memory", memory),
            ("requests.example.com/gpu", count),
            ("limits.ephemeral-storage", "1Gi"),
            ("requests.storage", "0"),
        ];
        // A scope allows only some resources.
        let allowed = match scope {
            "" => resources.len(),
            "BestEffort" => 1,
            _ => 8,
        };
        let (resource, amount) = dice.pick(&resources[..allowed]);
        hard[resource] = amount.into();
    }
    let mut quota = namespaced("v1", "ResourceQuota", namespace, &format!("quota-{index}"));
    quota["spec"]["hard"] = hard;
    if scope == "PriorityClass" {
        let operator = dice.pick(&["In", "NotIn", "Exists", "DoesNotExist"]);
        let values = if operator.ends_with("In") { vec![dice.pick(&["high", "low"])] } else { Vec::new() };
        quota["spec"]["scopeSelector"] =
            json!({"matchExpressions": [{"scopeName": scope, "operator": operator, "values": values}]});
    } else if !scope.is_empty() {
        quota["spec"]["scopes"] = json!([scope]);
    }
    quota
}
