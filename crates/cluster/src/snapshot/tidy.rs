pub fn without_defaults(record: &crate::Record) -> serde_json::Result<serde_json::Value> {
    serde_json::to_value(record)
}
