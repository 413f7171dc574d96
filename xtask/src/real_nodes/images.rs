//! The images that the nodes would pull, made from the local programs under the names that kubeadm asks for.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::packages::{self, IPTABLES, XTABLES};
use super::sandbox::Layout;
use crate::image::{self, Image};
use crate::programs::{self, DEFAULT_VERSION};
use crate::support;

/// Its entry point is `xtask real-nodes guest`.
pub const APPLICATION: &str = "lab.invalid/application:1";
const CONTROL_PLANE: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

pub struct Images {
    pub pause: String,
    /// kubeadm chooses etcd's flags by it.
    pub etcd_tag: String,
    pub for_every_node: Vec<PathBuf>,
    pub for_the_control_plane: PathBuf,
}

impl Images {
    pub fn make(layout: &Layout) -> Result<Self> {
        let list = ["config", "images", "list", "--kubernetes-version", DEFAULT_VERSION];
        let listed = support::text_of(Command::new("kubeadm").args(list))?;
        let name = |program: &str| {
            let found = listed.lines().find(|line| line.contains(&format!("/{program}:")));
            found.map(str::to_owned).with_context(|| format!("kubeadm names no image for {program}"))
        };
        let etcd_version = support::text_of(Command::new("etcd").arg("--version"))?;
        let etcd_tag = format!("{}-0", etcd_version.split_whitespace().nth(2).context("etcd gives no version")?);
        let mut names = CONTROL_PLANE.into_iter().map(name).collect::<Result<Vec<_>>>()?;
        names[0] = format!("{}:{etcd_tag}", names[0].split(':').next().unwrap_or_default());

        let save = |file: &str, image: Image| {
            let path = layout.folder.join(file);
            image.write(&path).map(|()| path)
        };
        let mut application = with_programs(vec![name("pause")?, APPLICATION.to_owned()], layout, &[])?;
        application.run_as("", &["xtask", "real-nodes", "guest"], &["pause"]);
        let for_every_node = vec![
            save("application.tar", application)?,
            save("kube-proxy.tar", kube_proxy(name("kube-proxy")?, layout)?)?,
            save("quarterdeck.tar", image::of_controller(&layout.quarterdeck(), image::NAME)?)?,
        ];
        let for_the_control_plane = save("control-plane.tar", with_programs(names, layout, &CONTROL_PLANE)?)?;
        Ok(Self { pause: name("pause")?, etcd_tag, for_every_node, for_the_control_plane })
    }
}

/// xtask brings the loader, which some Go programs need although `ldd` calls them static.
fn with_programs(names: Vec<String>, layout: &Layout, programs: &[&str]) -> Result<Image> {
    let mut image = Image::named(names);
    image.add_program("xtask", &layout.xtask())?;
    for name in programs {
        image.add_program(name, &programs::on_path(name).with_context(|| format!("{name} is missing"))?)?;
    }
    Ok(image)
}

fn kube_proxy(name: String, layout: &Layout) -> Result<Image> {
    let mut image = with_programs(vec![name], layout, &["kube-proxy", "conntrack", XTABLES])?;
    IPTABLES.iter().for_each(|alias| image.add_alias(alias, XTABLES));
    // iptables loads these from the path that it was built for.
    let usr = packages::usr()?;
    for extension in fs::read_dir(packages::libraries()?.join("xtables"))? {
        let source = extension?.path();
        image.add_with_libraries(Path::new("usr").join(source.strip_prefix(&usr)?), &source)?;
    }
    Ok(image)
}
