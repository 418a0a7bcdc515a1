//! One command line, run again and again, and ended by kills, signals and a full disk as a seed decides.
//! `TICKWRIGHT_SEEDS` runs more seeds.

use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;
use tickwright::Rng;

use crate::support::*;

/// In KiB: too little for a save, and enough for a save but not for the journal.
const NO_ROOM: u32 = 16;
const LITTLE_ROOM: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    KilledWhileStarting,
    KilledWhileSaving,
    KilledWhileStopping,
    Signalled(Signal),
    NoRoomToStart,
    JournalFillsTheDisk,
}

const ENDINGS: [Ending; 8] = [
    Ending::KilledWhileStarting,
    Ending::KilledWhileSaving,
    Ending::KilledWhileStopping,
    Ending::Signalled(Signal::TERM),
    Ending::Signalled(Signal::INT),
    Ending::Signalled(Signal::HUP),
    Ending::NoRoomToStart,
    Ending::JournalFillsTheDisk,
];

#[test]
fn kills_signals_a_full_disk_and_restarts_lose_no_good_save_and_no_journal() {
    for seed in 0..std::env::var("TICKWRIGHT_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let (folder, [table, save, journal]) = paths(["rows.csv", "m.save", "m.journal"]);
        fs::write(&table, "tag,handler\nsave,auto_save").unwrap();
        report(&format!(
            "--fast --ticks 5 --clients 0 --bots 40 --save {save}"
        ));
        let goes_on = seed % 2 == 0;
        let origin = if goes_on {
            format!("--load {save}")
        } else {
            "--bots 40".to_owned()
        };
        let arguments = format!(
            "serve --json --ticks 7200 --table {table} --save {save} --record {journal} {origin}"
        );

        let (mut rng, mut endings, mut mark) =
            (Rng::new(seed), ENDINGS.to_vec(), kills_to_win_in(&save));
        for life in 0..ENDINGS.len() as u32 {
            let ending = endings.swap_remove(rng.below(endings.len() as u32) as usize);
            let (before, own_mark) = (files_in(&folder), 1000 + life);
            let context = format!("seed {seed}, life {life}, {ending:?}");
            live(&arguments, &journal, own_mark, ending, &mut rng);

            let (after, old_mark) = (files_in(&folder), mark);
            for (name, bytes) in before
                .iter()
                .filter(|(name, bytes)| is_precious(name, goes_on) && !bytes.is_empty())
            {
                assert!(
                    after.values().any(|kept| kept == bytes),
                    "{context}: {name} is lost"
                );
            }
            mark = kills_to_win_in(&save);
            let allowed = match ending {
                Ending::KilledWhileStarting | Ending::NoRoomToStart => [old_mark; 2],
                Ending::KilledWhileSaving | Ending::KilledWhileStopping => [old_mark, own_mark],
                Ending::Signalled(_) | Ending::JournalFillsTheDisk => [own_mark; 2],
            };
            assert!(allowed.contains(&mark), "{context}: the save has {mark}");
            if allowed.contains(&own_mark) {
                let is_cut_short = replayed(&journal)["cut_short"] == true;
                assert!(
                    !(is_cut_short && matches!(ending, Ending::Signalled(_))),
                    "{context}"
                );
            }
        }
    }
}

/// A match that goes on from its save may replace that with a later one.
fn is_precious(name: &str, goes_on: bool) -> bool {
    let kind = Path::new(name).extension().unwrap();
    kind == "journal" || kind == "save" && !(goes_on && name == "m.save")
}

/// Runs the server once. If it comes to play, it marks its match.
fn live(arguments: &str, journal: &str, mark: u32, ending: Ending, rng: &mut Rng) {
    let command = match ending {
        Ending::NoRoomToStart => command_with_room(NO_ROOM),
        Ending::JournalFillsTheDisk => command_with_room(LITTLE_ROOM),
        _ => command(),
    };
    let mut server = Server::spawn(command, arguments);
    let mut linger =
        |max_millis| thread::sleep(Duration::from_millis(rng.below(max_millis).into()));
    if !matches!(ending, Ending::KilledWhileStarting | Ending::NoRoomToStart) {
        server.ask(
            &format!("match.kills_to_win {mark}"),
            &format!("kills_to_win = {mark}"),
        );
        // The journal's thread may be behind. The limit only keeps a broken one from hanging the test.
        assert!((0..600).any(|_| arena(&format!("replay {journal}")).status.success()));
    }
    let code = match ending {
        Ending::KilledWhileStarting => {
            linger(300);
            server.signal(Signal::KILL);
            None
        }
        Ending::KilledWhileSaving => {
            server.ask("event.execute save", "success");
            writeln!(server.0.stdin.as_ref().unwrap(), "event.execute save").unwrap();
            linger(30);
            server.signal(Signal::KILL);
            None
        }
        Ending::KilledWhileStopping => {
            server.signal(Signal::TERM);
            server.await_message("stopping");
            linger(30);
            server.signal(Signal::KILL);
            // It may have finished first.
            assert_ne!(server.end().0, Some(1));
            return;
        }
        Ending::Signalled(signal) => {
            server.signal(signal);
            Some(0)
        }
        Ending::NoRoomToStart => Some(1),
        Ending::JournalFillsTheDisk => {
            while fs::metadata(journal).unwrap().len() < u64::from(LITTLE_ROOM) << 10 {
                server.ask("get bot.health", "bot.health = ");
            }
            server.signal(Signal::TERM);
            Some(1)
        }
    };
    let (found, said) = server.end();
    assert_eq!(found, code, "{ending:?}: {said}");
}
