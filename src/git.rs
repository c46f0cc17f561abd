//! The repository that this process works in, and its branch. Both are read from git's files, with no program run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{gateway::MAX_LABEL_CHARS, text};

pub fn repository_of(folder: &Path) -> Option<&Path> {
    // Some people keep their whole home in a repository.
    let home = dirs::home_dir();
    folder.ancestors().find(|root| Some(*root) != home.as_deref() && root.join(".git").exists())
}

/// `None` outside a repository, and on no branch, as during a rebase.
pub fn branch() -> Option<String> {
    let folder = std::env::current_dir().ok()?;
    let head = fs::read_to_string(own_folder(repository_of(&folder)?).join("HEAD")).ok()?;
    let name = head.trim().strip_prefix("ref: refs/heads/")?;
    // A repository with reftables has this here, whatever its branch.
    let is_name = name != ".invalid" && !name.contains(char::is_control);
    is_name.then(|| text::shortened(name, MAX_LABEL_CHARS))
}

/// In a worktree or a submodule, `.git` is a file that names the folder.
fn own_folder(root: &Path) -> PathBuf {
    let dot_git = root.join(".git");
    let named = fs::read_to_string(&dot_git).ok();
    let named = named.as_deref().and_then(|text| text.trim().strip_prefix("gitdir: "));
    named.map_or(dot_git, |folder| root.join(folder))
}
