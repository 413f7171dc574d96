use serde::{Deserialize, Serialize};

use crate::{ContainerPort, Labels, Meta, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a port's number or name")]
pub enum TargetPort {
    Number(i32),
    Name(Text),
}

api_structs! {
    pub struct Service {
        pub metadata: Meta,
        pub spec: ServiceSpec,
        pub status: ServiceStatus,
    }

    pub struct ServiceSpec {
        pub r#type: Text,
        pub selector: Labels,
        pub ports: Box<[ServicePort]>,
        pub external_traffic_policy: Text,
        #[serde(rename = "externalIPs")]
        pub external_ips: Box<[Text]>,
        pub ip_families: Box<[Text]>,
        pub load_balancer_class: Text,
    }

    pub struct ServicePort {
        pub port: i32,
        pub target_port: Option<TargetPort>,
        pub node_port: i32,
        pub protocol: Text,
    }

    pub struct ServiceStatus {
        pub load_balancer: LoadBalancerStatus,
    }

    pub struct LoadBalancerStatus {
        pub ingress: Box<[LoadBalancerAddress]>,
    }

    pub struct LoadBalancerAddress {
        pub ip: Text,
        pub hostname: Text,
    }
}

impl ServicePort {
    pub fn leads_to(&self, port: &ContainerPort) -> bool {
        match &self.target_port {
            Some(TargetPort::Name(name)) => *name == port.name,
            Some(TargetPort::Number(number @ 1..)) => *number == port.container_port,
            _ => self.port == port.container_port,
        }
    }
}
