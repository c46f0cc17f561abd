//! A throwaway PostgreSQL on loopback.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

pub const PASSWORD: &str = "database-password-3e9b";
const VARIABLE: &str = "PLANTAIL_TEST_POSTGRES_BIN";
/// Below the ephemeral ports, so that no other test is given this one during a restart.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
/// The tests stop the server but never the machine, so nothing needs to reach the disk.
const SETTINGS: &str = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nshared_buffers = 16MB\n";

pub struct Cluster {
    programs: PathBuf,
    dir: TempDir,
    /// PostgreSQL refuses to run as root.
    user: Option<(u32, u32)>,
    port: u16,
}

impl Cluster {
    pub async fn start() -> Self {
        let programs = std::env::var_os(VARIABLE).expect(VARIABLE);
        let id = |flag| {
            let output = Command::new("id").args([flag, "postgres"]).output().unwrap();
            String::from_utf8_lossy(&output.stdout)
                .trim()
                .parse()
                .expect("root needs a `postgres` user")
        };
        let user = rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")));
        let mut cluster =
            Self { programs: programs.into(), dir: TempDir::new().unwrap(), user, port: 0 };
        cluster.give_away(cluster.dir.path().into());
        cluster.write("password", PASSWORD);
        let init = [
            "--username=plantail",
            "--pwfile=password",
            "--auth=password",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ];
        assert!(cluster.run("initdb", &init).await, "{}", cluster.log());
        cluster.write("data/postgresql.conf", SETTINGS);
        for _ in 0..8 {
            cluster.port = rand::random_range(PORTS);
            if cluster.try_resume().await {
                return cluster;
            }
        }
        panic!("PostgreSQL did not start:\n{}", cluster.log());
    }

    pub fn address(&self) -> std::net::SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://plantail:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// As in a crash: no checkpoint, and no word to its clients.
    pub async fn crash(&self) {
        assert!(self.run("pg_ctl", &["stop", "--mode=immediate"]).await, "{}", self.log());
    }

    pub async fn shut_down(&self) {
        assert!(self.run("pg_ctl", &["stop", "--mode=fast"]).await, "{}", self.log());
    }

    pub async fn resume(&self) {
        assert!(self.try_resume().await, "{}", self.log());
    }

    /// From now on it takes only TLS connections, with SCRAM.
    pub async fn require_tls(&self, certificate: &str, key: &str) {
        self.offer_tls(certificate, key, "hostssl").await;
    }

    /// It has TLS from now on, and takes the connections that `pg_hba.conf` calls `kind`.
    pub async fn offer_tls(&self, certificate: &str, key: &str, kind: &str) {
        self.shut_down().await;
        self.write("data/server.crt", certificate);
        self.write("data/server.key", key);
        self.write("data/postgresql.conf", &format!("{SETTINGS}ssl = on\n"));
        self.write("data/pg_hba.conf", &format!("{kind} all all 127.0.0.1/32 scram-sha-256\n"));
        self.resume().await;
    }

    /// The first column of each row.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        let (client, connection) = tokio_postgres::connect(&self.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        let column = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        };
        client.simple_query(sql).await.unwrap().iter().filter_map(column).collect()
    }

    async fn try_resume(&self) -> bool {
        self.run("pg_ctl", &["start", "--log=log", "-o", &format!("-p {}", self.port)]).await
    }

    async fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let output = tokio::process::Command::from(self.command(program, arguments)).output().await;
        let output =
            output.unwrap_or_else(|error| panic!("cannot run {program} from {VARIABLE}: {error}"));
        self.write("complaint", &String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .env_clear()
            .env("PGDATA", "data")
            .env("LC_ALL", "C")
            .current_dir(&self.dir);
        if let Some((user, group)) = self.user {
            command.uid(user).gid(group);
        }
        command
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.dir.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.give_away(path);
    }

    fn give_away(&self, path: PathBuf) {
        let (user, group) = self.user.unzip();
        chown(path, user, group).unwrap();
    }

    pub fn log(&self) -> String {
        ["log", "complaint"]
            .map(|name| fs::read_to_string(self.dir.path().join(name)).unwrap_or_default())
            .concat()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("--- PostgreSQL's errors");
            log.lines()
                .filter(|line| line.contains("ERROR"))
                .take(10)
                .for_each(|line| eprintln!("{line}"));
        }
        _ = self.command("pg_ctl", &["stop", "--mode=immediate"]).output();
    }
}
