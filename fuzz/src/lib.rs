//! What the fuzz targets share.

pub mod script;
pub mod splice;

/// By `serde_json`, in the form that checks syntax alone. We also allow a byte-order mark.
pub fn is_json(bytes: &[u8]) -> bool {
    let text = std::str::from_utf8(bytes).map(|text| text.strip_prefix('\u{feff}').unwrap_or(text));
    text.is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}
