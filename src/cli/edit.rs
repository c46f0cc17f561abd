//! `plantail edit`.

use std::{
    io::{Read as _, Write as _},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use clap::Args;

use super::{
    plan_api::{Expecting, PlanApi},
    plan_options::PlanOptions,
    project,
    settings::Location,
    terminal::{inert, print, remark},
};
use crate::{api::MAX_PLAN, plan::Plan};

const HELP: &str =
    "<!-- One item to a line, such as `- [ ] Add tests`. Tick with [x]. Save and close to apply. -->\n\n";

#[derive(Args)]
pub(super) struct Edit {
    /// An id or a name; a new name creates the session [default: this project's latest plan]
    session: Option<String>,
    /// Replace the plan with this todo.md, and open no editor; - is standard input
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: PlanOptions,
}

impl Edit {
    pub async fn run(self, location: &Location) -> Result<()> {
        let text = self.file.as_deref().map(read_plan_file).transpose()?;
        let plans = self.options.open(location).await?;
        let project = project::current()?;
        let name = self.target(&plans, &project).await?;
        let notice = match text {
            Some(text) => plans.write(&name, text, Expecting::Anything, &project).await?,
            None => {
                let current = plans.try_session(&name).await?.map(|answer| answer.read);
                let Some(draft) = Draft::edit(current.as_ref().map_or(Plan::NONE, |it| &it.todos)).await?
                else {
                    return print("Nothing was changed.\n");
                };
                let expecting = current.as_ref().map_or(Expecting::NoSession, |it| Expecting::Etag(&it.etag));
                match plans.write(&name, draft.text, expecting, &project).await {
                    Ok(notice) => notice,
                    Err(error) => {
                        return Err(anyhow!("{error:#}. Your text is in {}", draft.file.keep()?.display()));
                    }
                }
            }
        };
        notice.inspect(|notice| remark(&inert(notice)));
        self.options.show(&plans.session(&name).await?)
    }

    /// A file replaces a plan unseen, so it is never put over that of another project.
    async fn target(&self, plans: &PlanApi, project: &str) -> Result<String> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        let latest = project::latest_plan(plans, project).await?;
        let is_anothers = |of: &Option<String>| of.as_deref().is_some_and(|of| of != project);
        let Some(latest) = latest.filter(|latest| self.file.is_none() || !is_anothers(&latest.project))
        else {
            remark(&format!("{} has no plan, so this starts one", inert(project::short(project))));
            return Ok(project::new_name(project));
        };
        project::excuse(&latest, project).inspect(|excuse| remark(&inert(excuse)));
        Ok(latest.id)
    }
}

/// What was saved in the editor.
struct Draft {
    text: Bytes,
    file: tempfile::TempPath,
}

impl Draft {
    /// `None` if nothing was changed.
    async fn edit(plan: &Plan) -> Result<Option<Self>> {
        let before = HELP.to_owned() + &plan.to_markdown();
        let mut file = tempfile::Builder::new().prefix("todo-").suffix(".md").tempfile()?;
        file.write_all(before.as_bytes())?;
        let file = file.into_temp_path();
        open_in_editor(&file).await?;
        let text = read_plan_file(&file)?;
        Ok((text != before).then_some(Self { text, file }))
    }
}

/// `-` is standard input. An empty file is more often a failed command than a wish to clear the plan.
pub(super) fn read_plan_file(path: &Path) -> Result<Bytes> {
    let mut text = Vec::new();
    let limit = MAX_PLAN.as_u64() + 1;
    let read = if path == "-" {
        std::io::stdin().take(limit).read_to_end(&mut text)
    } else {
        std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut text))
    };
    let size = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!((size as u64) < limit, "{} is over {MAX_PLAN}, which no plan is", path.display());
    ensure!(
        !text.trim_ascii().is_empty(),
        "the file is empty, so nothing was changed; to clear the plan, delete only its items"
    );
    Ok(text.into())
}

async fn open_in_editor(path: &Path) -> Result<()> {
    let configured = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    let words =
        shell_words::split(configured.as_deref().unwrap_or(if cfg!(windows) { "notepad" } else { "vi" }))
            .context("cannot read $EDITOR")?;
    let (editor, arguments) = words.split_first().context("$EDITOR names no command")?;
    let status =
        tokio::process::Command::new(super::program::find(editor)).args(arguments).arg(path).status().await;
    let status = status.with_context(|| format!("cannot run {editor}; set $EDITOR to your editor"))?;
    ensure!(status.success(), "{editor} ended with {status}, so nothing was changed");
    Ok(())
}
