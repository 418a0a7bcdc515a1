//! Tables and console lines.

use serde::{Deserialize, Serialize};
use tickwright::events::CommandEntered;
use tickwright::{CvarConfig, Event, Kernel, Member, ObjectId, Row, Table};

use crate::handling::{bare, count, sequence, singleton, with_rows};
use crate::support::{Line, Words, step};

/// A table in any format is refused, or can be added and each of its rows executed.
pub fn table(bytes: &[u8]) {
    for name in ["table", "table.toml"] {
        let Ok(table) =
            Table::parse(name, bytes).inspect_err(|error| assert!(!error.to_string().is_empty()))
        else {
            continue;
        };
        let (mut kernel, mut words) = (bare(Kernel::builder()), Words::new());
        if kernel.add_table(&table).is_ok() {
            for row in table.rows().take(8) {
                let tag = kernel.tag(&row.tag).unwrap();
                kernel.execute(&mut words, tag);
            }
            step(&mut kernel, &mut words);
            kernel.save(&words).unwrap();
        }
    }
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "key", codec)]
struct Key {
    #[event(member)]
    name: Member,
    at: Option<[f32; 2]>,
    on: Option<ObjectId>,
}

/// Each line gets one answer or error.
pub fn console(bytes: &[u8]) {
    let rows = [
        count("a", "a"),
        singleton("b", "b"),
        sequence("c", "a b c"),
        Row::new("d", "fail"),
    ];
    let (mut kernel, mut words) = (with_rows(rows), Words::new());
    kernel.register::<(Line, Key)>().unwrap();
    kernel.add_cvar(CvarConfig::new("int", 1)).unwrap();
    kernel.add_cvar(CvarConfig::new("real", 0.5_f32)).unwrap();
    kernel.add_cvar(CvarConfig::new("flag", false)).unwrap();
    kernel
        .add_cvar(CvarConfig::new("text", String::new()))
        .unwrap();
    kernel.enable_console().unwrap();
    for line in String::from_utf8_lossy(bytes).split('\n').take(8) {
        assert!(kernel.publish(CommandEntered::new(line)).is_ok());
        assert!(!step(&mut kernel, &mut words).replies.is_empty());
    }
}
