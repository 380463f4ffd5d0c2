use anyhow::{Result, anyhow, ensure};
use clap::ArgGroup;
use serde::Serialize;
use seshen_tokio::Id;

use super::{AccountOptions, ending, scope};
use crate::output::{Report, row};
use crate::target::Manager;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("whom").required(true).args(["ids", "account", "everyone"])))]
pub(crate) struct Options {
    /// The sessions' ids, as `list` shows them
    #[arg(value_name = "ID")]
    ids: Vec<Id>,
    #[command(flatten)]
    of: AccountOptions,
    /// End every session in the namespace
    #[arg(long)]
    everyone: bool,
    /// Confirm --everyone
    #[arg(long)]
    yes: bool,
}

#[derive(Serialize)]
pub(crate) struct Revoked {
    revoked: usize,
    /// The ids that named no live session.
    not_found: Vec<Id>,
    #[serde(skip)]
    scope: String,
    /// An account with no session may be a mistyped one, or of another realm.
    #[serde(skip)]
    no_such_account: bool,
}

pub(crate) async fn run(sessions: &Manager, options: Options) -> Result<Revoked> {
    let Options { mut ids, of, everyone, yes } = options;
    let (account, mut not_found) = (of.account(), Vec::new());
    let scope = scope(sessions, account.as_ref());
    ensure!(yes || !everyone, "this would end every session {scope}; add --yes to do so");
    let by_account = account.is_some();
    ids.sort_unstable();
    ids.dedup();
    let work = async {
        if let Some(account) = account {
            return sessions.revoke_all(account).await;
        } else if everyone {
            return sessions.revoke_everyone().await;
        }
        for id in &ids {
            if !sessions.revoke(*id).await? {
                not_found.push(*id);
            }
        }
        Ok(ids.len() - not_found.len())
    };
    let revoked = ending(sessions, work).await.map_err(|error| {
        anyhow!("{error}; {} had been ended by then, so run this again", sessions.stats().ended())
    })?;
    Ok(Revoked { revoked, not_found, scope, no_such_account: by_account && revoked == 0 })
}

impl Report for Revoked {
    fn rows(&self) -> Vec<Vec<String>> {
        let noun = if self.revoked == 1 { "session" } else { "sessions" };
        let done = row![format!("Revoked {} {noun} {}.", self.revoked, self.scope)];
        let missing = self.not_found.iter().map(|id| row![format!("No live session {id}.")]);
        [done].into_iter().chain(missing).collect()
    }

    fn succeeded(&self) -> bool {
        self.not_found.is_empty() && !self.no_such_account
    }
}
