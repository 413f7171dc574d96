//! The flags with which kubectl chooses a cluster and a user.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use live::ConnectOptions;

#[derive(Args)]
#[command(next_help_heading = "Live cluster, as in kubectl")]
pub struct KubectlFlags {
    /// The kubeconfig; by default $KUBECONFIG, ~/.kube/config, or the account of the pod that we run in
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use. `quarterdeck --help` lists kubectl's other flags, which work here too
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// For names and manifests that have none; the whole cluster is still judged
    #[arg(id = "namespace", short = 'n', long = "namespace", global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    as_user: Option<String>,
    /// Act as a member of this group (repeatable)
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    as_group: Vec<String>,
    /// Act with this UID
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token for the API server
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate of the authority that signed the server's
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// How long to wait for one answer, such as 30s or 2m; 0 waits for ever [default: 15s for the first, then 70s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout, hide_short_help = true)]
    request_timeout: Option<Duration>,
}

impl KubectlFlags {
    pub fn options(&self) -> ConnectOptions {
        // To kubectl an empty value is no value, and scripts rely on that.
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        ConnectOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: given(&self.context),
            cluster: given(&self.cluster),
            user: given(&self.user),
            as_user: given(&self.as_user),
            as_groups: self.as_group.clone(),
            as_uid: given(&self.as_uid),
            server: given(&self.server),
            token: given(&self.token),
            certificate_authority: given(&self.certificate_authority),
            client_certificate: given(&self.client_certificate),
            client_key: given(&self.client_key),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            tls_server_name: given(&self.tls_server_name),
            request_timeout: self.request_timeout,
        }
    }

    pub fn names_a_cluster(&self) -> bool {
        let options = self.options();
        options.context.is_some() || options.cluster.is_some() || options.server.is_some()
    }

    /// Each flag with its value, but for the token, which must reach no output.
    pub fn repeated(&self) -> Vec<(&'static str, String)> {
        let options = self.options();
        let single = [
            ("--kubeconfig", options.kubeconfig.map(|path| path.display().to_string())),
            ("--context", options.context),
            ("--cluster", options.cluster),
            ("--user", options.user),
            ("--server", options.server),
            ("--certificate-authority", options.certificate_authority),
            ("--client-certificate", options.client_certificate),
            ("--client-key", options.client_key),
            ("--tls-server-name", options.tls_server_name),
            ("--as", options.as_user),
            ("--as-uid", options.as_uid),
        ];
        let groups = options.as_groups.into_iter().map(|group| ("--as-group", group));
        single.into_iter().filter_map(|(flag, value)| Some((flag, value?))).chain(groups).collect()
    }

    pub fn skips_tls_verify(&self) -> bool {
        self.insecure_skip_tls_verify == Some(true)
    }
}

/// For the help of one command, which would be mostly these.
pub fn hide_the_rare(flag: clap::Arg) -> clap::Arg {
    let is_rare = flag.is_hide_short_help_set();
    flag.hide(is_rare)
}

/// kubectl takes a bare number for seconds.
fn timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse::<u32>()
        .map_or_else(|_| humantime::parse_duration(text), |seconds| Ok(Duration::from_secs(seconds.into())))
}
