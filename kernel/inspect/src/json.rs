//! The page's data. Times are in microseconds or seconds, as their names say, and counts are since the start.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tickwright::events::KernelEvents;
use tickwright::{Catalogue, Census, Execution, HandlerCensus, PhaseTimes, Stats, Timing};

use crate::config::Exhibit;
use crate::link::Picture;
use crate::panel::Filled;

pub(crate) fn render(picture: &Picture, network: Option<&dyn Exhibit>) -> String {
    // They go first, since the page knows a panel by its place and the host's come only with a census.
    let panels = network.map(Exhibit::panels).unwrap_or_default();
    let (stats, snapshot, blank) = (
        &picture.stats,
        picture.snapshot.as_deref(),
        Census::default(),
    );
    let census = snapshot.map_or(&blank, |snapshot| &snapshot.census);
    let state = match picture {
        Picture {
            is_halted: true, ..
        } => "halted",
        Picture { is_gone: true, .. } => "gone",
        _ if census.paused => "paused",
        _ => "running",
    };
    json!({
        "tick": stats.tick.0,
        "state": state,
        "control": picture.has_control,
        "census": snapshot.map(|snapshot| json!({
            "tick": census.tick.0,
            "at_seconds": (snapshot.taken - picture.attached).as_secs_f64(),
            "age_seconds": snapshot.taken.elapsed().as_secs_f64(),
            "cost_us": micros(snapshot.cost),
            "timed_steps": census.timed_steps,
        })),
        "steps": steps(picture),
        "counts": Map::from_iter(stats.counts.iter().map(|(name, count)| (name.to_owned(), count.into()))),
        "objects": stats.objects,
        "scopes": stats.scopes,
        "requests_open": stats.requests_open,
        "outbound_backlog_bytes": stats.outbound_backlog_bytes,
        "timers_pending": stats.timers_pending,
        "timer_backlog": stats.timer_backlog,
        "pushes_refused": stats.pushes_refused,
        "lanes": lanes(stats),
        "workers": workers(stats),
        "events": events(census),
        "clocks": clocks(census),
        "timer_kinds": timer_kinds(census),
        "modules": list(&census.modules, |module| json!({
            "name": *module.name, "enabled": module.enabled, "timing": timing(module.timing),
        })),
        "cvars": cvars(census),
        "handlers": handlers(&census.handlers),
        "faults": list(&picture.faults, |fault| json!({
            "tick": fault.tick.0, "culprit": fault.culprit.to_string(), "message": fault.message,
        })),
        "panels": list(panels.iter().chain(snapshot.iter().flat_map(|snapshot| &snapshot.panels)), panel),
    })
    .to_string()
}

fn list<T>(items: impl IntoIterator<Item = T>, describe: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(describe).collect()
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}

fn timing(timing: Timing) -> Value {
    json!({"calls": timing.calls, "total_us": micros(timing.total), "worst_us": micros(timing.worst)})
}

fn steps(
    Picture {
        history,
        budget,
        steps_lost,
        ..
    }: &Picture,
) -> Value {
    let describe = |name, time_of: &dyn Fn(&PhaseTimes) -> Duration| {
        let [p50, p90, p99, max] = history.percentiles(time_of).map(micros);
        json!({"name": name, "p50_us": p50, "p90_us": p90, "p99_us": p99, "max_us": max})
    };
    json!({
        "budget_us": micros(*budget),
        "count": history.histogram.steps(),
        "overruns": history.histogram.overruns,
        "lost": steps_lost,
        "recent": history.recent.len(),
        "total": describe("total", &PhaseTimes::total),
        "phases": list(PhaseTimes::default().iter().enumerate(), |(place, (name, _))| {
            describe(name, &|phases| phases.iter().nth(place).unwrap_or_default().1)
        }),
        "slowest": list(&history.columns, |column| json!({
            "tick": column.tick.0,
            "phases_us": list(column.phases.iter(), |(_, time)| micros(time).into()),
        })),
    })
}

