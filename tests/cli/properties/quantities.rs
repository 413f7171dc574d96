use cluster::Quantity;
use fastrand::Rng;

use super::pick;

/// Each suffix as a fraction.
const SUFFIXES: [(&str, i128, i128); 16] = [
    ("n", 1, 1_000_000_000),
    ("u", 1, 1_000_000),
    ("m", 1, 1000),
    ("", 1, 1),
    ("k", 1000, 1),
    ("M", 1_000_000, 1),
    ("G", 1_000_000_000, 1),
    ("T", 1_000_000_000_000, 1),
    ("Ki", 1 << 10, 1),
    ("Mi", 1 << 20, 1),
    ("Gi", 1 << 30, 1),
    ("Ti", 1 << 40, 1),
    ("e0", 1, 1),
    ("e+2", 100, 1),
    ("E5", 100_000, 1),
    ("e-4", 1, 10_000),
];

/// A quantity's text, and its value as a numerator and a denominator.
fn spelled(rng: &mut Rng) -> (String, i128, i128) {
    let (whole, decimals) = (rng.i128(0..5000), rng.u32(0..=6));
    let (scale, (suffix, times, over)) = (10i128.pow(decimals), pick(rng, &SUFFIXES));
    let fraction = rng.i128(0..scale);
    let point = if decimals == 0 { String::new() } else { format!(".{fraction:0width$}", width = decimals as usize) };
    let text = format!("{}{whole}{point}{suffix}", pick(rng, &["", "", "+", "00"]));
    (text, (whole * scale + fraction) * times, scale * over)
}

fn rounded_up(numerator: i128, denominator: i128) -> i128 {
    (numerator + denominator - 1) / denominator
}

#[test]
fn quantities_agree_with_plain_fractions() {
    let mut rng = Rng::with_seed(1);
    let mut last = (Quantity::default(), 0);
    for _ in 0..20_000 {
        let (text, numerator, denominator) = spelled(&mut rng);
        let (quantity, millis) = (text.parse::<Quantity>().unwrap(), rounded_up(numerator * 1000, denominator));
        assert_eq!(i128::from(quantity.millis()), millis, "{text}");
        assert_eq!(i128::from(quantity.units()), rounded_up(numerator, denominator), "{text}");
        assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity, "{text}");
        assert_eq!(quantity.cmp(&last.0), millis.cmp(&last.1), "{text} against {}", last.0);
        assert_eq!(i128::from((quantity + last.0).units()), rounded_up(millis + last.1, 1000), "{text} + {}", last.0);
        last = (quantity, millis);
    }
}
