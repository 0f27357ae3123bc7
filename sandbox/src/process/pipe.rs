//! Reading a command's output without ever blocking on it.

use std::mem::MaybeUninit;

use tokio::net::unix::pipe;

/// The reading end of a command's output; `None` once it is at its end.
pub struct Pipe(Option<pipe::Receiver>);

impl Pipe {
    pub fn new() -> std::io::Result<(Self, std::io::PipeWriter)> {
        let (reader, writer) = std::io::pipe()?;
        nix::fcntl::fcntl(&reader, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK))?;
        Ok((
            Self(Some(pipe::Receiver::from_owned_fd_unchecked(
                reader.into(),
            )?)),
            writer,
        ))
    }

    pub fn closed() -> Self {
        Self(None)
    }

    pub async fn readable(&self) {
        match &self.0 {
            Some(pipe) => drop(pipe.readable().await),
            None => std::future::pending().await,
        }
    }

    /// Reads what is waiting, up to the most that a pipe can hold.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let mut block = [MaybeUninit::uninit(); 1 << 15];
        for _ in 0..32 {
            let Some(pipe) = &self.0 else { return };
            match rustix::io::read(pipe, &mut block).map_err(std::io::Error::from) {
                Ok((bytes, _)) if !bytes.is_empty() => take(bytes),
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    // Tells tokio that the pipe is empty. No event can come between, as this thread
                    // delivers them.
                    let _ = pipe.try_io(|| Err::<(), _>(error));
                    return;
                }
                _ => self.0 = None,
            }
        }
    }
}

/// Discards the rest. A closed pipe would kill a server that an agent started, or a cancelled
/// command as it tidies up.
impl Drop for Pipe {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}
