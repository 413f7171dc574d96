//! Which proxy the environment names for a server, by the rules of Go's net/http.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// `variable` reads the environment.
pub fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let either_case = |name: &str| {
        [variable(name), variable(&name.to_lowercase())].into_iter().flatten().find(|value| !value.is_empty())
    };
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let (host, port) =
        (server.host()?.trim_matches(['[', ']']).to_lowercase(), server.port_u16().unwrap_or(usual_port));
    // This machine is where k3s's and MicroK8s's kubeconfigs point.
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let exceptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_excepted = exceptions.split(',').any(|entry| covers(entry.trim(), &host, port));
    either_case(name).filter(|_| !is_loopback && !is_excepted)
}

/// An entry that means nothing covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, wanted)) if entry.parse::<IpAddr>().is_err() && wanted == port.to_string() => name,
        _ => entry,
    };
    if address.is_some() {
        return name.trim_matches(['[', ']']).parse().ok() == address;
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_direct) in [
            ("https://api.example:6443", "", false),
            ("https://api.example:6443", ",, <local> ,10.0.0.0/99,", false),
            ("https://api.example:6443", "<local>, API.example ,", true),
            ("https://api.example:6443", "example", true),
            ("https://api.example:6443", "*.example", true),
            ("https://api.example:6443", ".api.example", false),
            ("https://api.example:6443", "pi.example", false),
            ("https://api.example:6443", "api.example:6443", true),
            ("https://api.example", "api.example:6443", false),
            ("https://api.example", "a,*", true),
            ("https://192.0.2.7:6443", "192.0.2.0/24,", true),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://192.0.2.7:6443", "2.7,192.0.2.70,198.51.100.0/24", false),
            ("https://[2001:db8::1]:6443", "2001:db8:0::1", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://127.0.0.1:16443", "", true),
            ("http://api.example", "", true),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            assert_eq!(
                from_environment(&server.parse().unwrap(), variable).is_none(),
                is_direct,
                "{server} {no_proxy}"
            );
        }
    }
}
