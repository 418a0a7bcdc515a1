//! Bevy's observers and messages.

use bevy_ecs::message::{MessageRegistry, message_update_system};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_ecs::system::{SystemParam, SystemState};
use seq_macro::seq;

use crate::cases::dispatch::{Body, Bus, Counters, Planned};

#[derive(Resource)]
struct Tally(Counters);

fn world() -> World {
    let mut world = World::new();
    world.insert_resource(Tally(Counters::new()));
    world
}

#[derive(Event)]
struct Observed<const TYPE: usize>(Body<u64>);

pub struct Observers(World);

impl Observers {
    pub fn new() -> Self {
        fn listen<const TYPE: usize, const LISTENER: usize>(
            event: On<Observed<TYPE>>,
            mut tally: ResMut<Tally>,
        ) {
            tally.0.add::<TYPE, LISTENER>(&event.0);
        }
        let mut world = world();
        seq!(TYPE in 0..64 { seq!(LISTENER in 0..4 {
            world.add_observer(listen::<TYPE, LISTENER>);
        }); });
        world.flush();
        Self(world)
    }
}

impl Bus for Observers {
    fn frame(&mut self, events: &[Planned]) {
        for &(kind, body) in events {
            seq!(TYPE in 0..64 { match kind {
                #(TYPE => self.0.trigger(Observed::<TYPE>(body)),)*
                _ => unreachable!(),
            } });
        }
    }

    fn counters(&self) -> &Counters {
        &self.0.resource::<Tally>().0
    }
}

#[derive(Message)]
pub struct Sent<const TYPE: usize, K: Send + Sync + 'static>(pub Body<K>);

seq!(TYPE in 0..64 {
    /// All the writers, fetched once a frame so that no event pays for a look-up.
    #[derive(SystemParam)]
    pub struct Writers<'w, K: Send + Sync + 'static> {
        #(writer_~TYPE: MessageWriter<'w, Sent<TYPE, K>>,)*
    }

    impl<K: Send + Sync + 'static> Writers<'_, K> {
        pub fn register(world: &mut World) {
            #(MessageRegistry::register_message::<Sent<TYPE, K>>(world);)*
        }

        #[inline(always)]
        pub fn write(&mut self, (kind, body): Planned<K>) {
            match kind {
                #(TYPE => { self.writer_~TYPE.write(Sent(body)); })*
                _ => unreachable!(),
            }
        }
    }
});

pub fn single_threaded() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.set_executor(SingleThreadedExecutor::default());
    schedule
}

pub struct MessageSystems {
    world: World,
    writers: SystemState<Writers<'static, u64>>,
    schedule: Schedule,
}

impl MessageSystems {
    pub fn new() -> Self {
        fn listen<const TYPE: usize, const LISTENER: usize>(
            mut events: MessageReader<Sent<TYPE, u64>>,
            mut tally: ResMut<Tally>,
        ) {
            let counters = &mut tally.0;
            events
                .read()
                .for_each(|event| counters.add::<TYPE, LISTENER>(&event.0));
        }
        let (mut world, mut schedule) = (world(), single_threaded());
        Writers::<u64>::register(&mut world);
        schedule.add_systems(message_update_system);
        seq!(TYPE in 0..64 { seq!(LISTENER in 0..4 {
            schedule.add_systems(listen::<TYPE, LISTENER>.before(message_update_system));
        }); });
        let writers = SystemState::new(&mut world);
        Self {
            world,
            writers,
            schedule,
        }
    }
}

impl Bus for MessageSystems {
    fn frame(&mut self, events: &[Planned]) {
        let mut writers = self.writers.get_mut(&mut self.world).expect("registered");
        events.iter().for_each(|&event| writers.write(event));
        self.schedule.run(&mut self.world);
    }

    fn counters(&self) -> &Counters {
        &self.world.resource::<Tally>().0
    }
}
