//! The run's own cgroups. They lie beneath those of whoever started it, whose limits therefore still hold.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::support;

/// The kubelet wants `systemd` even where that does not run.
pub const CONTROLLERS: [&str; 9] =
    ["cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "systemd"];
const ROOT: &str = "/sys/fs/cgroup";

/// One cgroup in each hierarchy, in the order of [`CONTROLLERS`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Cgroup(pub Vec<PathBuf>);

pub fn ensure_usable() -> Result<()> {
    ensure!(cfg!(target_os = "linux") && support::is_root(), "real nodes need root, on Linux");
    for folder in Cgroup::own()?.0 {
        let is_writable = fs::File::options().write(true).open(folder.join("cgroup.procs"));
        is_writable.with_context(|| format!("real nodes need to write to the cgroup {}", folder.display()))?;
    }
    Ok(())
}

impl Cgroup {
    pub fn own() -> Result<Self> {
        Self::listed_in(&fs::read_to_string("/proc/self/cgroup")?)
    }

    fn listed_in(listing: &str) -> Result<Self> {
        let folder = |controller: &str| {
            let fields = listing.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let mut alone = fields.filter(|(names, _)| names.trim_start_matches("name=") == controller);
            let (_, path) = alone.next().with_context(|| {
                format!("real nodes need cgroup v1 with a hierarchy for each controller, and {controller} has none")
            })?;
            Ok(Path::new(ROOT).join(controller).join(path.trim_start_matches('/')))
        };
        Ok(Self(CONTROLLERS.into_iter().map(folder).collect::<Result<_>>()?))
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().map(|folder| folder.join(name)).collect())
    }

    pub fn create(&self) -> Result<()> {
        for folder in &self.0 {
            fs::create_dir(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        // A new cpuset has no processor and no memory.
        ["cpuset.cpus", "cpuset.mems"]
            .into_iter()
            .try_for_each(|file| self.set(file, &fs::read_to_string(self.folder("cpuset").join("..").join(file))?))
    }

    /// `file` starts with its controller's name.
    pub fn set(&self, file: &str, value: &str) -> Result<()> {
        let path = self.folder(file.split('.').next().unwrap_or(file)).join(file);
        fs::write(&path, value).with_context(|| format!("cannot write {}", path.display()))
    }

    /// A command that moves itself here, and then runs its arguments.
    pub fn command(&self) -> Command {
        let enter = r#"until [ "$1" = -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@""#;
        let mut command = Command::new("sh");
        command.args(["-c", enter, "sh"]).args(&self.0).arg("--");
        command
    }

    /// With all beneath it. It fails while a process is left in any of them.
    pub fn remove(&self) -> Result<()> {
        fn remove(folder: &Path) -> std::io::Result<()> {
            for entry in fs::read_dir(folder)?.flatten().filter(|entry| entry.path().is_dir()) {
                remove(&entry.path())?;
            }
            fs::remove_dir(folder)
        }
        Ok(self.0.iter().filter(|folder| folder.exists()).try_for_each(|folder| remove(folder))?)
    }

    fn folder(&self, controller: &str) -> &Path {
        &self.0[CONTROLLERS.iter().position(|it| *it == controller).expect("a listed controller")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cgroup_v1_will_do() {
        let error = Cgroup::listed_in("0::/user.slice\n").err().unwrap();
        assert!(error.to_string().contains("need cgroup v1"), "{error}");
        let v1 = CONTROLLERS.map(|it| format!("1:{}:/jobs\n", it.replace("systemd", "name=systemd"))).concat();
        assert_eq!(Cgroup::listed_in(&v1).unwrap().folder("systemd"), Path::new("/sys/fs/cgroup/systemd/jobs"));
    }
}
