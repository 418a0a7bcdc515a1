//! Resolving and executing tags.

use std::thread;

use allocation_counter::measure;
use tickwright::events::{
    AudioCue, ConfigFlushRequested, HandlerExecuted, HandlerNotFound, LoadingFinished,
    LoadingStarted, SaveFinished, SaveRequested, SaveStarted, Trigger,
};
use tickwright::{
    Call, ClockId, Culprit, FaultPolicy, Kernel, Lifecycle, Outcome, Row, ScopeConfig, Status,
    Table, Tick, Ticks, Topics,
};

use crate::handling::*;
use crate::support::*;

#[test]
fn a_tag_is_served_by_its_row_or_by_the_nearest_wildcard_in_any_letter_case() {
    let mut kernel = with_rows([
        count("Audio.*", "any"),
        count("audio.music.*", "music"),
        count("audio.click", "click"),
    ]);
    assert_eq!(
        run(
            &mut kernel,
            "AUDIO.Click audio.door audio.music.a.b audio.music audio audiox.y"
        ),
        "click1 any1 music1 any2"
    );
    assert_eq!(outcome(&mut kernel, "audio").status(), Status::NotFound);
    kernel.add_row(count("audio.door", "door")).unwrap();
    assert_eq!(run(&mut kernel, "audio.door"), "door1");
    assert!(kernel.remove_row("Audio.Door") && !kernel.remove_row("audio.click"));
    assert_eq!(run(&mut kernel, "audio.door"), "any3");
    assert!(
        kernel.tag("audio.*").is_err()
            && kernel.tag("two words").is_err()
            && kernel.tag(&"a".repeat(201)).is_err()
    );
}

#[test]
fn a_later_table_overrides_with_a_warning_and_removing_it_restores_the_row_and_its_state() {
    let mut kernel = with_rows([singleton("boss.died", "base")]);
    assert_eq!(run(&mut kernel, "boss.died"), "base1");
    let warnings = kernel
        .add_table(&Table::new("pack", [singleton("boss.died", "pack")]))
        .unwrap();
    assert_eq!(
        warnings[0].to_string(),
        "pack: row 1, tag: boss.died overrides the row in \"rows\""
    );
    assert_eq!(run(&mut kernel, "boss.died"), "pack1");

    // The first table keeps its place when it is replaced.
    kernel
        .add_table(&Table::new(
            "rows",
            [singleton("boss.died", "base").description("new")],
        ))
        .unwrap();
    let info = kernel.handlers().row("boss.died").unwrap();
    assert_eq!(
        (info.table, info.hides, kernel.handlers().tables()),
        ("pack", 1, vec!["rows", "pack"])
    );
    assert!(kernel.remove_table("pack") && !kernel.remove_table("pack"));
    assert_eq!(run(&mut kernel, "boss.died"), "base2");
}

#[test]
fn a_bad_table_is_refused_whole_with_every_problem() {
    let mut kernel = with_rows([count("a", "old")]);
    let rows = [
        count("a", "new"),
        Row::new("b c", "cuont"),
        sequence("a", ""),
        count("d", "").payload("host.redy").condition("x!"),
        Row::new("e", "fail").args("1"),
    ];
    let message = kernel
        .add_table(&Table::new("rows", rows))
        .unwrap_err()
        .to_string();
    for part in [
        "\"b c\" is no valid name",
        "did you mean \"count\"",
        "rows 1 and 3",
        "needs the tags",
        "\"host.ready\"",
        "\"x!\"",
        "takes no args",
    ] {
        assert!(message.contains(part), "{part} in {message}");
    }
    assert_eq!(
        (message.lines().count(), run(&mut kernel, "a")),
        (7, "old1".into())
    );
    let warnings = kernel.add_row(sequence("f", "aa")).unwrap();
    assert!(warnings[0].cause.ends_with("no row for the tag \"aa\""));
}

