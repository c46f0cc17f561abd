//! Finds the program that a person names, as their shell would.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

/// What Windows can start. npm and VS Code install `.cmd` files, and the standard library looks only for `.exe`.
const WINDOWS_EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// What to start for `name`. Where nothing is found it is `name` itself, so that the error is the system's own.
pub(super) fn find(name: impl AsRef<OsStr>) -> PathBuf {
    let name = Path::new(&name);
    let path = env::var_os("PATH").filter(|_| cfg!(windows));
    path.and_then(|path| with_windows_extension(name, &path)).unwrap_or_else(|| name.into())
}

/// Whether `name` is a file, or one in a folder of `PATH`.
pub(super) fn is_installed(name: impl AsRef<OsStr>) -> bool {
    let found = find(name);
    if found.components().count() > 1 {
        return found.is_file();
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(&found).is_file())
}

fn with_windows_extension(name: &Path, path: &OsStr) -> Option<PathBuf> {
    let is_bare = name.components().count() == 1;
    let places = if is_bare {
        env::split_paths(path).map(|dir| dir.join(name)).collect()
    } else {
        vec![name.into()]
    };
    let mut files =
        places.iter().flat_map(|place| WINDOWS_EXTENSIONS.map(|it| place.with_added_extension(it)));
    files.find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_shim_in_the_first_folder_and_not_the_shell_script_beside_it() {
        let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [first, second] = [dirs[0].path(), dirs[1].path()];
        for file in [
            first.join("claude"),
            first.join("claude.cmd"),
            second.join("claude.exe"),
            second.join("a.b.exe"),
        ] {
            std::fs::write(file, "").unwrap();
        }
        let path = env::join_paths([first, second]).unwrap();
        let found = |name: &Path| with_windows_extension(name, &path);

        assert_eq!(found("claude".as_ref()), Some(first.join("claude.cmd")));
        assert_eq!(found("a.b".as_ref()), Some(second.join("a.b.exe")));
        assert_eq!(found(&second.join("claude")), Some(second.join("claude.exe")));
        assert_eq!(found("codex".as_ref()), None);
    }
}
