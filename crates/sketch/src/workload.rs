use cluster::{Effect, Toleration, keys};
use serde_json::{Value, json};

use crate::{Part, merge, merged, object, push, taint};

/// A workload with its pods, which carry the label `app: NAME`.
#[derive(Clone)]
pub struct WorkloadSketch {
    object: Value,
    template: Value,
    /// The node of each pod; empty for a pending one.
    nodes: Vec<String>,
    pod_patch: Value,
}

const HASH: &str = "5d8f7c9b4";

fn workload(api_version: &str, kind: &str, path: &str) -> WorkloadSketch {
    let object = object(api_version, kind, path);
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let container = json!({"name": "main", "image": format!("example.com/{name}:1")});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    WorkloadSketch { object, template, nodes: Vec::new(), pod_patch: json!({}) }
}

pub fn deployment(path: &str) -> WorkloadSketch {
    workload("apps/v1", "Deployment", path)
}

pub fn stateful_set(path: &str) -> WorkloadSketch {
    workload("apps/v1", "StatefulSet", path)
}

pub fn daemon_set(path: &str) -> WorkloadSketch {
    workload("apps/v1", "DaemonSet", path)
}

pub fn job(path: &str) -> WorkloadSketch {
    workload("batch/v1", "Job", path).pod_spec(json!({"restartPolicy": "Never"}))
}

/// It has no pod.
pub fn cron_job(path: &str) -> WorkloadSketch {
    workload("batch/v1", "CronJob", path).pod_spec(json!({"restartPolicy": "Never"}))
}

/// A bare pod, pending until `on` places it.
pub fn pod(path: &str) -> WorkloadSketch {
    workload("v1", "Pod", path).on(&[""])
}

/// The mirror of static pod `kube-system/COMPONENT-NODE`, labelled as kubeadm does.
pub fn static_pod(component: &str, node: &str) -> WorkloadSketch {
    let mirror = pod(&format!("kube-system/{component}-{node}")).on(&[node]).container(json!({"name": component}));
    mirror
        .pod_label("component", component)
        .pod_label("tier", "control-plane")
        .toleration(json!({"operator": "Exists", "effect": "NoExecute"}))
        .pods(json!({"metadata": {"annotations": {keys::MIRROR_POD: "0"}}}))
}

impl WorkloadSketch {
    /// One ready pod on each of these nodes, and a pending one for each `""`.
    pub fn on(mut self, nodes: &[&str]) -> Self {
        self.nodes = nodes.iter().map(|&node| node.to_owned()).collect();
        self
    }

    /// Merges into the top-level object.
    pub fn patch(mut self, patch: Value) -> Self {
        merge(&mut self.object, patch);
        self
    }

    /// Merges into the pod spec, of the template and of the pods.
    pub fn pod_spec(mut self, patch: Value) -> Self {
        merge(&mut self.template["spec"], patch);
        self
    }

    /// Merges into the first container.
    pub fn container(mut self, patch: Value) -> Self {
        merge(&mut self.template["spec"]["containers"][0], patch);
        self
    }

    /// Merges into each pod, and not into the template.
    pub fn pods(mut self, patch: Value) -> Self {
        merge(&mut self.pod_patch, patch);
        self
    }

    pub fn pod_label(mut self, key: &str, value: &str) -> Self {
        self.template["metadata"]["labels"][key] = value.into();
        self
    }

    /// Makes a custom resource the controller of the top-level object.
    pub fn owned_by(self, kind: &str, name: &str) -> Self {
        self.made_by("example.com/v1", kind, name)
    }

