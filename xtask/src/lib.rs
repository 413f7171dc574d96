//! The lab, differential runs, benchmarks and generated docs.
