//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use advise::words::some_of;
use cluster::Kind;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::store::{State, is_essential};
use super::{Shared, metrics};

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// A client that says nothing must not keep its socket.
const CONNECTION_LIMIT: Duration = Duration::from_secs(10);
/// Accepting fails when the process is out of file descriptors, which passes.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(super) async fn serve(shared: Arc<Shared>, listener: TcpListener) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        let shared = shared.clone();
        let service = service_fn(move |request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(answer(&shared, request.uri().path())))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(CONNECTION_LIMIT, connection));
    }
}

/// A restart cures no fault of the cluster, so `/healthz` does not depend on it. A part that fails ends the process.
fn answer(shared: &Shared, path: &str) -> Response<String> {
    let (status, content_type, body) = match path {
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        "/readyz" => match &awaited(shared)[..] {
            [] => (StatusCode::OK, TEXT, "ok\n".to_owned()),
            kinds => {
                let kinds = some_of(kinds.iter().map(|kind| kind.plural()));
                (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("waiting for {kinds}\n"))
            }
        },
        "/metrics" => (StatusCode::OK, OPEN_METRICS, metrics::render(shared)),
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz or /metrics\n".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// What keeps this replica from being able to take over.
fn awaited(shared: &Shared) -> Vec<Kind> {
    let broken = shared.store.kinds_in(State::Broken).into_iter().filter(|&kind| is_essential(kind));
    broken.chain(shared.store.kinds_in(State::Unread)).collect()
}
