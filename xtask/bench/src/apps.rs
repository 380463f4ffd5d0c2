//! The same routes on each library, each in its fastest honest configuration.

use std::cell::Cell;
use std::hint::black_box;

use anyhow::Result;
use axum::Router;
use axum::extract::FromRequestParts;
use axum::routing::{get, post};
use axum_session::{DatabasePool, SessionConfig, SessionNullPool, SessionStore};
use axum_session_redispool::SessionRedisPool;
use serde::Serialize;
use serde::de::DeserializeOwned;
use seshen_tokio::Sessions;
use tower_sessions::cookie::time::Duration;
use tower_sessions::{Expiry, MemoryStore, SessionManagerLayer};
use tower_sessions_redis_store::RedisStore;
use tower_sessions_redis_store::fred::prelude::{self as fred, ClientLike};

use crate::load::Op;

/// What a created session holds beside its user number.
#[derive(Clone, Copy)]
pub struct Shape {
    profile: &'static str,
    extra_names: &'static [String],
}

impl Shape {
    pub fn standard() -> Self {
        Self::new(150, 0)
    }

    pub fn new(profile_bytes: usize, extra_attributes: usize) -> Self {
        let names = (0..extra_attributes).map(|number| format!("preference-{number}"));
        Self {
            profile: "p".repeat(profile_bytes).leak(),
            extra_names: names.collect::<Vec<_>>().leak(),
        }
    }
}

thread_local! {
    /// The user number of the session that is created next.
    pub static NEXT_USER: Cell<u64> = const { Cell::new(0) };
}

pub trait Api: FromRequestParts<()> + Send + Sync + 'static {
    fn value<T: DeserializeOwned + Send>(
        &self,
        name: &str,
    ) -> impl Future<Output = Option<T>> + Send;
    fn set(&self, name: &str, value: impl Serialize + Send) -> impl Future<Output = ()> + Send;
}

impl Api for seshen_tokio::Session {
    async fn value<T: DeserializeOwned + Send>(&self, name: &str) -> Option<T> {
        self.get(name).await.expect("get")
    }

    async fn set(&self, name: &str, value: impl Serialize + Send) {
        self.insert(name, value).await.expect("insert");
    }
}

impl Api for tower_sessions::Session {
    async fn value<T: DeserializeOwned + Send>(&self, name: &str) -> Option<T> {
        self.get(name).await.expect("get")
    }

    async fn set(&self, name: &str, value: impl Serialize + Send) {
        self.insert(name, value).await.expect("insert");
    }
}

impl<P: DatabasePool + Clone + std::fmt::Debug + Send + Sync + 'static> Api
    for axum_session::Session<P>
{
    async fn value<T: DeserializeOwned + Send>(&self, name: &str) -> Option<T> {
        self.get(name)
    }

    async fn set(&self, name: &str, value: impl Serialize + Send) {
        axum_session::Session::set(self, name, value);
    }
}

/// Reads the user number, or adds one to the counter.
pub async fn answer(session: &impl Api, op: Op) -> Option<u64> {
    if op == Op::Read {
        return session.value("user").await;
    }
    let count = session.value::<u64>("counter").await? + 1;
    session.set("counter", count).await;
    Some(count)
}

const CSRF: &str = "Zk3vQ8mN1pXw7RtY5bLc0HsJd2GfA9uE4oViKq6yTnM";
const CART: [u32; 5] = [1017, 2203, 31, 4096, 58];

fn routes<S: Api>(shape: Shape) -> Router {
    let text = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
    let read = async move |session: S| text(answer(&session, Op::Read).await);
    let write = async move |session: S| text(answer(&session, Op::Write).await);
    let create = async move |session: S| {
        let user = NEXT_USER.replace(NEXT_USER.get() + 1);
        session.set("user", user).await;
        session.set("profile", shape.profile).await;
        session.set("csrf", black_box(CSRF)).await;
        session.set("cart", black_box(CART)).await;
        session.set("counter", 0_u64).await;
        for name in shape.extra_names {
            session.set(name, user).await;
        }
        user.to_string()
    };
    let verify = async move |session: S| {
        assert_eq!(session.value::<String>("profile").await.as_deref(), Some(shape.profile));
        assert_eq!(session.value::<String>("csrf").await.as_deref(), Some(CSRF));
        assert_eq!(session.value("cart").await, Some(CART));
        assert_eq!(session.value("counter").await, Some(0));
        text(answer(&session, Op::Read).await)
    };
    Router::new()
        .route("/verify", get(verify))
        .route("/read", get(read))
        .route("/write", post(write))
        .route("/create", post(create))
}

pub fn seshen(sessions: &Sessions, shape: Shape) -> Router {
    routes::<seshen_tokio::Session>(shape).layer(sessions.layer()).with_state(())
}

/// `sliding` is the only way in which tower-sessions counts a read as activity.
pub fn tower(
    store: impl tower_sessions::SessionStore + Clone,
    sliding: bool,
    shape: Shape,
) -> Router {
    let idle = Expiry::OnInactivity(Duration::minutes(30));
    let layer = SessionManagerLayer::new(store).with_expiry(idle).with_always_save(sliding);
    routes::<tower_sessions::Session>(shape).layer(layer).with_state(())
}

pub fn tower_in_memory(shape: Shape) -> Router {
    tower(MemoryStore::default(), false, shape)
}

/// Multiplexed connections with no delay.
pub async fn tower_on_redis(
    url: &str,
    connections: usize,
    sliding: bool,
    shape: Shape,
) -> Result<Router> {
    let mut builder = fred::Builder::from_config(fred::Config::from_url(url)?);
    builder.with_connection_config(|config| config.tcp.nodelay = Some(true));
    let client = builder.build_pool(connections)?;
    client.init().await?;
    Ok(tower(RedisStore::new(client), sliding, shape))
}

async fn axum_session<T>(pool: Option<T>, config: SessionConfig, shape: Shape) -> Result<Router>
where
    T: DatabasePool + Clone + std::fmt::Debug + Send + Sync + 'static,
{
    let store = SessionStore::new(pool, config.with_ip_and_user_agent(false)).await?;
    Ok(routes::<axum_session::Session<T>>(shape)
        .layer(axum_session::SessionLayer::new(store))
        .with_state(()))
}

pub async fn axum_session_in_memory(shape: Shape) -> Result<Router> {
    axum_session::<SessionNullPool>(None, SessionConfig::default(), shape).await
}

/// With its cache on, it would keep serving a session that another node has logged out.
pub async fn axum_session_on_redis(url: &str, shape: Shape) -> Result<Router> {
    let pool = redis_pool::RedisPool::new(redis::Client::open(url)?, crate::load::IN_FLIGHT, None);
    let uncached = SessionConfig::default().with_memory_lifetime(Duration::ZERO);
    axum_session(Some(SessionRedisPool::from(pool)), uncached, shape).await
}
