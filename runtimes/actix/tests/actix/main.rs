//! The shared HTTP suite on actix-web, and what is particular to that framework.

mod http_suite;
mod middleware;
mod workers;
