//! `plantail export` and `import`.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, stdin, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use super::settings::{Location, Overrides};
use crate::store::Store;

pub(super) async fn export(location: &Location, file: Option<PathBuf>) -> Result<()> {
    let config = location.config(&Overrides::default())?;
    // A mistyped directory must not replace the last backup with an empty one.
    if config.store.url.is_none() {
        let dir = config.data_dir()?;
        ensure!(
            dir.join("plantail.db").exists(),
            "there is no store in {}; give --data-dir or --store",
            dir.display()
        );
    }
    let store = Store::open(&config).await?;
    let count = match file.filter(|path| path != "-") {
        // A reader that stops early has no backup, so that is an error here.
        None => store
            .export(&mut BufWriter::new(stdout()))
            .await
            .map_err(|error| anyhow!("{error:#}"))?,
        // Such as /dev/stdout, which a rename would replace.
        Some(path) if path.metadata().is_ok_and(|found| !found.is_file()) => {
            let out = File::options().append(true).open(&path);
            let out = out.with_context(|| format!("cannot write {}", path.display()))?;
            store.export(&mut BufWriter::new(out)).await.map_err(|error| anyhow!("{error:#}"))?
        }
        Some(path) => {
            let path = path.canonicalize().unwrap_or(path);
            // Private, and in place only once it is whole, so that a failure leaves the last backup as it was.
            let cannot_write = || format!("cannot write {}", path.display());
            let dir = path.parent().filter(|dir| *dir != "").unwrap_or(Path::new("."));
            let mut draft = tempfile::NamedTempFile::new_in(dir).with_context(cannot_write)?;
            let count = store.export(&mut BufWriter::new(&mut draft)).await?;
            draft
                .as_file()
                .sync_all()
                .and_then(|()| Ok(draft.persist(&path)?))
                .with_context(cannot_write)?;
            count
        }
    };
    eprintln!("Exported {count} session(s).");
    Ok(())
}

pub(super) async fn import(location: &Location, file: Option<PathBuf>) -> Result<()> {
    let mut input: Box<dyn BufRead> = match file.filter(|path| path != "-") {
        None => Box::new(BufReader::new(stdin())),
        Some(path) => Box::new(
            open_verified(&path)
                .with_context(|| format!("nothing was imported from {}", path.display()))?,
        ),
    };
    let count = Store::import(&location.config(&Overrides::default())?, &mut input).await?;
    eprintln!(
        "Imported {count} session(s). Restart any plantail that was already using this store."
    );
    Ok(())
}

/// A file can be read twice, so a damaged one is refused before anything is stored. A pipe cannot.
fn open_verified(path: &Path) -> Result<BufReader<File>> {
    let mut input = BufReader::new(File::open(path)?);
    if input.get_ref().metadata()?.is_file() {
        Store::verify_export(&mut input)?;
        input.rewind()?;
    }
    Ok(input)
}
