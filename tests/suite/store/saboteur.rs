//! Stands between a proxy and PostgreSQL, and breaks the connection at one statement.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// How many statements go through before it.
    pub after: usize,
    /// The server runs the statement, and its answer is lost.
    pub takes_effect: bool,
    /// No connection works from then on.
    pub lasts: bool,
}

#[derive(Clone)]
pub struct Saboteur {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    armed: Option<Fault>,
    struck: Option<Fault>,
}

impl Saboteur {
    /// Its clients must not ask for TLS.
    pub async fn before(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let saboteur = this.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(saboteur.clone().relay(client, server));
            }
        });
        this
    }

    pub fn arm(&self, fault: Fault) {
        self.state.lock().unwrap().armed = Some(fault);
    }

    /// Says whether it has struck.
    pub fn stand_down(&self) -> bool {
        std::mem::take(&mut *self.state.lock().unwrap()).struck.is_some()
    }

    fn is_outage(&self) -> bool {
        self.state.lock().unwrap().struck.is_some_and(|fault| fault.lasts)
    }

    fn fault_of_next_statement(&self) -> Option<Fault> {
        let mut state = self.state.lock().unwrap();
        let fault = state.armed.take()?;
        match fault.after.checked_sub(1) {
            Some(after) => state.armed = Some(Fault { after, ..fault }),
            None => state.struck = Some(fault),
        }
        state.struck
    }

    async fn relay(self, mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let startup = read_counted(&mut client).await?;
        if self.is_outage() {
            // A refusal that is not worth a retry, so that no test waits for one.
            return client
                .write_all(&message(b'E', b"SFATAL\0C53100\0Mthe disk is full\0\0"))
                .await;
        }
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        server.write_all(&startup).await?;
        pass_answer(&mut server, &mut client).await?;
        loop {
            // A statement is one `Q`uery, or several messages up to a `S`ync. A `p`assword is answered too.
            let (kind, request) = read_until(&mut client, |kind, _| b"QSp".contains(&kind)).await?;
            if self.is_outage() {
                return Ok(());
            }
            let fault = if kind == b'p' { None } else { self.fault_of_next_statement() };
            if fault.is_none_or(|fault| fault.takes_effect) {
                server.write_all(&request).await?;
            }
            match fault {
                None => pass_answer(&mut server, &mut client).await?,
                Some(fault) if fault.takes_effect => {
                    return pass_answer(&mut server, &mut io::sink()).await;
                }
                Some(_) => return Ok(()),
            }
        }
    }
}

/// It ends when the server is ready, or asks for a password.
async fn pass_answer(
    server: &mut TcpStream,
    client: &mut (impl AsyncWriteExt + Unpin),
) -> io::Result<()> {
    let (_, answer) =
        read_until(server, |kind, body| kind == b'Z' || (kind == b'R' && body != [0; 4])).await?;
    client.write_all(&answer).await
}

/// The last message's kind, and all of them.
async fn read_until(
    from: &mut TcpStream,
    is_last: impl Fn(u8, &[u8]) -> bool,
) -> io::Result<(u8, Vec<u8>)> {
    let mut messages = Vec::new();
    loop {
        let kind = from.read_u8().await?;
        let counted = read_counted(from).await?;
        messages.extend(message(kind, &counted[4..]));
        if is_last(kind, &counted[4..]) {
            return Ok((kind, messages));
        }
    }
}

/// Bytes that begin with their own length.
async fn read_counted(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    let mut bytes = length.to_be_bytes().to_vec();
    bytes.resize(length as usize, 0);
    from.read_exact(&mut bytes[4..]).await?;
    Ok(bytes)
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind], &(body.len() as u32 + 4).to_be_bytes()[..], body].concat()
}
