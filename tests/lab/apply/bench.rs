//! A lab, with the runs and the questions that these tests share.

use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use anyhow::Result;
use cluster::Taint;
use serde_json::{Value, json};
use sketch::Sketch;
use xtask::lab::{Api, Fault, FaultProxy, Lab, LabOptions, PATIENCE, Seen, is_ready, wait_for};

use crate::support::{Home, Ran};

pub const JOURNAL: &str = "/api/v1/namespaces/kube-system/configmaps/quarterdeck";
pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/quarterdeck";
pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

pub struct Bench {
    pub home: Home,
    lab: Lab,
}

/// A run that is killed if the test ends first.
pub struct Running(Option<Child>);

impl Bench {
    pub fn start(options: LabOptions, sketch: &Sketch) -> Result<Self> {
        Ok(Self { home: Home::new(), lab: Lab::start_with(options, &sketch.objects())? })
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_with(self.kubeconfig(), line)
    }

    /// Every JSON answer is held to its command's schema.
    pub fn run_with(&self, kubeconfig: &Path, line: &str) -> Ran {
        let ran = self.spawn(kubeconfig, line).finish();
        if line.contains("-o json") && ran.status < 2 {
            let command = line.split(' ').next().unwrap_or_default();
            crate::support::schema::assert_valid(
                if line.contains("--apply") { "drain-apply" } else { command },
                &ran.json(),
            );
        }
        ran
    }

    pub fn spawn(&self, kubeconfig: &Path, line: &str) -> Running {
        Running::start(self.home.command(line).env("KUBECONFIG", kubeconfig))
    }

    /// Runs a command that must not write at all.
    #[track_caller]
    pub fn run_without_writes(&self, line: &str) -> Result<Ran> {
        let proxy = FaultProxy::start(self, |_| Fault::Pass)?;
        let ran = self.run_with(proxy.kubeconfig(), line);
        assert_eq!(writes(&proxy), [""; 0], "{}{}", ran.stdout, ran.stderr);
        Ok(ran)
    }

    /// Runs a command, and lets `meddle` act just before the first write whose path has `part` reaches the server.
    pub fn run_meddling(
        &self,
        line: &str,
        part: &'static str,
        meddle: impl FnOnce(&Api) -> Result<()> + Send + 'static,
    ) -> Result<Ran> {
        let (api, mut meddle) = (Api::clone(self), Some(meddle));
        let proxy = FaultProxy::start(self, move |seen| {
            if let Some(meddle) = meddle.take_if(|_| seen.is_write() && seen.path.contains(part)) {
                meddle(&api).unwrap();
            }
            Fault::Pass
        })?;
        Ok(self.run_with(proxy.kubeconfig(), line))
    }

    /// Starts a command, and holds back for ever the first request that `is_last` picks. `None` if it ended first.
    pub fn run_until(
        &self,
        line: &str,
        mut is_last: impl FnMut(&Seen) -> bool + Send + 'static,
    ) -> Result<Option<(Running, FaultProxy)>> {
        let (reached, has_reached) = mpsc::channel();
        let mut reached = Some(reached);
        let proxy = FaultProxy::start(self, move |seen| match reached.take_if(|_| is_last(seen)) {
            Some(reached) => reached.send(()).map_or(Fault::Pass, |()| Fault::Hang),
            None => Fault::Pass,
        })?;
        let mut running = self.spawn(proxy.kubeconfig(), line);
        let mut is_held = false;
        wait_for("the request, or the end of the run", PATIENCE, || {
            is_held = has_reached.try_recv().is_ok();
            Ok(is_held || running.has_ended())
        })?;
        if is_held {
            return Ok(Some((running, proxy)));
        }
        running.finish().exits(0);
        Ok(None)
    }

    pub fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.request("GET", path, None)?.status != 404)
    }

    pub fn node(&self, name: &str) -> Result<Value> {
        self.get(&format!("/api/v1/nodes/{name}"))
    }

    /// As kubectl spells them, without those that Kubernetes sets by itself.
    pub fn taints(&self, node: &str) -> Result<Vec<String>> {
        let taints: Option<Vec<Taint>> = serde_json::from_value(self.node(node)?["spec"]["taints"].take())?;
        Ok(taints.iter().flatten().filter(|taint| !taint.is_automatic()).map(Taint::to_string).collect())
    }

    /// `path` is `deployments/NAMESPACE/NAME`, or the like.
    pub fn workload(&self, path: &str) -> Result<Value> {
        self.get(&workload_path(path))
    }

    pub fn pods(&self, path: &str) -> Result<Vec<Value>> {
        live_pods(self, path)
    }

    /// The node of each ready pod, sorted.
    pub fn ready_on(&self, path: &str) -> Result<Vec<String>> {
        let pods = self.pods(path)?;
        let mut nodes: Vec<_> =
            pods.iter().filter(|pod| is_ready(pod)).map(|pod| text(&pod["spec"]["nodeName"])).collect();
        nodes.sort();
        Ok(nodes)
    }
}

impl Deref for Bench {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap().into()
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child().try_wait().unwrap().is_some()
    }

    pub fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl From<Child> for Running {
    fn from(child: Child) -> Self {
        Self(Some(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub fn writes(proxy: &FaultProxy) -> Vec<String> {
    proxy
        .requests()
        .iter()
        .filter(|seen| seen.is_write())
        .map(|seen| format!("{} {}", seen.method, seen.path))
        .collect()
}

/// The pods of `NAMESPACE/APP` that are not being deleted.
pub fn live_pods(api: &Api, path: &str) -> Result<Vec<Value>> {
    let (namespace, app) = path.split_once('/').unwrap();
    let pods = api.list(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}"))?;
    Ok(pods.into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect())
}

pub fn workload_path(path: &str) -> String {
    let [plural, namespace, name] = path.split('/').collect::<Vec<_>>()[..] else { panic!("{path}") };
    let group = if plural.ends_with("jobs") { "batch" } else { "apps" };
    format!("/apis/{group}/v1/namespaces/{namespace}/{plural}/{name}")
}

/// Edits a node's taints as a careful writer does, so that any loss is ours.
pub fn edit_taints(api: &Api, node: &str, edit: impl Fn(&mut Vec<Value>)) -> Result<()> {
    let path = format!("/api/v1/nodes/{node}");
    wait_for("a write with no conflict", PATIENCE, || {
        let node = api.get(&path)?;
        let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
        edit(&mut taints);
        let version = &node["metadata"]["resourceVersion"];
        Ok(api.patch(&path, &json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}})).is_ok())
    })
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
