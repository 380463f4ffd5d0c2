use anyhow::{Result, bail};
use serde::Serialize;
use seshen_tokio::{Clock, Reason};

use super::{count_due, ending};
use crate::output::{Report, row};
use crate::target::Target;

#[derive(Serialize)]
pub(crate) struct Swept {
    expired: u64,
    orphans: u64,
    /// Records within the grace period, under another node's sweep, or with an event to deliver.
    left_for_servers: u64,
}

pub(crate) async fn run(target: Target) -> Result<Swept> {
    if let Some(doubt) = target.doubt {
        bail!(
            "{doubt}, and a sweep under other time limits than the server's could end live \
             sessions; name its file with --config"
        );
    }
    let sessions = &target.open().await?;
    ending(sessions, sessions.sweep()).await?;
    let stats = sessions.stats();
    Ok(Swept {
        expired: stats.ended_by(Reason::Expired),
        orphans: stats.orphans,
        left_for_servers: count_due(sessions, sessions.platform().now()).await?,
    })
}

impl Report for Swept {
    fn rows(&self) -> Vec<Vec<String>> {
        vec![
            row!["expired sessions ended", self.expired],
            row!["orphans purged", self.orphans],
            row!["due records left for the servers", self.left_for_servers],
        ]
    }
}
