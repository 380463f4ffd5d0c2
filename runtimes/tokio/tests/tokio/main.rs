//! The layer, listeners, configuration and demo.

mod http_suite;
