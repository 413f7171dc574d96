//! Bounds on what we read, each far above what a cluster of 5,000 nodes and 150,000 pods needs.

pub const MIB: usize = 1 << 20;

/// Bytes of one file or archive, unpacked.
pub const UNPACKED_BYTES: u64 = 16 << 30;
/// How many times its own size an archive may unpack to. Only endless repetition comes near it.
pub const EXPANSION: u64 = 500;
/// Up to this many unpacked bytes, any expansion is harmless.
pub const FREE_EXPANSION_BYTES: u64 = 64 << 20;
/// Layers of gzip and tar around one file.
pub const PACKING_LAYERS: usize = 6;
/// Bytes of one object. An API server stores none over 1.5 MiB, but indentation multiplies that.
pub const OBJECT_BYTES: usize = 32 * MIB;
/// Levels of nesting in one object.
pub const DEPTH: usize = 100;
/// Objects kept, repeated ones included.
pub const OBJECTS: usize = 2_000_000;
/// How many times its own size YAML may grow through aliases.
pub const ALIAS_EXPANSION: usize = 20;
/// What aliases may add to a file, however small it is.
pub const FREE_ALIAS_BYTES: usize = 4 * MIB;
