//! Prose and source code to fill conversations with. The same seed gives the same text.

use std::sync::LazyLock;

use rand::{RngExt, SeedableRng, rngs::SmallRng};

const VOCABULARY: &str = "buffer header parser request stream token cache socket frame index cursor record \
    schema handler queue worker session config result offset reader writer module branch commit retry limit \
    check update remove the a of then and with before after each";

const POOL_BYTES: usize = 4 << 20;

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| VOCABULARY.split(' ').collect());

/// Made once, so that a tool's result costs the generator only a copy.
static CODE: LazyLock<String> = LazyLock::new(|| {
    let (mut random, mut pool) = (SmallRng::seed_from_u64(0), String::new());
    while pool.len() < POOL_BYTES {
        let quoted = serde_json::Value::from(line(&mut random)).to_string();
        pool += &quoted[1..quoted.len() - 1];
    }
    pool
});

/// Needs no escaping in JSON.
pub fn words(seed: u64, count: usize) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..count).map(|_| word(&mut random)).collect::<Vec<_>>().join(" ")
}

/// About `bytes` of code, up to 2 MiB, already escaped for a JSON string.
pub fn code(seed: u64, bytes: usize) -> &'static str {
    // No escape or multi-byte character contains a space, so it is safe to cut at one.
    let cut = |at: usize| memchr::memrchr(b' ', &CODE.as_bytes()[..=at]).unwrap_or(0);
    let start = cut(SmallRng::seed_from_u64(seed).random_range(0..POOL_BYTES / 2));
    &CODE[start..cut(start + bytes)]
}

fn word(random: &mut SmallRng) -> &'static str {
    WORDS[random.random_range(0..WORDS.len())]
}

fn line(random: &mut SmallRng) -> String {
    let [a, b, c] = std::array::from_fn(|_| word(random));
    let number = random.random_range(0..4096);
    match random.random_range(0..24) {
        0..4 => format!("    let {a}_{b} = self.{c}.get({number}).ok_or(Error::Missing)?;\n"),
        4..7 => format!("pub fn {a}_{b}(&mut self, {c}: &[u8]) -> Result<usize, Error> {{\n"),
        7..10 => format!("        log::debug!(\"{a} {{}} of {b}\", {c}.len());\n"),
        10..14 => "    }\n".to_owned(),
        14..17 => format!("    // The {a} is read before the {b}, so that the {c} stays valid.\n"),
        17..20 => format!("\tif ({a}[{number}] != {b}->{c}) return -1;\n"),
        20..22 => format!("  {{\"{a}\": \"{b}\", \"{c}\": [{number}, null]}},\n"),
        22 => format!("{a} = re.compile(r\"^\\s*{b}\\.(\\d+)\")\n"),
        _ => format!("✓ {a}::{b} → {number} µs\n"),
    }
}
