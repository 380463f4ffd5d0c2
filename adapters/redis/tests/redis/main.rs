//! The store against real servers. All but `config` need `redis-server`.

mod cluster;
mod config;
mod conformance;
mod connecting;
mod notices;
mod outages;
mod proxy;
mod records;
mod replicas;
mod support;
