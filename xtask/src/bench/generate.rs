//! Synthetic clusters of any size, written as kubectl prints them: three zones, three open control-plane nodes, and
//! 30 pods a node, of which 3 belong to DaemonSets.

use std::io::{self, Write};

use fastrand::Rng;
use serde_json::{Value, json};

use super::list_writer::{ListWriter, Syntax};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";
const WHEN: &str = "2026-01-05T10:00:00Z";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// Half full. One Deployment in five has hostname anti-affinity, and one in five a zone spread.
    Usual,
    /// Also 90% full, with many small Deployments that all differ, selectors across namespaces, and annotations
    /// full of escapes.
    Hard,
}

struct Generator<W> {
    list: ListWriter<W>,
    rng: Rng,
    variant: Variant,
    nodes: Vec<String>,
}

pub fn write(out: impl Write, syntax: Syntax, variant: Variant, nodes: usize) -> io::Result<()> {
    let name = |index| if index < 3 { format!("cp-{}", index + 1) } else { format!("worker-{:04}", index - 2) };
    let nodes = (0..nodes).map(name).collect();
    let mut generator = Generator { list: ListWriter::new(out, syntax)?, rng: Rng::with_seed(0), variant, nodes };
    generator.nodes_and_namespaces()?;
    generator.daemon_sets()?;
    generator.deployments()?;
    generator.list.finish()
}

impl<W: Write> Generator<W> {
    fn namespaces(&self) -> usize {
        (self.nodes.len() / 10).max(1)
    }

