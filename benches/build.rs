//! Compiles the C++ contenders, if their cases are wanted and EnTT's headers can be found.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_entt)");
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "c-dispatch")]
    compile_c_dispatch();
}

#[cfg(feature = "c-dispatch")]
fn compile_c_dispatch() {
    use std::path::PathBuf;

    let (source, headers) = ("compare/peers/c_dispatch.cpp", "../kernel/capi/include");
    println!("cargo::rerun-if-changed={source}\ncargo::rerun-if-changed={headers}");
    let chosen = ["ENTT_PREFIX", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|variable| {
            println!("cargo::rerun-if-env-changed={variable}");
            std::env::var_os(variable)
        });
    let mut folders = (chosen.chain(["/usr/local".into(), "/usr".into()]))
        .map(|prefix| PathBuf::from(prefix).join("include"));
    if let Some(entt) = folders.find(|folder| folder.join("entt/signal/dispatcher.hpp").exists()) {
        let mut build = cc::Build::new();
        // EnTT checks its assertions unless told that this is a release.
        build.cpp(true).std("c++17").define("NDEBUG", None);
        build
            .include(headers)
            .include(entt)
            .file(source)
            .compile("c_dispatch");
        println!("cargo::rustc-cfg=has_entt");
    }
}
