//! Waits for the API server to answer, and for nodes to register.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use cluster::Text;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout};

use crate::request::innermost;
use crate::session::{Operator, Progress, Session};
use crate::write::WriteError;

const RETRY_EVERY: Duration = Duration::from_secs(1);
/// An API server that has just started refuses everyone until it has loaded its roles.
const REFUSAL_GRACE: Duration = Duration::from_secs(15);

impl<O: Operator> Session<'_, O> {
    pub(super) async fn wait_for_nodes(&self, names: &[Text]) -> Result<(), WriteError> {
        let what = RefCell::new("the API server to answer".to_owned());
        let wait = async {
            for name in names {
                self.wait_for_node(name, &what).await?;
            }
            Ok(())
        };
        let after = self.options.timeout;
        timeout(after, wait).await.map_err(|_| WriteError::TimedOut { what: what.take(), after })?
    }

    /// `what` is kept up to date with what is being waited for.
    async fn wait_for_node(&self, name: &str, what: &RefCell<String>) -> Result<(), WriteError> {
        let nodes = kube::Api::<Node>::all(self.connection.client.clone());
        let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let mut events = pin!(watcher::watcher(nodes, config));
        let mut refused_since = None;
        let announce = |text: String, progress: Progress| {
            if what.replace(text.clone()) != text {
                self.operator.tell(progress);
            }
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(_) | Event::InitApply(_)) => break,
                Ok(Event::InitDone) => announce(format!("node {name} to register"), Progress::WaitingForNode(name)),
                Ok(Event::Init | Event::Delete(_)) => {}
                Err(error) => {
                    if is_refusal(&error) && refused_since.get_or_insert_with(Instant::now).elapsed() > REFUSAL_GRACE {
                        return Err(WriteError::Forbidden(vec!["list and watch nodes".into()]));
                    }
                    let cause = innermost(&error).to_string();
                    announce(
                        format!("the API server to answer ({cause})"),
                        Progress::WaitingForServer { cause: &cause },
                    );
                    sleep(RETRY_EVERY).await;
                }
            }
        }
        Ok(())
    }
}

fn is_refusal(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    matches!(
        error,
        InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status)) if matches!(status.code, 401 | 403)
    )
}
