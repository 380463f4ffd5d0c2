//! `/metrics`, in Prometheus's text format.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};
use seshen_tokio::Contexts;

/// Call it before making any manager.
pub(crate) fn install() -> Result<PrometheusHandle, BuildError> {
    let recorder = PrometheusBuilder::new().install_recorder()?;
    // The exporter keeps every sample until it is scraped or tidied.
    let untidy = recorder.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            untidy.run_upkeep();
        }
    });
    Ok(recorder)
}

pub(crate) fn router(recorder: PrometheusHandle, contexts: Contexts) -> Router {
    let scrape = async move || {
        contexts.iter().for_each(|(_, sessions)| sessions.publish_metrics());
        recorder.render()
    };
    Router::new().route("/metrics", get(scrape))
}
