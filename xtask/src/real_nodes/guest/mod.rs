//! What runs inside a node or a container.

mod init;
mod mounts;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::thread::{park, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;

pub use init::{EXTRA_FLAGS, KUBELET_LOG};

pub const PORT: u16 = 8080;
pub const ANSWER: &[u8] = b"HTTP/1.0 200 OK\r\ncontent-length: 0\r\n\r\n";
pub const LEAK_MEBIBYTES_A_SECOND: usize = 50;

#[derive(clap::Subcommand)]
pub enum Guest {
    /// A node's init
    Node { home: PathBuf, name: String },
    /// Hold a pod's namespaces
    Pause,
    /// A server that takes some seconds to start, and that SIGTERM ends at once
    Serve { start_seconds: u64 },
    /// Take memory, and never give it back
    Leak,
}

impl Guest {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Node { home, name } => init::run(&home, &name),
            Self::Pause => loop {
                park();
            },
            Self::Serve { start_seconds } => serve(Duration::from_secs(start_seconds)),
            Self::Leak => leak(),
        }
    }
}

fn serve(start: Duration) -> Result<()> {
    sleep(start);
    for mut stream in TcpListener::bind(("0.0.0.0", PORT))?.incoming().flatten() {
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        // A client that has gone is no reason to stop.
        let _ = stream.read(&mut [0; 1024]).and_then(|_| stream.write_all(ANSWER));
    }
    Ok(())
}

fn leak() -> ! {
    let mut due = Instant::now();
    loop {
        std::hint::black_box(vec![1_u8; (LEAK_MEBIBYTES_A_SECOND << 20) / 10].leak());
        due += Duration::from_millis(100);
        sleep(due.saturating_duration_since(Instant::now()));
    }
}
