//! One seeded scenario, with its events and listeners in each form that they can take.

use std::alloc::Layout;

use tickwright::__private::capi::{Caller, set_scope, without_audience};
use tickwright::{
    Context, Event, Kernel, Member, ObjectId, Priority, RawEventConfig, RawEventType, Rng, ScopeId,
    Subscription, Topics,
};

use crate::support::step;

const NAMES: [&str; 2] = ["form.left", "form.right"];
const BATCHED_NAMES: [&str; 2] = ["batch.left", "batch.right"];
const MEMBERS: [&str; 2] = ["left", "right"];
const LISTENERS_EACH: usize = 3;
const OBJECTS: u32 = 40;

#[derive(Clone, Copy, Debug, Default)]
enum Form {
    #[default]
    Typed,
    ByName,
    Members,
    MembersByName,
    RunTime,
    /// As the C interface's listeners are.
    Thunks,
    /// These three have an order of their own.
    Batched,
    BatchedByName,
    Slices,
}

#[derive(Event)]
#[event(name = NAMES[KIND])]
struct Typed<const KIND: usize>(#[event(target)] ObjectId, u32);

#[derive(Event)]
#[event(name = BATCHED_NAMES[KIND], batched)]
struct Sliced<const KIND: usize>(#[event(target)] ObjectId, u32);

#[derive(Event)]
#[event(name = "family")]
struct OfFamily(#[event(member)] Member, #[event(target)] ObjectId, u32);

#[derive(Default)]
struct World {
    form: Form,
    raw_types: Vec<RawEventType>,
    objects: Vec<ObjectId>,
    listeners: Vec<Subscription>,
    trace: Vec<(usize, u32)>,
}

fn publish(cx: &mut Context<'_, World>, kind: usize, roll: u32) {
    let victim = cx.world.objects[(roll % OBJECTS) as usize];
    match (cx.world.form, kind) {
        (Form::Typed | Form::ByName, 0) => cx.publish(Typed::<0>(victim, roll)).unwrap(),
        (Form::Typed | Form::ByName, _) => cx.publish(Typed::<1>(victim, roll)).unwrap(),
        (Form::Members | Form::MembersByName, _) => {
            assert!((cx.publish(OfFamily(MEMBERS[kind].into(), victim, roll))).is_ok())
        }
        (Form::RunTime | Form::Thunks, _) => {
            let bytes = [&roll.to_le_bytes(), bytemuck::bytes_of(&victim)].concat();
            cx.publish_raw(cx.world.raw_types[kind], &bytes).unwrap();
        }
        (_, 0) => cx.publish(Sliced::<0>(victim, roll)).unwrap(),
        (_, _) => cx.publish(Sliced::<1>(victim, roll)).unwrap(),
    }
}

fn react(cx: &mut Context<'_, World>, listener: usize, roll: u32) {
    cx.world.trace.push((listener, roll));
    let next = Rng::new(u64::from(roll) + listener as u64).below(1 << 20);
    match next % 199 {
        0..10 => cx.stop_event(),
        10 => _ = cx.destroy_object(cx.world.objects[(roll % OBJECTS) as usize]),
        11..40 => publish(cx, next as usize / 199 % 2, next),
        40 if next.is_multiple_of(7) => _ = cx.world.listeners.pop().map(|it| cx.off(it)),
        _ => {}
    }
}

/// Does by hand what the kernel does for a listener of single events.
fn react_to_slice<const KIND: usize>(
    cx: &mut Context<'_, World>,
    listener: usize,
    all: &[Sliced<KIND>],
) {
    for &Sliced(victim, roll) in all {
        if cx.is_alive(victim) && listener < cx.world.listeners.len() {
            react(cx, listener, roll);
        }
    }
}

fn roll_in(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(*bytes.first_chunk().unwrap())
}

#[derive(Clone, Copy)]
struct Calls(*mut Context<'static, World>);

impl Calls {
    #[allow(unsafe_code)]
    fn context(&mut self) -> &mut Context<'static, World> {
        // SAFETY: the kernel uses a caller only inside `open`, which has the context, and one copy at a time.
        unsafe { &mut *self.0 }
    }
}

impl Caller<World> for Calls {
    fn open<T>(_: usize, cx: &mut Context<'_, World>, work: impl FnOnce(Self) -> T) -> T {
        work(Self(std::ptr::from_mut(&mut without_audience(cx)).cast()))
    }

    fn cx(&mut self) -> Context<'_, World> {
        without_audience(self.context())
    }

    fn enter(&mut self, scope: ScopeId) {
        set_scope(self.context(), scope);
    }

    fn call(&mut self, &[listener, _]: &[usize; 2], bytes: &[u8]) {
        react(self.context(), listener, roll_in(bytes));
    }

    fn take_fault(&mut self) -> Option<String> {
        None
    }
}

fn listen(kernel: &mut Kernel<World>, world: &World, listener: usize) -> Subscription {
    let kind = listener % 2;
    let by_name = |kernel: &mut Kernel<World>, name: String| {
        kernel.on_topics(Topics::name(name), move |cx, event| {
            let roll = (event.get::<Typed<0>>().map(|it| it.1))
                .or(event.get::<Typed<1>>().map(|it| it.1))
                .or(event.get::<Sliced<0>>().map(|it| it.1))
                .or(event.get::<Sliced<1>>().map(|it| it.1))
                .or(event.get::<OfFamily>().map(|it| it.2));
            react(cx, listener, roll.unwrap());
        })
    };
    match (world.form, kind) {
        (Form::Typed, 0) => kernel.on(move |cx, it: &Typed<0>| react(cx, listener, it.1)),
        (Form::Typed, _) => kernel.on(move |cx, it: &Typed<1>| react(cx, listener, it.1)),
        (Form::ByName, _) => by_name(kernel, NAMES[kind].into()).unwrap(),
        (Form::Members, _) => kernel.on_member(MEMBERS[kind], move |cx, it: &OfFamily| {
            react(cx, listener, it.2)
        }),
        (Form::MembersByName, _) => by_name(kernel, format!("family.{}", MEMBERS[kind])).unwrap(),
        (Form::RunTime, _) => (kernel.on_raw(world.raw_types[kind], move |cx, bytes| {
            react(cx, listener, roll_in(bytes))
        }))
        .unwrap(),
        (Form::Batched, 0) => kernel.on(move |cx, it: &Sliced<0>| react(cx, listener, it.1)),
        (Form::Batched, _) => kernel.on(move |cx, it: &Sliced<1>| react(cx, listener, it.1)),
        (Form::BatchedByName, _) => by_name(kernel, BATCHED_NAMES[kind].into()).unwrap(),
        (Form::Slices, 0) => kernel.on_batch(move |cx, all| react_to_slice::<0>(cx, listener, all)),
        (Form::Slices, _) => kernel.on_batch(move |cx, all| react_to_slice::<1>(cx, listener, all)),
        (Form::Thunks, _) => {
            let thunk = (0, [listener, 0], ());
            (kernel.on_thunk::<Calls>(world.raw_types[kind], Priority::default(), thunk)).unwrap()
        }
    }
}

fn play(seed: u64, form: Form) -> Vec<(usize, u32)> {
    let builder = Kernel::<World>::builder().cascade_budget(9);
    let (mut kernel, mut rng) = (builder.build().unwrap(), Rng::new(seed));
    kernel.register::<(Typed<0>, Typed<1>, OfFamily)>().unwrap();
    kernel.register::<(Sliced<0>, Sliced<1>)>().unwrap();
    let raw = |name| RawEventConfig::new(name, Layout::new::<[u32; 3]>()).target_at(4);
    let mut world = World {
        form,
        raw_types: Vec::from(MEMBERS.map(|name| kernel.register_raw(raw(name)).unwrap())),
        objects: Vec::from_iter((0..OBJECTS).map(|_| kernel.create_object().unwrap())),
        ..World::default()
    };
    for listener in 0..2 * LISTENERS_EACH {
        let subscription = listen(&mut kernel, &world, listener);
        world.listeners.push(subscription);
    }
    let publish_runs = move |cx: &mut Context<'_, World>| {
        for _ in 0..8 {
            let (kind, longest) = (rng.below(2), [1, 3, 40][rng.below(3) as usize]);
            (0..=rng.below(longest)).for_each(|_| publish(cx, kind as usize, rng.below(1 << 20)));
        }
    };
    kernel.add_module("inputs", publish_runs).unwrap();
    (0..12).for_each(|_| assert_eq!(step(&mut kernel, &mut world).faults, []));
    world.trace
}

#[test]
fn every_form_calls_the_same_listeners_in_the_same_order() {
    for seed in 0..30 {
        let typed = play(seed, Form::Typed);
        assert!(typed.len() > 100);
        use Form::*;
        for form in [ByName, Members, MembersByName, RunTime, Thunks] {
            assert!(play(seed, form) == typed, "seed {seed}, {form:?}");
        }
    }
}

#[test]
fn every_form_of_batched_listener_hears_the_same_events_in_the_same_order() {
    for seed in 0..30 {
        let batched = play(seed, Form::Batched);
        assert!(batched.len() > 100 && batched != play(seed, Form::Typed));
        for form in [Form::BatchedByName, Form::Slices] {
            assert!(play(seed, form) == batched, "seed {seed}, {form:?}");
        }
    }
}
