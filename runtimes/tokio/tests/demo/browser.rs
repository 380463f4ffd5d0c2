//! The pages, in Chromium.

use crate::chromium::Tab;
use crate::rig::{Demo, Visitor, wait_until};

const MARKUP: &str = r#"<img src=x onerror="document.title='ran'"></td><b>bold</b>"#;

fn device(demo: &Demo, user_agent: &'static str) -> Visitor {
    let mut visitor = Visitor { user_agent, ..Visitor::default() };
    assert_eq!(visitor.send(demo, "POST /login", "user=ada").status, 303);
    visitor
}

pub(crate) fn log_in(tab: &mut Tab, user: &str) {
    tab.type_into("#login input", user);
    tab.follow("#login button");
}

#[track_caller]
fn assert_markup_is_text(tab: &mut Tab, selector: &str) {
    assert!(tab.texts(selector).iter().any(|text| text.contains(MARKUP)));
    assert_eq!(tab.texts("img, b"), [""; 0]);
}

fn warns_of_cookie(tab: &mut Tab) -> bool {
    tab.evaluate("cookieCheck");
    tab.shows("#no-cookie")
}

#[test]
#[ignore = "needs Chromium, run by cargo xtask test"]
fn a_refused_login_offers_the_devices_and_replaces_the_chosen_one() {
    let demo = Demo::start();
    let devices = [MARKUP, "Tablet", "Phone"].map(|user_agent| device(&demo, user_agent));
    let live = || devices.each_ref().map(|device| device.user(&demo).is_some());
    let mut tab = Tab::open(&demo.url);
    assert!(!warns_of_cookie(&mut tab));

    tab.type_into("#login input", "ada");
    tab.click("#login button");
    wait_until("the refusal shows", || tab.shows("#refusal"));
    tab.screenshot("refusal");
    assert_markup_is_text(&mut tab, "#refusal li");
    let tablet = tab.texts("#refusal li").iter().position(|text| text.starts_with("Tablet"));
    tab.follow(&format!("#refusal li:nth-child({}) button", tablet.unwrap() + 1));
    assert_eq!(tab.texts("#user, #visits"), ["2", "ada"]);
    assert_eq!(live(), [true, false, true]);

    tab.screenshot("devices");
    assert_eq!(tab.texts("[data-end]").len(), 3);
    assert_markup_is_text(&mut tab, "#devices td");
    tab.follow(&format!("[data-end='{}']", devices[2].id(&demo)));
    assert_eq!((tab.texts("[data-end]").len(), live()), (2, [true, false, false]));
    assert_eq!(tab.evaluate("document.cookie"), "", "no script can read the token");

    tab.follow("[action='/logout'] button");
    assert!(tab.shows("#login"));
    assert_eq!(tab.texts("#visits"), ["1"]);
}

#[test]
#[ignore = "needs Chromium, run by cargo xtask test"]
fn the_page_names_the_switch_when_its_cookie_is_refused() {
    // Chromium takes a Secure cookie over plain HTTP from a loopback name only.
    let elsewhere = |demo: &Demo| demo.url.replace("127.0.0.1", "demo.test");
    let demo = Demo::start();
    let mut tab = Tab::open(&elsewhere(&demo));
    assert!(warns_of_cookie(&mut tab));
    tab.screenshot("no-cookie");

    let switch = &tab.texts("#no-cookie code")[0];
    let demo = Demo::with("memory", switch);
    tab.visit(&elsewhere(&demo));
    assert!(!warns_of_cookie(&mut tab));
    log_in(&mut tab, "ada");
    assert_eq!(tab.texts("#user"), ["ada"]);
    tab.follow("[href='/console']");
    log_in(&mut tab, "root");
    assert_eq!(tab.texts("#operator"), ["root"]);
}

#[test]
#[ignore = "needs Chromium, run by cargo xtask test"]
fn the_console_has_its_own_login_and_revokes_a_session() {
    let demo = Demo::start();
    let marked = device(&demo, MARKUP);
    demo.send("GET /", &[("user-agent", "Crawler/1.0")], "");
    let mut tab = Tab::open(&demo.url);
    log_in(&mut tab, "<b>bob</b>");
    tab.follow("[href='/console']");
    assert!(!tab.shows("#sessions"));
    log_in(&mut tab, "root");

    tab.screenshot("console");
    let figures = "[data-figure=New], [data-figure=Normal], [data-figure=Revoked]";
    assert_eq!(tab.texts(figures), ["1", "2", "0"]);
    assert_markup_is_text(&mut tab, "#sessions td");
    tab.follow(&format!("[action$='{}'] button", marked.id(&demo)));
    assert_eq!(tab.texts(figures), ["1", "1", "1"]);
    assert_eq!((tab.texts("#sessions button").len(), marked.user(&demo)), (2, None));

    tab.follow("[action='/console/logout'] button");
    assert!(tab.shows("#login"));
    tab.visit(&demo.url);
    assert_eq!(tab.texts("#user"), ["<b>bob</b>"]);
}
