//! Sets `cfg(loom)` for this crate alone. It leaves out the kernel's own unit tests, which need real atomics.

fn main() {
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rerun-if-changed=build.rs");
}
