//! The commands that every console has.

use crate::base::execution::Status;
use crate::base::ids::TagId;
use crate::base::names;
use crate::base::names::lower;
use crate::event::catalogue::Decoded;
use crate::services::content::handlers::Call;
use crate::services::content::handlers::Style::Columns;
use crate::tick::context::Context;
use crate::tick::events::StepRequested;

type CommandResult = Result<String, Box<dyn std::error::Error>>;
type BuiltIn<W> = (
    &'static str,
    &'static str,
    fn(&mut Context<'_, W>, &str) -> CommandResult,
);

pub(crate) fn built_in<W: 'static>() -> [BuiltIn<W>; 17] {
    [
        ("help", "help [COMMAND]: lists the commands", help),
        (
            "get",
            "get [NAME]: shows a variable, or all below that name",
            get,
        ),
        ("set", "set NAME VALUE: sets a variable", set),
        (
            "pause",
            "pause: stops the tick and all clocks",
            |cx, rest| {
                nothing(rest).map(|()| cx.pause())?;
                Ok(format!("paused at tick {}", cx.tick()))
            },
        ),
        ("resume", "resume: ends a pause", |cx, rest| {
            nothing(rest).map(|()| cx.resume())?;
            Ok(format!("resumed at tick {}", cx.tick()))
        }),
        ("step", "step: runs one step, and pauses", |cx, rest| {
            nothing(rest)?;
            if std::mem::replace(&mut cx.core.services.is_step_requested, true) {
                return Err("one has been asked for already, and has yet to run".into());
            }
            cx.publish(StepRequested)
                .map_err(|refused| refused.reason)?;
            Ok("one step".to_owned())
        }),
        (
            "event.enable",
            "event.enable TAG: enables a row, until its table is next loaded",
            |cx, tag| switch_row(cx, tag, true),
        ),
        (
            "event.disable",
            "event.disable TAG: disables a row, until its table is next loaded",
            |cx, tag| switch_row(cx, tag, false),
        ),
        (
            "event.status",
            "event.status: shows the tables and the totals",
            |cx, rest| nothing(rest).map(|()| cx.handlers().census().status_text(Columns)),
        ),
        (
            "event.list",
            "event.list [CATEGORY or TAG]: lists the rows",
            |cx, rest| Ok(cx.handlers().census().rows_text(Columns, &lower(rest))),
        ),
        ("event.cache", "event.cache: shows the cache", |cx, rest| {
            nothing(rest).map(|()| cx.handlers().census().cache_text(Columns))
        }),
        (
            "event.cache.clear",
            "event.cache.clear [TAG]: drops all cached instances, or one",
            clear_cache,
        ),
        (
            "event.telemetry",
            "event.telemetry [reset]: shows counts and times by tag",
            telemetry,
        ),
        (
            "event.blackbox",
            "event.blackbox [N]: shows the last 20 executions, or N",
            blackbox,
        ),
        (
            "event.report",
            "event.report: shows the report, in Markdown",
            |cx, rest| nothing(rest).map(|()| cx.handlers().report()),
        ),
        (
            "event.execute",
            "event.execute TAG [EVENT [JSON]]: executes a tag, with an event as its payload",
            execute,
        ),
        (
            "event.publish",
            "event.publish EVENT [JSON]: publishes an event that is not internal",
            publish,
        ),
    ]
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn nothing(rest: &str) -> Result<(), Box<dyn std::error::Error>> {
    rest.is_empty()
        .then_some(())
        .ok_or_else(|| "nothing may follow it".into())
}

fn help<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    let (commands, wanted) = (&cx.core.services.console.commands, lower(rest));
    let found = commands
        .iter()
        .filter(|(name, _)| names::is_within(name, &wanted));
    let lines = Vec::from_iter(
        found.map(|(name, command)| match command.help.starts_with(name) {
            true => command.help.clone(),
            false => format!("{name}: {}", command.help),
        }),
    );
    match lines.is_empty() {
        true => Err(names::unknown("command", rest, commands.keys().map(String::as_str)).into()),
        false => Ok(lines.join("\n")),
    }
}

