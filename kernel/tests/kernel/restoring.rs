//! What loading and rolling back do to the scopes and timers that are there.

use tickwright::events::ScopeNeeded;
use tickwright::{ClientId, Context, EndedTimer, Expiry, Kernel, Received, Ticks, TimerConfig};

use crate::support::*;

fn reopening() -> Kernel<Words> {
    let mut kernel = saving::<Words>(Kernel::builder());
    kernel.on(|cx, needed: &ScopeNeeded| {
        let (scope, path) = (
            cx.open_scope::<Game>(&*needed.path).unwrap(),
            needed.path.clone(),
        );
        cx.within(scope)
            .unwrap()
            .on(move |cx, _: &Line| cx.world.push(path.to_string()));
    });
    kernel
}

#[test]
fn scopes_are_opened_again_in_the_order_that_they_had() {
    let (mut first, mut second) = (reopening(), reopening());
    for name in ["town", "cellar", "well"] {
        first.open_scope::<Game>(name).unwrap();
    }
    second
        .load(&mut Words::new(), &first.save(&Words::new()).unwrap())
        .unwrap();
    second.publish(line("")).unwrap();
    assert_eq!(said(&mut second), "town cellar well");
}

#[test]
fn after_a_load_no_way_in_delivers_from_a_client_whose_id_the_save_has_for_another() {
    let (mut first, mut second) = (logging_kernel(), logging_kernel());
    first.client_ids().note_given(ClientId(5));
    second.client_ids().note_given(ClientId(1));
    let save = first.save(&Log::new()).unwrap();
    second.load(&mut Log::new(), &save).unwrap();
    let newcomer = second.client_ids().first_unused();
    let mut lane = second.lane("lane").unwrap();
    let sender = second.lanes().open_sender("sender", 1).unwrap();
    for (client, number) in [(ClientId(1), 1), (newcomer, 2)] {
        lane.push(Received::from(client, Number(number))).unwrap();
        sender.push(Received::from(client, Number(number))).unwrap();
    }
    assert_eq!(logged(&mut second), [2, 2]);
}

#[test]
fn a_scope_that_a_cleanup_ends_during_a_load_is_opened_again() {
    let mut kernel = reopening();
    let config = TimerConfig::new("limit").persistent().cleanup(
        |cx: &mut Context<Words>, _: EndedTimer<()>| {
            cx.find_scope::<Game>("round")
                .map(|round| cx.end_scope(round));
        },
    );
    let limit = kernel.add_timer_kind(config, |_, _| {}).unwrap();
    kernel.open_scope::<Game>("round").unwrap();
    kernel.schedule(limit, Ticks(5), ()).unwrap();
    let save = kernel.save(&Words::new()).unwrap();
    kernel.load(&mut Words::new(), &save).unwrap();
    assert!(kernel.find_scope::<Game>("round").is_some());
}

#[test]
fn a_rollback_runs_no_cleanup_and_survives_a_payload_that_panics_as_it_is_dropped() {
    #[derive(Clone)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bang");
        }
    }
    let (mut kernel, mut words) = (kernel::<Words>(), Words::new());
    let config = TimerConfig::new("tidy")
        .transient()
        .cleanup(|cx: &mut Context<Words>, _: EndedTimer<()>| cx.world.push("cleanup".into()));
    let tidy = kernel.add_timer_kind(config, |_, _| {}).unwrap();
    let bomb = kernel
        .add_timer_kind(
            tickwright::TimerConfig::new("bomb").transient(),
            |_, _: Expiry<Bomb>| {},
        )
        .unwrap();
    let snapshot = kernel.snapshot(&words).unwrap();
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel
        .within(map)
        .unwrap()
        .schedule(tidy, Ticks(9), ())
        .unwrap();
    kernel.schedule(bomb, Ticks(9), Bomb).unwrap();
    kernel.restore(&mut words, &snapshot).unwrap();
    assert_eq!(step(&mut kernel, &mut words).faults[0].message, "bang");
    assert_eq!((words.len(), kernel.stats().timers_pending), (0, 0));
}
