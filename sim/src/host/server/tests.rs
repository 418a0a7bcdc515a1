//! What no command line can bring about.

use clap::Parser;
use tickwright::{Row, Tick};

use super::*;
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: MatchOptions,
}

#[test]
fn a_halted_match_says_why_and_does_not_replace_the_good_save() {
    let folder = tempfile::tempdir().unwrap();
    let save = folder.path().join("match.save");
    let start = |flags: &[&str]| {
        let common = [
            "arena",
            "--json",
            "--fast",
            "--ticks",
            "5",
            "--clients",
            "0",
            "--cache",
            folder.path().to_str().unwrap(),
        ];
        let words = [&common, flags, &["--save", save.to_str().unwrap()]].concat();
        let options = Flags::parse_from(words).options;
        let host = Host::new(&options).unwrap();
        (Server::prepare(options, LinkKind::Lockstep, &host).and_then(Prepared::start)).unwrap()
    };
    start(&[]).play().unwrap();
    let good = std::fs::read(&save).unwrap();

    let mut server = start(&["--load", save.to_str().unwrap()]);
    let kernel = &mut server.kernel;
    kernel.add_row(Row::new("save", "auto_save")).unwrap();
    let tag = kernel.tag("save").unwrap();
    (kernel.add_module("saver", move |cx| {
        _ = (cx.tick() == Tick(7)).then(|| cx.execute(tag))
    }))
    .unwrap();
    (kernel.add_module("fragile", |cx| assert!(cx.tick() < Tick(7), "half done"))).unwrap();
    let said = server.play().err().unwrap().to_string();
    assert!(
        said.contains("module \"fragile\" failed at tick 7: \"half done\""),
        "{said}"
    );
    assert!(std::fs::read(&save).unwrap() == good);
}
