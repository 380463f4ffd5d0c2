use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::Serialize;
use seshen_tokio::Timestamp;

use super::{count_due, walk};
use crate::output::{Report, or_dash, row, time};
use crate::target::Manager;

/// What the store holds now. What each node has done is in its metrics.
#[derive(Default, Serialize)]
pub(crate) struct Census {
    namespace: String,
    live: u64,
    new: u64,
    normal: u64,
    logged_in: u64,
    accounts: usize,
    bytes: u64,
    largest: u64,
    oldest: Option<Timestamp>,
    /// With those that have expired or ended, and wait for a server's sweep.
    records: u64,
}

pub(crate) async fn run(sessions: &Manager) -> Result<Census> {
    let mut census = Census { namespace: sessions.namespace().to_string(), ..Census::default() };
    let mut accounts = HashSet::new();
    walk(sessions, |info| {
        census.live += 1;
        *(if info.is_new() { &mut census.new } else { &mut census.normal }) += 1;
        if let Some(account) = info.account() {
            census.logged_in += 1;
            accounts.insert(account);
        }
        census.bytes += info.size() as u64;
        census.largest = census.largest.max(info.size() as u64);
        census.oldest = Some(info.created().min(census.oldest.unwrap_or(Timestamp::MAX)));
        ControlFlow::Continue(())
    })
    .await?;
    let records = count_due(sessions, Timestamp::MAX).await?;
    Ok(Census { accounts: accounts.len(), records, ..census })
}

impl Report for Census {
    fn rows(&self) -> Vec<Vec<String>> {
        vec![
            row!["namespace", self.namespace],
            row!["live sessions", self.live],
            row!["  new", self.new],
            row!["  normal", self.normal],
            row!["  logged in", self.logged_in],
            row!["accounts", self.accounts],
            row!["bytes of attributes", self.bytes],
            row!["  in the largest", self.largest],
            row!["oldest created", or_dash(self.oldest.map(time))],
            row!["records, live or not", self.records],
        ]
    }
}
