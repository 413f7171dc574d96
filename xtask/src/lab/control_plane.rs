//! Starts and stops the four upstream programs, tuned to start quickly and idle cheaply.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Api, LabOptions, wait_for};
use crate::process::{Process, free_ports};
use crate::programs;
use crate::support::lock;

pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const SCHEDULER: &str = "kube-scheduler";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// The API server writes these two on its first start.
pub const CERTIFICATE: &str = "certs/apiserver.crt";
const KEY: &str = "certs/apiserver.key";
pub const KUBECONFIG: &str = "kubeconfig";
pub const TOKENS: &str = "tokens.csv";

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Those that place, move, count or remove pods, and those that the API needs to behave as usual.
const CONTROLLERS: &str = "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,disruption,\
    nodelifecycle,taint-eviction-controller,podgc,namespace,serviceaccount,endpointslice,clusterrole-aggregation,\
    persistentvolume-binder,pvc-protection,pv-protection,ephemeral-volume";

pub struct ControlPlane {
    folder: PathBuf,
    options: LabOptions,
    etcd_url: String,
    etcd_peer_url: String,
    api_port: u16,
    running: Mutex<BTreeMap<&'static str, Process>>,
}

impl ControlPlane {
    /// Starts etcd and the API server, and returns once that is ready for the holder of `token`.
    pub fn start(folder: &Path, options: LabOptions, token: &str) -> Result<(Self, Api)> {
        let [etcd_port, peer_port, api_port] = free_ports()?;
        let plane = Self {
            folder: folder.to_owned(),
            options,
            etcd_url: format!("http://127.0.0.1:{etcd_port}"),
            etcd_peer_url: format!("http://127.0.0.1:{peer_port}"),
            api_port,
            running: Mutex::default(),
        };
        plane.spawn_etcd()?;
        plane.spawn_api_server()?;
        // The key is written after the certificate.
        plane.wait_until(API_SERVER, || folder.join(KEY).exists())?;
        let api = Api::new(format!("https://127.0.0.1:{api_port}"), &fs::read(folder.join(CERTIFICATE))?, token, None)?;
        plane.wait_for_api_server(&api)?;
        Ok((plane, api))
    }

    pub fn stop(&self, name: &str) {
        lock(&self.running).remove(name);
    }

    pub fn is_running(&self, name: &str) -> bool {
        lock(&self.running).contains_key(name)
    }

    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path(name)).unwrap_or_default()).into_owned()
    }

    fn spawn_etcd(&self) -> Result<()> {
        let (client, peer) = (&self.etcd_url, &self.etcd_peer_url);
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=20 --election-timeout=100
             --listen-client-urls={client} --advertise-client-urls={client}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        self.spawn(ETCD, &flags, &[])
    }

    pub fn spawn_api_server(&self) -> Result<()> {
        let Self { etcd_url, api_port, options, .. } = self;
        let seconds = options.toleration_seconds;
        let webhooks = if options.call_webhooks { "" } else { ",MutatingAdmissionWebhook,ValidatingAdmissionWebhook" };
        let accounts = if options.service_account_admission { "" } else { "ServiceAccount," };
        // ServiceAccount and TaintNodesByCondition would make pods and nodes wait for a controller.
        // The serving key also signs ServiceAccount tokens, which saves making another.
        let flags = format!(
            "--etcd-servers={etcd_url} --cert-dir=certs --secure-port={api_port}
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --token-auth-file={TOKENS} --authorization-mode=Node,RBAC --allow-privileged
             --service-account-key-file={KEY} --service-account-signing-key-file={KEY}
             --service-account-issuer=https://lab.invalid
             --service-cluster-ip-range=10.96.0.0/16 --service-node-port-range=1-65535
             --enable-priority-and-fairness=false --profiling=false
             --disable-admission-plugins={accounts}TaintNodesByCondition{webhooks}
             --default-not-ready-toleration-seconds={seconds} --default-unreachable-toleration-seconds={seconds}"
        );
        self.spawn(API_SERVER, &flags, &options.api_server_flags)
    }

    pub fn wait_for_api_server(&self, api: &Api) -> Result<()> {
        let paths = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-node-lease"];
        self.wait_until(API_SERVER, || paths.iter().all(|path| api.get(path).is_ok()))
    }

    pub fn spawn_scheduler(&self) -> Result<()> {
        let mut config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": KUBECONFIG, "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": false},
            "percentageOfNodesToScore": 100,
        });
        for (key, value) in self.options.scheduler_config.as_object().into_iter().flatten() {
            config[key] = value.clone();
        }
        fs::write(self.folder.join("scheduler.json"), config.to_string())?;
        self.spawn(SCHEDULER, "--config=scheduler.json --secure-port=0", &self.options.scheduler_flags)
    }

    pub fn spawn_controller_manager(&self, collect_garbage: bool) -> Result<()> {
        let grace = self.options.node_monitor_grace.as_millis();
        let collector = if collect_garbage && self.options.collects_garbage { ",garbagecollector" } else { "" };
        let controllers = self.options.controllers_only.unwrap_or(CONTROLLERS);
        let flags = format!(
            "--kubeconfig={KUBECONFIG} --secure-port=0 --leader-elect=false --kube-api-qps=2000 --kube-api-burst=2000
             --controllers={controllers}{collector} --flex-volume-plugin-dir=volume-plugins
             --node-monitor-period=1s --node-monitor-grace-period={grace}ms"
        );
        self.spawn(CONTROLLER_MANAGER, &flags, &self.options.controller_flags)
    }

    /// Waits until the scheduler and the controller manager, if started, have come up. They serve no port to ask.
    pub fn wait_for_clients(&self) -> Result<()> {
        for (name, sign) in [(SCHEDULER, "Starting Kubernetes Scheduler"), (CONTROLLER_MANAGER, "aches are synced")] {
            if self.is_running(name) {
                self.wait_until(name, || self.log(name).contains(sign))?;
            }
        }
        Ok(())
    }

    /// Replaces any running instance, and its log.
    fn spawn(&self, name: &'static str, flags: &str, extra_flags: &[String]) -> Result<()> {
        self.stop(name);
        let mut command = Command::new(programs::kubernetes(&self.options.version, name)?);
        command.args(flags.split_whitespace()).args(extra_flags).current_dir(&self.folder);
        // No proxy or etcd setting of the user's applies. Rarer garbage collection trades memory for processor time.
        command.env_clear().env("GOGC", "400").env("GOMEMLIMIT", "3GiB");
        fs::write(self.log_path(name), "")?;
        let process = Process::spawn(&mut command, &self.log_path(name))?;
        lock(&self.running).insert(name, process);
        Ok(())
    }

    fn wait_until(&self, name: &str, holds: impl Fn() -> bool) -> Result<()> {
        let ensure_running = || lock(&self.running).values_mut().try_for_each(Process::ensure_running);
        let outcome = wait_for(&format!("{name} to start"), START_TIMEOUT, || {
            ensure_running()?;
            Ok(holds())
        });
        match (outcome, ensure_running()) {
            (_, Err(ended)) => Err(ended),
            (outcome, Ok(())) => outcome.with_context(|| {
                let tail = lock(&self.running).get(name).map(Process::log_tail).unwrap_or_default();
                format!("{name} is not ready; its log ends:\n{tail}")
            }),
        }
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }
}
