//! `plantail edit`.

use std::{
    collections::HashSet,
    io::{Read as _, Write as _},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use clap::Args;
use http::header::{IF_MATCH, IF_NONE_MATCH};

use super::{
    plan_api::PlanApi,
    plan_options::PlanOptions,
    project,
    settings::Location,
    terminal::{inert, print, remark, shortened},
};
use crate::{
    api::{MAX_PLAN, SessionView},
    owner_only,
    plan::{Plan, PlanDocument},
    session::{Author, PlanState},
};

const HELP: &str = "<!-- One item to a line, such as `- [ ] Add tests`. Tick with [x]. Save and close to apply. -->\n\n";

#[derive(Args)]
pub(super) struct EditArgs {
    /// An id or a name; a new name creates the session [default: this project's latest plan]
    session: Option<String>,
    /// Replace the plan with this todo.md, and open no editor; - is standard input
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: PlanOptions,
}

impl EditArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let text = self.file.as_deref().map(read_plan_file).transpose()?;
        let plans = self.options.open(location).await?;
        let project = project::current()?;
        let name = self.target(&plans, &project).await?;
        match text {
            Some(text) => tell(&plans.write(&name, text, None, &project).await?),
            None if edit_in_editor(&plans, &name, &project).await? => {}
            None => return print("Nothing was changed.\n"),
        }
        self.options.show(&plans.session(&name).await?)
    }

    /// With no session given, only a plan of this project is written.
    async fn target(&self, plans: &PlanApi, project: &str) -> Result<String> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        if self.file.is_some() {
            refuse_to_choose(plans, project).await?;
        }
        let Some(latest) =
            project::recent(plans, project, &PlanState::ALL).await?.into_iter().next()
        else {
            remark(&format!("{} has no plan, so this starts one", inert(project::short(project))));
            return Ok(project::new_name(project));
        };
        ensure!(
            self.file.is_none() || !has_models_work(plans, &latest).await?,
            "the plan of {} has open items that a model wrote; to replace them, say `plantail edit {} --file FILE`, \
             or give a new name",
            project::short(project),
            latest.id
        );
        Ok(latest.id)
    }
}

/// Whether an item is open whose text no person has lately written.
async fn has_models_work(plans: &PlanApi, session: &SessionView) -> Result<bool> {
    const REVISIONS: u64 = 1000;
    let log = plans.revisions(&session.id, REVISIONS).await?.items;
    let edits =
        log.iter().filter(|revision| revision.author == Author::Person).map(|edit| &edit.changes);
    let written: HashSet<_> =
        edits.flat_map(|edit| edit.added.iter().chain(&edit.reworded)).collect();
    Ok(session.todos.open_items().any(|item| !written.contains(&item.content)))
}

/// A file replaces a plan unseen, and which of several is the latest can change with any agent's next turn.
async fn refuse_to_choose(plans: &PlanApi, project: &str) -> Result<()> {
    let mut unfinished = project::recent(plans, project, &PlanState::UNFINISHED).await?;
    unfinished.retain(|session| session.parent.is_none());
    if let [first, second, ..] = &unfinished[..] {
        let [first, second] = [first, second].map(|session| {
            format!(
                "{} (\"{}\")",
                session.id,
                shortened(session.title.as_deref().unwrap_or_default(), 32)
            )
        });
        bail!(
            "{} has several unfinished plans; say which to replace, such as {first} or {second}, or give a new name",
            project::short(project)
        );
    }
    Ok(())
}

/// Gives `false` if nothing was changed. Text that is refused is kept, for another try.
async fn edit_in_editor(plans: &PlanApi, name: &str, project: &str) -> Result<bool> {
    let current = plans.try_session(name).await?;
    let given = match &current {
        Some(_) => plans.markdown(name).await?,
        None => Plan::NONE.to_markdown().into(),
    };
    // A byte-order mark and front matter count only at the very top.
    let has_room = given.first().is_none_or(u8::is_ascii) && !given.starts_with(b"---");
    let before = [if has_room { HELP.as_bytes() } else { b"" }, &given].concat();
    // Editors save by making a new file, and leave backups beside it, so the whole folder is private.
    let folder = tempfile::Builder::new().prefix("plantail-").tempdir()?;
    owner_only::restrict(folder.path())?;
    let file = folder.path().join("todo.md");
    owner_only::open_to_append(&file)?.write_all(&before)?;
    open_in_editor(&file).await?;
    let text = read_plan_file(&file)?;
    if text == before {
        return Ok(false);
    }
    let precondition = current.as_ref().map_or((IF_NONE_MATCH, "*"), |it| (IF_MATCH, &it.etag));
    // A refusal names a line of the file as it was saved, so the help is left in a text that will get one.
    let text = as_meant(&text, &given).map_or(text, Bytes::from);
    match plans.write(name, text, Some(precondition), project).await {
        Ok(remarks) => tell(&remarks),
        Err(error) => {
            _ = folder.keep();
            _ = owner_only::restrict(&file);
            bail!("{error:#}. Your text is in {}", file.display());
        }
    }
    Ok(true)
}

/// What was saved, without our help, if it can be read. What is left of `given` once its items are deleted is an empty
/// plan, though any other text with no items is a mistake.
fn as_meant(saved: &[u8], given: &[u8]) -> Option<Vec<u8>> {
    let text = saved.strip_prefix(HELP.trim_end().as_bytes()).map_or(saved, |rest| {
        let blank = rest.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        &rest[blank..]
    });
    if PlanDocument::read(text).is_ok() {
        return Some(text.to_vec());
    }
    let old: HashSet<_> =
        given.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).chain([&[][..]]).collect();
    let has_only_deletions =
        text.split(|byte| *byte == b'\n').all(|line| old.contains(line.trim_ascii()));
    has_only_deletions.then(|| [text, b"\n", Plan::NONE.to_markdown().as_bytes()].concat())
}

fn tell(remarks: &[String]) {
    remarks.iter().for_each(|text| remark(&inert(text)));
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
    let words = shell_words::split(configured.as_deref().unwrap_or(if cfg!(windows) {
        "notepad"
    } else {
        "vi"
    }))
    .context("cannot read $EDITOR")?;
    let (editor, arguments) = words.split_first().context("$EDITOR names no command")?;
    let status = tokio::process::Command::new(super::program::find(editor))
        .args(arguments)
        .arg(path)
        .status()
        .await;
    let status =
        status.with_context(|| format!("cannot run {editor}; set $EDITOR to your editor"))?;
    ensure!(status.success(), "{editor} ended with {status}, so nothing was changed");
    Ok(())
}
