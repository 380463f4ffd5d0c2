//! A demo server. It checks no passwords: anyone can log in as anyone.

mod console;
mod metrics;
mod page;
mod routes;

use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use clap::Parser;
use seshen_tokio::{
    Config, Contexts, CookieSettings, Event, EventKind, SeatLimit, Sessions, StoreUrl, Transport,
};
use tokio::net::TcpListener;

/// A demo of the Seshen session manager.
#[derive(Parser)]
struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: String,
    /// Where to keep sessions: memory (the default), file:DIR or redis://HOST:PORT
    #[arg(long)]
    store: Option<String>,
    /// A TOML file of settings, such as `max_idle = "2s"`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Err(error) = run(Arguments::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let mut config = arguments.config.map_or_else(Config::from_env, Config::from_file)?;
    if let Some(store) = arguments.store {
        config.store = store.parse::<StoreUrl>()?;
    }
    let recorder = metrics::install()?;

    // Two contexts on one store, each with a namespace and a cookie of its own.
    let common = config.settings.clone();
    config.settings = (config.settings.transport(Transport::Either))
        .realm("merchant", SeatLimit::Refuse(3))
        .realm("operator", SeatLimit::Replace(1));
    let site = Sessions::from_config(config).await?;
    let namespace = format!("{}-console", site.namespace()).parse()?;
    let cookie = CookieSettings::default()
        .name(format!("{}-console", site.cookie_name()))
        .allow_http(site.cookie_name() == "session");
    let console = site.sibling(common.namespace(namespace).cookie(cookie))?;
    let mut contexts = Contexts::new(site.clone());
    contexts.add("/console", console.clone())?;
    for (_, sessions) in contexts.iter() {
        sessions.listen(print_destroyed);
    }

    let app = Router::new()
        .merge(routes::router().layer(site.layer()).with_state(site.clone()))
        .merge(console::router().layer(console.layer()).with_state(site))
        .merge(metrics::router(recorder, contexts.clone()));
    serve(&arguments.listen, app).await?;
    Ok(contexts.shutdown().await?)
}

fn print_destroyed(event: Event) {
    if let EventKind::Destroyed { reason, redelivery } = event.kind {
        let again = if redelivery { " (redelivery)" } else { "" };
        println!("destroyed {} {reason}{again}", event.session.id());
    }
}

async fn serve(address: &str, app: Router) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    println!("This demo checks no passwords: anyone can log in as anyone.");
    let server = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>());
    // Event streams stay open for as long as their sessions, so the wait for them has a limit.
    let patience = async {
        stop_signal().await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        served = server.with_graceful_shutdown(stop_signal()) => served?,
        () = patience => {}
    }
    Ok(())
}

async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    let _ = tokio::signal::ctrl_c().await;
}
