use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use axum::Router;
use axum::handler::Handler;
use axum::routing::get;
use axum_login::{AuthUser, AuthnBackend, login_required};
use futures_util::future::join_all;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_http_suite::Page;
use seshen_tokio::{Account, SeatLimit, Settings, WriteMode};
use tokio::time::sleep;
use tower_sessions::Session;

use super::{PAUSE, REMOVAL, Site, fetch};

#[derive(Clone, Debug)]
struct User {
    id: i64,
    password: [u8; 1],
}

impl AuthUser for User {
    type Id = i64;

    fn id(&self) -> i64 {
        self.id
    }

    fn session_auth_hash(&self) -> &[u8] {
        &self.password
    }
}

/// Every id is a user, and all have one password.
#[derive(Clone, Default)]
struct Users(Arc<AtomicU8>);

impl AuthnBackend for Users {
    type User = User;
    type Credentials = i64;
    type Error = Infallible;

    async fn authenticate(&self, id: i64) -> Result<Option<User>, Infallible> {
        self.get_user(&id).await
    }

    async fn get_user(&self, id: &i64) -> Result<Option<User>, Infallible> {
        Ok(Some(User { id: *id, password: [self.0.load(SeqCst)] }))
    }
}

type AuthSession = axum_login::AuthSession<Users>;

async fn log_in(auth: &AuthSession, id: i64) {
    auth.login(&auth.authenticate(id).await.unwrap().unwrap()).await.unwrap();
}

struct App {
    site: Site,
    users: Users,
}

impl App {
    fn new(limit: SeatLimit) -> Self {
        Self::with(Settings::default().realm("default", limit))
    }

    fn with(settings: Settings) -> Self {
        Self { site: Site::new(settings), users: Users::default() }
    }

    async fn send(&self, cookie: &str, routes: Router) -> Page {
        fetch(routes.layer(self.site.layer.clone().axum_login(self.users.clone())), cookie).await
    }

    async fn visit<T: 'static>(&self, cookie: &str, handler: impl Handler<T, ()>) -> Page {
        self.send(cookie, Router::new().route("/", get(handler))).await
    }

    async fn login(&self, cookie: &str, id: i64) -> Page {
        let handler = move |auth: AuthSession, session: Session| async move {
            log_in(&auth, id).await;
            session.insert("role", id).await.unwrap();
            sleep(PAUSE).await;
        };
        self.visit(cookie, handler).await
    }

    /// Who axum-login lets into a protected route.
    async fn user(&self, cookie: &str) -> Option<i64> {
        let show = async |auth: AuthSession| auth.user().await.unwrap().id.to_string();
        let routes = Router::new().route("/", get(show)).route_layer(login_required!(Users));
        let page = self.send(cookie, routes).await;
        (page.status != 401).then(|| page.text.parse().unwrap())
    }

    async fn seats(&self, name: &str) -> usize {
        self.site.sessions.list(name).await.unwrap().len()
    }
}