#[test]
fn the_payload_then_the_rows_conditions_then_the_handlers_own_are_checked() {
    let gated = |tag, condition| count(tag, "ran").condition("yes").condition(condition);
    let mut kernel = with_rows([
        count("yes", "yes"),
        Row::new("no", "fail"),
        gated("open", "yes"),
        gated("shut", "no"),
        gated("broken", "absent"),
        count("once", "once"),
        count("off", "off").enabled(false),
    ]);
    kernel.register::<Line>().unwrap();
    kernel
        .add_row(gated("typed", "yes").payload("chat.line"))
        .unwrap();
    assert_eq!(
        run(&mut kernel, "open shut once once off typed"),
        "yes1 yes2 ran1 yes3 once1"
    );
    for (tag, expected) in [
        ("shut", "skipped: the condition no does not hold"),
        (
            "broken",
            "blocked: the condition absent is not found: no row serves it",
        ),
        ("once", "skipped: it has run"),
        ("off", "skipped: its row is disabled"),
        (
            "typed",
            "failed: the payload must be chat.line, and is none",
        ),
        ("absent", "not found: no row serves it"),
    ] {
        let id = kernel.tag(tag).unwrap();
        assert_eq!(
            kernel.can_execute(&mut Words::new(), id).to_string(),
            expected
        );
        assert_eq!(outcome(&mut kernel, tag).to_string(), expected);
    }
    let (typed, mut words) = (Call::new(kernel.tag("typed").unwrap()), Words::new());
    assert_eq!(
        kernel.execute(&mut words, typed.with(&Number(1))).status(),
        Status::Failed
    );
    assert!(
        kernel
            .can_execute(&mut words, typed.with(&line("")))
            .is_success()
            && !words.contains(&"ran1".into())
    );
    assert!(
        kernel
            .execute(&mut words, typed.with(&line("")))
            .is_success()
            && words.contains(&"ran1".into())
    );
}

#[test]
fn a_sequence_reports_every_outcome_and_a_success_hides_no_failure() {
    let mut kernel = with_rows([
        count("a", "a"),
        Row::new("bad", "fail"),
        count("off", "").enabled(false),
        sequence("mixed", "bad, a"),
        sequence("strict", "stop_on_failure a absent a"),
        sequence("outer", "mixed a"),
        sequence("lost", "bad bad"),
        sequence("idle", "off"),
        sequence("good", "off a"),
    ]);
    use Status::{Failed, NotFound, Partial, Skipped, Success};
    for (tag, status, steps) in [
        ("mixed", Partial, &[Failed, Success][..]),
        ("strict", Partial, &[Success, NotFound, Skipped]),
        ("outer", Partial, &[Partial, Success]),
        ("lost", Failed, &[Failed, Failed]),
        ("idle", Skipped, &[Skipped]),
        ("good", Success, &[Skipped, Success]),
    ] {
        let outcome = outcome(&mut kernel, tag);
        assert_eq!(
            (
                outcome.status(),
                &*Vec::from_iter(outcome.steps().iter().map(|(_, step)| step.status()))
            ),
            (status, steps)
        );
    }
    assert_eq!(
        outcome(&mut kernel, "outer").reason(),
        "mixed partial: bad failed: no luck"
    );
}

#[test]
fn going_too_deep_is_blocked_with_the_chain_and_no_table_can_hang_a_step() {
    let chain = (1..9).map(|n| sequence(&format!("t{n}"), &format!("t{}", n + 1)));
    let mut kernel = with_rows(chain.chain([
        count("t9", "deep"),
        sequence("bomb", &"bomb ".repeat(200)),
        count("ring", "").condition("ring"),
        Row::new("own", "meddle").lifecycle(Lifecycle::Singleton),
    ]));
    assert_eq!(run(&mut kernel, "t2 t1"), "deep1");
    assert!(
        outcome(&mut kernel, "t1")
            .reason()
            .ends_with("it is over 8 deep: t1 > t2 > t3 > t4 > t5 > t6 > t7 > t8 > t9")
    );
    set(&mut kernel, |settings| settings.max_depth = 9);
    assert_eq!(run(&mut kernel, "t1"), "deep2");
    assert_eq!(
        (
            outcome(&mut kernel, "bomb").status(),
            outcome(&mut kernel, "ring").status()
        ),
        (Status::Failed, Status::Blocked)
    );
    assert_eq!(
        outcome(&mut kernel, "own").reason(),
        "a singleton cannot run inside itself: own > own"
    );
}

