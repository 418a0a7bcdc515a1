//! What is wrong with a table or a config file, and where.

use crate::base::error::Error;
use crate::base::problem::Problem;
use crate::base::sorting::sort_by;

/// Each may cost a search for the nearest name, and nobody reads more.
const MAX_PROBLEMS: usize = 100;

/// The first so many problems, and how many more there are.
#[derive(Default)]
pub(crate) struct Problems {
    listed: Vec<Problem>,
    more: usize,
}

impl From<Vec<Problem>> for Problems {
    fn from(listed: Vec<Problem>) -> Self {
        Self { listed, more: 0 }
    }
}

impl Problems {
    pub(crate) fn add(&mut self, problem: impl FnOnce() -> Problem) {
        match self.listed.len() < MAX_PROBLEMS {
            true => self.listed.push(problem()),
            false => self.more += 1,
        }
    }

    pub(crate) fn sorted(mut self) -> Vec<Problem> {
        sort_by(&mut self.listed, |a, b| {
            (&a.source, a.line, a.column).cmp(&(&b.source, b.line, b.column))
        });
        let last = self.listed.last().filter(|_| self.more > 0);
        self.listed.extend(
            last.map(|last| Problem::of(&last.source, format_args!("and {} more", self.more))),
        );
        self.listed
    }

    pub(crate) fn into_result(self) -> Result<(), Error> {
        match self.sorted() {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Error::BadContent { problems }),
        }
    }
}
