//! The handlers that every kernel has. They reach the host through events alone.

use std::fmt::Write;
use std::sync::Arc;

use super::{Args, Call, Handler};
use crate::base::error::Error;
use crate::base::execution::Status;
use crate::base::ids::{ScopeId, TagId};
use crate::base::outcome::Outcome;
use crate::erased::Kind;
use crate::event::Event;
use crate::event::audience::Engine;
use crate::services::content::events::{AudioCue, ConfigFlushRequested, Trigger};
use crate::services::events::{
    LoadingFinished, LoadingStarted, SaveFinished, SaveRequested, SaveStarted,
};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Priority;

const STOP_ON_FAILURE: &str = "stop_on_failure";
const MAX_REASON_BYTES: usize = 4096;

fn publish<W: 'static>(cx: &mut Context<'_, W>, event: impl Event) -> Outcome {
    (cx.publish(event)).map_or_else(
        |refused| Outcome::failed(refused.to_string()),
        |()| Outcome::SUCCESS,
    )
}

fn unless(is_so: bool, reason: &'static str) -> Outcome {
    if is_so {
        Outcome::failed(reason)
    } else {
        Outcome::SUCCESS
    }
}

struct AutoSave(Arc<str>);

impl<W: 'static> Handler<W> for AutoSave {
    /// How many it has asked for.
    type State = u64;

    fn run(&self, asked: &mut u64, cx: &mut Context<'_, W>, _: &Call<'_>) -> Outcome {
        *asked = asked.wrapping_add(1);
        if !cx.handlers().interest.save_requested {
            return Outcome::failed(
                "this run keeps no saves: state.save_requested has no listener",
            );
        }
        publish(
            cx,
            SaveRequested {
                slot: self.0.clone(),
                number: *asked,
            },
        )
    }
}

struct Audio(Option<Arc<str>>);

impl<W: 'static> Handler<W> for Audio {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut Context<'_, W>, call: &Call<'_>) -> Outcome {
        let cue = self
            .0
            .as_ref()
            .unwrap_or(cx.core.services.handlers.book.tags.name(call.tag))
            .clone();
        publish(
            cx,
            AudioCue {
                cue,
                instigator: call.instigator,
                target: call.target,
            },
        )
    }
}

struct Sequence {
    tags: Vec<TagId>,
    stops_on_failure: bool,
}

impl Sequence {
    fn parse(args: &mut Args<'_>) -> Result<Self, String> {
        let (flags, names): (Vec<_>, Vec<_>) = args
            .words()
            .partition(|word| word.eq_ignore_ascii_case(STOP_ON_FAILURE));
        if names.is_empty() {
            return Err("it needs the tags to run".to_owned());
        }
        let tags = names
            .into_iter()
            .map(|name| args.tag(name))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            tags,
            stops_on_failure: !flags.is_empty(),
        })
    }
}

impl<W: 'static> Handler<W> for Sequence {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut Context<'_, W>, call: &Call<'_>) -> Outcome {
        let (mut steps, mut failures, mut has_done_some) =
            (Vec::with_capacity(self.tags.len()), String::new(), false);
        for &tag in &self.tags {
            let outcome = match self.stops_on_failure && !failures.is_empty() {
                true => Outcome::skipped("an earlier step has failed"),
                false => cx.execute(call.to(tag)),
            };
            has_done_some |= matches!(outcome.status(), Status::Success | Status::Partial);
            if outcome.status().is_failure() && failures.len() < MAX_REASON_BYTES {
                let separator = if failures.is_empty() { "" } else { "; " };
                let _ = write!(
                    failures,
                    "{separator}{} {outcome}",
                    cx.handlers().tag_name(tag)
                );
            }
            steps.push((tag, outcome));
        }
        let (status, reason) = match (failures.is_empty(), has_done_some) {
            (true, true) => (Status::Success, failures),
            (true, false) => (Status::Skipped, "every step was skipped".to_owned()),
            (false, true) => (Status::Partial, failures),
            (false, false) => (Status::Failed, failures),
        };
        Outcome::of_steps(status, reason, steps)
    }
}

impl super::Handlers {
    pub(crate) fn count_save(&mut self) {
        self.saves_under_way = self.saves_under_way.saturating_add(self.is_in_use().into());
    }

    /// Tracks the events that begin and end the host's saves and loads, since those go on across a change
    /// of state.
    pub(crate) fn follow(&mut self, event: &Kind) {
        if event.is::<SaveStarted>() {
            self.count_save();
        } else if event.is::<SaveFinished>() {
            self.saves_under_way = self.saves_under_way.saturating_sub(1);
        } else if event.is::<LoadingStarted>() || event.is::<LoadingFinished>() {
            self.is_loading = event.is::<LoadingStarted>() && self.is_in_use();
        }
    }
}

impl<W: 'static> Core<W> {
    /// The first use of handlers adds the built-in ones, so a host that has none compiles none.
    pub(crate) fn start_handlers(&mut self) -> Result<(), Error> {
        if self.services.handlers.book.is_in_use() {
            return Ok(());
        }
        let book = &mut self.services.handlers.book;
        book.blackbox.resize(book.settings.blackbox_size);

        book.restart_cache();

        self.add_kind("sequence", Sequence::parse)?;
        self.add_kind("auto_save", |args| Ok(AutoSave(args.text().into())))?;
        self.add_kind("audio_cue", |args| {
            Ok(Audio(
                Some(args.text())
                    .filter(|cue| !cue.is_empty())
                    .map(Arc::from),
            ))
        })?;
        self.add_function("flush_config", |cx, _| {
            match cx.handlers().interest.flush_requested {
                true => publish(cx, ConfigFlushRequested),
                false => Outcome::failed(
                    "this run writes no settings: host.config_flush_requested has no listener",
                ),
            }
        })?;
        self.add_function("not_saving", |cx, _| {
            unless(cx.handlers().saves_under_way > 0, "a save is being written")
        })?;
        self.add_function("not_loading", |cx, _| {
            unless(
                cx.handlers().is_loading || cx.core.scopes.has_loading(),
                "something is loading",
            )
        })?;

        // The handlers stay in use if this step is undone, so these listeners must not count as the step's.
        let is_stepping = std::mem::take(&mut self.is_stepping);
        self.follow::<SaveStarted>();
        self.follow::<SaveFinished>();
        self.follow::<LoadingStarted>();
        self.follow::<LoadingFinished>();
        self.on::<Engine, Trigger>(ScopeId::ROOT, Priority::default(), None, |cx, trigger| {
            drop(cx.execute_trigger(trigger))
        });
        self.is_stepping = is_stepping;
        Ok(())
    }

    /// Ahead of the host's listeners, which may execute a condition.
    fn follow<E: Event>(&mut self) {
        self.on::<Engine, E>(ScopeId::ROOT, Priority(i32::MAX), None, |cx, _| {
            cx.core.services.handlers.book.follow(Kind::of::<E>())
        });
    }
}
