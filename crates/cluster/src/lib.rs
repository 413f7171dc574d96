//! A compact, read-only model of a Kubernetes cluster, and the readers that build it.
//!
//! Each API object becomes a [`Record`]: the object's own shape, cut down to the fields that we use.
//! A [`Cluster`] is built from records, whatever their order or source.

/// Declares structs that mirror a part of an API object: camel case, and every field optional.
/// A field that has its default is not written, since it reads back the same.
macro_rules! api_structs {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    )*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        $(#[$attribute])*
        $visibility struct $name {
            $(
                #[serde(skip_serializing_if = "crate::is_default")]
                $(#[$field_attribute])*
                $field_visibility $field: $type,
            )*
        }
    )*};
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares enums that mirror an API string.
macro_rules! api_enums {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        $item
    )*};
}

mod cluster;
mod edit;
mod ids;
mod index;
pub mod kept;
pub mod keys;
mod kind;
mod labels;
mod objects;
mod quantity;
pub mod read;
mod record;
mod selector;
pub mod snapshot;
mod table;
mod taint;
mod template_digest;
mod text;
mod version;
mod workload;

pub use cluster::{Cluster, Coverage};
pub use edit::{Edit, joined_like};
pub use ids::{NodeId, NodeSet, PodId, WorkloadId};
pub use kind::{Kind, Listing};
pub use labels::Labels;
pub use objects::*;
pub use quantity::{Quantity, QuantityError, ResourceList};
pub use record::{Object, Pool, Record};
pub use selector::{LabelSelector, Operator, Requirement, SelectorError};
pub use table::Table;
pub use taint::{Effect, Taint, TaintError, Toleration, TolerationOperator};
pub use text::Text;
pub use version::Version;
pub use workload::{Workload, WorkloadType};
