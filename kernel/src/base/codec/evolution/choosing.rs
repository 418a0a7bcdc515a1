//! Deciding whether a stored value is from before a migration. Nothing but its shape says how old it is.

use super::outline::Outline;
use super::plan::Action;
use super::planner::{Distance, Goal, PairKey, Part, Planned, Planner};

impl<'a> Planner<'a> {
    /// Plans the migration of the goal's first name that is due, or else goes on to the next name.
    pub(super) fn migrate_if_due(
        &mut self,
        key: PairKey,
        stored: Part<'a>,
        goal: Goal<'a, '_>,
    ) -> Planned<Action> {
        let choice = match self.choices.get(&key) {
            Some(&choice) => choice,
            None => self.choose(stored, goal)?,
        };
        self.choices.insert(key, choice);
        let Some(index) = choice else {
            return self.reach(stored, past_the_name(goal)).map(Action::Forward);
        };
        let migration = &self.migrations[index];
        let old = Part::root(&migration.old);
        let names = self.migrated_names(old, Some(&migration.name));
        let blame = |cause| format!("after the migration of {:?}, {cause}", migration.name);
        let after = Some(index);
        Ok(Action::Migrate {
            migration: migration.clone(),
            before: self.reach(stored, Goal::new(old, &names))?,
            after: (self.reach(Part::root(&migration.new), Goal { after, ..goal }))
                .map_err(blame)?,
        })
    }

    fn choose(&mut self, stored: Part<'a>, goal: Goal<'a, '_>) -> Planned<Option<usize>> {
        let (migrations, name) = (self.migrations, goal.names[0]);
        let chain = (0..migrations.len()).filter(|&index| migrations[index].name == name);
        if chain.clone().next().is_none() {
            return Ok(None);
        }
        let to_present = self.distance(stored, past_the_name(goal));
        if is_alike(to_present) {
            return Ok(None);
        }
        let takers = Vec::from_iter(chain.clone().filter_map(|index| {
            Some((
                index,
                self.distance_to(stored, &migrations[index].old, name)?,
            ))
        }));
        if let Some(&(exact, _)) = takers.iter().find(|(_, to_old)| to_old.changes == 0) {
            return Ok(Some(exact));
        }
        'takers: for (index, to_old) in takers {
            let (old, new) = (&migrations[index].old, &migrations[index].new);
            // The goal is itself what the migration takes if it is a part of another migration's old type.
            if Some(index) <= goal.after || is_alike(self.distance_to(goal.part, old, name)) {
                continue;
            }
            let later_news = (chain.clone().filter(|&later| later >= index))
                .map(|later| Part::root(&migrations[later].new));
            let mut is_a_tie = false;
            for later in later_news.chain([goal.part]) {
                let names = self.migrated_names(later, Some(name));
                let later = Goal::new(later, &names);
                let to_later = self.distance(stored, later);
                let Some(to_later) = to_later.filter(|it| it.lost_variants <= to_old.lost_variants)
                else {
                    continue;
                };
                // Both could read it. It is the later one if it lacks what has been dropped since, or is nearer to that.
                let has_only_grown =
                    (self.distance(Part::root(old), later)).is_some_and(|it| it.lost_variants == 0);
                if !has_only_grown || to_later.changes < to_old.changes {
                    continue 'takers;
                }
                is_a_tie |= to_later.changes == to_old.changes;
            }
            // A type that has shrunk and grown again may have passed through this shape twice.
            if is_a_tie && self.distance_to(Part::root(new), old, name).is_some() {
                return Err(format!(
                    "{} was stored in a shape that could be from before the migration of {name:?} or from after it: \
                     add one that starts from just that shape",
                    goal.part.outline.name_of(goal.part.node, None)
                ));
            }
            return Ok(Some(index));
        }
        Ok(None)
    }

    /// To one end of a migration of that name.
    fn distance_to(&mut self, stored: Part<'a>, end: &'a Outline, name: &str) -> Option<Distance> {
        let end = Part::root(end);
        let names = self.migrated_names(end, Some(name));
        self.distance(stored, Goal::new(end, &names))
    }
}

fn is_alike(distance: Option<Distance>) -> bool {
    distance.is_some_and(|distance| distance.changes == 0)
}

fn past_the_name<'a, 'n>(goal: Goal<'a, 'n>) -> Goal<'a, 'n> {
    Goal::new(goal.part, &goal.names[1..])
}
