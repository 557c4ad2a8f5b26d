//! The binary against real Kafka and PostgreSQL, as users run it.

mod changes;
mod commands;
mod dead_letters;
mod dev;
mod exactly_once;
mod fault_run;
mod fidelity;
mod files;
mod fleet;
mod fuzz;
mod narrowed;
mod outages;
mod pausing;
mod plugins;
mod quotas;
mod replay;
mod restarts;
mod routing;
mod security;
mod source_faults;
mod source_formats;
mod teams;
mod trials;
mod walkthrough;
mod writers;