#[tokio::test(start_paused = true)]
async fn a_login_takes_a_seat_and_a_logout_frees_it() {
    let app = App::new(SeatLimit::Refuse(1));
    let guest = app.site.guest().await;
    let member = app.login(&guest, 42).await.cookie();
    assert_eq!((app.user(&member).await, app.user(&guest).await), (Some(42), None));
    assert_eq!(app.site.names(&member).await.unwrap(), "axum-login.data cart role theme");
    assert_eq!(app.seats("42").await, 1);

    let logout = async |auth: AuthSession| _ = auth.logout().await.unwrap();
    assert_eq!(app.visit(&member, logout).await.cookie(), REMOVAL);
    assert_eq!((app.user(&member).await, app.seats("42").await), (None, 0));
    assert_eq!(app.login("", 42).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_refused_login_leaves_the_guest_as_it_was() {
    for mode in [WriteMode::OnCommit, WriteMode::Immediate] {
        let settings = Settings::default().realm("default", SeatLimit::Refuse(1));
        let app = App::with(settings.write_mode(mode));
        app.login("", 42).await;
        let guest = app.site.guest().await;
        for cookie in [&guest, ""] {
            let page = app.login(cookie, 42).await;
            assert_eq!(page.answer(), (409, "the account has no free seat"));
            assert_eq!((page.header("set-cookie"), app.user(cookie).await), (None, None));
        }
        assert_eq!(app.site.names(&guest).await.unwrap(), "cart theme");
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_saves_can_answer_a_refusal_itself() {
    let app = App::new(SeatLimit::Refuse(1));
    app.login("", 42).await;
    let handler = async |auth: AuthSession, session: Session| {
        log_in(&auth, 42).await;
        session.insert("role", "admin").await.unwrap();
        let refusal = session.save().await.unwrap_err();
        session.insert("flash", "too many devices").await.unwrap();
        refusal.to_string()
    };
    for (old, names) in [(app.site.guest().await, "cart flash theme"), (String::new(), "flash")] {
        let page = app.visit(&old, handler).await;
        assert_eq!(page.answer(), (200, "the account has no free seat"));
        let cookie = if old.is_empty() { page.cookie() } else { old };
        assert_eq!(app.site.names(&cookie).await.unwrap(), names);
        assert_eq!(app.user(&cookie).await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn simultaneous_logins_keep_to_the_limit() {
    for limit in [SeatLimit::Refuse(2), SeatLimit::Replace(2)] {
        let app = App::new(limit);
        let mut inside = 0;
        for page in join_all((0..8).map(|_| app.login("", 42))).await {
            if page.header("set-cookie").is_some() {
                inside += usize::from(app.user(&page.cookie()).await.is_some());
            }
        }
        assert_eq!((inside, app.seats("42").await), (2, 2), "{limit:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_double_click_ends_with_one_token_and_one_seat() {
    let app = App::new(SeatLimit::Refuse(1));
    let guest = app.site.guest().await;
    let (first, second) = tokio::join!(app.login(&guest, 42), app.login(&guest, 42));
    let late = app.login(&guest, 42).await;
    assert_eq!([second.cookie(), late.cookie()], [first.cookie(), first.cookie()]);
    assert_eq!((app.user(&first.cookie()).await, app.seats("42").await), (Some(42), 1));
}

#[tokio::test(start_paused = true)]
async fn a_login_as_another_user_starts_another_session() {
    let app = App::new(SeatLimit::Refuse(1));
    let first = app.login(&app.site.guest().await, 1).await.cookie();
    app.login("", 3).await;
    assert_eq!(app.login(&first, 3).await.status, 409);
    assert_eq!(app.user(&first).await, Some(1));

    let second = app.login(&first, 2).await.cookie();
    assert_eq!((app.user(&first).await, app.user(&second).await), (None, Some(2)));
    assert_eq!(app.site.names(&second).await.unwrap(), "axum-login.data role");
    assert_eq!((app.seats("1").await, app.seats("2").await), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_revocation_a_clear_and_a_new_password_each_free_the_seat() {
    let app = App::new(SeatLimit::Refuse(1));
    let cookie = app.login("", 42).await.cookie();
    assert_eq!(app.site.sessions.revoke_all("42").await.unwrap(), 1);
    assert_eq!(app.user(&cookie).await, None);

    let cookie = app.login("", 42).await.cookie();
    let clear = async |session: Session| session.clear().await;
    assert_eq!(app.visit(&cookie, clear).await.cookie(), REMOVAL);

    let cookie = app.login("", 42).await.cookie();
    app.users.0.store(1, SeqCst);
    assert_eq!((app.user(&cookie).await, app.seats("42").await), (None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_login_that_fails_at_any_write_lets_nobody_in_and_can_be_repeated() {
    for writes in 0..4 {
        let app = App::new(SeatLimit::Refuse(1));
        let guest = app.site.guest().await;
        app.user(&guest).await;
        sleep(PAUSE).await;
        let outage = app.site.faults.inject(Calls::of(Call::Swap).skip(writes), Fault::Refuse);
        let page = app.login(&guest, 42).await;
        drop(outage);
        let cookie = page.header("set-cookie").map_or(guest, |_| page.cookie());
        assert_eq!((page.status, app.user(&cookie).await), (503, None), "after {writes} writes");
        assert_eq!(app.user(&app.login(&cookie, 42).await.cookie()).await, Some(42));
    }
}

#[tokio::test]
async fn a_login_of_the_applications_own_takes_a_seat_too() {
    let mut site = Site::new(Settings::default().realm("staff", SeatLimit::Refuse(1)));
    site.layer = site.layer.login_key("user").realm("staff");
    let login = async |session: Session| session.insert("user", "ada").await.unwrap();
    let cookie = site.visit(&site.guest().await, login).await.cookie();
    assert_eq!(site.info(&cookie).await.unwrap().account(), Some(Account::new("staff", "ada")));
    assert_eq!(site.visit("", login).await.status, 409);

    let logout = async |session: Session| drop(session.remove_value("user").await.unwrap());
    let guest = site.visit(&cookie, logout).await.cookie();
    assert_eq!(site.names(&cookie).await, None);
    assert_eq!(site.names(&guest).await.unwrap(), "cart theme");
    assert_eq!(site.visit("", login).await.status, 200);
}
