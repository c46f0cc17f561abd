//! The dashboard's files, embedded as they are written: there is no build step.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const JS: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

macro_rules! embed {
    ($name:literal, $content_type:expr) => {
        ($name, $content_type, include_bytes!(concat!("assets/", $name)))
    };
}

static FILES: &[(&str, &str, &[u8])] = &[
    ("", HTML, include_bytes!("assets/index.html")),
    embed!("address.js", JS),
    embed!("api.js", JS),
    embed!("base.css", CSS),
    embed!("checklist.js", JS),
    embed!("dom.js", JS),
    embed!("editor.js", JS),
    embed!("edits.js", JS),
    embed!("format.js", JS),
    embed!("icon.svg", SVG),
    embed!("last-turn.js", JS),
    embed!("layout.css", CSS),
    embed!("live.js", JS),
    embed!("main.js", JS),
    embed!("panels.css", CSS),
    embed!("plan.css", CSS),
    embed!("progress.js", JS),
    embed!("refresher.js", JS),
    embed!("revision.js", JS),
    embed!("row.js", JS),
    embed!("session-list.css", CSS),
    embed!("session-list.js", JS),
    embed!("session-view.js", JS),
    embed!("store.js", JS),
    embed!("timeline.js", JS),
    embed!("tokens.js", JS),
    embed!("workspace.js", JS),
];

/// The content type and bytes of a file. The empty name is the page.
pub fn asset(name: &str) -> Option<(&'static str, &'static [u8])> {
    FILES.iter().find(|(file, ..)| *file == name).map(|&(_, content_type, bytes)| (content_type, bytes))
}
