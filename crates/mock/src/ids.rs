//! Random ids in the vendors' shapes.

use rand::distr::{Alphanumeric, SampleString};

pub(super) fn random_id(prefix: &str) -> String {
    format!("{prefix}{}", Alphanumeric.sample_string(&mut rand::rng(), 24))
}
