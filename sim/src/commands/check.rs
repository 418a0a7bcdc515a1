//! `arena check`: whether a table would load, without a game.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use tickwright::{Kernel, Row};

use crate::game;
use crate::host::failure::Failure;
use crate::host::terminal;

/// As JSON it is a table itself.
#[derive(Serialize)]
pub struct CheckReport(Vec<Row>);

pub fn validate(path: &Path) -> Result<CheckReport, Failure> {
    let mut kernel = Kernel::builder().build()?;
    game::declare(&mut kernel)?;
    let table = kernel.check_table(path)?;
    table
        .warnings()
        .iter()
        .for_each(|warning| terminal::say(format_args!("arena: warning: {warning}")));
    Ok(CheckReport(table.rows().cloned().collect()))
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|row| row.tag.len()).max().unwrap_or(0);
        for Row {
            tag,
            handler,
            lifecycle,
            enabled,
            ..
        } in &self.0
        {
            writeln!(
                f,
                "{tag:width$}  {handler}, {lifecycle}{}",
                if *enabled { "" } else { ", disabled" }
            )?;
        }
        write!(f, "{} rows, no errors", self.0.len())
    }
}