#[test]
fn an_event_a_timer_and_another_thread_trigger_tags() {
    let mut kernel = with_rows([Row::new("chat.line", "fail")]);
    let say = kernel.add_handler_fn("say", |cx, call| {
        let (tag, payload) = (
            cx.handlers().tag_name(call.tag).to_owned(),
            call.payload::<Hit>().map(|hit| hit.1),
        );
        cx.world.push(format!(
            "{tag}:{}:{}:{payload:?}",
            call.instigator.index(),
            call.target.index()
        ));
        Outcome::SUCCESS
    });
    say.unwrap();
    kernel.register::<(Line, Typed)>().unwrap();
    kernel
        .add_table(&Table::new(
            "rows",
            [Row::new("by.*", "say"), Row::new("chat.line", "say")],
        ))
        .unwrap();
    kernel.trigger_on::<Hit>("by.event").unwrap();
    kernel.trigger_on_topics(Topics::prefix("chat")).unwrap();
    let [_, one, two, dead] = [(); 4].map(|()| kernel.create_object().unwrap());
    let later = kernel
        .add_trigger_timer_kind("later", ClockId::GAME)
        .unwrap();
    for target in [two, dead] {
        kernel
            .schedule(later, Ticks(1), Trigger::new("by.timer").at(target))
            .unwrap();
    }
    kernel.destroy_object(&Default::default(), dead);
    let mut lane = kernel.lane("ai").unwrap();
    let push = move || {
        lane.push(Trigger::new("By.Thread").by(one).at(two)).is_ok()
            && lane.push(Hit(two, 7)).is_ok()
            && lane.push(line("")).is_ok()
            && lane.push(Typed(0)).is_ok()
    };
    assert!(thread::spawn(push).join().unwrap());
    assert_eq!(
        said(&mut kernel),
        "by.thread:1:2:None by.event:0:2:Some(7) chat.line:0:0:None by.timer:0:2:None"
    );
    assert!(
        kernel
            .handlers()
            .telemetry()
            .iter()
            .all(|tag| tag.failures == 0)
    );
}

#[test]
fn the_built_in_handlers_speak_and_listen_through_events() {
    let mut kernel = with_rows([
        Row::new("save", "auto_save")
            .args("quick")
            .lifecycle(Lifecycle::Singleton)
            .condition("idle")
            .condition("ready"),
        Row::new("idle", "not_saving"),
        Row::new("ready", "not_loading"),
        Row::new("flush", "flush_config"),
        Row::new("audio.*", "audio_cue"),
        Row::new("audio.win", "audio_cue").args("fanfare"),
    ]);
    kernel.on(|cx, asked: &SaveRequested| cx.world.push(format!("{}{}", asked.slot, asked.number)));
    kernel.on(|cx, audio: &AudioCue| cx.world.push(audio.cue.to_string()));
    kernel.on(say::<_, ConfigFlushRequested>("flush"));
    let after = |kernel: &mut Kernel<Words>, tags: &str| {
        tags.split(' ')
            .for_each(|tag| kernel.publish(Trigger::new(tag)).unwrap());
        said(kernel)
    };
    assert_eq!(
        after(&mut kernel, "save flush audio.win audio.door"),
        "quick1 flush fanfare audio.door"
    );
    kernel.publish(LoadingStarted).unwrap();
    assert_eq!(after(&mut kernel, "save"), "");
    kernel.publish(LoadingFinished).unwrap();
    kernel.publish(SaveStarted::new("own")).unwrap();
    assert_eq!(after(&mut kernel, "save"), "");
    kernel.publish(SaveFinished::new("own", None)).unwrap();
    let map = kernel
        .open_scope::<Game>(ScopeConfig::new("map").loading())
        .unwrap();
    assert_eq!(after(&mut kernel, "save"), "");
    kernel.within(map).unwrap().begin();
    let abandoned = kernel.open_scope::<Game>(ScopeConfig::new("other").loading());
    kernel.end_scope(&mut Words::new(), abandoned.unwrap());

    let folder = tempfile::tempdir().unwrap();
    kernel
        .save_to(&Words::new(), folder.path().join("a"))
        .unwrap()
        .wait()
        .unwrap();
    assert_eq!([(); 2].map(|()| after(&mut kernel, "save")), ["", "quick2"]);
}

