//! Waiting on sockets, which another thread can end.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use mio::{Events, Poll, Registry, Token};

/// Any lower token is a TCP peer's.
pub(super) const LISTENER: Token = Token(usize::MAX - 3);
pub(super) const UDP: Token = Token(usize::MAX - 2);
const WAKER: Token = Token(usize::MAX - 1);

pub(super) struct Poller {
    poll: Poll,
    events: Events,
    waker: Waker,
    /// `glance` has taken what was to end the next wait.
    owes_a_wake: bool,
}

struct PollWaker(mio::Waker);

impl Wake for PollWaker {
    fn wake(self: Arc<Self>) {
        // This fails only if the poll is gone, and then nobody is waiting.
        let _ = self.0.wake();
    }
}

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            waker: Arc::new(PollWaker(mio::Waker::new(poll.registry(), WAKER)?)).into(),
            poll,
            events: Events::with_capacity(256),
            owes_a_wake: false,
        })
    }

    pub(super) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    pub(super) fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Tells which sockets have become ready, without waiting.
    pub(super) fn glance(&mut self, mut ready: impl FnMut(Token)) -> io::Result<()> {
        let mut was_woken = false;
        let polled = self.poll(Duration::ZERO, |token| match token {
            WAKER => was_woken = true,
            token => ready(token),
        });
        self.owes_a_wake |= was_woken;
        polled
    }

    pub(super) fn wait(&mut self, timeout: Duration, ready: impl FnMut(Token)) -> io::Result<()> {
        match std::mem::take(&mut self.owes_a_wake) {
            true => Ok(()),
            false => self.poll(timeout.min(Duration::from_secs(3600)), ready),
        }
    }

    fn poll(&mut self, timeout: Duration, ready: impl FnMut(Token)) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Ok(()) => self
                .events
                .iter()
                .map(|event| event.token())
                .for_each(ready),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }
}
