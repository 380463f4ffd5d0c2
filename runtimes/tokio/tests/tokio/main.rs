//! The layer, listeners, configuration and demo.

#[cfg(feature = "axum-login")]
mod bridge;
mod config;
mod fallback;
mod http_suite;
mod hyper;
mod listeners;