#[test]
fn telemetry_the_blackbox_and_the_notifications_tell_what_ran() {
    let mut kernel = with_rows([
        count("a", ""),
        Row::new("bad", "fail"),
        count("gated", "").condition("bad"),
    ]);
    kernel.on(|cx, run: &HandlerExecuted| {
        cx.world.push(format!(
            "{}:{}:{}:{}",
            run.tag, run.handler, run.depth, run.status
        ))
    });
    kernel.on(|cx, missing: &HandlerNotFound| cx.world.push(format!("{}?", missing.tag)));
    set(&mut kernel, |settings| settings.blackbox_size = 3);
    for tag in ["a", "a", "gated", "nobody"] {
        kernel.publish(Trigger::new(tag)).unwrap();
    }
    assert_eq!(
        said(&mut kernel),
        "1 2 a:count:1:success a:count:1:success bad:fail:2:failed gated:count:1:skipped nobody?"
    );

    let telemetry = kernel.handlers().telemetry();
    let counts = Vec::from_iter(telemetry.iter().map(|tag| {
        (
            &*tag.tag,
            tag.executions,
            tag.failures,
            tag.condition_failures,
        )
    }));
    assert_eq!(
        counts,
        [
            ("", 1, 1, 0),
            ("a", 2, 0, 0),
            ("bad", 1, 1, 0),
            ("gated", 1, 0, 1)
        ]
    );
    let a = &telemetry[1];
    assert!(a.last_run == Tick(1) && !a.mean.is_zero() && a.mean <= a.worst && a.worst <= a.total);
    let blackbox = kernel.handlers().blackbox();
    let latest = Vec::from_iter(blackbox.iter().map(|run| {
        (
            &*run.tag,
            run.handler.as_deref(),
            run.depth,
            run.outcome.reason(),
        )
    }));
    assert_eq!(
        latest,
        [
            ("bad", Some("fail"), 2, "no luck"),
            ("gated", Some("count"), 1, "the condition bad does not hold"),
            ("", None, 1, "no row serves \"nobody\"")
        ]
    );

    let hash = kernel.state_hash(&Words::new()).unwrap();
    kernel.reset_telemetry();
    set(&mut kernel, |settings| settings.blackbox_size = 0);
    assert!(kernel.handlers().telemetry().is_empty() && kernel.handlers().blackbox().is_empty());
    assert_eq!(kernel.state_hash(&Words::new()).unwrap(), hash);
}

#[test]
fn a_panic_is_a_failure_and_a_fault_with_the_blackbox_under_each_policy() {
    for (policy, afterwards) in [
        (FaultPolicy::Continue, "it panicked: oops"),
        (FaultPolicy::Disable, "a panic has disabled its handler"),
        (FaultPolicy::Halt, "the kernel has halted"),
    ] {
        let mut kernel = bare(Kernel::builder().fault_policy(policy));
        kernel
            .add_table(&Table::new(
                "rows",
                [
                    count("a", ""),
                    Row::new("bad", "panic"),
                    sequence("both", "a bad"),
                ],
            ))
            .unwrap();
        kernel.publish(Trigger::new("both")).unwrap();
        let fault = step(&mut kernel, &mut Words::new()).faults.remove(0);
        assert!(
            matches!(&fault.culprit, Culprit::Handler { tag, .. } if &**tag == "bad")
                && fault.message == "oops"
        );
        assert_eq!(
            Vec::from_iter(fault.blackbox.iter().map(|run| &*run.tag)),
            ["a", "bad"]
        );
        assert_eq!(outcome(&mut kernel, "bad").reason(), afterwards);
        kernel.add_row(count("bad", "mended")).unwrap();
        assert_eq!(
            outcome(&mut kernel, "bad").is_success(),
            policy != FaultPolicy::Halt
        );
    }
}

