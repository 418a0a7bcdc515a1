//! The ways of sending and hearing. Unless its name says otherwise, a row publishes 8 bytes to one listener.

use std::alloc::Layout;
use std::sync::Arc;

use seq_macro::seq;
use tickwright::{
    Audience, Batch, ClientId, Kernel, LaneConfig, Member, RawEventConfig, Received, Topics,
};

use crate::events::{Aligned, Bridged, Coded, Family, Large, Owning, Sliced, Small};
use crate::{Row, Send, World};

const CLIENTS: u64 = 64;

enum Mod {}

impl Audience for Mod {
    const NAME: &str = "mod";
}

/// Repeats the statement with `$type` as each of the first few numbers.
macro_rules! each {
    ($type:ident in $count:literal, $work:expr) => {
        seq!(N in 0..$count { { const $type: usize = N; $work; } })
    };
}

/// A [`Send`] that runs the expression for each number, with `$type` as that number. It must succeed.
macro_rules! sending {
    ($type:ident in $count:literal, |$kernel:pat_param| $send:expr) => {
        Box::new(move |$kernel, numbers: &[u32]| {
            for number in numbers {
                seq!(N in 0..$count { match number {
                    #(N => { const $type: usize = N; assert!($send.is_ok()) })*
                    _ => unreachable!(),
                } });
            }
        })
    };
}

macro_rules! rows {
    ($($name:literal, $types:literal, $set_up:expr;)*) => {
        pub const ALL: &[Row] = &[$(Row { name: $name, types: $types, set_up: $set_up }),*];
    };
}

fn roomy() -> LaneConfig {
    LaneConfig::new("shapes").capacity_bytes(512 << 10)
}

fn hear_small(kernel: &mut Kernel<World>) {
    each!(T in 3, kernel.on(|cx, event: &Small<T>| *cx.world += event.0));
}

fn hear_coded(kernel: &mut Kernel<World>) {
    each!(T in 3, kernel.on(|cx, event: &Coded<T>| *cx.world += event.0));
}

fn hear_slices(kernel: &mut Kernel<World>) {
    each!(T in 3, kernel.on_batch(|cx, all: &[Sliced<T>]| *cx.world += all.iter().map(|it| it.0).sum::<u64>()));
}

fn publish_small() -> Send {
    sending!(T in 3, |kernel| kernel.publish(Small::<T>(1)))
}

fn plain(kernel: &mut Kernel<World>) -> Send {
    hear_small(kernel);
    publish_small()
}

fn by_lane(kernel: &mut Kernel<World>) -> Send {
    hear_small(kernel);
    let mut lane = kernel.lane(roomy()).expect("the first lane");
    sending!(T in 3, |_| lane.push(Small::<T>(1)))
}

fn publish_members() -> Send {
    let members = ["a.x", "a.y", "a.z"].map(Member::from);
    sending!(T in 3, |kernel| kernel.publish(Family(members[T].clone(), 1)))
}

/// Each event's client.
fn clients() -> impl FnMut() -> ClientId {
    let mut rng = tickwright::Rng::new(2);
    move || ClientId(rng.next_u64() % CLIENTS)
}

