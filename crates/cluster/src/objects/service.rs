use crate::{Labels, Meta, Text};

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
