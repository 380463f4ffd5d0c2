//! An account never has more usable sessions than its limit, and no dead one holds a seat.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::pin::pin;

use futures_util::future::{Either, select, try_join, try_join_all};
use seshen_core::{Clock, Error, Login, SeatLimit};

use crate::check::{Checked, Happened, ensure, same};
use crate::cluster::{
    Client, Cluster, GRACE, IDLE, IDLE_FOR_NEW, Node, SAVE_PERIOD, holds_nothing,
};
use crate::rig::{Rig, TICK};
use crate::testing::{Call, Calls, Fault};
use crate::turns::after;

const ATOMIC: &str = "`swap` on `Kind::Account`: the check and the write must be one atomic step.";

fn ada(limit: SeatLimit) -> Login {
    Login::new("ada").limit(limit)
}

/// `None` if the account has no free seat.
async fn seat(node: &Node, client: Option<&Client>, login: &Login) -> Checked<Option<Client>> {
    match node.try_login(client, login).await? {
        Err(Error::SeatsTaken(_)) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

async fn listed(node: &Node) -> Checked<usize> {
    Ok(node.sessions.list("ada").await?.len())
}

pub(super) async fn simultaneous_logins_are_refused_past_the_limit(rig: &Rig) -> Checked {
    rig.promise("Of 200 simultaneous logins on two nodes, a limit of 3 admits exactly 3.", ATOMIC);
    same("the count of logins admitted", stampede(rig, SeatLimit::Refuse(3)).await?, 3)
}

pub(super) async fn simultaneous_logins_replace_within_the_limit(rig: &Rig) -> Checked {
    rig.promise(
        "200 simultaneous logins that replace all succeed, and leave 3 sessions, never 4.",
        ATOMIC,
    );
    same("the count of logins admitted", stampede(rig, SeatLimit::Replace(3)).await?, crowd(rig))
}

fn crowd(rig: &Rig) -> usize {
    rig.limits.concurrency.min(rig.limits.records - 2)
}

/// Logs a crowd in at once, and returns how many were admitted.
async fn stampede(rig: &Rig, limit: SeatLimit) -> Checked<usize> {
    let (cluster, login) = (Cluster::start(rig)?, ada(limit));
    let observer = cluster.fresh_node()?;
    let holders = RefCell::new(Vec::<Client>::new());
    // An end is final, so all whose tokens work during a count had them at its start.
    let count_usable = async || -> Checked<usize> {
        let (clients, mut usable) = (holders.borrow().clone(), 0);
        for client in clients {
            if observer.is_logged_in(&client).await? {
                usable += 1;
            } else {
                holders.borrow_mut().retain(|holder| holder.id != client.id);
            }
        }
        Ok(usable)
    };
    let logins = (0..crowd(rig)).map(async |number| {
        let Some(client) = seat(cluster.node(number), None, &login).await? else { return Ok(0) };
        holders.borrow_mut().push(client);
        // Only a login adds to the count. Writes wait, so that none can hide an excess.
        let writes = Calls::of(Call::Swap);
        let _held = cluster.nodes.each_ref().map(|node| node.faults.inject(writes, Fault::Hold));
        let usable = count_usable().await?;
        ensure!(usable <= 3, "{usable} sessions were usable at one moment");
        Ok(1)
    });
    let admitted = try_join_all(logins).await?.into_iter().sum();
    same("the count of usable sessions", count_usable().await?, 3)?;
    same("the length of the account's list", listed(&observer).await?, 3)?;
    Ok(admitted)
}

pub(super) async fn expired_sessions_free_their_seats_without_a_sweep(rig: &Rig) -> Checked {
    rig.promise(
        "While one session stays busy and two expire, both seats are free at once, with no sweep.",
        "`load` and `Expect::Untouched`: a login judges each seat by its last access.",
    );
    let (cluster, login) = (Cluster::start(rig)?, ada(SeatLimit::Refuse(3)));
    let [a, b] = &cluster.nodes;
    let (busy, idle) =
        (a.member(&login).await?, [a.member(&login).await?, b.member(&login).await?]);
    cluster.wait(IDLE + SAVE_PERIOD - TICK);
    a.serves(&busy, Some(0)).await?;
    ensure!(seat(b, None, &login).await?.is_none(), "a seat was free before its session expired");

    cluster.wait(TICK);
    for node in [b, a] {
        ensure!(seat(node, None, &login).await?.is_some(), "an expired session held a seat");
    }
    ensure!(seat(b, None, &login).await?.is_none(), "the busy session held no seat");
    cluster.serves(&busy, Some(0)).await?;
    cluster.serves(&idle[0], None).await?;
    cluster.serves(&idle[1], None).await
}

/// How a login is interrupted at one of its calls to the store.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    /// The request is dropped, and the node goes on.
    Cancelled(Fault),
    /// The node is lost with all that it knew.
    Crashed(Fault),
    /// The call fails.
    Failed(Fault),
    /// The node stops until its seat has been given up, and then goes on.
    Stalled(Fault),
}

const BEFORE_AND_AFTER: [Fault; 2] = [Fault::Hold, Fault::HoldReply];

const INTERRUPTED: &str = "A login that is cut short at any step admits no extra session, and \
    blocks no seat for longer than the new-session timeout.";

pub(super) async fn cancelled_login_blocks_no_seat_for_long(rig: &Rig) -> Checked {
    interrupt_each_step(rig, BEFORE_AND_AFTER.map(Mishap::Cancelled)).await
}

pub(super) async fn crashed_login_blocks_no_seat_for_long(rig: &Rig) -> Checked {
    interrupt_each_step(rig, BEFORE_AND_AFTER.map(Mishap::Crashed)).await
}

pub(super) async fn failed_login_blocks_no_seat_for_long(rig: &Rig) -> Checked {
    interrupt_each_step(rig, [Fault::Refuse, Fault::LoseReply].map(Mishap::Failed)).await
}

pub(super) async fn stalled_login_admits_no_extra_session(rig: &Rig) -> Checked {
    interrupt_each_step(rig, BEFORE_AND_AFTER.map(Mishap::Stalled)).await
}

async fn interrupt_each_step(rig: &Rig, mishaps: [Mishap; 2]) -> Checked {
    rig.promise(INTERRUPTED, ATOMIC);
    let mut cluster = Cluster::start(rig)?;
    for (mishap, as_guest) in mishaps.into_iter().flat_map(|each| [(each, true), (each, false)]) {
        for step in 0.. {
            let reached = Box::pin(interrupt(&mut cluster, mishap, step, as_guest)).await;
            let place = |Happened(what)| Happened(format!("{mishap:?} at call {step}: {what}"));
            let reached = reached.map_err(place)?;
            cluster.leaves_nothing().await.map_err(place)?;
            if !reached {
                ensure!(step >= 3, "a login made only {step} calls");
                break;
            }
        }
    }
    Ok(())
}

/// Interrupts a login to an account of one seat. False if the login has fewer steps.
async fn interrupt(
    cluster: &mut Cluster<'_>,
    mishap: Mishap,
    step: usize,
    as_guest: bool,
) -> Checked<bool> {
    use Mishap::{Cancelled, Crashed, Failed, Stalled};
    let (Cancelled(fault) | Crashed(fault) | Failed(fault) | Stalled(fault)) = mishap;
    let login = ada(SeatLimit::Refuse(1));
    let [unlucky, other] = &cluster.nodes;
    let guest = if as_guest { Some(unlucky.guest().await?) } else { None };

    let injected = unlucky.faults.inject(Calls::all().skip(step).take(1), fault);
    let mut attempt = Box::pin(unlucky.try_login(guest.as_ref(), &login));
    let finished = match select(attempt.as_mut(), pin!(injected.reached())).await {
        Either::Left((outcome, _)) => Some(outcome?),
        Either::Right(_) => None,
    };
    if injected.hits() == 0 {
        return Ok(finished.transpose().map(|_| false)?);
    }
    let outcome = match (finished, mishap) {
        (None, Failed(_)) => Some(attempt.as_mut().await?),
        (None, Stalled(_)) => {
            // Only the wall clock moves, so that the held call does not time out.
            cluster.platform.clock.set(cluster.platform.now() + IDLE_FOR_NEW);
            let rival = seat(other, None, &login).await?;
            ensure!(rival.is_some(), "the seat was still blocked");
            drop(injected);
            let late = attempt.await?;
            return has_one_holder(other, [rival, late.ok()]).await.map(|()| true);
        }
        (finished, _) => finished,
    };
    drop((attempt, injected));
    if matches!(mishap, Crashed(_)) {
        cluster.nodes[0] = cluster.fresh_node()?;
    }

    let [unlucky, other] = &cluster.nodes;
    let mut holder = outcome.and_then(Result::ok);
    if holder.is_none() {
        holder = seat(other, None, &login).await?;
        ensure!(listed(other).await? <= 1, "the account had two sessions");
    }
    if holder.is_none() {
        cluster.wait(IDLE_FOR_NEW);
        holder = seat(unlucky, None, &login).await?;
        ensure!(holder.is_some(), "the seat was still blocked");
    }
    let retry = seat(unlucky, guest.as_ref(), &login).await?;
    if let Some(guest) = &guest {
        ensure!(!other.is_logged_in(guest).await?, "the guest's token gained the login");
    }
    has_one_holder(other, [holder, retry]).await.map(|()| true)
}

async fn has_one_holder(node: &Node, clients: [Option<Client>; 2]) -> Checked {
    let mut usable = 0;
    for client in clients.iter().flatten() {
        usable += usize::from(node.is_logged_in(client).await?);
    }
    same("the count of usable sessions", usable, 1)?;
    same("the length of the account's list", listed(node).await?, 1)
}

pub(super) async fn double_submitted_login_takes_one_seat(rig: &Rig) -> Checked {
    rig.promise("Both halves of a double-submitted login end logged in, on one seat.", ATOMIC);
    let cluster = Cluster::start(rig)?;
    for round in 0..24 {
        let login = ada([SeatLimit::Refuse(1), SeatLimit::Replace(1)][round % 2]);
        let guest = cluster.node(0).guest().await?;
        // On one node or on two, with the second click ever later.
        let first = cluster.node(0).try_login(Some(&guest), &login);
        let second = cluster.node(round / 2 % 3).try_login(Some(&guest), &login);
        let (first, second) = try_join(Box::pin(first), Box::pin(after(round, second))).await?;
        let halves = [first?, second?];
        for half in &halves {
            ensure!(cluster.node(round).is_logged_in(half).await?, "one half was not logged in");
            cluster.serves(half, Some(0)).await?;
        }
        same("the length of the account's list", listed(cluster.node(1)).await?, 1)?;
        cluster.node(0).open(&halves[0]).logout().await?;
        cluster.sweep().await?;
    }
    Ok(())
}

pub(super) async fn login_retried_after_a_lost_response_takes_one_seat(rig: &Rig) -> Checked {
    rig.promise(
        "A login that is retried after its response was lost ends logged in, on one seat.",
        "`load`: the other node must be given the record as the first login left it.",
    );
    let (cluster, login) = (Cluster::start(rig)?, ada(SeatLimit::Refuse(1)));
    let [a, b] = &cluster.nodes;
    // A client is known by its token, or else by a device key.
    for (guest, login) in [(Some(b.guest().await?), login.clone()), (None, login.device("phone"))] {
        a.try_login(guest.as_ref(), &login).await??;
        cluster.wait(SAVE_PERIOD * 10);
        let client = b.try_login(guest.as_ref(), &login).await??;
        ensure!(a.is_logged_in(&client).await?, "the retry's token was not logged in");
        same("the length of the account's list", listed(a).await?, 1)?;
        a.open(&client).logout().await?;
    }
    Ok(())
}

pub(super) async fn logout_everywhere_reaches_every_node(rig: &Rig) -> Checked {
    rig.promise(
        "Ending all of an account's sessions ends them on every node, and spares other accounts.",
        "`load` and `swap` on `Kind::Account`.",
    );
    let (cluster, login) = (Cluster::start(rig)?, ada(SeatLimit::Unlimited));
    let [a, b] = &cluster.nodes;
    let (ours, theirs) =
        ([a.member(&login).await?, b.member(&login).await?], b.member(&"bo".into()).await?);
    let running = b.open(&ours[1]);
    running.info().await?;
    same("ending them all", a.sessions.revoke_all("ada").await?, 2)?;
    let late = running.login(login).await;
    ensure!(matches!(late, Err(Error::Ended)), "a running request's login gave {late:?}");
    cluster.serves(&ours[0], None).await?;
    cluster.serves(&ours[1], None).await?;
    cluster.serves(&theirs, Some(0)).await
}

pub(super) async fn no_account_record_outlives_its_last_session(rig: &Rig) -> Checked {
    rig.promise(
        "No account record remains once its last session has been swept.",
        "`swap` with no `put` on `Kind::Account`, and that kind's due index.",
    );
    let cluster = Cluster::start(rig)?;
    // A large account's list spills into further records.
    let large = rig.limits.records / 3;
    for (limit, sessions) in [(SeatLimit::Replace(2), 3), (SeatLimit::Unlimited, large)] {
        let mut last = None;
        for number in 0..sessions {
            last = seat(cluster.node(number), None, &ada(limit)).await?;
        }
        cluster.node(0).open(&last.ok_or(Error::Ended)?).logout().await?;
        cluster.wait(IDLE + SAVE_PERIOD + GRACE);
        cluster.sweep().await?;
        holds_nothing(rig).await?;
    }
    Ok(())
}
