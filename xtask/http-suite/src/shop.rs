use axum::Router;

use crate::Browser;

/// Goes shopping in the app of docs/migrating-from-tower-sessions.md. Every version must pass.
pub async fn check_shop(app: &Router) {
    let mut browser = Browser::new(app);
    assert_eq!(browser.get("/").await.answer(), (200, "guest: []"));
    browser.post("/cart/7", "").await;
    browser.post("/cart/8", "").await;
    assert_eq!(browser.get("/").await.text, "guest: [7, 8]");
    assert_eq!(Browser::new(app).get("/").await.text, "guest: []");

    let mut before_login = browser.clone();
    browser.post("/login/ada", "").await;
    assert_eq!(browser.get("/").await.text, "ada: [7, 8]");
    assert_eq!(before_login.get("/").await.text, "guest: []");

    let mut before_logout = browser.clone();
    assert_eq!(browser.post("/logout", "").await.status, 200);
    assert_eq!(browser.get("/").await.text, "guest: []");
    assert_eq!(before_logout.get("/").await.text, "guest: []");
}