pub(super) fn get<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    let wanted = lower(rest);
    let found = cx
        .cvars()
        .filter(|info| names::is_within(info.name(), &wanted));
    let lines = Vec::from_iter(found.map(|info| {
        format!("{} = {}  {}", info.name(), info.value(), info.description())
            .trim_end()
            .to_owned()
    }));
    match lines.is_empty() && !rest.is_empty() {
        true => {
            Err(names::unknown("console variable", rest, cx.cvars().map(|info| info.name())).into())
        }
        false => Ok(lines.join("\n")),
    }
}

pub(super) fn set<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    let (name, value) = first_word(rest);
    let value = value.strip_prefix("= ").unwrap_or(value).trim_start();
    if value.is_empty() {
        return Err("it needs a name and a value".into());
    }
    let unquoted = value
        .strip_prefix('"')
        .and_then(|value| value.strip_suffix('"'));
    cx.set_cvar_text(name, unquoted.unwrap_or(value))?;
    get(cx, name)
}

fn switch_row<W: 'static>(cx: &mut Context<'_, W>, tag: &str, enabled: bool) -> CommandResult {
    if tag.is_empty() {
        return Err("it needs a tag".into());
    }
    cx.set_row_enabled(tag, enabled)?;
    let state = if enabled { "enabled" } else { "disabled" };
    Ok(format!("{} is {state}", lower(tag)))
}

fn clear_cache<W: 'static>(cx: &mut Context<'_, W>, tag: &str) -> CommandResult {
    let dropped = match tag {
        "" => cx.clear_handler_cache(),
        tag if cx.handlers().is_served(tag) => cx.evict_handler(tag).into(),
        tag => return Err(cx.handlers().unserved(tag, cx.handlers().served()).into()),
    };
    Ok(format!("{dropped} dropped"))
}

fn telemetry<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    match &*lower(rest) {
        "" => Ok(cx.handlers().census().telemetry_text(Columns)),
        "reset" => {
            cx.reset_telemetry();
            Ok("reset".to_owned())
        }
        _ => Err("only \"reset\" may follow it".into()),
    }
}

fn blackbox<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    let newest = if rest.is_empty() {
        Ok(20)
    } else {
        rest.parse()
    };
    Ok(cx
        .handlers()
        .census()
        .blackbox_text(Columns, newest.map_err(|_| "only a number may follow it")?))
}

fn execute<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    let (tag, payload) = first_word(rest);
    if tag.is_empty() {
        return Err("it needs a tag".into());
    }
    let payload = (!payload.is_empty())
        .then(|| decode(cx, payload))
        .transpose()?;
    let call = Call::new(TagId::default()).at(payload
        .as_ref()
        .and_then(|payload| payload.event().target())
        .unwrap_or_default());
    let outcome = cx.execute_named(
        tag,
        Call {
            payload: payload.as_ref().map(Decoded::event),
            ..call
        },
    );
    if outcome.status() == Status::NotFound && !cx.handlers().is_served(tag) {
        return Err(cx.handlers().unserved(tag, cx.handlers().served()).into());
    }
    let steps = outcome
        .steps()
        .iter()
        .map(|(tag, step)| format!("\n  {} {step}", cx.handlers().tag_name(*tag)));
    Ok(format!("{outcome}{}", String::from_iter(steps)))
}

fn publish<W: 'static>(cx: &mut Context<'_, W>, rest: &str) -> CommandResult {
    if rest.is_empty() {
        return Err("it needs the name of an event".into());
    }
    let event = decode(cx, rest)?;
    if event.event().declaration().is_internal() {
        return Err(format!("{} is internal: only code may raise it", event.event()).into());
    }
    let answer = format!("published {}", event.event());
    cx.publish(event).map_err(|refused| refused.reason)?;
    Ok(answer)
}

/// From an event's name and its JSON.
fn decode<W: 'static>(
    cx: &Context<'_, W>,
    text: &str,
) -> Result<Decoded, Box<dyn std::error::Error>> {
    let (name, json) = first_word(text);
    let name = if cx.catalogue().lookup(name).is_some() {
        name.into()
    } else {
        lower(name)
    };
    #[cfg(feature = "json")]
    return Ok(cx.catalogue().decode_json(&*name, json)?);
    #[cfg(not(feature = "json"))]
    match json {
        "" => Ok(cx.catalogue().decode_bytes(&*name, &[])?),
        _ => Err("a payload needs the feature `json`".into()),
    }
}
