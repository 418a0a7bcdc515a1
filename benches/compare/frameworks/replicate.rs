//! bevy_replicon, with no transport: its messages go straight from queue to queue, outside the timing.

use bevy::ecs::component::{Mutable, StorageType};
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy_replicon::prelude::*;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;
use bevy_replicon::test_app::{ServerTestAppExt, TestClientEntity};
use serde::{Deserialize, Serialize};

use crate::cases::replicate::Replicator;

#[derive(Default, Serialize, Deserialize)]
struct Position([f32; 2]);

/// What the derive gives, which would pick the other peers' newer Bevy.
impl Component for Position {
    const STORAGE_TYPE: StorageType = StorageType::Table;
    type Mutability = Mutable;
}

pub struct Replicon {
    server: App,
    all: QueryState<&'static mut Position>,
    entities: Vec<Entity>,
    clients: Vec<App>,
}

fn app() -> App {
    let mut app = App::new();
    app.add_plugins((
        bevy::time::TimePlugin,
        StatesPlugin,
        RepliconPlugins.set(ServerPlugin::new(PostUpdate)),
    ))
    .replicate::<Position>()
    .finish();
    app
}

fn entity_of(client: &App) -> Entity {
    **client.world().resource::<TestClientEntity>()
}

impl Replicator for Replicon {
    fn start(viewers: &[u64], clients: usize) -> Self {
        let (mut server, mut clients) = (app(), Vec::from_iter((0..clients).map(|_| app())));
        let filter =
            server
                .world_mut()
                .resource_scope(|world, mut filters: Mut<FilterRegistry>| {
                    world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                        filters.register_scope::<Entity>(
                            world,
                            &mut registry,
                            ScopeLifetime::WhileVisible,
                        )
                    })
                });
        clients
            .iter_mut()
            .for_each(|client| server.connect_client(client));
        let world = server.world_mut();
        let entities = Vec::from_iter(
            world.spawn_batch(viewers.iter().map(|_| (Replicated, Position::default()))),
        );
        for (number, client) in clients.iter().enumerate() {
            let mut visibility = world
                .get_mut::<ClientVisibility>(entity_of(client))
                .expect("it has joined");
            let hidden = entities
                .iter()
                .zip(viewers)
                .filter(|&(_, viewers)| viewers >> number & 1 == 0);
            hidden.for_each(|(&entity, _)| visibility.set(entity, filter, false));
        }
        let mut replicon = Self {
            all: world.query(),
            server,
            entities,
            clients,
        };
        for _ in 0..4 {
            replicon.serve(&[]);
            replicon.deliver();
        }
        replicon
    }

    fn serve(&mut self, moves: &[(u32, [f32; 2])]) {
        let mut all = self.all.query_mut(self.server.world_mut());
        for &(number, position) in moves {
            all.get_mut(self.entities[number as usize])
                .expect("alive")
                .0 = position;
        }
        self.server.update();
    }

    fn deliver(&mut self) -> u64 {
        let mut server = self.server.world_mut().resource_mut::<ServerMessages>();
        let bytes = server
            .iter_sent()
            .map(|(.., message)| message.len() as u64)
            .sum();
        for (entity, channel, message) in server.drain_sent() {
            let client = self
                .clients
                .iter_mut()
                .find(|client| entity_of(client) == entity)
                .expect("one of ours");
            client
                .world_mut()
                .resource_mut::<ClientMessages>()
                .insert_received(channel, message);
        }
        for client in &mut self.clients {
            client.update();
            self.server.exchange_with_client(client);
        }
        bytes
    }

    fn positions(&mut self, client: usize) -> Vec<[f32; 2]> {
        let world = self.clients[client].world_mut();
        world
            .query::<&Position>()
            .iter(world)
            .map(|position| position.0)
            .collect()
    }
}
