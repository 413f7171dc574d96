//! What the operator should do: plans, findings and native settings.
