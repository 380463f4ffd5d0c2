//! What `/metrics` cannot show: spans, and what is published unasked. In virtual time.

use std::io::{Read, Seek};
use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;
use seshen_conformance::testing::{Call, Calls, Fault, Faults};
use seshen_memory::MemoryStore;
use seshen_tokio::{Sessions, Settings};
use tracing::{Instrument, Level};
use tracing_subscriber::fmt::format::FmtSpan;

#[tokio::test(start_paused = true)]
async fn a_call_that_times_out_is_measured_and_counted_unasked() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let faults = Faults::new();
    let store = faults.wrap(MemoryStore::new());
    let sessions = Sessions::with_store(Settings::default(), store).unwrap();
    let _hang = faults.inject(Calls::of(Call::Swap), Fault::Hang);
    sessions.open(None).start().await.unwrap_err();
    tokio::time::sleep(Duration::from_secs(6)).await;

    let text = recorder.handle().render();
    let expected = [
        r#"seshen_store_duration_seconds_count{namespace="seshen",call="swap"} 1"#,
        r#"seshen_store_errors_total{namespace="seshen"} 1"#,
    ];
    assert!(expected.iter().all(|line| text.lines().any(|found| found == *line)), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_store_call_is_a_span_under_its_cause_and_holds_no_token_or_value() {
    let mut log = tempfile::tempfile().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(Level::TRACE)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(log.try_clone().unwrap());
    let _installed = tracing::subscriber::set_default(subscriber.finish());
    // With a lone subscriber, a thread that has none could mark a span as unwanted for all threads.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());

    let sessions = Sessions::with_store(Settings::default(), MemoryStore::new()).unwrap();
    let session = sessions.open(None);
    session.insert("card", "private").await.unwrap();
    let committed = session.commit().instrument(tracing::info_span!("request")).await.unwrap();
    let id = session.start().await.unwrap();
    tokio::time::sleep(Duration::from_secs(61)).await;

    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    assert!(text.contains(&format!("request:seshen.swap{{key=seshen:session:{id}")), "{text}");
    assert!(text.contains("seshen.housekeeper{namespace=seshen}:seshen.due"), "{text}");
    assert!(!text.contains(committed.token().unwrap().expose()) && !text.contains("private"));
}
