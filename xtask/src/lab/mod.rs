//! A real Kubernetes control plane on loopback, with simulated kubelets.
//!
//! etcd, kube-apiserver, kube-scheduler and kube-controller-manager are the upstream programs. No container runs.

mod api;
mod command;
mod control_plane;
mod kinds;
mod kubelets;
mod load;
mod options;
mod proxy;
mod wait;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use api::{Api, MERGE_PATCH, Reply, STRATEGIC_PATCH};
pub(crate) use command::read_json;
pub use command::{Args, read_list};
pub(crate) use kinds::{DUMPED, collection_path};
pub use kinds::{POD_SECURITY, is_ready, path_of, text};
pub use kubelets::{Kubelets, READY_AFTER, Readiness};
pub(crate) use load::in_parallel;
pub use options::LabOptions;
pub use proxy::{Fault, FaultProxy, Seen};
pub use wait::{PATIENCE, wait_for};

use crate::process::Watchdog;
use crate::{programs, support};
use control_plane::{API_SERVER, CERTIFICATE, CONTROLLER_MANAGER, ControlPlane, KUBECONFIG, SCHEDULER, TOKENS};

const ADMIN: &str = "admin";

/// A running lab, which dereferences to its [`Api`]. Dropping it ends its programs and removes its folder.
///
/// A machine runs one lab at a time: starting another, from any thread or process, waits until this one is dropped.
pub struct Lab {
    api: Api,
    version: String,
    tokens: BTreeMap<String, String>,
    kubeconfig: PathBuf,
    has_missing_owners: AtomicBool,
    // Dropped in this order.
    kubelets: Kubelets,
    control_plane: ControlPlane,
    folder: TempDir,
    _folder_watchdog: Watchdog,
    _turn: File,
}

impl Lab {
    pub fn start(options: LabOptions) -> Result<Self> {
        Self::start_with(options, &[])
    }

    /// Starts a lab that holds `objects`, loaded before the scheduler and the controllers can react.
    pub fn start_with(options: LabOptions, objects: &[Value]) -> Result<Self> {
        let lab = Self::start_api(&options)?;
        lab.load(objects)?;
        if options.scheduler {
            lab.control_plane.spawn_scheduler()?;
        }
        if options.controllers {
            lab.spawn_controllers()?;
        }
        lab.control_plane.wait_for_clients()?;
        Ok(lab)
    }

    fn start_api(options: &LabOptions) -> Result<Self> {
        let turn = wait_for_a_turn()?;
        let folder = private_folder()?;
        let folder_watchdog = Watchdog::arm("sleep 1; rm -rf", folder.path().as_os_str())?;
        let tokens = write_tokens(folder.path(), &options.users)?;
        let (control_plane, api) = ControlPlane::start(folder.path(), options.clone(), &tokens[ADMIN])?;
        let lab = Self {
            kubelets: Kubelets::start(api.clone(), options),
            api,
            version: options.version.clone(),
            tokens,
            kubeconfig: folder.path().join(KUBECONFIG),
            has_missing_owners: AtomicBool::new(false),
            control_plane,
            folder,
            _folder_watchdog: folder_watchdog,
            _turn: turn,
        };
        lab.write_kubeconfig(&lab.kubeconfig, lab.admin_token(), lab.url())?;
        Ok(lab)
    }

    /// Creates the objects of a dump as they were: pods stay on their nodes, and nodes that were down stay down.
    /// Kinds that [`Api::dump`] leaves out are ignored.
    ///
    /// The controllers must not be running, or they would replace pods that are not loaded yet.
    pub fn load(&self, objects: &[Value]) -> Result<()> {
        ensure!(!self.control_plane.is_running(CONTROLLER_MANAGER), "stop the controllers before loading");
        let loaded = self.kubelets.while_paused(|| load::load(&self.api, &self.kubelets, objects))?;
        self.has_missing_owners.fetch_or(loaded.has_missing_owners, Ordering::SeqCst);
        Ok(())
    }

