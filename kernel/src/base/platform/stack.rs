//! How deep the stack is.
#![allow(unsafe_code)]

/// An address near the top of this thread's stack.
///
/// A local's address is only the fallback, since AddressSanitizer moves locals to the heap.
#[inline(always)]
pub(crate) fn stack_position() -> usize {
    let position;
    std::cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {}, rsp", out(reg) position, options(nomem, nostack, preserves_flags)) }
        }
        all(target_arch = "aarch64", not(miri)) => {
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {}, sp", out(reg) position, options(nomem, nostack, preserves_flags)) }
        }
        _ => {
            let local = 0_u8;
            position = std::ptr::from_ref(&local).addr();
        }
    }
    position
}
