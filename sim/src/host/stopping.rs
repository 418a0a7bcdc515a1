//! Stopping in good order when a signal would end the process.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub const REASON: &str = "the server is shutting down";
/// `timeout`, `sudo` and shells deliver one signal twice, so a second one counts only after this long.
const ECHO_TIME: Duration = Duration::from_secs(1);

/// Whether the server has been told to stop. Relaxed, as are the other flags here: each stands alone.
#[derive(Clone, Default)]
pub struct Stopping(Arc<AtomicBool>);

impl Stopping {
    /// A SIGTERM or SIGINT that comes well after the first ends the process at once.
    pub fn watch_signals(&self) -> io::Result<()> {
        let [is_signalled, is_overdue] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for signal in [SIGTERM, SIGINT] {
            flag::register_conditional_default(signal, is_overdue.clone())?;
            flag::register(signal, is_signalled.clone())?;
        }
        for signal in [SIGTERM, SIGINT].into_iter().chain(other_fatal_signals()) {
            flag::register(signal, self.0.clone())?;
        }
        let count_down = move || {
            while !is_signalled.load(Relaxed) {
                thread::sleep(ECHO_TIME / 4);
            }
            thread::sleep(ECHO_TIME);
            is_overdue.store(true, Relaxed);
        };
        thread::Builder::new()
            .name("signals".into())
            .spawn(count_down)
            .map(drop)
    }

    pub fn begin(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// For a join, or a probe of readiness.
    pub fn refusal(&self) -> Result<(), String> {
        match self.has_begun() {
            true => Err(REASON.to_owned()),
            false => Ok(()),
        }
    }
}

/// Makes a write beyond the limit on a file's size fail, as on a full disk. By default it would end the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

/// A signal that the process was started to ignore, as by `nohup`, stays ignored.
#[cfg(unix)]
fn other_fatal_signals() -> impl Iterator<Item = c_int> {
    use signal_hook::consts::{SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};
    [SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU]
        .into_iter()
        .filter(|&signal| !is_ignored(signal))
}

#[cfg(not(unix))]
fn other_fatal_signals() -> impl Iterator<Item = c_int> {
    std::iter::empty()
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "signal-hook cannot read a disposition")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With no new action, the call only writes the present one there.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}
