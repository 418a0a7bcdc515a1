//! A step made of Bevy, crossbeam and tokio.

use bevy_ecs::message::message_update_system;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemState;
use crossbeam_channel::{Receiver, Sender};
use seq_macro::seq;

use super::dirty::{BevyChanged, Value};
use super::dispatch::{Sent, Writers, single_threaded};
use super::timers::Delays;
use crate::cases::dirty::Tracker;
use crate::cases::dispatch::{EVENTS, Planned};
use crate::cases::step::{Stack, WORKERS, change};
use crate::cases::timers::{Clock, Rules};

fn channel<T>() -> (Vec<Sender<T>>, Receiver<T>) {
    let (sender, receiver) = crossbeam_channel::bounded(EVENTS.next_power_of_two());
    (vec![sender; WORKERS], receiver)
}

pub struct BevyStack {
    receiver: Receiver<Planned<Entity>>,
    objects: BevyChanged,
    writers: SystemState<Writers<'static, Entity>>,
    schedule: Schedule,
    timers: Delays,
}

impl Stack for BevyStack {
    type Handle = Entity;
    type Worker = Sender<Planned<Entity>>;

    fn start(count: usize, timers: Rules) -> (Self, Vec<Entity>, Vec<Self::Worker>) {
        fn listen<const TYPE: usize>(
            mut events: MessageReader<Sent<TYPE, Entity>>,
            mut values: Query<&mut Value>,
        ) {
            events.read().for_each(|Sent(body)| {
                change::<TYPE>(&mut values.get_mut(body.key).expect("alive").0, body.amount);
            });
        }
        let (mut objects, mut schedule) = (BevyChanged::new(), single_threaded());
        let entities = objects.create(count);
        Writers::<Entity>::register(&mut objects.world);
        schedule.add_systems(message_update_system);
        seq!(TYPE in 0..64 {
            schedule.add_systems(listen::<TYPE>.before(message_update_system));
        });
        let writers = SystemState::new(&mut objects.world);
        let ((senders, receiver), timers) = (channel(), Delays::start(timers));
        (
            Self {
                receiver,
                objects,
                writers,
                schedule,
                timers,
            },
            entities,
            senders,
        )
    }

    fn push(worker: &mut Self::Worker, event: Planned<Entity>) {
        assert!(worker.try_send(event).is_ok());
    }

    fn step(&mut self) -> u64 {
        let mut writers = self
            .writers
            .get_mut(&mut self.objects.world)
            .expect("registered");
        self.receiver
            .try_iter()
            .for_each(|event| writers.write(event));
        self.schedule.run(&mut self.objects.world);
        self.timers.step();
        (self.objects.sum_of_changed()).wrapping_add(self.timers.rules().checksum)
    }
}
