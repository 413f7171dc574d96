//! Chance that depends only on names and a seed. An unrelated object then changes no draw, as it would with one stream
//! of random numbers.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

pub(crate) fn key_of(name: impl Hash) -> u64 {
    draw(0, FxBuildHasher.hash_one(name))
}

/// A random number for this seed and key.
pub(crate) fn draw(seed: u64, key: u64) -> u64 {
    fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ key).u64(..)
}
