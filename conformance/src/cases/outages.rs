//! An outage is an error, and never a logout.

use core::time::Duration;

use futures_util::future::join;
use seshen_core::Error;

use crate::check::{Checked, ensure};
use crate::cluster::{COUNT, Cluster};
use crate::rig::Rig;
use crate::testing::{Call, Calls, Fault};

const STORE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn outage_is_an_error_and_not_a_logout(rig: &Rig) -> Checked {
    rig.promise(
        "A store that refuses or hangs gives an error in time. Afterwards the same token works.",
        "The manager's handling of errors, and state that the store keeps between calls.",
    );
    let cluster = Cluster::start(rig)?;
    let (node, client) = (cluster.node(0), cluster.node(0).member(&"ada".into()).await?);
    for fault in [Fault::Refuse, Fault::Hang] {
        let outage = node.faults.inject(Calls::all(), fault);
        let timeout = async {
            outage.reached().await;
            cluster.wait(STORE_TIMEOUT);
        };
        let (read, ()) = join(node.open(&client).get(COUNT), timeout).await;
        ensure!(matches!(read, Err(Error::Store(_))), "a read under {fault:?} gave {read:?}");
        drop(outage);
        cluster.serves(&client, Some(0)).await?;
    }
    Ok(())
}

pub(super) async fn failed_write_is_reported_and_applies_at_most_once(rig: &Rig) -> Checked {
    rig.promise(
        "A write that fails says whether it may have applied, and is not sent again.",
        "`load`: a node whose copy is in doubt must be given the record.",
    );
    let cluster = Cluster::start(rig)?;
    let (node, client) = (cluster.node(0), cluster.node(0).guest().await?);
    for (fault, applied) in [(Fault::Refuse, false), (Fault::LoseReply, true)] {
        let _once = node.faults.inject(Calls::of(Call::Swap).take(1), fault);
        let update = node.open(&client).update(COUNT, |count| count.unwrap_or(0) + 1).await;
        let told =
            matches!(&update, Err(Error::Store(error)) if error.may_have_applied() == applied);
        ensure!(told, "an update under {fault:?} gave {update:?}");
        cluster.serves(&client, Some(applied.into())).await?;
    }
    Ok(())
}
