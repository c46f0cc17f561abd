//! Keeps `DIR/ID/todo.md` current. Paths are made of ids alone, so no name can lead out of the directory.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use tokio::sync::broadcast::Receiver;

use crate::{
    owner_only,
    session::SessionId,
    store::{Change, Overview, Store},
};

const PAGE: u64 = 32;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct PlanDir {
    pub dir: PathBuf,
    pub store: Arc<Store>,
    pub changes: Receiver<Change>,
}

impl PlanDir {
    pub async fn keep_current(mut self) {
        loop {
            if let Err(error) = self.follow().await {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "the plan directory has fallen behind; starting again"
                );
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Brings the sessions that changed last up to date, for a process that is about to end.
    pub async fn flush(dir: &Path, store: &Store) -> Result<()> {
        for (_, id) in store.latest(None, None, PAGE).await? {
            update(dir, id, store.overview(id).await?).await;
        }
        remove_deleted(dir, store).await
    }

    /// Writes every plan, putting new changes first, and then follows the changes.
    async fn follow(&mut self) -> Result<()> {
        let mut cursor = None;
        loop {
            while !self.changes.is_empty() {
                self.write_next_change().await?;
            }
            let page = self.store.latest(None, cursor, PAGE).await?;
            let Some(last) = page.last() else { break };
            cursor = Some(*last);
            for (_, id) in page {
                update(&self.dir, id, self.store.overview(id).await?).await;
            }
        }
        remove_deleted(&self.dir, &self.store).await?;
        loop {
            self.write_next_change().await?;
        }
    }

    async fn write_next_change(&mut self) -> Result<()> {
        let id = self.changes.recv().await?.session;
        update(&self.dir, id, self.store.overview(id).await?).await;
        Ok(())
    }
}

/// Removes the copies of plans that were deleted while no change was followed.
async fn remove_deleted(dir: &Path, store: &Store) -> Result<()> {
    let dir_to_list = dir.to_owned();
    let listing = tokio::task::spawn_blocking(move || {
        let folders = std::fs::read_dir(dir_to_list).into_iter().flatten().flatten();
        folders
            .filter_map(|folder| SessionId::parse(folder.file_name().to_str()?))
            .collect::<Vec<_>>()
    });
    for id in listing.await? {
        if store.session(id).await?.is_none() {
            update(dir, id, None).await;
        }
    }
    Ok(())
}

/// `overview` is `None` for a session that is gone. A new one of its name has its id, and may have no plan.
async fn update(dir: &Path, id: SessionId, overview: Option<Overview>) {
    let folder = dir.join(id.to_string());
    let updating = tokio::task::spawn_blocking(move || match overview {
        Some(overview) if overview.plan.is_some() => {
            let advice = format!(
                "<!-- This copy is read-only. To change the plan, run `plantail edit {id}` or use the dashboard. -->"
            );
            replace(&folder, &format!("{advice}\n\n{}", overview.current().to_markdown()))
        }
        _ => {
            std::fs::remove_file(folder.join("todo.md")).map(|()| _ = std::fs::remove_dir(&folder))
        }
    });
    if let Ok(Err(error)) = updating.await
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, session = %id, "cannot update todo.md");
    }
}

fn replace(folder: &Path, text: &str) -> io::Result<()> {
    let path = folder.join("todo.md");
    owner_only::create_folder(folder)?;
    if std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return owner_only::restrict(&path);
    }
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o400));
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
