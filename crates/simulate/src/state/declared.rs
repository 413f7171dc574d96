//! What a user says of an operator that has no profile.

use cluster::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredOperator {
    /// The API group and kind of the pods' owner.
    pub group: Text,
    pub kind: Text,
    /// Otherwise a deleted pod comes back as it was, wherever the scheduler puts it.
    pub is_per_node: bool,
}
