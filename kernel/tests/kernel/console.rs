//! The console's commands.

use tickwright::events::{CommandEntered, KernelEvents, ScopeEnded};
use tickwright::{Catalogue, Culprit, CvarConfig, Kernel, Row};

use crate::handling::*;
use crate::support::*;

fn console() -> Kernel<Words> {
    let mut kernel = with_rows([
        count("a", "a").category("loot").description("\u{1b}[2J"),
        Row::new("bad", "fail"),
        sequence("both", "a bad"),
    ]);
    kernel.on(echo("heard"));
    kernel
        .add_row(count("typed", "typed").payload("chat.line"))
        .unwrap();
    kernel
        .add_cvar(
            CvarConfig::new("bot.speed", 1)
                .range(0..=9)
                .description("Fast."),
        )
        .unwrap();
    kernel
        .add_cvar(CvarConfig::new("motto", String::new()))
        .unwrap();
    kernel
        .add_command("shout", "repeats", |_, text| Ok(text.to_uppercase()))
        .unwrap();
    kernel
        .add_command("crash", "panics", |_, _| panic!("oops"))
        .unwrap();
    kernel
}

#[test]
fn each_command_answers() {
    let (mut kernel, mut words) = (console(), Words::new());
    for (line, part) in [
        ("", ""),
        ("  SHOUT  a b\r\n", "A B"),
        ("help", "shout: repeats"),
        ("help event.cache", "event.cache.clear [TAG]"),
        (
            "event.execute Both",
            "partial: bad failed: no luck\n  a success\n  bad failed: no luck",
        ),
        ("event.execute typed chat.line \"hi\"", "success"),
        ("event.publish chat.line \"hi\"", "published chat.line"),
        (
            "event.status",
            "4 rows, 0 disabled, in 1 categories; 4 executions, 2 failures",
        ),
        ("event.list LOOT", "\\u{1b}[2J"),
        ("event.cache", "4 of 128 places"),
        ("event.telemetry", "condition failures"),
        ("event.blackbox 2", "bad failed: no luck"),
        ("event.report", "## Blackbox"),
        ("event.cache.clear a", "1 dropped"),
        ("event.cache.clear", "3 dropped"),
        ("event.telemetry reset", "reset"),
        ("event.telemetry", "None."),
        ("set bot.speed 4", "bot.speed = 4  Fast."),
        ("Bot.Speed = 5", "bot.speed = 5"),
        ("get bot", "bot.speed = 5"),
        ("motto \"two words\"", "motto = \"two words\""),
    ] {
        let answer = kernel.run_command(&mut words, line).unwrap();
        assert!(answer.contains(part), "{line}: {answer}");
    }
    step(&mut kernel, &mut words);
    assert_eq!(words, ["a1", "typed1", "heard:hi"]);
}

#[test]
fn a_bad_line_from_another_thread_gets_its_cause_in_the_report() {
    let mut kernel = console();
    let long = "x".repeat(70_000);
    let cases = [
        ("event.stauts", "did you mean \"event.status\"?"),
        ("event.execute boht", "did you mean \"both\"?"),
        ("event.execute", "needs a tag"),
        ("event.publish chat.line 5", "bad payload for chat.line"),
        ("event.blackbox many", "only a number"),
        ("bot.speed 10", "from 0 to 9"),
        ("get bto", "no console variable"),
        ("crash", "crash: it panicked: oops"),
        (&long, "must be from 0 to 65536"),
    ];
    let mut lane = kernel.lane("console").unwrap();
    std::thread::scope(|scope| {
        _ = scope.spawn(|| {
            cases
                .iter()
                .for_each(|(line, _)| lane.push(CommandEntered::new(*line)).unwrap())
        })
    });
    let report = step(&mut kernel, &mut Words::new());
    assert!(
        report.replies.len() == cases.len()
            && matches!(report.faults[0].culprit, Culprit::Command { .. })
    );
    for (reply, (_, part)) in report.replies.iter().zip(cases) {
        assert!(
            reply
                .outcome
                .as_ref()
                .is_err_and(|error| error.contains(part)),
            "{reply:?}"
        );
    }
    assert!(
        kernel
            .add_command("help", "", |_, _| Ok(String::new()))
            .is_err()
    );
}

#[test]
fn the_console_cannot_forge_what_the_kernel_tells_of_itself() {
    let (mut kernel, mut words) = (console(), Words::new());
    kernel.on(say::<_, ScopeEnded>("ended"));
    let forged = kernel.run_command(&mut words, r#"event.publish scope.ended {"path": "map"}"#);
    assert!(forged.is_err_and(|error| error.to_string().contains("scope.ended is internal")));
    assert_eq!(said(&mut kernel), "");

    let all = Catalogue::of::<KernelEvents>().unwrap();
    let open = all.iter().filter(|event| !event.is_internal());
    let open = Vec::from_iter(open.map(|event| event.name())).join(" ");
    assert_eq!(
        open,
        "console.command_entered console.line_printed handler.audio_cue handler.trigger host.alert \
         host.config_flush_requested host.quit_requested host.step_requested state.save_requested"
    );
}
