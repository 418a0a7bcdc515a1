//! Recording and replay.

use std::cell::{RefCell, RefMut};
use std::ffi::{c_char, c_void};
use std::ptr::null;

use tickwright::{JournalConfig, Replay, Ticks};

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// How a run is recorded.
#[repr(C)]
pub struct tw_record_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// Steps between two hashes of the state, or 0 for one at the end only. The default, 600, leaves out the
    /// largest sections while all take over 512 KiB.
    pub hash_every_steps: u64,
    /// Steps between two of the snapshots that a replay seeks to, or 0 for none. The default, 3,600, takes
    /// none while the sections take over 512 KiB.
    pub snapshot_every_steps: u64,
    /// How far the disk may fall behind before the recording stops with a fault; 256 MiB by default.
    pub max_backlog_bytes: usize,
    /// Anything that the host needs to set a kernel up for the replay.
    pub note: *const c_void,
    /// Its size.
    pub note_size: usize,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_record_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        hash_every_steps: 600,
        snapshot_every_steps: 3600,
        max_backlog_bytes: 256 << 20,
        note: null(),
        note_size: 0,
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_record_config_defaults(
    config: *mut tw_record_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Starts to write a journal, on a thread of its own, with the defaults if `config` is null. It holds
/// the state now, and then each step's time and events and the host's calls between steps.
///
/// Listeners are code, which the replay's host adds and removes as this one does.
///
/// Nothing is overwritten. An earlier `match.journal` becomes `match.1.journal`, or takes the next higher
/// number. A file of another sort, or one that is being recorded, is an error.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_record_start(
    kernel: *mut tw_kernel,
    path: *const c_char,
    config: *const tw_record_config,
) -> tw_result {
    trust!(kernel, path, config);
    kernel.between_steps(|_, kernel| {
        let config = config.config_or_defaults()?;
        let note = config.note;
        trust!(note);
        let mut settings = JournalConfig::default()
            .max_backlog_bytes(config.max_backlog_bytes)
            .note(note.bytes(config.note_size)?);
        if config.hash_every_steps != tw_record_config::DEFAULTS.hash_every_steps {
            settings = settings.hash_every(Ticks(config.hash_every_steps));
        }
        if config.snapshot_every_steps != tw_record_config::DEFAULTS.snapshot_every_steps {
            settings = settings.snapshot_every(Ticks(config.snapshot_every_steps));
        }
        Ok(kernel.record(&(), path.path()?, settings)?)
    })
}

/// Tells a recording that the host has changed a section since the last step. It
/// then records the whole state, so a frequent change is better made by a listener or a module.
/// The smallest sections, up to 16 KiB together, need no such call.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_record_note_change(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.between_steps(|_, kernel| {
        kernel.note_world_changed();
        Ok(())
    })
}

/// Ends the journal with a hash of the state, and blocks until all of it is on the disk.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_record_stop(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.between_steps(|_, kernel| Ok(kernel.stop_recording(&()).map(drop)?))
}

/// A journal that is being played into a kernel. That kernel is made with it as the config's `replay`,
/// and has the event types, listeners, kinds, modules and sections of the one that was recorded.
pub struct tw_replay(RefCell<Replay>);

impl tw_replay {
    pub(crate) fn lend(&self) -> Attempt<RefMut<'_, Replay>> {
        (self.0.try_borrow_mut()).map_err(|_| TW_ERROR_IN_CALLBACK.into())
    }
}

/// What a journal holds, and how far it has been played.
#[repr(C)]
pub struct tw_replay_info {
    /// The whole steps in it.
    pub steps: u64,
    /// Those that lie behind.
    pub position: u64,
    /// The recording's note, which lasts as long as the replay.
    pub note: *const c_void,
    /// Its size.
    pub note_size: usize,
    /// The recording never finished, as after a crash.
    pub cut_short: bool,
    /// Zero, so that the struct has no padding at its end.
    pub reserved: [u8; 7],
}

/// Opens a journal. This and the functions that play it block on the disk.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_open(
    path: *const c_char,
    replay: *mut *mut tw_replay,
    error: *mut tw_error,
) -> tw_result {
    trust!(path, replay, error);
    reporting(error, || {
        replay.out()?.put(Box::into_raw(Box::new(tw_replay(
            Replay::open(path.path()?)?.into(),
        ))))
    })
}

/// Frees a replay. A null one is no error.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_destroy(replay: *mut tw_replay) -> tw_result {
    trust!(replay);
    silently(|| {
        if !replay.is_null() {
            replay.get()?.lend()?;
        }
        replay.destroy()
    })
}

/// Describes a replay. `struct_size` is `sizeof *info`.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_describe(
    replay: *mut tw_replay,
    info: *mut tw_replay_info,
    struct_size: usize,
) -> tw_result {
    trust!(replay, info);
    silently(|| {
        let replay = replay.get()?.lend()?;
        info.sized_out(struct_size)?.put(tw_replay_info {
            steps: replay.steps(),
            position: replay.position(),
            note: replay.note().as_ptr().cast(),
            note_size: replay.note().len(),
            cut_short: replay.is_cut_short(),
            reserved: [0; _],
        })
    })
}

/// Runs the next step and checks it, or at the end checks the last hash and sets `finished`. The first
/// call gives the kernel the state that the recording began with.
///
/// A fault that was recorded is repeated, and shows only in the report and the log. After
/// `TW_ERROR_DIVERGED`, whose message names the step and the sections, the replay can go on.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_step(
    kernel: *mut tw_kernel,
    replay: *mut tw_replay,
    finished: *mut bool,
) -> tw_result {
    trust!(kernel, replay, finished);
    kernel.run(|host| {
        let (finished, mut replay) = (finished.out()?, replay.get()?.lend()?);
        let report = host.between_steps(|kernel| Ok(replay.step(kernel, &mut ())?))?;
        report
            .iter()
            .try_for_each(|report| host.keep_report(report))?;
        finished.put(report.is_none())
    })
}

/// Goes backward or forward to where `position` steps lie behind, from the nearest snapshot.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_seek(
    kernel: *mut tw_kernel,
    replay: *mut tw_replay,
    position: u64,
) -> tw_result {
    trust!(kernel, replay);
    kernel.between_steps(|_, kernel| Ok(replay.get()?.lend()?.seek(kernel, &mut (), position)?))
}
