//! A minimal HTTP server on loopback, for proxies, scheduler extenders and mocks. One request per connection.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};

use crate::support::lock;

pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn read(stream: &TcpStream) -> Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            ensure!(reader.read_until(b'\n', &mut head)? > 0, "the client left");
        }
        let mut slots = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head)?;
        let headers = parsed.headers.iter();
        let mut request = Self {
            method: parsed.method.context("no method")?.to_owned(),
            path: parsed.path.context("no path")?.to_owned(),
            headers: headers.map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned())).collect(),
            body: Vec::new(),
        };
        ensure!(request.header("transfer-encoding").is_none(), "a request body needs a Content-Length");
        request.body = vec![0; request.header("content-length").unwrap_or("0").parse()?];
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }
}

/// Sends an answer, passing `body` on piece by piece as it arrives.
pub fn respond(mut stream: &TcpStream, status: u16, headers: &[(&str, &str)], mut body: impl Read) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {status} \r\nConnection: close\r\nTransfer-Encoding: chunked\r\n");
    head.extend(headers.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]));
    stream.write_all(format!("{head}\r\n").as_bytes())?;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = body.read(&mut buffer)?;
        stream.write_all(&[format!("{length:x}\r\n").as_bytes(), &buffer[..length], b"\r\n"].concat())?;
        if length == 0 {
            return Ok(());
        }
    }
}

/// Listens until it is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    stopping: AtomicBool,
    connections: Mutex<HashMap<usize, Arc<TcpStream>>>,
}

impl Server {
    /// Calls `handle` for each request, on a thread of its own. The connection closes when it returns.
    pub fn start(handle: impl Fn(Request, &TcpStream) -> Result<()> + Send + Sync + 'static) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared::default());
        let (state, handle) = (shared.clone(), Arc::new(handle));
        let acceptor = thread::spawn(move || {
            let incoming = listener.incoming().take_while(|_| !state.stopping.load(Ordering::SeqCst));
            for (id, stream) in incoming.flatten().map(Arc::new).enumerate() {
                lock(&state.connections).insert(id, stream.clone());
                let (state, handle) = (state.clone(), handle.clone());
                thread::spawn(move || {
                    // A failure shows at the client, as a closed connection.
                    let _ = stream.set_nodelay(true);
                    let _ = Request::read(&stream).and_then(|request| handle(request, &stream));
                    lock(&state.connections).remove(&id);
                });
            }
        });
        Ok(Self { address, shared, acceptor: Some(acceptor) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Closes every open connection; new ones are still accepted.
    pub fn cut_connections(&self) {
        for stream in lock(&self.shared.connections).values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // The acceptor looks at the flag only when a connection arrives.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
        self.cut_connections();
    }
}