rows! {
    "`publish`", 1, plain;
    "`publish`", 3, plain;
    "`publish`", 300, |kernel| {
        each!(T in 300, kernel.on(|cx, event: &Small<T>| *cx.world += event.0 + T as u64));
        sending!(T in 300, |kernel| kernel.publish(Small::<T>(1)))
    };
    "16 listeners", 3, |kernel| {
        each!(T in 3, each!(L in 16, kernel.on(|cx, event: &Small<T>| *cx.world += event.0 + L as u64)));
        publish_small()
    };
    "200 bytes", 3, |kernel| {
        each!(T in 3, kernel.on(|cx, event: &Large<T>| *cx.world += event.0[24]));
        sending!(T in 3, |kernel| kernel.publish(Large::<T>([1; 25])))
    };
    "Aligned to 16", 3, |kernel| {
        each!(T in 3, kernel.on(|cx, event: &Aligned<T>| *cx.world += event.0[1]));
        sending!(T in 3, |kernel| kernel.publish(Aligned::<T>([1; 2])))
    };
    "Owning an `Arc`", 3, |kernel| {
        each!(T in 3, kernel.on(|cx, event: &Owning<T>| *cx.world += *event.0));
        let one = Arc::new(1);
        sending!(T in 3, |kernel| kernel.publish(Owning::<T>(one.clone())))
    };
    "Each raising the next", 3, |kernel| {
        each!(T in 3, kernel.on(|cx, left: &Small<T>| if left.0 > 1 {
            assert!(cx.publish(Small::<{ (T + 1) % 3 }>(left.0 - 1)).is_ok());
        }));
        Box::new(|kernel, numbers| assert!(kernel.publish(Small::<0>(numbers.len() as u64)).is_ok()))
    };
    "`Lane::push`", 1, by_lane;
    "`Lane::push`", 3, by_lane;
    "`Lane::push_batch`", 3, |kernel| {
        hear_small(kernel);
        let (mut lane, mut batch) = (kernel.lane(roomy()).expect("the first lane"), Batch::new());
        Box::new(move |_, numbers| {
            for &number in numbers {
                seq!(T in 0..3 { match number { #(T => batch.push(Small::<T>(1)),)* _ => unreachable!() } });
            }
            assert!(lane.push_batch(&mut batch).is_ok());
        })
    };
    "`Sender::push`", 3, |kernel| {
        hear_small(kernel);
        let sender = kernel.lanes().open_sender(roomy(), 4).expect("the first sender");
        sending!(T in 3, |_| sender.push(Small::<T>(1)))
    };
    "`Received`", 3, |kernel| {
        hear_small(kernel);
        let (mut lane, mut client) = (kernel.lane(roomy()).expect("the first lane"), clients());
        sending!(T in 3, |_| lane.push(Received::from(client(), Small::<T>(1))))
    };
    "`send`, to the outbox", 3, |kernel| {
        let (mut outbox, mut client) = (kernel.open_outbox(roomy()).expect("the first outbox"), clients());
        let mut send: Send = sending!(T in 3, |kernel| kernel.send(client(), Coded::<T>(1)));
        Box::new(move |kernel, numbers| {
            outbox.drain(|_, _| {});
            send(kernel, numbers);
        })
    };
    "Over a bridge, whose far step counts as sending", 3, |kernel| {
        let mut far = Kernel::<World>::builder().build().expect("the default settings");
        each!(T in 3, far.on(|cx, event: &Bridged<T>| *cx.world += event.0));
        let (_, end) = kernel.open_bridge(roomy()).expect("the first bridge");
        far.attach_bridge("near", end).expect("the first bridge");
        let mut send: Send = sending!(T in 3, |kernel| kernel.publish(Bridged::<T>(1)));
        Box::new(move |kernel, numbers| {
            far.step(&mut 0, far.period());
            send(kernel, numbers);
        })
    };
    "Within one of two scopes", 3, |kernel| {
        let [_, scope] = ["other", "own"].map(|name| {
            let scope = kernel.open_scope::<Mod>(name).expect("two scopes");
            let mut inside = kernel.within(scope).expect("it is open");
            each!(T in 3, inside.on(|cx, event: &Small<T>| *cx.world += event.0));
            scope
        });
        sending!(T in 3, |kernel| kernel.within(scope).expect("it is open").publish(Small::<T>(1)))
    };
    "`decode_bytes`, by name", 3, |kernel| {
        hear_coded(kernel);
        sending!(T in 3, |kernel| {
            let name = <Coded<T> as tickwright::Event>::NAME;
            kernel.publish(kernel.catalogue().decode_bytes(name, &[1]).expect("a number"))
        })
    };
    "`publish_raw`", 3, |kernel| {
        let types = ["raw.a", "raw.b", "raw.c"].map(|name| {
            let raw = kernel.register_raw(RawEventConfig::new(name, Layout::new::<u64>())).expect("a new name");
            kernel.on_raw(raw, |cx, bytes| *cx.world += u64::from(bytes[0])).expect("its own type");
            raw
        });
        sending!(T in 3, |kernel| kernel.publish_raw(types[T], &[1; 8]))
    };
    "`on_topics`", 3, |kernel| {
        kernel.register::<(Small<0>, Small<1>, Small<2>)>().expect("new names");
        kernel.on_topics(Topics::prefix("shape"), |cx, _| *cx.world += 1).expect("they match");
        publish_small()
    };
    "`on_member`", 3, |kernel| {
        each!(T in 3, kernel.on_member(["a.x", "a.y", "a.z"][T], |cx, event: &Family| *cx.world += event.1));
        publish_members()
    };
    "Members by prefix", 3, |kernel| {
        kernel.register::<Family>().expect("a new name");
        kernel.on_topics(Topics::prefix("shape.family.a"), |cx, _| *cx.world += 1).expect("it matches");
        publish_members()
    };
    "Batched `publish`", 3, |kernel| {
        hear_slices(kernel);
        sending!(T in 3, |kernel| kernel.publish(Sliced::<T>(1)))
    };
    "Batched `Lane::push`", 3, |kernel| {
        hear_slices(kernel);
        let mut lane = kernel.lane(roomy()).expect("the first lane");
        sending!(T in 3, |_| lane.push(Sliced::<T>(1)))
    };
    "Batched `Received`", 3, |kernel| {
        hear_slices(kernel);
        let (mut lane, mut client) = (kernel.lane(roomy()).expect("the first lane"), clients());
        sending!(T in 3, |_| lane.push(Received::from(client(), Sliced::<T>(1))))
    };
}
