//! One seed each of `cargo xtask differential --capacities` and `--fits`.

use xtask::differential::{Bench, Binary, Room};
use xtask::programs::DEFAULT_VERSION;

#[test]
fn capacity_and_fit_agree_with_the_lab() {
    let (quarterdeck, mut bench) = (Binary(env!("CARGO_BIN_EXE_quarterdeck").into()), Bench::default());
    let sized = vec![bench.size(3, DEFAULT_VERSION, &quarterdeck).unwrap()];
    let room = Room { sized, applied: bench.change(1, DEFAULT_VERSION, &quarterdeck).unwrap() };
    assert!(room.sized[0].workers > 0 && !room.applied.is_empty(), "{room}");
    assert_eq!(room.faults(), [""; 0], "{room}");
}
