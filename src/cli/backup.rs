//! `plantail export` and `import`.

use std::{
    fs::File,
    io::{BufReader, BufWriter, stdin, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};

use super::settings::Location;

pub(super) async fn export(location: &Location, file: Option<PathBuf>) -> Result<()> {
    let (_, store) = location.open().await?;
    let count = match file.filter(|path| path != "-") {
        // A reader that stops early has no backup, so that is an error here.
        None => store.export(&mut BufWriter::new(stdout())).await.map_err(|error| anyhow!("{error:#}"))?,
        Some(path) => {
            // Private, and in place only once it is whole, so that a failure leaves the last backup as it was.
            let cannot_write = || format!("cannot write {}", path.display());
            let dir = path.parent().filter(|dir| *dir != "").unwrap_or(Path::new("."));
            let mut draft = tempfile::NamedTempFile::new_in(dir).with_context(cannot_write)?;
            let count = store.export(&mut BufWriter::new(&mut draft)).await?;
            draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&path)?)).with_context(cannot_write)?;
            count
        }
    };
    eprintln!("Exported {count} session(s).");
    Ok(())
}

pub(super) async fn import(location: &Location, file: Option<PathBuf>) -> Result<()> {
    let (_, store) = location.open().await?;
    let count = match file.filter(|path| path != "-") {
        None => store.import(&mut BufReader::new(stdin())).await?,
        Some(path) => {
            store
                .import(&mut BufReader::new(
                    File::open(&path).with_context(|| format!("cannot read {}", path.display()))?,
                ))
                .await?
        }
    };
    eprintln!("Imported {count} session(s). Restart any plantail that was already using this store.");
    Ok(())
}
