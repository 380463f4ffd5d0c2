//! Redis Cluster, through resharding and failover.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use seshen_core::store::{Failure, Key, Loaded, SendStore, Swapped};
use seshen_redis::RedisStore;
use seshen_servers::Cluster;

use crate::connecting::assert_refused;
use crate::proxy::Proxy;
use crate::support::*;

/// A key that the first of three primaries holds at the start, and its slot.
fn key_on_first(cluster: &Cluster) -> (Key, u16) {
    let mut keys = (0..=255).map(key_in).map(|key| (key, cluster.slot_of(&name(&key))));
    keys.find(|&(_, slot)| slot < 16_384 / 3).unwrap()
}

fn shard(key: &Key) -> u8 {
    key.id.as_bytes()[0]
}

async fn records_and_indexes_spread_evenly_with_no_redirection(cluster: &Cluster) {
    let store = connect(&format!("redis+cluster://{}", cluster.servers[1].address())).await;
    join_all((0..=255).map(async |shard| create(&store, &key_in(shard), b"data").await)).await;
    for server in &cluster.servers {
        let keys: u32 = server.query(&["DBSIZE"]);
        assert!((150..190).contains(&keys), "{keys} of 512 keys");
        assert_eq!(server.info::<String>("errorstat_MOVED"), None);
    }
    assert_eq!(store.diagnose().await.unwrap().len(), 3);
}

async fn a_mapped_address_is_used_and_a_lost_swap_is_not_resent(cluster: &Cluster) {
    let (first, (key, _)) = (&cluster.servers[0], key_on_first(cluster));
    let proxy = Proxy::to(first.address()).await;
    let mut config = patient(&cluster.url());
    config.address_map.insert(first.address(), proxy.address.clone());
    let store = RedisStore::connect(config).await.unwrap();
    increment(&store, &key).await.unwrap();
    let (expect, _) = counter(&store, &key).await.unwrap();
    let scripts = first.calls("evalsha");
    proxy.lose_next_reply();
    let swapped = store.swap(&key, put(expect, &record(&2_u64.to_be_bytes()))).await;
    assert_eq!(failure(swapped), Failure::Indeterminate);
    assert_eq!(counter(&store, &key).await.unwrap().1, 2);
    assert_eq!(first.calls("evalsha") - scripts, 1);
}

async fn a_half_moved_slot_hides_no_record(cluster: &Cluster) {
    let store = connect(&cluster.url()).await;
    let (first, slot) = key_on_first(cluster);
    let keys = [(); 8].map(|()| key_in(shard(&first)));
    let records = join_all(keys.iter().map(|key| create(&store, key, b"data"))).await;
    cluster.begin_move(slot, 0, 1);
    cluster.move_keys(slot, 0, 1, 6);
    join_all(keys.iter().zip(&records).map(|(key, record)| assert_holds(&store, key, record)))
        .await;
    assert_eq!(store.load(&first, None).await.unwrap(), Loaded::Missing);

    // A new record needs its index on the same node, and so waits for the move to end.
    let finish = async {
        let told = async || {
            cluster.servers.iter().find_map(|node| node.info::<String>("errorstat_TRYAGAIN"))
        };
        eventually("the create is told to try again", told).await;
        cluster.move_keys(slot, 0, 1, 1000);
        cluster.finish_move(slot, 0, 1);
    };
    let (record, ()) = tokio::join!(create(&store, &first, b"new"), finish);
    assert_holds(&store, &first, &record).await;
}

async fn increments_apply_once_while_their_slot_moves(cluster: &Arc<Cluster>) {
    let store = connect(&cluster.url()).await;
    let (key, slot) = key_on_first(cluster);
    let cluster = cluster.clone();
    let resharding = std::thread::spawn(move || {
        // The slot has already moved once.
        for turn in 1..10 {
            cluster.move_slot(slot, turn % 3, (turn + 1) % 3);
            cluster.await_agreement(slot, (turn + 1) % 3);
        }
    });
    let mut acknowledged = 0;
    while !resharding.is_finished() {
        for result in join_all((0..4).map(|_| increment(&store, &key))).await {
            result.unwrap();
            acknowledged += 1;
        }
    }
    resharding.join().unwrap();
    assert_eq!(counter(&store, &key).await.unwrap().1, acknowledged);
}

/// It leaves the Cluster broken.
async fn a_node_that_says_its_cluster_is_down_has_the_map_read_again(cluster: &Cluster) {
    let store = connect(&cluster.url()).await;
    let maps_read = || cluster.servers.iter().map(|node| node.calls("cluster|slots")).sum::<u64>();
    for node in &cluster.servers {
        node.run(&["CLUSTER", "DELSLOTS", "16383"]);
    }
    // Unprompted, the store reads 18 maps in the minute that this may take.
    let enough = maps_read() + 24;
    eventually("the store keeps looking for another primary", async || {
        let error = store.load(&key(), None).await.err()?;
        (error.to_string().contains("CLUSTERDOWN") && maps_read() > enough).then_some(())
    })
    .await;
}

// A Cluster takes seconds to form, so these share one.
#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_cluster_serves_through_resharding() {
    let cluster = Arc::new(Cluster::start(3, 0, &[]));
    assert_refused(patient(&cluster.servers[0].url()), "needs a redis+cluster:// URL").await;
    records_and_indexes_spread_evenly_with_no_redirection(&cluster).await;
    a_mapped_address_is_used_and_a_lost_swap_is_not_resent(&cluster).await;
    a_half_moved_slot_hides_no_record(&cluster).await;
    increments_apply_once_while_their_slot_moves(&cluster).await;
    a_node_that_says_its_cluster_is_down_has_the_map_read_again(&cluster).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_logout_outlives_a_planned_failover_and_a_frozen_primary() {
    let cluster = Cluster::start(3, 1, &[]);
    let store = connect(&cluster.url()).await;
    let (kept, _) = key_on_first(&cluster);
    let (record, ended) = (create(&store, &kept, b"kept").await, key_in(shard(&kept)));
    let doomed = create(&store, &ended, b"ended").await;

    cluster.fail_over(3);
    assert_holds(&store, &kept, &record).await;
    cluster.servers[3].await_replicas(1);
    assert_eq!(store.swap(&ended, end(&doomed)).await.unwrap(), Swapped::Applied);
    assert!(cluster.servers[3].calls("del") > 0);
    cluster.servers[3].await_replicas(1);

    // Only this store has a timeout that the test waits for, and that a busy machine could reach.
    let mut config = patient(&cluster.url());
    config.response_timeout = Duration::from_secs(2);
    let hasty = RedisStore::connect(config).await.unwrap();
    cluster.grow_impatient();
    cluster.servers[3].freeze();
    await_writes_on(&hasty, shard(&kept), &cluster.servers[0]).await;
    let load =
        async |key| eventually("it answers", async || hasty.load(key, None).await.ok()).await;
    assert_eq!(load(&kept).await, Loaded::Found(record));
    assert_eq!(load(&ended).await, Loaded::Missing);
}
