//! Tokio tasks feed a kernel that has a thread of its own.
//!
//! A task that finds no room waits without blocking its executor, and the step that makes room wakes it.
//!
//! ```sh
//! cargo run -p tickwright-hosts --features tokio --example tokio_host
//! ```

use std::error::Error;
use std::ops::ControlFlow;
use std::thread;
use std::time::Duration;

use tickwright::events::QuitRequested;
use tickwright::{Event, Kernel, LaneConfig, Pacer, Refusal, Sender};
use tokio::task::JoinSet;

const WORKER_THREADS: usize = 2;
const PLAYERS: usize = 100;
const MOVES_EACH: u32 = 50;

#[derive(Event)]
#[event(name = "player.moved")]
struct Moved {
    player: usize,
    number: u32,
}

struct World {
    /// By player.
    moves: Vec<u32>,
    is_over: bool,
}

/// Stands for the task that reads one player's socket.
async fn play(player: usize, sender: Sender) -> Result<(), Refusal> {
    for number in 0..MOVES_EACH {
        tokio::time::sleep(Duration::from_millis(1)).await;
        (sender.push_async(Moved { player, number }).await).map_err(|refused| refused.reason)?;
    }
    Ok(())
}

fn simulate(mut kernel: Kernel<World>) -> World {
    let mut world = World {
        moves: vec![0; PLAYERS],
        is_over: false,
    };
    Pacer::new().run(&mut kernel, &mut world, |beat| match beat.world.is_over {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    kernel.shutdown(&mut world);
    world
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut kernel = Kernel::<World>::builder().tick_rate(128).build()?;
    kernel.on(|cx, moved: &Moved| {
        // Each task's events arrive in order, whichever threads have run it.
        let next = &mut cx.world.moves[moved.player];
        *next += u32::from(moved.number == *next);
    });
    kernel.on(|cx, _: &QuitRequested| cx.world.is_over = true);

    // One ring for each thread that can push at the same instant. They are small, so that tasks wait.
    let config = LaneConfig::new("players").capacity_bytes(4096);
    let sender = kernel.lanes().open_sender(config, WORKER_THREADS)?;
    let simulation = thread::spawn(move || simulate(kernel));

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .enable_time()
        .build()?;
    runtime.block_on(async {
        let players = JoinSet::from_iter((0..PLAYERS).map(|player| play(player, sender.clone())));
        players
            .join_all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        sender
            .push_async(QuitRequested)
            .await
            .map_err(|refused| refused.reason)
    })?;

    let world = simulation.join().map_err(|_| "the tick thread panicked")?;
    println!(
        "{} moves of {PLAYERS} players arrived in order",
        world.moves.iter().sum::<u32>()
    );
    assert_eq!(world.moves, [MOVES_EACH; PLAYERS]);
    Ok(())
}
