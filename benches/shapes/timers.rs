//! What a timer costs by each way of scheduling it. `from_c.c` does the same through the C interface.
//!
//! The timers are in groups, one of which expires in each step. Between two steps, one random group is rescheduled, and
//! another is cancelled and scheduled again.

use std::time::{Duration, Instant};

use tickwright::{
    Audience, Event, Expiry, Kernel, ObjectId, Rng, Scope, TimerConfig, TimerId, TimerKind,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const GROUP: usize = 250;
const STEP: Duration = Duration::from_millis(16);
const STEPS: usize = 100;
const ROUNDS: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    OneShot,
    Repeating,
    Scoped,
    OfObject,
    ByObject,
    OnClock,
    Batched,
    Publishing,
}

const WAYS: [(Way, &str); 8] = [
    (Way::OneShot, "One-shot"),
    (Way::Repeating, "Repeating"),
    (Way::Scoped, "In a scope"),
    (Way::OfObject, "Tied to an object"),
    (Way::ByObject, "Cancelled by its object"),
    (Way::OnClock, "On an added clock"),
    (Way::Batched, "Of a batched kind"),
    (Way::Publishing, "Publishing an event"),
];

enum Map {}

impl Audience for Map {
    const NAME: &str = "map";
}

/// A payload, which is also the event that is published. Its first word is an object.
#[derive(Event, Clone, Copy)]
#[event(name = "shape.payload")]
struct Payload<const WORDS: usize>([u64; WORDS]);

/// The world counts the expiries.
struct Bench<const WORDS: usize> {
    kernel: Kernel<usize>,
    way: Way,
    kind: TimerKind<Payload<WORDS>>,
    scope: Scope<Map>,
    timers: Vec<(TimerId, ObjectId)>,
    rng: Rng,
}

fn add_kind<const WORDS: usize>(kernel: &mut Kernel<usize>, way: Way) -> TimerKind<Payload<WORDS>> {
    let config = TimerConfig::new("shape").transient();
    let config = match way {
        Way::OfObject | Way::ByObject => {
            config.objects(|payload: &Payload<WORDS>| [ObjectId::from_bits(payload.0[0])])
        }
        Way::OnClock => config.clock(kernel.add_clock("added").expect("a new name")),
        _ => config,
    };
    let read = |payload: &Payload<WORDS>| usize::from(payload.0[WORDS - 1] != 0);
    kernel.on(move |cx, payload: &Payload<WORDS>| *cx.world += read(payload));
    let kind = match way {
        Way::Batched => kernel.add_batched_timer_kind(config, move |cx, due| {
            *cx.world += due.timers.iter().map(|it| read(&it.payload)).sum::<usize>();
        }),
        Way::Publishing => kernel.add_timer_kind(config, |cx, due: Expiry<Payload<WORDS>>| {
            assert!(cx.publish(*due.payload).is_ok());
        }),
        _ => kernel.add_timer_kind(config, move |cx, due| *cx.world += read(due.payload)),
    };
    kind.expect("the first kind")
}

impl<const WORDS: usize> Bench<WORDS> {
    fn new(way: Way, pending: usize) -> Self {
        let mut kernel = Kernel::builder().build().expect("the default settings");
        let mut bench = Self {
            timers: vec![(TimerId::NULL, ObjectId::NULL); pending],
            kind: add_kind(&mut kernel, way),
            scope: kernel.open_scope("map").expect("the first scope"),
            kernel,
            way,
            rng: Rng::new(1),
        };
        // In an order that scatters each group over the store and the objects.
        for timer in (0..pending).map(|nth| nth * 7919 % pending) {
            bench.timers[timer].1 = bench.kernel.create_object().expect("within the limit");
            bench.schedule(timer, bench.steps_until(timer / GROUP));
        }
        bench
    }

    fn groups(&self) -> usize {
        self.timers.len() / GROUP
    }