    fn uid(&mut self) -> String {
        let hex = format!("{:032x}", self.rng.u128(..));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// Writes the object, and returns a reference to it as an owner.
    fn emit(&mut self, api_version: &str, kind: &str, mut object: Value) -> io::Result<Value> {
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        let (metadata, uid) = (&mut object["metadata"], self.uid());
        (metadata["creationTimestamp"], metadata["uid"]) = (WHEN.into(), uid.as_str().into());
        metadata["resourceVersion"] = self.rng.u32(..100_000_000).to_string().into();
        self.list.push(&self.list.render(&object)?)?;
        let name = &object["metadata"]["name"];
        Ok(
            json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}),
        )
    }

    fn nodes_and_namespaces(&mut self) -> io::Result<()> {
        let room = json!({"cpu": "16", "memory": "65842012Ki", "pods": "110", "ephemeral-storage": "95551679124"});
        let image = |n| json!({"names": [format!("registry.example.com/app-{n}:1.0")], "sizeBytes": 100_000_000});
        let status = json!({
            "capacity": room, "allocatable": room, "nodeInfo": {"kubeletVersion": "v1.34.3"},
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": WHEN}],
            "images": (0..20).map(image).collect::<Value>(),
        });
        for (index, name) in self.nodes.clone().into_iter().enumerate() {
            let zone = ["a", "b", "c"][index % 3];
            let mut labels =
                json!({HOST: name, ZONE: zone, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
            if index < 3 {
                labels["node-role.kubernetes.io/control-plane"] = "".into();
            }
            self.emit(
                "v1",
                "Node",
                json!({"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status}),
            )?;
        }
        for name in std::iter::once("kube-system".to_owned()).chain((0..self.namespaces()).map(|n| format!("team-{n}")))
        {
            let labels = json!({"kubernetes.io/metadata.name": name, "tenant": (name != "kube-system").to_string()});
            self.emit("v1", "Namespace", json!({"metadata": {"name": name, "labels": labels}}))?;
        }
        Ok(())
    }

    fn daemon_sets(&mut self) -> io::Result<()> {
        for name in ["kube-proxy", "network-agent", "log-agent"] {
            let mut template = self.template(name);
            template["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
            template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "200m".into();
            let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
            let owner = self.emit(
                "apps/v1",
                "DaemonSet",
                json!({"metadata": {"name": name, "namespace": "kube-system"}, "spec": spec}),
            )?;
            self.pods("kube-system", &template, &owner, 0..self.nodes.len())?;
        }
        Ok(())
    }

    fn deployments(&mut self) -> io::Result<()> {
        let (total, mut placed) = (self.nodes.len() * 27, 0);
        for index in 0.. {
            let sizes: &[usize] = match self.variant {
                Variant::Usual => &[1, 2, 2, 3, 3, 3, 5, 6, 12, 60],
                Variant::Hard => &[1, 1, 2, 2, 3, 3, 4, 6, 8, 12],
            };
            let replicas = sizes[self.rng.usize(..sizes.len())].min(self.nodes.len() / 2).min(total - placed);
            if replicas == 0 {
                break;
            }
            let (name, namespace) = (format!("app-{index}"), format!("team-{}", self.rng.usize(..self.namespaces())));
            let mut template = self.template(&name);
            let selector = json!({"matchLabels": {"app": name}});
            self.constrain(&mut template, &selector, index);
            let spec = json!({"replicas": replicas, "selector": selector, "template": template});
            let mut deployment = json!({"metadata": {"name": name, "namespace": namespace}, "spec": spec});
            if self.variant == Variant::Hard {
                deployment["metadata"]["annotations"] =
                    json!({"kubectl.kubernetes.io/last-applied-configuration": format!("{deployment}\n")});
            }
            let owner = self.emit("apps/v1", "Deployment", deployment)?;
            let labels = &template["metadata"]["labels"];
            let metadata = json!({"name": format!("{name}-7c9d8"), "namespace": namespace, "labels": labels, "ownerReferences": [owner]});
            let owner = self.emit("apps/v1", "ReplicaSet", json!({"metadata": metadata, "spec": spec}))?;
            self.pods(&namespace, &template, &owner, placed..placed + replicas)?;
            placed += replicas;
        }
        Ok(())
    }

    fn constrain(&self, template: &mut Value, own: &Value, index: usize) {
        let required = |term: Value| json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        let of_tier = |tier, key, namespaces: Value| {
            required(
                json!({"labelSelector": {"matchLabels": {"tier": tier}}, "namespaceSelector": namespaces, "topologyKey": key}),
            )
        };
        let spec = &mut template["spec"];
        match (index % 5, index % 50, self.variant) {
            (0, ..) => {
                spec["affinity"] =
                    json!({"podAntiAffinity": required(json!({"labelSelector": own, "topologyKey": HOST}))})
            }
            (1, ..) => {
                let spread = json!({"labelSelector": own, "maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"});
                spec["topologySpreadConstraints"] = json!([spread]);
            }
            (_, 2, Variant::Hard) => {
                spec["affinity"] = json!({"podAntiAffinity": of_tier("cache", HOST, json!({}))});
                template["metadata"]["labels"]["tier"] = "cache".into();
            }
            (_, 3 | 8, Variant::Hard) => {
                spec["affinity"] =
                    json!({"podAffinity": of_tier("cache", ZONE, json!({"matchLabels": {"tenant": "true"}}))});
            }
            _ => {}
        }
    }

    fn template(&mut self, name: &str) -> Value {
        let (cpu, memory) = match self.variant {
            Variant::Usual => ([100, 200, 500][self.rng.usize(..3)], [256, 1024][self.rng.usize(..2)]),
            Variant::Hard => (self.rng.u32(410..610), self.rng.u32(256..3072)),
        };
        let container = json!({
            "name": "main", "image": format!("registry.example.com/{name}:1.0"), "imagePullPolicy": "IfNotPresent",
            "env": (0..6).map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("value-{n}")})).collect::<Value>(),
            "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http", "scheme": "HTTP"}, "periodSeconds": 10},
            "resources": {"requests": {"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")}},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        });
        let spec = json!({
            "containers": [container], "dnsPolicy": "ClusterFirst", "restartPolicy": "Always",
            "schedulerName": "default-scheduler", "serviceAccountName": "default", "terminationGracePeriodSeconds": 30,
        });
        json!({"metadata": {"labels": {"app": name}}, "spec": spec})
    }

    /// One pod on each of the nodes at `places`, counted round and round. They are rendered once, with blanks.
    fn pods(
        &mut self,
        namespace: &str,
        template: &Value,
        owner: &Value,
        places: std::ops::Range<usize>,
    ) -> io::Result<()> {
        let mut spec = template["spec"].clone();
        let tolerance = |key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
        if spec["tolerations"].is_null() {
            spec["tolerations"] = json!(["not-ready", "unreachable"].map(tolerance));
        }
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        ]);
        spec["volumes"] =
            json!([{"name": "kube-api-access-BLANK_NUMBER", "projected": {"defaultMode": 420, "sources": sources}}]);
        (spec["nodeName"], spec["priority"]) = ("BLANK_NODE".into(), 0.into());
        let condition =
            |name| json!({"type": name, "status": "True", "lastProbeTime": null, "lastTransitionTime": WHEN});
        let container = json!({
            "name": "main", "ready": true, "restartCount": 0, "started": true, "containerID": "containerd://BLANK_UIDBLANK_UID",
            "image": spec["containers"][0]["image"], "imageID": "", "state": {"running": {"startedAt": WHEN}},
        });
        let status = json!({
            "phase": "Running", "qosClass": "Burstable", "startTime": WHEN, "containerStatuses": [container],
            "conditions": (["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
        });
        let mut metadata = json!({
            "name": format!("{}-BLANK_NUMBER", owner["name"].as_str().unwrap_or_default()), "namespace": namespace,
            "labels": template["metadata"]["labels"], "ownerReferences": [owner],
            "uid": "BLANK_UID", "creationTimestamp": WHEN, "resourceVersion": "81234567",
        });
        if self.variant == Variant::Hard {
            let networks = json!([{"name": "default", "ips": ["10.0.0.1"], "dns": {}, "path": "C:\\{net}\\", "note": "{\"a\": [\"b\"]}"}]);
            metadata["annotations"] = json!({"k8s.v1.cni.cncf.io/network-status": format!("{networks:#}")});
        }
        let blank = self.list.render(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}),
        )?;
        for (number, place) in places.enumerate() {
            let text = blank.replace("BLANK_UID", &self.uid()).replace("BLANK_NUMBER", &number.to_string());
            self.list.push(&text.replace("BLANK_NODE", &self.nodes[place % self.nodes.len()]))?;
        }
        Ok(())
    }
}
