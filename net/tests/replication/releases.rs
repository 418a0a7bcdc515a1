//! Files of version 1 that hold this crate's events, as the first release wrote them.

use tickwright::{Kernel, Replay, Save};
use tickwright_net::{Closed, Established, Focus};

fn set_up(kernel: &mut Kernel<u32>) {
    (kernel.add_section("joins", |joins| joins, |joins| joins)).unwrap();
    kernel.register::<Focus>().unwrap();
    kernel.on(|cx, joined: &Established| {
        *cx.world += 1;
        cx.send(joined.client, Focus::everywhere().label(3))
            .unwrap();
    });
    kernel.on(|cx, _: &Closed| *cx.world += 10);
}

#[test]
fn a_journal_with_a_join_focuses_and_a_closing_replays() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/session-v1.journal"
    );
    let mut replay = Replay::open(path).unwrap();
    let (mut kernel, mut joins) = (replay.builder().build().unwrap(), 0);
    set_up(&mut kernel);
    replay.run(&mut kernel, &mut joins).unwrap();
    assert_eq!(joins, 11);
}

#[test]
fn a_save_with_a_focus_in_its_queue_loads() {
    let save = Save::from_bytes(include_bytes!("../fixtures/focus-v1.save")).unwrap();
    let (mut kernel, mut joins) = (Kernel::builder().max_objects(8).build().unwrap(), 0);
    set_up(&mut kernel);
    kernel.load(&mut joins, &save).unwrap();
    assert_eq!(joins, 11);
}