    pub fn kubelets(&self) -> &Kubelets {
        &self.kubelets
    }

    pub fn start_scheduler(&self) -> Result<()> {
        self.control_plane.spawn_scheduler()?;
        self.control_plane.wait_for_clients()
    }

    pub fn stop_scheduler(&self) {
        self.control_plane.stop(SCHEDULER);
    }

    pub fn start_controllers(&self) -> Result<()> {
        self.spawn_controllers()?;
        self.control_plane.wait_for_clients()
    }

    pub fn stop_controllers(&self) {
        self.control_plane.stop(CONTROLLER_MANAGER);
    }

    pub fn stop_api_server(&self) {
        self.control_plane.stop(API_SERVER);
    }

    /// Kills the API server if it runs, and starts it again with the same address, certificate and data.
    pub fn restart_api_server(&self) -> Result<()> {
        self.control_plane.spawn_api_server()?;
        self.control_plane.wait_for_api_server(&self.api)
    }

    /// The administrator's kubeconfig, whose context is named `lab`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes a kubeconfig for any token, and for [`Api::url`] or a proxy's address.
    pub fn kubeconfig_for(&self, token: &str, server_url: &str) -> Result<PathBuf> {
        let path = self.folder().join(format!("kubeconfig-{:x}", fastrand::u64(..)));
        self.write_kubeconfig(&path, token, server_url)?;
        Ok(path)
    }

    pub fn admin_token(&self) -> &str {
        &self.tokens[ADMIN]
    }

    /// The token of one of [`LabOptions::users`].
    pub fn token(&self, user: &str) -> Result<&str> {
        self.tokens.get(user).map(String::as_str).with_context(|| format!("the lab has no user {user}"))
    }

    /// Holds the logs, and is removed with the lab.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// What a program, such as `kube-scheduler`, has logged since it last started.
    pub fn log(&self, program: &str) -> String {
        self.control_plane.log(program)
    }

    /// The path of a program of the lab's version.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        programs::kubernetes(&self.version, name)
    }

    /// A command for `kubectl` or `helm` that reaches the lab, and keeps its caches in the lab's folder.
    pub fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(self.program(program)?);
        command.env_clear().env("KUBECONFIG", self.kubeconfig()).env("HOME", self.folder());
        Ok(command)
    }

    fn spawn_controllers(&self) -> Result<()> {
        // The garbage collector would delete whatever a dump holds without its owner.
        self.control_plane.spawn_controller_manager(!self.has_missing_owners.load(Ordering::SeqCst))
    }

    fn write_kubeconfig(&self, path: &Path, token: &str, server_url: &str) -> Result<()> {
        let cluster = json!({"server": server_url, "certificate-authority": self.folder().join(CERTIFICATE)});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        });
        Ok(fs::write(path, config.to_string())?)
    }
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Whoever is next holds a second lock, so that a process which starts lab after lab cannot keep the others out.
fn wait_for_a_turn() -> Result<File> {
    let lock = |name| support::lock_file(&std::env::temp_dir().join(name));
    let _next_in_line = lock("quarterdeck-lab-queue.lock")?;
    lock("quarterdeck-lab.lock")
}

fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("quarterdeck-lab-").tempdir().context("cannot create the lab's folder")
}

/// Gives each user a token, and only the administrator a group.
fn write_tokens(folder: &Path, users: &[String]) -> Result<BTreeMap<String, String>> {
    let names = users.iter().map(String::as_str).chain([ADMIN]);
    let tokens: BTreeMap<_, _> = names.map(|name| (name.to_owned(), format!("{:032x}", fastrand::u128(..)))).collect();
    let lines = tokens.iter().map(|(name, token)| {
        let group = if name == ADMIN { ",system:masters" } else { "" };
        format!("{token},{name},{name}{group}\n")
    });
    fs::write(folder.join(TOKENS), lines.collect::<String>())?;
    Ok(tokens)
}