#[test]
fn queries_list_the_rows_and_the_report_keeps_their_text_as_text() {
    let hostile = "a|b <img src=x> [l](http://e) *x* `y`\n# z \u{1b}[2J www.e.f";
    let mut kernel = with_rows([
        count("b", "").category("Loot"),
        count("a", "").category("loot").description(hostile),
        count("c.*", "").category("audio"),
    ]);
    let handlers = kernel.handlers();
    assert_eq!(
        (
            handlers.tags(),
            handlers.tags_in("LOOT"),
            handlers.categories()
        ),
        (vec!["a", "b", "c.*"], vec!["a", "b"], vec!["audio", "loot"])
    );
    assert!(
        handlers.is_served("C.d") && !handlers.is_served("c") && !handlers.is_served("no good")
    );

    let folder = tempfile::tempdir().unwrap();
    set(&mut kernel, |settings| {
        settings.report_at_shutdown = Some(folder.path().join("report.md"))
    });
    run(&mut kernel, "a");
    assert_eq!(kernel.shutdown(&mut Words::new()).faults, []);
    let report = std::fs::read_to_string(folder.path().join("report.md")).unwrap();
    assert!(
        report.contains(
            r"| a\|b \<img src=x\> \[l\](http\://e) \*x\* \`y\`\\n\# z \\u{1b}\[2J www\.e.f |"
        ),
        "{report}"
    );
    assert_eq!(
        Vec::from_iter(report.lines().filter(|line| line.starts_with("##"))),
        ["## Rows", "## Telemetry", "## Cache", "## Blackbox"]
    );

    let mut kernel = with_rows([]);
    set(&mut kernel, |settings| {
        settings.report_at_shutdown = Some(folder.path().join("no/report.md"))
    });
    assert_eq!(
        kernel.shutdown(&mut Words::new()).faults[0].culprit,
        Culprit::Report
    );
}

#[test]
fn warm_executions_allocate_nothing_though_the_cache_is_too_small() {
    struct Tally;
    impl tickwright::Handler<Words> for Tally {
        type State = u64;

        fn run(
            &self,
            runs: &mut u64,
            _: &mut tickwright::Context<'_, Words>,
            _: &Call<'_>,
        ) -> Outcome {
            *runs += 1;
            Outcome::SUCCESS
        }
    }
    let mut kernel = with_rows([Row::new("no", "fail")]);
    kernel.add_handler("tally", |_| Ok(Tally)).unwrap();
    let rows = [
        Row::new("a", "tally"),
        Row::new("b", "tally").condition("a"),
        Row::new("c", "tally").condition("no"),
        Row::new("d", "tally").lifecycle(Lifecycle::Ephemeral),
    ];
    kernel.add_table(&Table::new("more", rows)).unwrap();
    set(&mut kernel, |settings| settings.cache_size = 1);
    let tags = ["a", "b", "c", "d", "e"].map(|tag| kernel.tag(tag).unwrap());
    kernel
        .add_module("all", move |cx| {
            tags.into_iter().for_each(|tag| drop(cx.execute(tag)))
        })
        .unwrap();
    let mut steps = |steps| (0..steps).for_each(|_| drop(step(&mut kernel, &mut Words::new())));
    steps(2);
    assert_eq!(measure(|| steps(300)).count_total, 0);
    assert!(kernel.handlers().cache().evictions > 300);
}

#[test]
fn a_condition_that_errs_blocks_where_one_that_says_no_skips() {
    let guarded = |tag, condition| count(tag, "ran").condition(condition);
    let mut kernel = with_rows([
        Row::new("no", "fail"),
        Row::new("broken", "panic"),
        guarded("a", "no"),
        guarded("b", "broken"),
    ]);
    assert_eq!(
        ["a", "b"].map(|tag| outcome(&mut kernel, tag).status()),
        [Status::Skipped, Status::Blocked]
    );
}

#[test]
fn a_request_to_save_or_to_write_settings_fails_unless_the_host_listens() {
    let mut kernel = with_rows([
        Row::new("save", "auto_save"),
        Row::new("flush", "flush_config"),
    ]);
    let statuses = |kernel: &mut Kernel<Words>| {
        ["save", "flush"].map(|name| {
            let tag = kernel.tag(name).unwrap();
            kernel.execute(&mut Words::new(), tag).status()
        })
    };
    assert_eq!(statuses(&mut kernel), [Status::Failed; 2]);
    kernel.on(|_, _: &SaveRequested| {});
    assert_eq!(statuses(&mut kernel), [Status::Success, Status::Failed]);
    kernel.on_topics(Topics::prefix("host"), |_, _| {}).unwrap();
    assert_eq!(statuses(&mut kernel), [Status::Success; 2]);
}
