//! Compiles each program in `c/` against the shared library, and runs it.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

fn compile_and_run(name: &str) {
    let (root, folder) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        tempfile::tempdir().unwrap(),
    );
    let (this_test, program) = (env::current_exe().unwrap(), folder.path().join(name));
    let libraries = this_test.parent().unwrap().display();
    let compiled = Command::new(env::var_os("CC").unwrap_or("cc".into()))
        .args([
            "-std=c99",
            "-pthread",
            "-Iinclude",
            &format!("tests/c/{name}.c"),
        ])
        .arg(format!("-DFIXTURES={:?}", root.join("tests/fixtures")))
        .args([
            &format!("-L{libraries}"),
            &format!("-Wl,-rpath,{libraries}"),
            "-ltickwright_capi",
            "-o",
        ])
        .arg(&program)
        .current_dir(root)
        .status();
    assert!(compiled.unwrap().success());

    let mut running = Command::new(program).current_dir(&folder).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while running.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    running.kill().unwrap();
    let status = running.wait().unwrap();
    assert!(status.success(), "{name}.c: {status}");
}

macro_rules! programs {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            compile_and_run(stringify!($name));
        }
    )*};
}

programs!(events, handlers, lanes, misuse, saves, timers);
