//! Moves a whole store through JSON Lines.
//!
//! A session and all its rows are one line, read from one snapshot and written in one transaction.

mod lines;
mod tables;

use std::io::{BufRead, Write};

use anyhow::{Context, Result, ensure};

use self::lines::{ExportLine, ExportReader, ExportWriter};
use super::{
    Durability, Row, Statement, Store,
    engine::sql,
    journal::{leads, turn_record},
    schema,
    witness::Witness,
};
use crate::{
    config::Config,
    session::{Mark, SessionId},
};

const PAGE: u64 = 1000;
const TURNS: &str = concat!(
    "SELECT session, id, parent, side, ",
    turn_record!(),
    " FROM turns AS t WHERE session = ?1"
);

impl Store {
    /// Says how many sessions it wrote.
    pub async fn export(&self, out: &mut dyn Write) -> Result<u64> {
        let mut out = ExportWriter::begin(out, &self.secret)?;
        let first = [
            ("keys", sql!("SELECT * FROM keys")),
            ("usage", sql!("SELECT * FROM usage")),
            ("settings", sql!("SELECT * FROM settings")),
        ];
        self.export_rows(&mut out, first).await?;
        let sessions = self.export_sessions(&mut out).await?;
        self.export_owned(&mut out).await?;
        for day in self
            .all(sql!("SELECT DISTINCT day FROM spending ORDER BY day"), Row::take::<u64>)
            .await?
        {
            self.export_rows(
                &mut out,
                [("spending", sql!("SELECT * FROM spending WHERE day = ?1", day))],
            )
            .await?;
        }
        out.end(sessions).map(|()| sessions)
    }

    /// Reads an export to its end, and stores nothing.
    pub fn verify_export(input: &mut dyn BufRead) -> Result<()> {
        let mut export = ExportReader::open(input)?;
        while export.next_line()?.is_some() {}
        Ok(())
    }

    /// Says how many sessions it added. Those that are there already are left as they are, so it can be run again.
    pub async fn import(config: &Config, input: &mut dyn BufRead) -> Result<u64> {
        let mut export = ExportReader::open(input)?;
        // It has the keys, and vouches for the header. Without it, a store that was lost would be left open.
        let mut line = export.next_line().context("nothing was imported")?;
        let store = Self::open_before(Witness::of(config).overlooked(), config).await?;
        store.adopt(export.secret).await?;
        let is_old = export.version < schema::VERSION;
        if is_old {
            store.note_upgrade_due().await?;
        }

        let mut count = 0;
        while let Some(statements) = line {
            let is_session = statements.iter().any(|statement| statement.required);
            let applied = store.write(statements, Durability::Committed).await;
            let applied = applied
                .with_context(|| format!("cannot store line {} of the export", export.line))?;
            count += u64::from(applied && is_session);
            line = export.next_line().context("only a part was imported")?;
        }
        if is_old {
            store.write(vec![sql!(schema::SPENDING_FROM_USAGE)], Durability::Committed).await?;
            store.upgrade().await?;
        }
        // Syncs all that came before it. An update that changes nothing would not reach the disk.
        let last = vec![
            sql!("DELETE FROM secret"),
            sql!("INSERT INTO secret VALUES (1, ?1)", export.secret),
        ];
        store.write(last, Durability::Synced).await?;
        store.checkpoint().await;
        Ok(count)
    }

    async fn adopt(&self, secret: [u8; 32]) -> Result<()> {
        let adopt = sql!(
            "UPDATE secret SET value = ?1
             WHERE value = ?1 OR NOT (EXISTS (SELECT 1 FROM sessions) OR EXISTS (SELECT 1 FROM keys))",
            secret
        );
        let adopted = self.write(vec![adopt.required()], Durability::Synced).await?;
        ensure!(
            adopted,
            "the store already holds other sessions or keys; import into an empty one"
        );
        Ok(())
    }

    async fn export_sessions(&self, out: &mut ExportWriter<'_>) -> Result<u64> {
        let (mut after, mut count) = (SessionId::new(0), 0);
        loop {
            let page =
                sql!("SELECT id FROM sessions WHERE id > ?1 ORDER BY id LIMIT ?2", after, PAGE);
            let ids: Vec<SessionId> = self.all(page, Row::take).await?;
            let Some(last) = ids.last() else { return Ok(count) };
            after = *last;
            for id in ids {
                let marks = match self.engine.journal() {
                    Some(_) => leads::all_marks_of(id),
                    None => sql!("SELECT * FROM marks WHERE session = ?1", id),
                };
                let tables = [
                    ("sessions", sql!("SELECT * FROM sessions WHERE id = ?1", id)),
                    ("turns", sql!(TURNS, id)),
                    ("revisions", sql!("SELECT * FROM revisions WHERE session = ?1", id)),
                    ("marks", marks),
                    ("labels", sql!("SELECT * FROM labels WHERE session = ?1", id)),
                    ("documents", sql!("SELECT * FROM documents WHERE session = ?1", id)),
                ];
                self.export_rows(out, tables).await?;
                count += 1;
            }
        }
    }

    async fn export_owned(&self, out: &mut ExportWriter<'_>) -> Result<()> {
        let mut after = Mark::default();
        loop {
            let page =
                sql!("SELECT mark FROM owned WHERE mark > ?1 ORDER BY mark LIMIT ?2", after, PAGE);
            let Some(last) = self.all(page, Row::take::<Mark>).await?.pop() else { return Ok(()) };
            let rows = sql!("SELECT * FROM owned WHERE mark > ?1 AND mark <= ?2", after, last);
            self.export_rows(out, [("owned", rows)]).await?;
            after = last;
        }
    }

    async fn export_rows<const N: usize>(
        &self,
        out: &mut ExportWriter<'_>,
        tables: [(&str, Statement); N],
    ) -> Result<()> {
        let (names, queries): (Vec<_>, _) =
            tables.into_iter().map(|(name, rows)| (name.to_owned(), rows)).unzip();
        let rows = self.read(queries).await?.into_iter().map(tables::as_json);
        out.put(&ExportLine::Rows(names.into_iter().zip(rows).collect()))
    }
}
