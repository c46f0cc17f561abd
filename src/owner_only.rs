//! Keeps files and folders from the other users of this machine.

use std::{fs::File, io, path::Path};

/// Takes away what the group and others may do with a file or a folder that is there.
#[cfg(unix)]
pub fn restrict(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let metadata = path.metadata()?;
    let mode = metadata.permissions().mode();
    // A link to `/dev/null` leads to something that is not ours.
    if mode & 0o077 == 0 || !(metadata.is_file() || metadata.is_dir()) {
        return Ok(());
    }
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o077))
}

/// On Windows a file is as private as the folder that it is in.
#[cfg(not(unix))]
pub fn restrict(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)?;
    restrict(path)
}

pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(path)?;
    restrict(path).map(|()| file)
}
