//! The dashboard's files, embedded as they are written: there is no build step.

use bytes::Bytes;

/// A change to any of these rebuilds the binary. Cargo does not notice a new file until something else changes,
/// such as the file that imports it.
#[derive(rust_embed::Embed)]
#[folder = "src/api/dashboard/assets"]
struct Assets;

pub struct Asset {
    pub content_type: &'static str,
    pub bytes: Bytes,
}

/// The empty name is the page.
pub fn asset(name: &str) -> Option<Asset> {
    let file = match name {
        "" => "index.html",
        // The page has one address, and the types are for the type checker alone.
        "index.html" | "types.js" => return None,
        _ => name,
    };
    let content_type = match file.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(Asset { content_type, bytes: Bytes::from_owner(Assets::get(file)?.data) })
}
