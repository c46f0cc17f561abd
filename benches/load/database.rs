//! Stands between plantail and PostgreSQL, and counts round trips.

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
};

pub struct Database {
    pub url: String,
    round_trips: Arc<AtomicU64>,
}

impl Database {
    /// The socket of the server that `benches/run` has started, if PostgreSQL is installed.
    pub fn socket() -> Option<PathBuf> {
        std::env::var_os("PLANTAIL_LOAD_POSTGRES").map(PathBuf::from)
    }

    pub async fn before(socket: PathBuf) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url =
            format!("postgres://postgres@{}/postgres?sslmode=disable", listener.local_addr()?);
        let this = Self { url, round_trips: Arc::default() };
        let round_trips = this.round_trips.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, socket.clone(), round_trips.clone()));
            }
        });
        Ok(this)
    }

    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(Relaxed)
    }
}

/// A round trip begins whenever the client speaks after the server has.
async fn relay(
    mut client: TcpStream,
    socket: PathBuf,
    round_trips: Arc<AtomicU64>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut server = UnixStream::connect(socket).await?;
    let (mut asked, mut answered, mut is_clients_turn) = (vec![0; 1 << 16], vec![0; 1 << 16], true);
    loop {
        tokio::select! {
            biased;
            read = client.read(&mut asked) => {
                let length @ 1.. = read? else { return Ok(()) };
                round_trips.fetch_add(std::mem::take(&mut is_clients_turn).into(), Relaxed);
                server.write_all(&asked[..length]).await?;
            }
            read = server.read(&mut answered) => {
                let length @ 1.. = read? else { return Ok(()) };
                is_clients_turn = true;
                client.write_all(&answered[..length]).await?;
            }
        }
    }
}
