//! The store, on SQLite and on PostgreSQL. The latter's tests are ignored unless `PLANTAIL_TEST_POSTGRES_BIN` names
//! the directory that has `initdb`, such as /usr/lib/postgresql/15/bin.

/// Makes two tests of each `async fn(Engine)`.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::store::Engine::Sqlite).await;
            })*
        }
        mod on_postgres {
            $(#[tokio::test]
            #[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
            async fn $test() {
                let cluster = crate::store::Cluster::start().await;
                super::$test(crate::store::Engine::Postgres(cluster)).await;
            })*
        }
    };
}

mod backup;
mod checks;
mod cluster;
mod crowds;
mod each_failure;
mod erasure;
mod failover;
mod interleavings;
mod journal;
mod kills;
mod labels;
mod late_commits;
mod lost;
mod postgres;
mod pruning;
mod queries;
mod released;
mod replicas;
mod retention;
mod saboteur;
mod sample;
mod usage;
mod warm_turns;
mod webhooks;

use self::cluster::Cluster;
use crate::support::Rig;

enum Engine {
    Sqlite,
    Postgres(Cluster),
}

impl Engine {
    /// Ends in the `[store]` table, so more of its keys or other tables can follow.
    fn config(&self) -> String {
        match self {
            Self::Sqlite => "[store]\ntimeout = \"50s\"\n".into(),
            Self::Postgres(cluster) => config_for(&cluster.url()),
        }
    }

    async fn rig(&self, more: &str) -> Rig {
        Rig::configured(&(self.config() + more)).await
    }
}

fn config_for(url: &str) -> String {
    format!("[store]\ntimeout = \"50s\"\nurl = {url:?}\n")
}
