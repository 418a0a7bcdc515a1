//! The host's own part of the state.
//!
//! ```text
//! section | version: u32, little-endian | the host's bytes |
//! ```

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// Where a section is being written to.
pub struct tw_writer(Vec<u8>);

/// Appends bytes.
///
/// Threads: the tick thread, in the callback that got the writer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_writer_add(
    writer: *mut tw_writer,
    data: *const c_void,
    size: usize,
) -> tw_result {
    trust!(writer, data);
    silently(|| {
        let mut writer = writer;
        let (bytes, data) = (&mut writer.get_mut()?.0, data.bytes(size)?);
        bytes
            .try_reserve(data.len())
            .map_err(|_| TW_ERROR_TOO_LARGE)?;
        bytes.extend(data);
        Ok(())
    })
}

/// Writes a section, and returns whether it could. If not, it may say why in `error`. Equal states
/// must give equal bytes, so write no pointers and no padding.
pub type tw_section_write_fn = Option<
    unsafe extern "C" fn(user: *mut c_void, writer: *mut tw_writer, error: *mut tw_error) -> bool,
>;

/// Says whether stored bytes can be read, and changes nothing. If not, it may say why in `error`.
pub type tw_section_check_fn = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        version: u32,
        data: *const c_void,
        size: usize,
        error: *mut tw_error,
    ) -> bool,
>;

/// Puts stored bytes into the host's world, once all sections have passed their checks. They are
/// aligned to 8. For an optional section that was not stored, `data` is null.
pub type tw_section_read_fn =
    Option<unsafe extern "C" fn(user: *mut c_void, version: u32, data: *const c_void, size: usize)>;

/// The declaration of a section: either one block of plain bytes, or `write` and `read`. Its callbacks
/// run on the tick thread, and cannot use the kernel.
#[repr(C)]
pub struct tw_section_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// Words of a-z, 0-9 and _, joined by dots.
    pub name: *const c_char,
    /// The block, which must last as long as the kernel.
    pub block: *mut c_void,
    /// Its size. A stored block of another size or version is refused.
    pub block_size: usize,
    /// Is stored with the bytes. Raise it when their format changes.
    pub version: u32,
    /// Older saves may lack it. A block then gets the bytes that it has now.
    pub optional: bool,
    /// It is stored and restored, but left out of the state's hash.
    pub unhashed: bool,
    /// Without a block, this must be set.
    pub write: tw_section_write_fn,
    /// If null, only this version is read.
    pub check: tw_section_check_fn,
    /// Without a block, this must be set.
    pub read: tw_section_read_fn,
    /// For the callbacks.
    pub user: *mut c_void,
    /// Frees `user` when the kernel is destroyed.
    pub destroy: tw_destroy_fn,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_section_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        name: null(),
        block: null_mut(),
        block_size: 0,
        version: 0,
        optional: false,
        unhashed: false,
        write: None,
        check: None,
        read: None,
        user: null_mut(),
        destroy: None,
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_section_config_defaults(
    config: *mut tw_section_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Makes a part of the host's world a part of saves, snapshots, journals and the state's hash.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_section_add(
    kernel: *mut tw_kernel,
    config: *const tw_section_config,
) -> tw_result {
    trust!(kernel, config);
    let config = match config.config() {
        Ok(config) => config,
        Err(failure) => return kernel.run(|_| Err(failure)),
    };
    let tw_section_config {
        name,
        user,
        destroy,
        unhashed,
        ..
    } = config;
    trust!(name);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (name, writer) = (name.text()?, Arc::new(Section::new(config, user)?));
        let reader = writer.clone();
        host.between_steps(|kernel| {
            kernel.add_raw_section(
                name,
                move |(), bytes| writer.write(bytes),
                move |bytes| {
                    let (section, stored) = (reader.clone(), reader.check(bytes)?);
                    Ok(move |_: &mut ()| section.read(stored))
                },
            )?;
            Ok(if unhashed {
                kernel.leave_unhashed(name)
            } else {
                Ok(())
            }?)
        })
    })
}

