//! Handlers that the tests share.

use std::borrow::Cow;

use tickwright::{
    Call, Context, Handler, HandlerSettings, Kernel, KernelBuilder, Lifecycle, Outcome, Row, Table,
};

use crate::support::*;

/// Says its args, and how often its instance has run.
struct Count(String);

impl Handler<Words> for Count {
    type State = u32;

    fn check(
        &self,
        runs: &u32,
        _: &Context<'_, Words>,
        _: &Call<'_>,
    ) -> Result<(), Cow<'static, str>> {
        if self.0 == "once" && *runs > 0 {
            Err("it has run".into())
        } else {
            Ok(())
        }
    }

    fn run(&self, runs: &mut u32, cx: &mut Context<'_, Words>, _: &Call<'_>) -> Outcome {
        *runs += 1;
        cx.world.push(format!("{}{runs}", self.0));
        Outcome::SUCCESS
    }
}

/// Runs its args as a command, and then counts.
struct Meddle(String);

impl Handler<Words> for Meddle {
    type State = u32;

    fn run(&self, runs: &mut u32, cx: &mut Context<'_, Words>, call: &Call<'_>) -> Outcome {
        let (tag, inner) = (
            cx.handlers().tag_name(call.tag).to_owned(),
            Outcome::SUCCESS,
        );
        let outcome = match &*self.0 {
            "clear" => {
                cx.clear_handler_cache();
                inner
            }
            "replace" => {
                cx.add_row(count(&tag, "new")).unwrap();
                inner
            }
            "remove" => {
                cx.remove_table("rows");
                inner
            }
            _ => cx.execute(*call),
        };
        *runs += 1;
        cx.world.push(format!("meddled{runs}"));
        outcome
    }
}

pub fn count(tag: &str, word: &str) -> Row {
    Row::new(tag, "count").args(word)
}

pub fn singleton(tag: &str, word: &str) -> Row {
    count(tag, word).lifecycle(Lifecycle::Singleton)
}

pub fn sequence(tag: &str, args: &str) -> Row {
    Row::new(tag, "sequence").args(args)
}

/// Has the handlers `count`, `meddle`, `fail` and `panic`, and no rows.
pub fn bare(builder: KernelBuilder<Words>) -> Kernel<Words> {
    let mut kernel = saving(builder);
    kernel
        .add_handler("count", |args| Ok(Count(args.text().to_owned())))
        .unwrap();
    kernel
        .add_handler("meddle", |args| Ok(Meddle(args.text().to_owned())))
        .unwrap();
    kernel
        .add_handler_fn("fail", |_, _| Outcome::failed("no luck"))
        .unwrap();
    kernel
        .add_handler_fn("panic", |_, _| panic!("oops"))
        .unwrap();
    kernel
}

/// The table is called `rows`.
pub fn with_rows(rows: impl IntoIterator<Item = Row>) -> Kernel<Words> {
    let mut kernel = bare(Kernel::builder().fault_policy(tickwright::FaultPolicy::Continue));
    kernel.add_table(&Table::new("rows", rows)).unwrap();
    kernel
}

pub fn outcome(kernel: &mut Kernel<Words>, tag: &str) -> Outcome {
    let tag = kernel.tag(tag).unwrap();
    kernel.execute(&mut Words::new(), tag)
}

/// What executing these tags says.
pub fn run(kernel: &mut Kernel<Words>, tags: &str) -> String {
    let mut words = Words::new();
    for tag in tags.split(' ') {
        let tag = kernel.tag(tag).unwrap();
        kernel.execute(&mut words, tag);
    }
    words.join(" ")
}

pub fn set(kernel: &mut Kernel<Words>, change: impl FnOnce(&mut HandlerSettings)) {
    let mut settings = kernel.handlers().settings().clone();
    change(&mut settings);
    kernel.set_handler_settings(settings).unwrap();
}
