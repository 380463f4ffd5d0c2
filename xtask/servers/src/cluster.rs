use std::ops::Range;
use std::time::{Duration, Instant};

use redis::Value;

use crate::port::Port;
use crate::{Server, hosts, wait_until};

const SLOTS: usize = 16_384;

/// A Redis Cluster. A busy machine causes no failover, until it [grows impatient](Self::grow_impatient).
pub struct Cluster {
    /// The nodes: first the primaries, which share the slots evenly, then their replicas in turn.
    pub servers: Vec<Server>,
    primaries: usize,
    _buses: Vec<Port>,
}

impl Cluster {
    /// Starts `primaries`, with `replicas` for each and these further lines of `redis.conf`, and
    /// waits until all agree and are in sync.
    pub fn start(primaries: usize, replicas: usize, config: &[&str]) -> Self {
        let buses: Vec<_> = (0..primaries * (1 + replicas)).map(|_| Port::reserve()).collect();
        let start = |bus: &Port| {
            let bus = format!("cluster-port {}", bus.number);
            let own = [
                "cluster-enabled yes",
                // Nodes gossip at least twice in this time, so a short one forms the Cluster sooner.
                "cluster-node-timeout 2000",
                "cluster-replica-no-failover yes",
                "cluster-allow-replica-migration no",
                // Others learn of a replica only once its offset has moved.
                "repl-ping-replica-period 1",
                &bus,
            ];
            Server::with(&[&own, config].concat())
        };
        let servers: Vec<_> = buses.iter().map(start).collect();
        for (index, server) in servers.iter().enumerate() {
            server.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            if index < primaries {
                let Range { start, end } = share(index, primaries);
                server.run(&[
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    &start.to_string(),
                    &(end - 1).to_string(),
                ]);
            }
            for (other, bus) in servers.iter().zip(&buses).take(index) {
                let (port, bus) = (other.port().to_string(), bus.number.to_string());
                server.run(&["CLUSTER", "MEET", "127.0.0.1", &port, &bus]);
            }
        }
        for (index, replica) in servers.iter().enumerate().skip(primaries) {
            let primary = id(&servers[index % primaries]);
            wait_until("a replica knows its primary", || {
                replica.try_query::<()>(&["CLUSTER", "REPLICATE", &primary]).is_ok()
            });
        }
        let cluster = Self { servers, primaries, _buses: buses };
        Self::await_health(&cluster.servers);
        for server in &cluster.servers {
            wait_until("every node knows the replicas", || {
                let nodes: String = server.query(&["CLUSTER", "NODES"]);
                nodes.matches("slave").count() == primaries * replicas
            });
        }
        cluster.servers[..primaries].iter().for_each(|primary| primary.await_replicas(replicas));
        cluster.set_node_timeout("60000");
        for server in &cluster.servers {
            server.run(&["CONFIG", "SET", "cluster-replica-no-failover", "no"]);
        }
        Self::await_health(&cluster.servers);
        cluster
    }

    /// Makes the nodes give up on each other after two seconds from now on.
    pub fn grow_impatient(&self) {
        self.set_node_timeout("2000");
    }

    fn set_node_timeout(&self, millis: &str) {
        for server in &self.servers {
            server.run(&["CONFIG", "SET", "cluster-node-timeout", millis]);
        }
    }

    /// The URL that lists every node.
    pub fn url(&self) -> String {
        format!("redis+cluster://{}{}", self.servers[0].credentials(), hosts(&self.servers))
    }

    /// Waits until each of these nodes says that all slots are served.
    pub fn await_health(nodes: &[Server]) {
        for server in nodes {
            wait_until("the Cluster is healthy", || {
                server.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
            });
        }
    }

    /// Makes this replica take over from its primary, which must be running.
    pub fn fail_over(&self, replica: usize) {
        let (replica, mut asked) = (&self.servers[replica], None::<Instant>);
        wait_until("the replica is a primary", || {
            // An attempt lapses after five seconds.
            if asked.is_none_or(|at| at.elapsed() > Duration::from_secs(6)) {
                asked = replica.try_query(&["CLUSTER", "FAILOVER"]).ok().map(|()| Instant::now());
            }
            replica.is_primary()
        });
    }

    /// The slot of a key.
    pub fn slot_of(&self, key: &str) -> u16 {
        self.running().next().expect("no node runs").query(&["CLUSTER", "KEYSLOT", key])
    }

    /// The index of the primary that had a slot at the start.
    pub fn first_owner(&self, slot: u16) -> usize {
        let has = |index: &usize| share(*index, self.primaries).contains(&slot.into());
        (0..self.primaries).find(has).expect("no such slot")
    }

    /// Moves a slot between primaries as resharding does, a few keys at a time.
    pub fn move_slot(&self, slot: u16, from: usize, to: usize) {
        self.begin_move(slot, from, to);
        while self.move_keys(slot, from, to, 10) > 0 {}
        self.finish_move(slot, from, to);
    }

    /// Marks a slot as migrating.
    pub fn begin_move(&self, slot: u16, from: usize, to: usize) {
        let (slot, from, to) = (slot.to_string(), &self.servers[from], &self.servers[to]);
        to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from)]);
        from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to)]);
    }

    /// Moves at most this many keys of a migrating slot, and says how many there were.
    pub fn move_keys(&self, slot: u16, from: usize, to: usize, most: usize) -> usize {
        let (from, port) = (&self.servers[from], self.servers[to].port().to_string());
        let keys: Vec<String> =
            from.query(&["CLUSTER", "GETKEYSINSLOT", &slot.to_string(), &most.to_string()]);
        if !keys.is_empty() {
            let mut migrate = vec!["MIGRATE", "127.0.0.1", &port, "", "0", "10000", "KEYS"];
            migrate.extend(keys.iter().map(String::as_str));
            from.run(&migrate);
        }
        keys.len()
    }

    /// Hands over a migrating slot that has no keys left.
    pub fn finish_move(&self, slot: u16, from: usize, to: usize) {
        let owner = id(&self.servers[to]);
        for index in [to, from] {
            self.servers[index].run(&["CLUSTER", "SETSLOT", &slot.to_string(), "NODE", &owner]);
        }
    }

    /// Waits until every running node names this one as the slot's owner.
    pub fn await_agreement(&self, slot: u16, owner: usize) {
        let port = self.servers[owner].port();
        for server in self.running() {
            wait_until("the nodes agree on a slot's owner", || {
                server.query::<Vec<Vec<Value>>>(&["CLUSTER", "SLOTS"]).iter().any(|range| {
                    matches!(&range[..], [Value::Int(first), Value::Int(last), Value::Array(node), ..]
                        if (*first..=*last).contains(&slot.into()) && node[1] == Value::Int(port.into()))
                })
            });
        }
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| server.pid().is_some())
    }
}

fn share(index: usize, primaries: usize) -> Range<usize> {
    SLOTS * index / primaries..SLOTS * (index + 1) / primaries
}

fn id(server: &Server) -> String {
    server.query(&["CLUSTER", "MYID"])
}
