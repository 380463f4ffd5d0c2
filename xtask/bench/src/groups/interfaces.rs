//! What a session costs through each interface, with no store, on small and large sessions.

use actix_web::test::{TestRequest, call_and_read_body, init_service};
use actix_web::{App, web};
use anyhow::Result;
use seshen_actix::SessionMiddleware;
use seshen_tokio::{Sessions, Settings};

use super::{Effort, interleave};
use crate::apps::{self, Shape};
use crate::load::{Client, Op, Subject, rate};
use crate::report::Row;

const INTERFACES: [&str; 3] = ["core", "axum", "actix-web"];

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let shapes = [("standard", Shape::standard(), 20_000), ("30 KB", Shape::new(30_000, 0), 2000)];
    for (size, shape, population) in shapes {
        let (sessions, population) =
            (Sessions::new(Settings::default())?, effort.scaled(population));
        let axum = Subject::new("axum", apps::seshen(&sessions, shape)).warmed(population).await;
        for op in [Op::Read, Op::Write] {
            let samples = interleave(effort, &INTERFACES, async |at| {
                let rate = match at {
                    0 => through_core(&sessions, &axum, op).await,
                    1 => axum.run(op, population, 1).await,
                    _ => through_actix(&sessions, &axum, op).await,
                };
                Ok(1e9 / rate)
            });
            for samples in samples.await? {
                let name = format!("{}, {size}, {}", samples.name, op.name());
                rows.push(Row::figure(name, "ns", samples.rounds));
            }
        }
    }
    Ok(rows)
}

/// Makes one request for each of the subject's clients, and checks the answer.
async fn each_client(
    subject: &Subject,
    op: Op,
    ask: impl AsyncFn(&Client) -> Option<u64> + Clone + 'static,
) -> f64 {
    let clients = subject.clients.clone();
    rate(clients.len(), 1, async move |number| {
        let client = &clients[number];
        client.check(op, async |expected| assert_eq!(ask(client).await, Some(expected))).await;
    })
    .await
}

async fn through_core(sessions: &Sessions, subject: &Subject, op: Op) -> f64 {
    let sessions = sessions.clone();
    each_client(subject, op, async move |client| {
        let session = sessions.open(client.cookie.to_str().ok()?.rsplit('=').next());
        let answer = apps::answer(&seshen_tokio::Session::from(session.clone()), op).await;
        session.commit().await.ok().and(answer)
    })
    .await
}

async fn through_actix(sessions: &Sessions, subject: &Subject, op: Op) -> f64 {
    let handler = move |session: seshen_actix::Session| async move {
        let session = seshen_tokio::Session::from((*session).clone());
        apps::answer(&session, op).await.map(|number| number.to_string())
    };
    let app = App::new().wrap(SessionMiddleware::new(sessions)).route("/", web::to(handler));
    let app = std::rc::Rc::new(init_service(app).await);
    each_client(subject, op, async move |client| {
        let request = TestRequest::default().insert_header(("cookie", client.cookie.as_bytes()));
        str::from_utf8(&call_and_read_body(&*app, request.to_request()).await).ok()?.parse().ok()
    })
    .await
}
