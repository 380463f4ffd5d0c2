//! One module a command, and what they share.

pub(crate) mod doctor;
pub(crate) mod list;
pub(crate) mod revoke;
pub(crate) mod show;
pub(crate) mod stats;
pub(crate) mod sweep;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use seshen_tokio::store::{Due, Kind, Notice, SendStore};
use seshen_tokio::{Account, SessionInfo, Timestamp};
use tokio::time::timeout;

use crate::output::progress;
use crate::target::Manager;

const PAGE: usize = 500;

#[derive(clap::Args)]
struct AccountOptions {
    /// The name of an account
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// That account's realm
    #[arg(long, default_value = "default", requires = "account")]
    realm: String,
}

impl AccountOptions {
    fn account(self) -> Option<Account> {
        self.account.map(|name| Account::new(self.realm, name))
    }
}

/// Says where a command looked, since a wrong realm or namespace just looks empty.
fn scope(sessions: &Manager, account: Option<&Account>) -> String {
    let of =
        account.map(|account| format!("of {:?} in realm {:?}, ", account.name(), account.realm()));
    format!("{}in namespace {}", of.unwrap_or_default(), sessions.namespace())
}

/// Shows `visit` each live session once, until it breaks.
async fn walk(
    sessions: &Manager,
    mut visit: impl FnMut(SessionInfo) -> ControlFlow<()>,
) -> Result<()> {
    let progress = progress("sessions read");
    let (mut cursor, mut seen) = (None, HashSet::new());
    loop {
        let page = sessions.page(cursor, PAGE).await?;
        let mut unseen = page.sessions.into_iter().filter(|info| seen.insert(info.id()));
        if unseen.try_for_each(&mut visit).is_break() || page.next.is_none() {
            return Ok(());
        }
        progress.set_position(seen.len() as u64);
        cursor = page.next;
    }
}

/// How many session records the due index lists by this time.
async fn count_due(sessions: &Manager, by: Timestamp) -> Result<u64> {
    let store = sessions.store().context("there is no store")?;
    let (namespace, progress) = (sessions.namespace(), progress("due records counted"));
    let (mut cursor, mut count) = (None, 0);
    loop {
        let page =
            store.due(Due { namespace, kind: Kind::Session, by, cursor, limit: PAGE }).await?;
        count += page.ids.len() as u64;
        progress.set_position(count);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(count);
        }
    }
}

/// Runs `work`, which ends sessions, with a count of them, and sees its announcements off.
async fn ending<T>(sessions: &Manager, work: impl Future<Output = T>) -> T {
    let (mut work, progress) = (pin!(work), progress("sessions ended"));
    let outcome = loop {
        match timeout(Duration::from_millis(200), &mut work).await {
            Ok(outcome) => break outcome,
            Err(_) => progress.set_position(sessions.stats().ended()),
        }
    };
    if sessions.stats().ended() > 0 {
        // Announcements are hints: if they cannot be sent, the servers find out by polling.
        let _ = timeout(Duration::from_secs(2), hear_own_echo(sessions)).await;
    }
    outcome
}

/// A store sends announcements in the background, in order, and exiting would drop those that wait.
async fn hear_own_echo(sessions: &Manager) -> Option<()> {
    let (store, namespace) = (sessions.store()?, sessions.namespace());
    // Too short to be an announcement, so servers ignore it.
    let marker = std::process::id().to_be_bytes();
    let mut notices = store.watch(&namespace)?;
    loop {
        match notices.next().await? {
            Notice::Listening => store.announce(&namespace, &marker),
            Notice::Message(message) if *message == marker => return Some(()),
            Notice::Message(_) | Notice::Interrupted => {}
        }
    }
}
