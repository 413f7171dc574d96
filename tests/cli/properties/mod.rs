//! What must hold for any cluster, tried on seeded ones.

mod answers;
mod padding;
mod quantities;
mod selectors;

fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
