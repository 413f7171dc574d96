//! `cargo xtask`: the project's development commands.

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development commands")]
enum Task {
    /// Time the release binary on large generated clusters, beside jq, kubectl and the real scheduler
    Bench(xtask::bench::Args),
    /// Build the release archive for this machine, and the krew manifest
    Dist(xtask::dist::Args),
    /// Compare predictions with a real control plane, on generated clusters
    Differential(xtask::differential::Args),
    /// Make the controller's container image, as an OCI archive
    Image(xtask::image::Args),
    /// Keep a real control plane running on loopback, and print its kubeconfig
    Lab(xtask::lab::Args),
    /// Run the trials that need real kubelets, on a kubeadm cluster of its own; needs root and cgroup v1
    RealNodes(xtask::real_nodes::Args),
    /// Install the programs that the lab and the tests need
    Setup(xtask::setup::Args),
    /// Install what is missing, then run every test
    Test(xtask::test::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => args.run(),
        Task::Dist(args) => args.run(),
        Task::Differential(args) => args.run(),
        Task::Image(args) => args.run(),
        Task::Lab(args) => args.run(),
        Task::RealNodes(args) => args.run(),
        Task::Setup(args) => args.run(),
        Task::Test(args) => args.run(),
    }
}