fn lanes(stats: &Stats) -> Value {
    list(&stats.lanes, |lane| {
        json!({
            "name": lane.name,
            "closed": lane.closed,
            "capacity_bytes": lane.capacity_bytes,
            "depth_bytes": lane.depth_bytes,
            "high_water_bytes": lane.high_water_bytes,
            "events": lane.events,
            "refused": lane.refused,
        })
    })
}

fn workers(stats: &Stats) -> Value {
    list(&stats.workers, |worker| {
        json!({
            "name": worker.name,
            "lockstep": worker.lockstep,
            "results": worker.results,
            "ticks_behind": worker.ticks_behind.0,
            "max_ticks_behind": worker.max_ticks_behind.0,
        })
    })
}

fn events(census: &Census) -> Value {
    let built_in = Catalogue::of::<KernelEvents>().unwrap_or_default();
    list(&census.events, |event| {
        json!({
            "name": *event.name,
            "built_in": built_in.get(&*event.name).is_ok(),
            "events": event.events,
            "unheard": event.unheard,
            "skipped": event.skipped,
            "listeners": list(&event.listeners, |listener| json!({
                "location": format!("{}:{}", listener.location.file(), listener.location.line()),
                "priority": listener.priority.0,
                "scope": *listener.scope,
                "by_topics": listener.by_topics,
                "timing": timing(listener.timing),
            })),
        })
    })
}

fn clocks(census: &Census) -> Value {
    list(&census.clocks, |clock| {
        let (passes, per) = clock.speed.into();
        json!({
            "name": *clock.name,
            "seconds": clock.time.since_start().as_secs_f64(),
            "speed": f64::from(passes) / f64::from(per),
            "holds": list(&clock.holds, |(name, count)| json!({"name": name, "count": count})),
        })
    })
}

fn timer_kinds(census: &Census) -> Value {
    list(&census.timer_kinds, |kind| {
        json!({
            "name": *kind.name,
            "clock": *kind.clock,
            "pending": kind.pending,
            "backlog": kind.backlog,
            "expired": kind.expired,
            "timing": timing(kind.timing),
        })
    })
}

fn cvars(census: &Census) -> Value {
    list(&census.cvars, |cvar| {
        json!({
            "name": cvar.name(),
            "value": cvar.value().to_string(),
            "default": cvar.default().to_string(),
            "range": cvar.range().map(|range| [range.start().to_string(), range.end().to_string()]),
            "description": cvar.description(),
        })
    })
}

fn handlers(handlers: &HandlerCensus) -> Value {
    let cache = &handlers.cache;
    json!({
        "rows": list(&*handlers.rows, |info| {
            let mut row = json!(*info.row);
            (row["table"], row["faulty"]) = (json!(*info.table), json!(info.faulty));
            row
        }),
        "telemetry": list(&handlers.telemetry, |tag| json!({
            "tag": *tag.tag,
            "executions": tag.executions,
            "total_us": micros(tag.total),
            "mean_us": micros(tag.mean),
            "worst_us": micros(tag.worst),
            "last_tick": tag.last_run.0,
            "failures": tag.failures,
            "condition_failures": tag.condition_failures,
        })),
        "cache": {
            "size": cache.size(), "capacity": cache.capacity,
            "hits": cache.hits, "misses": cache.misses, "evictions": cache.evictions,
        },
        "blackbox": list(&handlers.blackbox, execution),
    })
}

fn execution(execution: &Execution) -> Value {
    let status = execution.outcome.status();
    json!({
        "seconds": execution.time.as_secs_f64(),
        "tick": execution.tick.0,
        "tag": *execution.tag,
        "handler": execution.handler.as_deref(),
        "depth": execution.depth,
        "duration_us": micros(execution.duration),
        "status": status.to_string(),
        "failure": status.is_failure(),
        "reason": execution.outcome.reason(),
    })
}

fn panel(panel: &Filled) -> Value {
    json!({
        "title": *panel.title,
        "columns": *panel.columns,
        "rows": list(panel.cells.chunks(panel.columns.len().max(1)), Value::from),
        "rows_omitted": panel.rows_omitted,
        "panicked": panel.has_panicked,
    })
}
