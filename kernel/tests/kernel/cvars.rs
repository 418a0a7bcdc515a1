//! Console variables.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tickwright::events::{CvarChanged, VariableRegistered};
use tickwright::{CvarConfig, CvarValue, Error, Kernel, Priority, WorkerConfig};

use crate::support::*;

#[test]
fn a_variable_starts_at_its_default_and_each_change_is_an_event() {
    let mut kernel = kernel::<Words>();
    kernel.on(|cx, added: &VariableRegistered| cx.world.push(format!("+{}", added.name)));
    kernel.on(|cx, change: &CvarChanged| cx.world.push(format!("{}>{}", change.old, change.new)));
    let config = CvarConfig::new("physics.drag", 0.1_f32)
        .range(0.0..=1.0)
        .description("Air.");
    let drag = kernel.add_cvar(config).unwrap();
    let name = kernel
        .add_cvar(CvarConfig::new("name", String::from("a")))
        .unwrap();
    kernel.on_member(&name, say::<_, CvarChanged>("renamed"));
    kernel.on_member_with_priority(&name, Priority(1), say::<_, CvarChanged>("first"));
    assert_eq!((drag.get(), &*name.get()), (0.1, "a"));

    kernel.set_cvar(&drag, 0.1).unwrap();
    kernel.set_cvar(&drag, 0.7).unwrap();
    kernel.set_cvar_text(" Name ", "b c").unwrap();
    assert_eq!((drag.get(), &*name.get()), (0.7, "b c"));
    assert_eq!(
        said(&mut kernel),
        r#"+physics.drag +name 0.1>0.7 first renamed "a">"b c""#
    );
    let info = kernel.cvars().last().unwrap();
    assert_eq!(
        (info.default(), info.description()),
        (&CvarValue::Float(0.1), "Air.")
    );
    assert_eq!(kernel.cvar::<f32>("physics.drag").unwrap().get(), 0.7);
    assert!(kernel.cvar::<f64>("physics.drag").is_err());
}

#[test]
fn text_is_read_as_a_person_types_it() {
    let mut kernel = kernel::<()>();
    let flag = kernel.add_cvar(CvarConfig::new("flag", false)).unwrap();
    let count = kernel.add_cvar(CvarConfig::new("count", 0_i64)).unwrap();
    for (text, value) in [("ON", true), ("0", false), (" true ", true), ("No", false)] {
        kernel.set_cvar_text("flag", text).unwrap();
        assert_eq!(flag.get(), value);
    }
    for (text, value) in [
        ("+3", 3),
        (" -4.0", -4),
        ("1e3", 1000),
        ("9223372036854775807", i64::MAX),
    ] {
        kernel.set_cvar_text("count", text).unwrap();
        assert_eq!(count.get(), value);
    }
}

#[test]
fn a_refused_value_says_why_and_leaves_the_old_one() {
    let mut kernel = kernel::<Words>();
    kernel.on(say::<_, CvarChanged>("changed"));
    kernel
        .add_cvar(CvarConfig::new("lives", 3_u8).range(1..=9))
        .unwrap();
    kernel.add_cvar(CvarConfig::new("level", 3_u8)).unwrap();
    kernel.add_cvar(CvarConfig::new("speed", 1.0_f32)).unwrap();
    kernel.add_cvar(CvarConfig::new("flag", true)).unwrap();
    kernel
        .add_cvar(CvarConfig::new("motd", String::new()))
        .unwrap();
    for (name, text, why) in [
        ("lives", "10", "lives cannot be 10: it must be from 1 to 9"),
        (
            "lives",
            "2.5",
            "lives cannot be 2.5: it must be a whole number",
        ),
        (
            "lives",
            "many\x1b",
            r#"lives cannot be "many\u{1b}": it must be a whole number"#,
        ),
        ("level", "256", "it must be from 0 to 255"),
        ("level", "", "whole number"),
        ("speed", "1,5", "it must be a number"),
        ("speed", "nan", "speed cannot be NaN"),
        ("speed", "1e39", "to 3.4028235e38"),
        ("flag", "2", "true or false"),
        ("motd", &"x".repeat(4097), "over 4096 bytes"),
        ("lifes", "1", r#"did you mean "lives"?"#),
    ] {
        let message = kernel.set_cvar_text(name, text).unwrap_err().to_string();
        assert!(message.contains(why), "{message}");
    }
    assert!(kernel.cvars().all(|info| info.value() == info.default()));
    assert_eq!(said(&mut kernel), "");
}

#[test]
fn a_value_does_not_change_if_its_event_finds_no_room() {
    let mut kernel = Kernel::<()>::builder().max_queue_bytes(64).build().unwrap();
    let lives = kernel.add_cvar(CvarConfig::new("lives", 3_u8)).unwrap();
    assert!(matches!(
        kernel.set_cvar(&lives, 4),
        Err(Error::BadValue { .. })
    ));
    assert_eq!(lives.get(), 3);
}

#[test]
fn bad_declarations_and_foreign_handles_are_refused() {
    let (mut kernel, mut other) = (kernel::<()>(), kernel::<()>());
    let mut add = |name: &str| kernel.add_cvar(CvarConfig::new(name, 1_u8));
    assert!(add("bot.health").is_ok() && add("bots").is_ok() && add("bo").is_ok());
    for taken in ["bot.health", "bot", "bots.max"] {
        assert!(
            matches!(add(taken), Err(Error::NameTaken { .. })),
            "{taken}"
        );
    }
    assert!(matches!(add("Bad name"), Err(Error::InvalidName { .. })));
    let outside = kernel.add_cvar(CvarConfig::new("lives", 0_u8).range(1..=9));
    assert!(matches!(outside, Err(Error::BadValue { .. })));
    let foreign = other.add_cvar(CvarConfig::new("bots", 1_u8)).unwrap();
    assert!(matches!(
        kernel.set_cvar(&foreign, 2),
        Err(Error::Foreign { .. })
    ));
}

#[test]
fn another_thread_reads_whole_values_while_they_change() {
    let (mut kernel, is_done) = (kernel::<()>(), AtomicBool::new(false));
    let text = kernel
        .add_cvar(CvarConfig::new("text", String::from("0 0")))
        .unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            until(|| {
                let (was_done, value) = (is_done.load(Ordering::Acquire), text.get());
                let (first, second) = value.split_once(' ').unwrap();
                assert!(first == second && (!was_done || first == "5000"));
                was_done
            });
        });
        for number in 1..=5000 {
            kernel
                .set_cvar(&text, format!("{number} {number}"))
                .unwrap();
            step(&mut kernel, &mut ());
        }
        is_done.store(true, Ordering::Release);
    });
}

#[test]
fn a_lockstep_job_never_sees_a_change_that_is_made_between_steps_while_it_runs() {
    let mut kernel = logging_kernel();
    let number = kernel.add_cvar(CvarConfig::new("number", 0_u32)).unwrap();
    let (views, read) = (
        kernel.add_views(1, |_, (): &mut (), _| {}).unwrap(),
        number.clone(),
    );
    kernel
        .spawn_worker(
            WorkerConfig::new("reader").lockstep(true),
            &views,
            move |job, ()| {
                thread::sleep(ms(1));
                job.emit(Number(read.get()));
            },
        )
        .unwrap();
    let seen = (1..=20).flat_map(|value| {
        kernel.set_cvar(&number, value).unwrap();
        logged(&mut kernel)
    });
    assert_eq!(Vec::from_iter(seen), Vec::from_iter(1..20));
}
