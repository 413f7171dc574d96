use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};
use serde_json::Value;

use crate::objects::*;
use crate::read::parse;
use crate::{Kind, Labels};

macro_rules! records {
    ($($variant:ident($object:ty),)*) => {
        /// One API object, cut down to the fields that we use. Clones share the object.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        #[serde(untagged)]
        pub enum Record {
            Controller(Arc<Controller>),
            Pod(Arc<Pod>),
            $($variant(Arc<$object>),)*
        }

        impl Record {
            pub fn kind(&self) -> Kind {
                match self {
                    Self::Controller(controller) => controller.kind,
                    Self::Pod(_) => Kind::Pod,
                    $(Self::$variant(_) => Kind::$variant,)*
                }
            }

            pub fn metadata(&self) -> &Meta {
                match self {
                    Self::Controller(controller) => &controller.metadata,
                    Self::Pod(pod) => &pod.metadata,
                    $(Self::$variant(object) => &object.metadata,)*
                }
            }

            /// For comparing two states of one object, since every write changes the resourceVersion.
            pub fn without_version(mut self) -> Self {
                self.metadata_mut().resource_version = Default::default();
                self
            }

            pub fn metadata_mut(&mut self) -> &mut Meta {
                match self {
                    Self::Controller(controller) => Arc::make_mut(controller).metadata_mut(),
                    Self::Pod(pod) => Arc::make_mut(pod).metadata_mut(),
                    $(Self::$variant(object) => Arc::make_mut(object).metadata_mut(),)*
                }
            }

            /// Gives a record that was built in code what reading it would have: a namespace, and a normal pod spec.
            pub(crate) fn normalized(self, pool: &Pool) -> Self {
                let kind = self.kind();
                match self {
                    Self::Controller(controller) => {
                        Self::Controller(finish(tidy(Arc::unwrap_or_clone(controller), pool), kind, pool))
                    }
                    Self::Pod(pod) => {
                        let mut pod = Arc::unwrap_or_clone(pod);
                        pod.spec = pool.spec(PodSpec::clone(&pod.spec));
                        Self::Pod(finish(pod, kind, pool))
                    }
                    $(Self::$variant(object) => Self::$variant(finish(Arc::unwrap_or_clone(object), kind, pool)),)*
                }
            }

            fn of_kind(kind: Kind, json: &[u8], pool: &Pool) -> serde_json::Result<Self> {
                Ok(match kind {
                    $(Kind::$variant => Self::$variant(finish(parse::<$object>(json)?, kind, pool)),)*
                    Kind::Pod => Self::Pod(finish(Pod::decode(json, pool)?, kind, pool)),
                    _ => Self::Controller(finish(tidy(controller(kind, json)?, pool), kind, pool)),
                })
            }
        }

        has_metadata!(Controller, Pod);
    };
}

/// An API object.
pub trait Object {
    fn metadata(&self) -> &Meta;
    fn metadata_mut(&mut self) -> &mut Meta;
}

macro_rules! has_metadata {
    ($($object:ty),*) => {$(
        impl Object for $object {
            fn metadata(&self) -> &Meta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Meta {
                &mut self.metadata
            }
        }
    )*};
}

records! {
    Node(Node),
    Namespace(Namespace),
    Service(Service),
    PodDisruptionBudget(DisruptionBudget),
    PersistentVolume(PersistentVolume),
    PersistentVolumeClaim(Claim),
    StorageClass(StorageClass),
    CsiNode(CsiNode),
    CsiDriver(CsiDriver),
    LimitRange(LimitRange),
    PriorityClass(PriorityClass),
    RuntimeClass(RuntimeClass),
    MutatingWebhooks(WebhookConfiguration),
    ValidatingWebhooks(WebhookConfiguration),
    Autoscaler(Autoscaler),
    NodeMetrics(NodeMetrics),
    PodMetrics(PodMetrics),
    ResourceQuota(ResourceQuota),
    ServiceAccount(ServiceAccount),
    ConfigMap(ConfigMap),
    KopsCluster(KopsSpec),
    KopsInstanceGroup(KopsSpec),
    MetalLbPool(AddressPool),
    MetalLbL2(Advertisement),
    MetalLbBgp(Advertisement),
    CiliumL2(CiliumPolicy),
    CiliumBgpPolicy(CiliumPolicy),
    CiliumBgpConfig(CiliumPolicy),
    CiliumBgpAdvertisement(CiliumPolicy),
    LonghornReplica(LonghornReplica),
    LonghornSetting(LonghornSetting),
    VirtualMachine(VirtualMachine),
    VirtualMachineInstance(VirtualMachine),
    UpgradePlan(UpgradePlan),
    Lease(Lease),
}

