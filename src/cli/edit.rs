//! `plantail edit`.

use std::{io::Write as _, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use super::{
    plan_options::{PlanOptions, session_or_latest},
    settings::Location,
};
use crate::{
    plan::{Plan, Write},
    plans::{ScopedPlans, etag},
    store::Overview,
};

const HELP: &str =
    "<!-- One item to a line, such as `- [ ] Add tests`. Tick with [x]. Save and close to apply. -->\n\n";

#[derive(Args)]
pub(super) struct Edit {
    /// An id or a name; a new name creates the session [default: the most recently active one that has a plan]
    session: Option<String>,
    #[command(flatten)]
    options: PlanOptions,
}

impl Edit {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        let name = session_or_latest(&plans, self.session).await?;
        let target = plans.target(&name).await?;
        let etag = (!target.is_new).then(|| etag::of(&target.session));
        let current = plans.store().revision(target.session.id, target.session.standing.revision).await?;
        let text =
            HELP.to_owned() + &current.as_ref().map_or(Plan::NONE, |revision| &revision.plan).to_markdown();

        let mut file = tempfile::Builder::new().prefix("todo-").suffix(".md").tempfile()?;
        file.write_all(text.as_bytes())?;
        let path = file.into_temp_path();
        open_in_editor(&path).await?;
        let edited = std::fs::read(&path)?;
        ensure!(
            !edited.trim_ascii().is_empty(),
            "the file is empty, so nothing was changed; to clear the plan, delete only its items"
        );
        if edited == text.as_bytes() {
            return super::terminal::print("Nothing was changed.\n");
        }
        match save(&plans, &name, &edited, etag.as_deref()).await {
            Ok(overview) => self.options.show(&overview),
            Err(error) => Err(anyhow!("{error:#}. Your text is in {}", path.keep()?.display())),
        }
    }
}

/// The session is looked up again, since the agent has gone on while the editor was open.
async fn save(plans: &ScopedPlans, name: &str, text: &[u8], etag: Option<&str>) -> Result<Overview> {
    let write = Write::from_markdown(text)?;
    let target = plans.target(name).await?;
    let etag = etag.or((!target.is_new).then_some("none"));
    Ok(plans.edit(target, &write, etag).await?)
}

async fn open_in_editor(path: &Path) -> Result<()> {
    let configured = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    let words =
        shell_words::split(configured.as_deref().unwrap_or(if cfg!(windows) { "notepad" } else { "vi" }))
            .context("cannot read $EDITOR")?;
    let (editor, arguments) = words.split_first().context("$EDITOR names no command")?;
    let status = tokio::process::Command::new(editor).args(arguments).arg(path).status().await;
    let status = status.with_context(|| format!("cannot run {editor}; set $EDITOR to your editor"))?;
    ensure!(status.success(), "{editor} ended with {status}, so nothing was changed");
    Ok(())
}
