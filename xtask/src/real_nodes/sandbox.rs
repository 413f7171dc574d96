//! All that a run puts on the machine: one folder, and one cgroup in each hierarchy.
//!
//! Its processes, links and mounts are in namespaces of its own, so they end with the hub.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::cgroups::Cgroup;
use super::packages;
use crate::programs;

/// Waits for its input to close, which happens however we end. Its arguments are the folder, and then the cgroups.
const CLEAN_UP: &str = r#"read _; folder=$1; shift
for _ in $(seq 100); do
  left=$(find "$@" -name cgroup.procs -exec cat {} + | sort -u)
  [ -z "$left" ] || kill -9 $left
  find "$@" -depth -type d -exec rmdir {} +
  [ -n "$(find "$@" -maxdepth 0)" ] || break
  sleep 0.3
done
rm -rf --one-file-system "$folder""#;

/// As the first process of a PID namespace, a shell reaps the orphans.
pub const UNDER_A_SHELL: [&str; 4] = ["sh", "-c", r#""$@" & wait $!"#, "init"];

/// Where the run keeps its things.
#[derive(Clone)]
pub struct Layout {
    pub folder: PathBuf,
    pub cgroup: Cgroup,
}

pub struct Sandbox {
    layout: Layout,
    cleaner: Child,
}

impl Layout {
    pub fn at(folder: PathBuf) -> Result<Self> {
        let cgroup = serde_json::from_slice(&fs::read(folder.join("cgroup.json"))?)?;
        Ok(Self { folder, cgroup })
    }

    /// The programs are copies, so that a build during the run changes nothing.
    pub fn xtask(&self) -> PathBuf {
        self.folder.join("xtask")
    }

    pub fn quarterdeck(&self) -> PathBuf {
        self.folder.join("quarterdeck")
    }
}

impl Sandbox {
    pub fn create(binary: &Path) -> Result<Self> {
        let name = format!("quarterdeck-{:08x}", fastrand::u32(..));
        let layout = Layout { folder: packages::folder()?.join(&name), cgroup: Cgroup::own()?.child(&name) };
        let mut cleaner = Command::new("sh");
        cleaner.args(["-c", CLEAN_UP, "clean-up"]).arg(&layout.folder).args(&layout.cgroup.0);
        // In a group of its own, it survives the Ctrl-C that ends us.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut cleaner, 0);
        let cleaner = cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let sandbox = Self { layout, cleaner };

        let layout = &sandbox.layout;
        fs::create_dir(&layout.folder)?;
        fs::write(layout.folder.join("cgroup.json"), serde_json::to_vec(&layout.cgroup)?)?;
        fs::copy(env::current_exe()?, layout.xtask())?;
        fs::copy(binary, layout.quarterdeck()).with_context(|| format!("cannot read {}", binary.display()))?;
        layout.cgroup.create()?;
        // Otherwise the whole cluster weighs as much as one busy process.
        layout.cgroup.set("cpu.shares", "8192")?;
        Ok(sandbox)
    }

    /// The hub, in namespaces of its own. It sees no kubeconfig and no proxy of the user's.
    pub fn hub(&self, path: &OsStr) -> Result<Command> {
        let (layout, cgroup) = (&self.layout, self.layout.cgroup.child("hub"));
        cgroup.create()?;
        cgroup.set("cpu.shares", "4096")?;
        let mut command = cgroup.command();
        command.args(["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]).args(UNDER_A_SHELL);
        command.arg(layout.xtask()).args(["real-nodes", "hub"]).arg(&layout.folder);
        command.env_clear().env("PATH", path).env("HOME", &layout.folder).env("TMPDIR", &layout.folder);
        command.env("KUBECONFIG", layout.folder.join("kubeconfig")).env("LD_LIBRARY_PATH", packages::libraries()?);
        command.env("XDG_CACHE_HOME", programs::cache()?.join(".."));
        Ok(command)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.cleaner.wait();
    }
}
