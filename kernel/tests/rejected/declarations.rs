use tickwright::{Event, ObjectId};

#[derive(Event)]
struct Nameless;

#[derive(Event)]
#[event(name = "Combat Hit")]
struct BadlyNamed;

#[derive(Event)]
#[event(name = "combat.hit", bached)]
struct Misspelt;

#[derive(Event)]
#[event(name = "combat.duel")]
struct TwoTargets(#[event(target)] ObjectId, #[event(target)] ObjectId);

fn main() {}
