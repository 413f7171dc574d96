//! What `quorum` says, against real etcd members on loopback.

use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use xtask::lab::{PATIENCE, wait_for};
use xtask::process::{Process, free_ports};
use xtask::programs;

use crate::support::Home;

const MOST_MEMBERS: usize = 6;

struct Etcd {
    home: Home,
    ports: [u16; 2 * MOST_MEMBERS],
    members: Vec<Option<Process>>,
}

impl Etcd {
    fn new(members: usize) -> Result<Self> {
        Ok(Self { home: Home::new(), ports: free_ports()?, members: (0..members).map(|_| None).collect() })
    }

    /// The client's address, and the peers'.
    fn urls(&self, member: usize) -> [String; 2] {
        [member, MOST_MEMBERS + member].map(|index| format!("http://127.0.0.1:{}", self.ports[index]))
    }

    fn spawn(&self, member: usize) -> Result<Process> {
        let all = (0..self.members.len()).map(|each| format!("m{each}={}", self.urls(each)[1])).join(",");
        let [client, peer] = self.urls(member);
        let flags = format!(
            "--name=m{member} --initial-cluster={all} --heartbeat-interval=50 --election-timeout=500
             --listen-client-urls={client} --advertise-client-urls={client}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
        );
        let mut command = Command::new(programs::etcd()?);
        command.args(flags.split_whitespace()).env_clear().current_dir(self.home.path());
        Process::spawn(&mut command, &self.home.path().join(format!("m{member}.log")))
    }

    fn takes_a_write(&self, member: usize) -> Result<bool> {
        let mut command = Command::new(programs::etcdctl()?);
        command.env_clear().args(["--endpoints", &self.urls(member)[0], "--command-timeout=3s", "put", "key", "value"]);
        Ok(command.output()?.status.success())
    }

    /// Brings every member up, kills the `lost`, and checks whether writes go on.
    fn confirm(&mut self, lost: std::ops::Range<usize>, survives: bool) -> Result<()> {
        let everyone = 0..self.members.len();
        for member in everyone.clone() {
            if self.members[member].is_none() {
                self.members[member] = Some(self.spawn(member)?);
            }
        }
        for member in everyone.clone() {
            wait_for("each member to take a write", PATIENCE, || self.takes_a_write(member))?;
        }
        self.members[lost.clone()].fill_with(|| None);
        let survivor = everyone.clone().find(|member| !lost.contains(member)).unwrap();
        if survives {
            wait_for(&format!("a write without {lost:?} of {everyone:?}"), PATIENCE, || self.takes_a_write(survivor))
        } else {
            assert!(!self.takes_a_write(survivor)?, "etcd took a write without {lost:?} of {everyone:?}");
            self.members[survivor].as_mut().unwrap().ensure_running()
        }
    }
}

#[test]
fn real_etcd_survives_what_quorum_says_and_no_more() -> Result<()> {
    for layout in ["2,1", "2,2", "2,2,1", "2,2,2"] {
        let answer = Home::new().run(&format!("quorum --layout {layout} -o json")).exits(0).json();
        let number = |value: &serde_json::Value| value.as_u64().unwrap() as usize;
        let mut etcd = Etcd::new(number(&answer["voters"]))?;
        let mut first = 0;
        for zone in answer["zones"].as_array().unwrap() {
            let end = first + number(&zone["voters"]);
            etcd.confirm(first..end, zone["survivesLoss"].as_bool().unwrap())?;
            first = end;
        }
        let tolerates = number(&answer["tolerates"]);
        etcd.confirm(0..tolerates, true)?;
        etcd.confirm(0..tolerates + 1, false)?;
    }
    Ok(())
}
