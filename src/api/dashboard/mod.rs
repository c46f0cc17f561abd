//! The dashboard's files, embedded as they are written: there is no build step.

const HTML: &str = "text/html; charset=utf-8";

/// The content type and bytes of a file. The empty name is the page.
pub fn asset(name: &str) -> Option<(&'static str, &'static [u8])> {
    match name {
        "" => Some((HTML, include_bytes!("assets/index.html"))),
        _ => None,
    }
}