has_metadata!(Node, Namespace, Service, DisruptionBudget, PersistentVolume, Claim, StorageClass, CsiNode, CsiDriver);
has_metadata!(Autoscaler, NodeMetrics, PodMetrics);
has_metadata!(LimitRange, PriorityClass, RuntimeClass, WebhookConfiguration, ResourceQuota, ServiceAccount);
has_metadata!(ConfigMap, KopsSpec);
has_metadata!(AddressPool, Advertisement, CiliumPolicy, Lease, LonghornReplica, LonghornSetting);
has_metadata!(VirtualMachine, UpgradePlan);

impl Record {
    /// Reads one object of a known kind. `None` is an object that we do not keep, such as most ConfigMaps.
    pub fn decode(kind: Kind, json: &[u8], pool: &Pool) -> serde_json::Result<Option<Self>> {
        if matches!(kind, Kind::ConfigMap | Kind::Lease | Kind::LonghornSetting) {
            let Meta { namespace, name, .. } = parse::<Namespace>(json)?.metadata;
            let is_kept = match kind {
                Kind::Lease => {
                    name.starts_with(Lease::CILIUM_L2)
                        || (namespace == "kube-system" && Lease::OF_LEADERS.contains(&&*name))
                }
                Kind::LonghornSetting => name == LonghornSetting::DRAIN_POLICY || name == LonghornSetting::TOLERATIONS,
                _ => namespace == ConfigMap::JOURNAL_NAMESPACE && name == ConfigMap::JOURNAL_NAME,
            };
            if !is_kept {
                return Ok(None);
            }
        }
        let record = Self::of_kind(kind, json, pool)?;
        if record.metadata().name.is_empty() {
            return Err(serde::de::Error::custom(format!("a {kind} has no metadata.name")));
        }
        Ok(Some(record))
    }

    /// Reads an object that names its own kind. `None` is an object that we do not keep.
    pub fn from_value(object: &Value, pool: &Pool) -> serde_json::Result<Option<Self>> {
        let field = |name| object[name].as_str().unwrap_or_default();
        let kind = Kind::of(field("apiVersion"), field("kind"));
        kind.map_or(Ok(None), |kind| Self::decode(kind, object.to_string().as_bytes(), pool))
    }
}

fn finish<T: Object>(mut object: T, kind: Kind, pool: &Pool) -> Arc<T> {
    let metadata = object.metadata_mut();
    metadata.labels = pool.labels(&metadata.labels);
    if !kind.is_namespaced() {
        metadata.namespace = Default::default();
    } else if metadata.namespace.is_empty() {
        metadata.namespace = "default".into();
    }
    Arc::new(object)
}

fn controller(kind: Kind, json: &[u8]) -> serde_json::Result<Controller> {
    let mut controller = Controller { kind, ..parse(json)? };
    // A snapshot brings the digest along, since its templates are cut down.
    let is_updated = matches!(kind, Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet | Kind::Job);
    if is_updated && controller.template_digest.is_empty() {
        controller.template_digest = crate::template_digest::of_controller(json);
    }
    Ok(controller)
}

fn tidy(mut controller: Controller, pool: &Pool) -> Controller {
    let template = controller.template_mut();
    template.metadata.labels = pool.labels(&template.metadata.labels);
    let mut spec = Arc::unwrap_or_clone(std::mem::take(&mut template.spec));
    spec.adopt_app_armor_annotations(&std::mem::take(&mut template.metadata.annotations));
    template.spec = pool.spec(spec);
    controller.drop_unused_conditions();
    controller
}

/// Keeps one copy of each distinct pod spec and label set, however many records use it.
#[derive(Default)]
pub struct Pool {
    specs: Shards<Arc<PodSpec>>,
    labels: Shards<Labels>,
}

impl Pool {
    pub(crate) fn spec(&self, mut spec: PodSpec) -> Arc<PodSpec> {
        spec.normalize();
        let mut shard = self.specs.holding(&spec);
        shard.get(&spec).cloned().unwrap_or_else(|| {
            let shared = Arc::new(spec);
            shard.insert(shared.clone());
            shared
        })
    }

    fn labels(&self, labels: &Labels) -> Labels {
        if labels.is_empty() {
            return Labels::default();
        }
        let mut shard = self.labels.holding(labels);
        shard.get(labels).cloned().unwrap_or_else(|| {
            shard.insert(labels.clone());
            labels.clone()
        })
    }

    /// Forgets what no record uses any more. A long-lived pool needs this now and then.
    pub fn release_unused(&self) {
        self.specs.0.iter().for_each(|shard| lock(shard).retain(|spec| Arc::strong_count(spec) > 1));
        self.labels.0.iter().for_each(|shard| lock(shard).retain(Labels::is_shared));
    }
}

/// A set split by hash, so that reading threads seldom wait for one another.
struct Shards<T>([Mutex<FxHashSet<T>>; 32]);

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> Shards<T> {
    fn holding(&self, value: &impl Hash) -> MutexGuard<'_, FxHashSet<T>> {
        lock(&self.0[(FxBuildHasher.hash_one(value) >> 32) as usize % self.0.len()])
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
