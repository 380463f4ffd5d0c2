//! The layer, listeners, configuration and demo.

#[cfg(feature = "axum-login")]
mod bridge;
mod http_suite;
mod config;
mod hyper;
mod listeners;
