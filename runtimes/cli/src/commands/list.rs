use std::cmp::Reverse;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::ops::ControlFlow::{Break, Continue};

use anyhow::Result;
use serde::Serialize;
use seshen_tokio::{Account, Id, SessionInfo, Timestamp};

use super::{AccountOptions, walk};
use crate::output::{Report, or_dash, row, time};
use crate::target::Manager;

const COLUMNS: usize = 7;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    of: AccountOptions,
    /// Stop at this many. Without --account, they are the first found, not the latest used
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

/// A session without its record, so that a long listing does not hold the whole store.
#[derive(Serialize)]
pub(crate) struct Summary {
    id: Id,
    account: Option<Account>,
    is_new: bool,
    created: Timestamp,
    last_access: Timestamp,
    expires: Timestamp,
    size: usize,
    address: Option<IpAddr>,
    user_agent: Option<String>,
}

impl Summary {
    pub(super) fn of(info: &SessionInfo) -> Self {
        Self {
            id: info.id(),
            account: info.account(),
            is_new: info.is_new(),
            created: info.created(),
            last_access: info.last_access(),
            expires: info.expires(),
            size: info.size(),
            address: info.address(),
            user_agent: info.user_agent().map(String::from),
        }
    }

    /// Each field's name and text. The first [`COLUMNS`] fit a listing.
    pub(super) fn fields(&self) -> [(&'static str, String); 10] {
        [
            ("id", self.id.to_string()),
            ("realm", or_dash(self.account.as_ref().map(Account::realm))),
            ("account", or_dash(self.account.as_ref().map(Account::name))),
            ("stage", if self.is_new { "new" } else { "normal" }.into()),
            ("last used", time(self.last_access)),
            ("address", or_dash(self.address)),
            ("user agent", or_dash(self.user_agent.as_ref())),
            ("created", time(self.created)),
            ("expires", time(self.expires)),
            ("bytes", self.size.to_string()),
        ]
    }
}

#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Listing {
    sessions: Vec<Summary>,
    #[serde(skip)]
    scope: String,
}

pub(crate) async fn run(sessions: &Manager, options: Options) -> Result<Listing> {
    let limit = options.limit.map_or(usize::MAX, NonZeroUsize::get);
    let (mut found, account) = (Vec::new(), options.of.account());
    if let Some(account) = &account {
        found.extend(sessions.list(account).await?.iter().take(limit).map(Summary::of));
    } else {
        walk(sessions, |info| {
            found.push(Summary::of(&info));
            if found.len() < limit { Continue(()) } else { Break(()) }
        })
        .await?;
        found.sort_unstable_by_key(|summary| (Reverse(summary.last_access), summary.id));
    }
    Ok(Listing { sessions: found, scope: super::scope(sessions, account.as_ref()) })
}

impl Report for Listing {
    fn rows(&self) -> Vec<Vec<String>> {
        let Some(first) = self.sessions.first() else {
            return vec![row![format!("No live session {}.", self.scope)]];
        };
        let columns = |summary: &Summary| summary.fields().into_iter().take(COLUMNS);
        let headings = columns(first).map(|(name, _)| name.to_uppercase()).collect();
        let cells = |summary| columns(summary).map(|(_, text)| text).collect();
        [headings].into_iter().chain(self.sessions.iter().map(cells)).collect()
    }
}
