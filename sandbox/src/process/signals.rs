use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Ctrl-C, SIGTERM and a closed terminal. While this lives, they no longer end the process by
/// themselves.
pub struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    pub fn catch() -> Self {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // `nohup` asks for hang-ups to stay ignored.
        kinds.extend(
            Some(SignalKind::hangup()).filter(|kind| !system::os::is_ignored(kind.as_raw_value())),
        );
        Self(
            kinds
                .into_iter()
                .filter_map(|kind| Some((kind, signal(kind).ok()?)))
                .collect(),
        )
    }

    /// Waits for the next signal. True if it was Ctrl-C.
    pub async fn next(&mut self) -> bool {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let (_, nth, _) =
            select_all(self.0.iter_mut().map(|(_, signal)| Box::pin(signal.recv()))).await;
        self.0[nth].0 == SignalKind::interrupt()
    }

    /// A token that the first signal cancels.
    pub fn token() -> CancellationToken {
        let mut signals = Self::catch();
        let token = CancellationToken::new();
        let on_signal = token.clone();
        tokio::spawn(async move {
            signals.next().await;
            on_signal.cancel();
        });
        token
    }
}
