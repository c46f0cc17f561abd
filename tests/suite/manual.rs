//! The manual's links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn pages_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let as_anchor = |heading: &str| -> String {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    prose(page).lines().any(|line| line.starts_with('#') && as_anchor(line) == anchor)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["", "docs", "docs/guides", "docs/reference"].map(|folder| root.join(folder));
    let (mut links, mut broken) = (0, Vec::new());
    for page in folders.iter().flat_map(|folder| pages_in(folder)) {
        let text = prose(&page).split('`').step_by(2).collect::<String>();
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in targets.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100, "only {links} links were found");
    assert_eq!(broken, [""; 0]);
}
