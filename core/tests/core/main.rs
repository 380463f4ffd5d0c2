//! Stories about the engine, in virtual time. Most run with no store, standalone and in a cluster.

mod probe;
mod rigged;
mod task;
mod world;

mod allocations;
mod attributes;
mod bad_input;
mod bounds;
mod endings;
mod events;
mod expiry;
mod formats;
mod grants;
mod housekeeping;
mod http;
mod linkage;
mod listing;
mod locals;
mod login;
mod outages;
mod round_trips;
mod seats;
mod settings;
mod stats;
mod tokens;
mod writes;
