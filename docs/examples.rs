//! Has `cargo test` run the Rust examples of the manual's pages, which no published crate holds.
#![cfg(doctest)]

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("broker.md")]
struct Broker;

#[doc = include_str!("events.md")]
struct Events;

#[doc = include_str!("handlers.md")]
struct Handlers;

#[doc = include_str!("inspector.md")]
struct Inspector;

#[doc = include_str!("moving.md")]
struct Moving;

#[doc = include_str!("persistence.md")]
struct Persistence;

#[doc = include_str!("prediction.md")]
struct Prediction;

#[doc = include_str!("profiling.md")]
struct Profiling;

#[doc = include_str!("replication.md")]
struct Replication;

#[doc = include_str!("rollback.md")]
struct Rollback;

#[doc = include_str!("saves.md")]
struct Saves;

#[doc = include_str!("sessions.md")]
struct Sessions;

#[doc = include_str!("time.md")]
struct Time;
