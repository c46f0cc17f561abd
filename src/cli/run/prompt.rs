//! Standard input under `--repeat`: every run of the command gets the prompt that the first one got.
//!
//! A file is read again from where it began. A pipe is passed on as it comes, and kept. Once it has ended, each later
//! run gets all of it. While it is open, someone is still talking, and a later run reads on from there.

use std::{
    fs::File,
    io::{self, IsTerminal, PipeReader, Read, Seek, SeekFrom, Write},
    process::Stdio,
    sync::{Arc, OnceLock, mpsc},
    thread,
};

use anyhow::{Context, Result};
use bytes::Bytes;

const CHUNK_BYTES: usize = 64 << 10;
const MAX_CHUNKS_AHEAD: usize = 1024;
const MAX_KEPT_BYTES: usize = 64 << 20;

pub(super) enum Prompt {
    Inherited,
    File { file: File, start: u64 },
    Pipe { live: PipeReader, whole: Arc<OnceLock<Option<Bytes>>> },
}

impl Prompt {
    pub fn open(is_repeated: bool) -> Result<Self> {
        if !is_repeated || io::stdin().is_terminal() {
            return Ok(Self::Inherited);
        }
        let mut file = standard_input()?;
        let is_file = file.metadata()?.is_file();
        match file.stream_position() {
            // There, only a file or a device such as `/dev/null` has a position.
            Ok(start) if is_file || cfg!(target_os = "linux") => Ok(Self::File { file, start }),
            _ => Ok(Self::relay(file)?),
        }
    }

    pub fn for_first_run(&self) -> io::Result<Stdio> {
        Ok(match self {
            Self::Pipe { live, .. } => live.try_clone()?.into(),
            _ => Stdio::inherit(),
        })
    }

    pub fn for_repeat(&mut self) -> Result<Stdio> {
        match self {
            Self::File { file, start } => _ = file.seek(SeekFrom::Start(*start))?,
            Self::Pipe { whole, .. } if let Some(whole) = whole.get() => {
                let whole = whole.clone().context(
                    "the piped input is over 64 MiB, and cannot be repeated; redirect it from a file",
                )?;
                let (reader, mut writer) = io::pipe()?;
                thread::Builder::new().spawn(move || writer.write_all(&whole))?;
                return Ok(reader.into());
            }
            _ => {}
        }
        Ok(self.for_first_run()?)
    }

    /// Reading runs ahead of writing, so that the end is seen even if the command reads only a part.
    fn relay(mut input: File) -> io::Result<Self> {
        let (live, mut writer) = io::pipe()?;
        let (sender, chunks) = mpsc::sync_channel::<Vec<u8>>(MAX_CHUNKS_AHEAD);
        let whole = Arc::new(OnceLock::new());
        let ended = whole.clone();
        thread::Builder::new()
            .spawn(move || chunks.iter().try_for_each(|it| writer.write_all(&it)))?;
        thread::Builder::new().spawn(move || {
            let (mut kept, mut chunk) = (Some(Vec::new()), vec![0; CHUNK_BYTES]);
            while let Ok(length @ 1..) = input.read(&mut chunk) {
                kept = kept.filter(|kept| kept.len() + length <= MAX_KEPT_BYTES);
                kept.iter_mut().for_each(|kept| kept.extend_from_slice(&chunk[..length]));
                _ = sender.send(chunk[..length].to_vec());
            }
            // This comes before the command can see the end.
            _ = ended.set(kept.map(Bytes::from));
            drop(sender);
        })?;
        Ok(Self::Pipe { live, whole })
    }
}

fn standard_input() -> io::Result<File> {
    #[cfg(unix)]
    return Ok(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?.into());
    #[cfg(windows)]
    return Ok(std::os::windows::io::AsHandle::as_handle(&io::stdin())
        .try_clone_to_owned()?
        .into());
}
