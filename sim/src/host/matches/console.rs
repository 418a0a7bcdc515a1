//! One console for many matches.

use tickwright::events::CommandEntered;
use tickwright::{Lane, Refusal};

use crate::host::server::Host;

/// A line is for all matches, unless it starts with `@` and a number.
pub(super) fn pass_commands(
    mut consoles: Vec<Lane>,
    host: &Host,
) -> impl FnMut(CommandEntered) -> bool + use<> {
    let (printer, stopping, has_broker) = (
        host.output.printer.clone(),
        host.stopping.clone(),
        host.broker.is_some(),
    );
    move |command| {
        let (all, line) = (1..=consoles.len(), command.line.trim());
        let is = |name| {
            line.split_whitespace()
                .next()
                .is_some_and(|word| word.eq_ignore_ascii_case(name))
        };
        let (numbers, line) = match line.strip_prefix('@') {
            None => (all, line),
            Some(rest) => {
                let (number, line) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                let Some(number) = number.parse().ok().filter(|number| all.contains(number)) else {
                    printer.answer(format!(
                        "error: after @ comes the number of a match, from 1 to {}",
                        all.end()
                    ));
                    return true;
                };
                (number..=number, line)
            }
        };
        if is("quit") {
            stopping.begin();
            return true;
        }
        let is_for_one = numbers.start() == numbers.end();
        for number in numbers {
            // Never blocking, since one match may hang.
            match consoles[number - 1].push(CommandEntered::new(line)) {
                // The other matches hear it through the broker.
                Ok(()) if has_broker && is("say") => break,
                Err(refused) if is_for_one || refused.reason == Refusal::Full => {
                    printer.answer(format!(
                        "error: match {number} did not take that: {}",
                        refused.reason
                    ));
                }
                _ => {}
            }
        }
        true
    }
}
