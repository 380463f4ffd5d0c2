//! The layer, listeners, configuration and demo.
