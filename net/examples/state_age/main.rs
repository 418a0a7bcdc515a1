//! How old a client's states are, over QUIC with loss below it. Time is simulated, so neither the machine nor
//! the build matters.
//!
//! ```sh
//! cargo run -p tickwright-net --example state_age
//! ```

mod trial;

use std::error::Error;
use std::time::Duration;

use tickwright_net::LinkConditions;

const SECONDS: u32 = 60;

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "| delay each way | loss each way | packets lost | age on arrival | age as held | aim | received |"
    );
    println!("|---|---|---|---|---|---|---|");
    for delay_ms in [50, 100] {
        for percent in [0, 1, 3] {
            let link = LinkConditions::default()
                .latency(Duration::from_millis(delay_ms.into()))
                .loss(percent as f32 / 100.0);
            let outcome = trial::run(link, SECONDS, 1)?;
            println!(
                "| {delay_ms} ms | {percent}% | {} | {} ms | {} ms | {} ms | {} kB/s |",
                outcome.packets_lost,
                outcome.arriving_age_ms,
                outcome.held_age_ms,
                delay_ms + 2 * trial::SEND_PERIOD_MS,
                outcome.bytes_per_second / 1000,
            );
        }
    }
    Ok(())
}
