//! What a save must agree with this kernel on, and its own sections do not show.
//!
//! To the kernel, payloads and states from C are words of a few sizes. This section holds their real
//! sizes, so that a struct which has changed is refused and not misread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwright::Kernel;

use crate::boundary::{Attempt, HostRef, tw_kernel};

const SECTION: &str = "c.layouts";
const VERSION: u8 = 1;

/// Sizes in bytes, by name.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Layouts {
    pub(crate) persistent_timers: BTreeMap<String, u64>,
    pub(crate) handlers: BTreeMap<String, u64>,
}

pub(crate) fn install(host: &tw_kernel, kernel: &mut Kernel<()>) -> Attempt {
    let (writer, reader) = (HostRef::new(host), HostRef::new(host));
    let write = move |_: &(), bytes: &mut Vec<u8>| {
        let stored = (
            VERSION,
            writer.get().identity,
            &*writer.get().layouts.borrow(),
        );
        postcard::to_io(&stored, bytes)
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let read = move |bytes: Option<&[u8]>| {
        bytes.map_or(Ok(()), |bytes| check(reader.get(), bytes))?;
        Ok(|_: &mut ()| {})
    };
    kernel.add_raw_section(SECTION, write, read)?;
    Ok(kernel.leave_unhashed(SECTION)?)
}

fn check(host: &tw_kernel, bytes: &[u8]) -> Result<(), String> {
    let Some((&VERSION, bytes)) = bytes.split_first() else {
        return Err("it is of a later version".into());
    };
    let (identity, stored): (u16, Layouts) =
        postcard::from_bytes(bytes).map_err(|error| error.to_string())?;
    if identity != host.identity {
        return Err(format!(
            "its kernel had the identity {identity}, and this has {}",
            host.identity
        ));
    }
    let own = host.layouts.borrow();
    compare(
        "the payload of timer kind",
        &stored.persistent_timers,
        &own.persistent_timers,
    )?;
    compare("the state of handler", &stored.handlers, &own.handlers)
}

fn compare(
    what: &str,
    stored: &BTreeMap<String, u64>,
    own: &BTreeMap<String, u64>,
) -> Result<(), String> {
    own.iter()
        .try_for_each(|(name, size)| match stored.get(name) {
            Some(old) if old != size => Err(format!(
                "{what} {name:?} had {old} bytes, and now has {size}"
            )),
            _ => Ok(()),
        })
}
