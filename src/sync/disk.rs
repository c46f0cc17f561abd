//! Reads and replaces a file that is someone else's, who may save it at any time.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use bytesize::ByteSize;

const MAX_LINKS: usize = 40;

/// Where `path` leads, though nothing may be there yet.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder_of(&path).join(target);
    }
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().skip(1).find_map(real).unwrap_or(path)
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// `None` if it is missing.
pub(super) fn read(path: &Path, limit: ByteSize) -> Result<Option<Vec<u8>>> {
    let read = || {
        // Opening a pipe would wait for its writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(limit.as_u64() + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    ensure!(bytes.len() as u64 <= limit.as_u64(), "it is over {limit}, which no plan is");
    Ok(Some(bytes))
}

/// Puts `new` in the place of `old` in one step. Gives false, and changes nothing, if the file is no longer `old`.
pub(super) fn replace(
    path: &Path,
    old: Option<&[u8]>,
    new: &[u8],
    limit: ByteSize,
) -> Result<bool> {
    ensure!(new.len() as u64 <= limit.as_u64(), "it would be over {limit}");
    let metadata = fs::metadata(path).ok();
    ensure!(!metadata.as_ref().is_some_and(|it| it.permissions().readonly()), "it is read-only");
    if old.is_none() {
        fs::create_dir_all(folder_of(path))?;
    }

    remove_draft(path);
    let (mut builder, name) = (tempfile::Builder::new(), draft_name(path));
    #[cfg(unix)]
    if metadata.is_none() {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut draft = builder.prefix(&name).rand_bytes(0).tempfile_in(folder_of(path))?;
    draft.write_all(new)?;
    if let Some(metadata) = metadata {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Apart, since only root may give a file away, and any member may set its group.
            _ = fchown(draft.as_file(), None, Some(metadata.gid()));
            _ = fchown(draft.as_file(), Some(metadata.uid()), None);
        }
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;

    if read(path, limit)?.as_deref() != old {
        return Ok(false);
    }
    draft.persist(path).map_err(|failed| failed.error)?;
    Ok(true)
}

/// A draft always has one name, so that what a killed run left is found. Only the holder of the lock may call this.
pub(super) fn remove_draft(path: &Path) {
    _ = fs::remove_file(folder_of(path).join(draft_name(path)));
}

fn draft_name(path: &Path) -> OsString {
    OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".plantail".as_ref()])
}

/// Whether `new` stops in the middle of a line that `old` has whole.
pub(super) fn is_cut_off(old: &[u8], new: &[u8]) -> bool {
    let lines = |bytes| <[u8]>::split_inclusive(bytes, |byte| *byte == b'\n');
    let end = new.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    if end.is_empty() || lines(old).any(|line| line.trim_ascii_end() == end) {
        return false;
    }
    let kept: std::collections::HashSet<_> = lines(new).collect();
    let cut_line = lines(old).position(|line| line.starts_with(end) && !kept.contains(line));
    // A last line that never had a line end may just have been shortened.
    cut_line.is_some_and(|at| lines(old).nth(at).is_some_and(|line| line.ends_with(b"\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_stops_within_a_known_line_is_cut_off() {
        let old = b"- [ ] Test the parser\r\n- [ ] Docs\r\n- [ ] Ship it";
        for (new, expected) in [
            ("- [ ] Test the parser\r\n- [ ] Do", true),
            ("- [x] Test the parser\r\n- [", true),
            ("- [ ] Test the parser\r\n", false),
            ("- [ ] Test the parser\r\n- [ ] Docs", false),
            ("- [ ] Test the parser\r\n- [ ] Test", false),
            ("- [ ] Test the parser\r\n- [ ] Docs\r\n- [ ] Ship", false),
        ] {
            assert_eq!(is_cut_off(old, new.as_bytes()), expected, "{new:?}");
        }
    }

    #[test]
    fn a_file_that_was_saved_meanwhile_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tasks.md");
        fs::write(&path, "saved").unwrap();
        for old in [None, Some(&b"old"[..])] {
            assert!(!replace(&path, old, b"new", ByteSize::kib(1)).unwrap());
        }
        assert_eq!(fs::read(&path).unwrap(), b"saved");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
