//! One seed drives a server, its clients and every fault. All that they send and hear is checked as it happens. Then
//! the faults stop, and all must agree.
//!
//! `TICKWRIGHT_SEEDS=400` runs that many seeds, and `TICKWRIGHT_SEEDS=17..18` those.

mod checks;
mod client;
mod ledger;
mod messages;
mod node;
mod plants;
mod play;
mod player;
mod rules;
mod run;
mod seal;
mod server;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use rayon::prelude::*;

use checks::{Check, Findings};
use plants::{PLANTS, Plant};
use run::Simulation;

fn simulate(seed: u64, plant: Option<Plant>) -> Findings {
    catch_unwind(|| Simulation::new(seed, plant).run()).unwrap_or_else(|_| {
        let mut findings = Findings::default();
        findings.add(Check::NoFault, "it panicked".to_owned());
        findings
    })
}

#[test]
fn nothing_leaks_or_is_misordered_and_when_the_faults_stop_nothing_is_missing() {
    let seeds = std::env::var("TICKWRIGHT_SEEDS").unwrap_or("20".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let outcomes: Vec<_> = (seeds.into_par_iter())
        .map(|seed| (seed, simulate(seed, None)))
        .collect();
    let mut failures = BTreeMap::<Check, Vec<String>>::new();
    for (seed, findings) in outcomes {
        for (check, cause) in findings.first_of_each {
            (failures.entry(check).or_default()).push(format!("seed {seed}: {cause}"));
        }
    }
    for (check, causes) in &failures {
        eprintln!("{check:?} fails under {} seeds", causes.len());
        (causes.iter().take(3)).for_each(|cause| eprintln!("  {cause}"));
    }
    assert!(failures.is_empty());
}

#[test]
fn each_planted_fault_fails_its_check() {
    PLANTS.par_iter().for_each(|&(plant, check)| {
        let fails = |seed, plant| simulate(seed, plant).first_of_each.contains_key(&check);
        assert!(
            (0..8).any(|seed| fails(seed, Some(plant)) && !fails(seed, None)),
            "{check:?} misses {plant:?}"
        );
    });
}