/// Lets saves load that hold a section, a clock, a kind of timer, an event type or a handler which this
/// build no longer has. What they hold under that name is dropped. Without this, they are refused.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_section_add_obsolete(
    kernel: *mut tw_kernel,
    name: *const c_char,
) -> tw_result {
    trust!(kernel, name);
    kernel.between_steps(|_, kernel| name.text().map(|name| kernel.add_obsolete(name)))
}

struct Section {
    config: tw_section_config,
    user: Lent,
    /// What an optional block held at first.
    initial: Vec<u8>,
}

// SAFETY: its pointers are followed only by the kernel's calls, and so on the tick thread.
unsafe impl Send for Section {}
// SAFETY: as above.
unsafe impl Sync for Section {}

/// Bytes that have passed their check.
struct Stored {
    version: u32,
    words: Vec<u64>,
    size: usize,
}

impl Section {
    fn new(config: tw_section_config, user: Lent) -> Attempt<Self> {
        let callbacks = [config.write.is_some(), config.read.is_some()];
        let is_whole = match config.block.is_null() {
            true => callbacks == [true; 2] && config.block_size == 0,
            false => callbacks == [false; 2] && config.block_size <= 1 << 30,
        };
        if !is_whole {
            return Err(Failure::new(
                TW_ERROR_ARGUMENT,
                "a section needs either a `block` of up to 1 GiB, or `write` and `read`",
            ));
        }
        let mut section = Self {
            config,
            user,
            initial: Vec::new(),
        };
        if section.config.optional {
            section.initial = section.block().to_vec();
        }
        Ok(section)
    }

    fn block(&self) -> &[u8] {
        match self.config.block.is_null() {
            true => &[],
            // SAFETY: the block lasts as long as the kernel, and no host code runs while this is used.
            false => unsafe {
                std::slice::from_raw_parts(self.config.block.cast(), self.config.block_size)
            },
        }
    }

    fn write(&self, bytes: &mut Vec<u8>) -> Result<(), String> {
        bytes.extend(self.config.version.to_le_bytes());
        bytes.extend(self.block());
        let Some(write) = self.config.write else {
            return Ok(());
        };
        let mut writer = tw_writer(std::mem::take(bytes));
        // SAFETY: the host's callback, with its own data.
        let written =
            tw_error::ask(|error| unsafe { write(self.user.pointer(), &mut writer, error) });
        *bytes = writer.0;
        written
    }

    fn check(&self, bytes: Option<&[u8]>) -> Result<Option<Stored>, String> {
        let Some(bytes) = bytes else {
            return (self.config.optional.then_some(None))
                .ok_or("it was not stored, and is not optional".into());
        };
        let (&version, bytes) = bytes.split_first_chunk().ok_or("it has no version")?;
        let (version, size, own) = (u32::from_le_bytes(version), bytes.len(), &self.config);
        let is_block = !own.block.is_null();
        if (is_block || own.check.is_none()) && version != own.version {
            return Err(format!(
                "its version was {version} and is now {}",
                own.version
            ));
        } else if is_block && size != own.block_size {
            return Err(format!(
                "it had {size} bytes, and now has {}",
                own.block_size
            ));
        }
        let mut words = vec![0; size.div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..size].copy_from_slice(bytes);
        if let Some(check) = own.check {
            // SAFETY: the host's callback, with its own data.
            tw_error::ask(|error| unsafe {
                check(
                    self.user.pointer(),
                    version,
                    words.as_ptr().cast(),
                    size,
                    error,
                )
            })?;
        }
        Ok(Some(Stored {
            version,
            words,
            size,
        }))
    }

    fn read(&self, stored: Option<Stored>) {
        let (version, data, size) = match &stored {
            Some(stored) => (stored.version, stored.words.as_ptr().cast(), stored.size),
            None if self.config.block.is_null() => (0, null(), 0),
            None => (0, self.initial.as_ptr(), self.initial.len()),
        };
        match self.config.read {
            // SAFETY: the host's callback, with its own data.
            Some(read) => unsafe { read(self.user.pointer(), version, data.cast(), size) },
            // SAFETY: without a callback there is a block, and these bytes are of its size.
            None => unsafe { data.copy_to_nonoverlapping(self.config.block.cast(), size) },
        }
    }
}