    /// The same for a kind of a real operator.
    pub fn made_by(self, api_version: &str, kind: &str, name: &str) -> Self {
        let owner = reference(&object(api_version, kind, name));
        self.patch(json!({"metadata": {"ownerReferences": [owner]}}))
    }

    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.container(json!({"resources": {"requests": {"cpu": cpu, "memory": memory}}}))
    }

    pub fn memory_limit(self, memory: &str) -> Self {
        self.container(json!({"resources": {"limits": {"memory": memory}}}))
    }

    pub fn host_ports(self, ports: &[u16]) -> Self {
        let ports: Vec<_> = ports.iter().map(|port| json!({"containerPort": port, "hostPort": port})).collect();
        self.container(json!({"ports": ports}))
    }

    pub fn toleration(self, toleration: Value) -> Self {
        self.listing("tolerations", toleration)
    }

    /// Tolerates exactly the taint `KEY[=VALUE]:EFFECT`.
    pub fn tolerates(self, text: &str) -> Self {
        self.toleration(json!(taint(text).toleration()))
    }

    pub fn tolerates_everything(self) -> Self {
        self.toleration(json!({"operator": "Exists"}))
    }

    pub fn selects(self, key: &str, value: &str) -> Self {
        self.pod_spec(json!({"nodeSelector": {key: value}}))
    }

    /// A hard spread of its own pods, with a skew of 1.
    pub fn spread(self, topology_key: &str) -> Self {
        let constraint = json!({
            "maxSkew": 1, "topologyKey": topology_key,
            "whenUnsatisfiable": "DoNotSchedule", "labelSelector": self.selector(),
        });
        self.listing("topologySpreadConstraints", constraint)
    }

    /// Required anti-affinity between its own pods.
    pub fn apart(self, topology_key: &str) -> Self {
        let terms = json!([{"topologyKey": topology_key, "labelSelector": self.selector()}]);
        self.pod_spec(
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}),
        )
    }

    pub fn claim(self, name: &str) -> Self {
        self.listing("volumes", json!({"name": name, "persistentVolumeClaim": {"claimName": name}}))
    }

    /// Gives pod `NAME-N` of a StatefulSet the claim `VOLUME-NAME-N`.
    pub fn claim_template(mut self, volume: &str) -> Self {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
        push(&mut self.object["spec"]["volumeClaimTemplates"], json!({"metadata": {"name": volume}, "spec": spec}));
        self
    }

    pub fn empty_dir(self, name: &str) -> Self {
        self.listing("volumes", json!({"name": name, "emptyDir": {}}))
    }

    pub fn host_path(self, name: &str, path: &str) -> Self {
        self.listing("volumes", json!({"name": name, "hostPath": {"path": path}}))
    }

    fn listing(mut self, field: &str, item: Value) -> Self {
        push(&mut self.template["spec"][field], item);
        self
    }

    fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": {"app": self.name()}})
    }

    fn child(&self, api_version: &str, kind: &str, name: &str, owner: &Value) -> Value {
        let path = format!("{}/{name}", self.object["metadata"]["namespace"].as_str().unwrap_or("default"));
        merged(object(api_version, kind, &path), json!({"metadata": {"ownerReferences": [reference(owner)]}}))
    }

    /// A pod as it is after admission, and after the kubelet started it.
    fn admitted(&self, pod: Value, template: &Value, node: &str) -> Value {
        let mut pod = merged(pod, template.clone());
        let is_daemon = self.object["kind"] == "DaemonSet";
        let given: Vec<Toleration> = serde_json::from_value(pod["spec"]["tolerations"].clone()).unwrap_or_default();
        for key in [keys::NOT_READY, keys::UNREACHABLE] {
            let default = Toleration::exists(key, Effect::NoExecute);
            if is_daemon || !given.iter().any(|each| each.tolerates(&cluster::Taint::new(key, "", Effect::NoExecute))) {
                let toleration_seconds = (!is_daemon).then_some(300);
                push(&mut pod["spec"]["tolerations"], json!(Toleration { toleration_seconds, ..default }));
            }
        }
        for claim in self.object["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
            let [volume, pod_name] = [claim, &pod].map(|each| each["metadata"]["name"].as_str().unwrap_or_default());
            let volume =
                json!({"name": volume, "persistentVolumeClaim": {"claimName": format!("{volume}-{pod_name}")}});
            push(&mut pod["spec"]["volumes"], volume);
        }
        let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let state = match node {
            "" => json!({"status": {"phase": "Pending"}}),
            node => json!({"spec": {"nodeName": node}, "status": running}),
        };
        merged(merged(pod, state), self.pod_patch.clone())
    }
}

impl Part for WorkloadSketch {
    fn objects(self) -> Vec<Value> {
        let (selector, mut template, count) = (self.selector(), self.template.clone(), self.nodes.len());
        let spec = match self.object["kind"].as_str().unwrap_or_default() {
            "Pod" => return vec![self.admitted(self.object.clone(), &template, &self.nodes[0])],
            "CronJob" => json!({"schedule": "0 3 1 1 *", "jobTemplate": {"spec": {"template": template}}}),
            "Job" => json!({"parallelism": count.max(1), "template": template}),
            "DaemonSet" => json!({"selector": selector, "template": template}),
            "StatefulSet" => {
                json!({"replicas": count, "serviceName": self.name(), "selector": selector, "template": template})
            }
            _ => json!({"replicas": count, "selector": selector, "template": template}),
        };
        let mut objects = vec![merged(json!({"spec": spec}), self.object.clone())];
        if self.object["kind"] == "Deployment" {
            template["metadata"]["labels"][keys::POD_TEMPLATE_HASH] = HASH.into();
            let selector = merged(selector, json!({"matchLabels": {keys::POD_TEMPLATE_HASH: HASH}}));
            let replica_set = self.child("apps/v1", "ReplicaSet", &format!("{}-{HASH}", self.name()), &objects[0]);
            let spec = json!({"replicas": count, "selector": selector, "template": template});
            objects.push(merged(replica_set, json!({"metadata": template["metadata"], "spec": spec})));
        }
        let owner = objects[objects.len() - 1].clone();
        for (index, node) in self.nodes.iter().enumerate() {
            let name = format!("{}-{index}", owner["metadata"]["name"].as_str().unwrap_or_default());
            objects.push(self.admitted(self.child("v1", "Pod", &name, &owner), &template, node));
        }
        objects
    }
}

fn reference(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"],
        "name": metadata["name"], "uid": metadata["uid"], "controller": true,
    })
}
