//! The committed header against the source.

use std::path::Path;
use std::{env, fs};

fn committed() -> String {
    include_str!("../include/tickwright.h").replace("\r\n", "\n")
}

#[test]
fn the_header_is_what_cbindgen_makes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut made = Vec::new();
    (builder
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap())
    .write(&mut made);
    if env::var_os("TICKWRIGHT_UPDATE_REFERENCE").is_some() {
        return fs::write(root.join("include/tickwright.h"), made).unwrap();
    }
    assert!(
        made == committed().as_bytes(),
        "tickwright.h has drifted: run this test with TICKWRIGHT_UPDATE_REFERENCE=1"
    );
}

#[test]
fn each_function_names_its_threads() {
    let header = committed();
    let (_, functions) = header.split_once("extern \"C\" {").unwrap();
    let functions = Vec::from_iter(
        functions
            .split("\n\n")
            .filter(|block| block.ends_with(");")),
    );
    assert!(functions.len() > 90);
    for function in functions {
        assert!(function.contains("// Threads: "), "{function}");
    }
}