    /// How many steps come before the one in which the group expires.
    fn steps_until(&self, group: usize) -> u32 {
        ((group + self.groups() - self.kernel.tick().0 as usize % self.groups()) % self.groups())
            as u32
    }

    #[inline(always)]
    fn delay(&mut self, steps: u32) -> Duration {
        let step_nanos = STEP.as_nanos() as u32;
        let within = 1 + self.rng.below(step_nanos);
        Duration::from_nanos(u64::from(steps) * u64::from(step_nanos) + u64::from(within))
    }

    #[inline(always)]
    fn schedule(&mut self, timer: usize, steps: u32) {
        let (kind, delay) = (self.kind, self.delay(steps));
        let payload = Payload([self.timers[timer].1.to_bits(); WORDS]);
        let id = match self.way {
            Way::Repeating => {
                let period = STEP * self.groups() as u32;
                self.kernel.schedule_repeating(kind, delay, period, payload)
            }
            Way::Scoped => (self.kernel.within(self.scope))
                .and_then(|mut map| map.schedule(kind, delay, payload)),
            _ => self.kernel.schedule(kind, delay, payload),
        };
        self.timers[timer].0 = id.expect("within the limit");
    }

    /// Times `work` on each timer of a group, which is also told `steps_until`.
    fn time(&mut self, group: usize, work: impl Fn(&mut Self, usize, u32)) -> Duration {
        let (steps, start) = (self.steps_until(group), Instant::now());
        (group * GROUP..(group + 1) * GROUP).for_each(|timer| work(self, timer, steps));
        start.elapsed()
    }

    /// The times to schedule, to reschedule, to cancel and to expire a group.
    fn step(&mut self) -> [Duration; 4] {
        let [moved, replaced] = [(); 2].map(|()| self.rng.next_u64() as usize % self.groups());
        let rescheduling = self.time(moved, |bench, timer, steps| {
            let delay = bench.delay(steps);
            assert!(bench.kernel.reschedule(bench.timers[timer].0, delay));
        });
        let cancelling = self.time(replaced, |bench, timer, _| match bench.timers[timer] {
            (_, object) if bench.way == Way::ByObject => {
                assert_eq!(bench.kernel.cancel_for_object(object), 1)
            }
            (id, _) => assert!(bench.kernel.cancel(id)),
        });
        let scheduling = self.time(replaced, Self::schedule);
        let due = self.kernel.tick().0 as usize % self.groups();
        let (mut expired, start) = (0, Instant::now());
        self.kernel.step(&mut expired, STEP);
        let expiring = start.elapsed();
        assert_eq!(expired, GROUP);
        if self.way != Way::Repeating {
            self.time(due, Self::schedule);
        }
        [scheduling, rescheduling, cancelling, expiring]
    }
}

/// The cells of a row: nanoseconds for a timer in the median round, among few and among many.
fn measure<const WORDS: usize>(way: Way) -> String {
    let [few, many] = [1000, 1_000_000].map(|pending| {
        let mut bench = Bench::<WORDS>::new(way, pending);
        let steps = Vec::from_iter((0..ROUNDS * STEPS).map(|_| bench.step()));
        [0, 1, 2, 3].map(|part| {
            let total = |round: &[[Duration; 4]]| round.iter().map(|step| step[part]).sum();
            let mut rounds: Vec<Duration> = steps.chunks(STEPS).map(total).collect();
            rounds.sort_unstable();
            rounds[ROUNDS / 2].as_secs_f64() * 1e9 / (STEPS * GROUP) as f64
        })
    });
    let cells = few.iter().zip(many);
    String::from_iter(cells.map(|(few, many)| format!(" {few:.0} / {many:.0} |")))
}

fn main() {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    println!(
        "| way | bytes | schedule | reschedule | cancel | expire |\n|---|---|---|---|---|---|"
    );
    for (way, name) in WAYS {
        if wanted.as_ref().is_none_or(|word| name.contains(word)) {
            println!("| {name} | 8 |{}", measure::<1>(way));
            println!("| | 200 |{}", measure::<25>(way));
        }
    }
}
