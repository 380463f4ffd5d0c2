use std::collections::HashMap;

use crate::{Server, hosts, wait_until};

/// A primary and its replicas, with nobody to fail them over.
pub struct Replicated {
    /// The servers. The first begins as the primary.
    pub servers: Vec<Server>,
}

impl Replicated {
    /// Starts them, each with these further lines of `redis.conf`, and waits until they are in sync.
    pub fn start(replicas: usize, config: &[&str]) -> Self {
        let mut servers = vec![Server::with(config)];
        let follow = format!("replicaof 127.0.0.1 {}", servers[0].port());
        servers.extend((0..replicas).map(|_| Server::with(&[config, &[&follow]].concat())));
        servers[0].await_replicas(replicas);
        Self { servers }
    }

    /// The URL that lists them all.
    pub fn url(&self) -> String {
        format!("redis://{}{}", self.servers[0].credentials(), hosts(&self.servers))
    }

    /// Makes this server the primary, and the others that run its replicas.
    pub fn promote(&self, index: usize) {
        let port = self.servers[index].port().to_string();
        let running = self.servers.iter().enumerate().filter(|(_, server)| server.pid().is_some());
        for (_, server) in running.filter(|&(other, _)| other != index) {
            server.run(&["REPLICAOF", "127.0.0.1", &port]);
        }
        self.servers[index].run(&["REPLICAOF", "NO", "ONE"]);
    }
}

/// A primary and its replicas, watched by three Sentinels.
///
/// A busy machine causes no failover, until they [grow impatient](Self::grow_impatient).
pub struct Sentinel {
    /// The Sentinels.
    pub sentinels: Vec<Server>,
    /// The data servers. The first begins as the primary.
    pub servers: Vec<Server>,
}

impl Sentinel {
    /// The name under which the Sentinels know the primary.
    pub const SERVICE: &str = "sessions";

    /// Starts them, with these further lines of `redis.conf` for the data servers, and waits until
    /// a failover could succeed.
    pub fn start(replicas: usize, config: &[&str]) -> Self {
        let Replicated { servers } = Replicated::start(replicas, config);
        let service = Self::SERVICE;
        let mut lines = vec![
            format!("sentinel monitor {service} 127.0.0.1 {} 2", servers[0].port()),
            format!("sentinel down-after-milliseconds {service} 60000"),
            format!("sentinel failover-timeout {service} 3000"),
        ];
        let password = config.iter().find_map(|line| line.strip_prefix("requirepass "));
        lines.extend(password.map(|password| format!("sentinel auth-pass {service} {password}")));
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        let sentinels: Vec<_> = (0..3).map(|_| Server::launch(&lines, true)).collect();
        for sentinel in &sentinels {
            // They meet through messages that by default are two seconds apart.
            sentinel.run(&["SENTINEL", "DEBUG", "publish-period", "200"]);
            // One that was kept from running for two seconds would do nothing for thirty.
            sentinel.run(&["SENTINEL", "DEBUG", "tilt-trigger", "60000"]);
            // They would take a second between pings for silence.
            sentinel.run(&["SENTINEL", "DEBUG", "ping-period", "200"]);
        }
        for sentinel in &sentinels {
            wait_until("the Sentinels know each other and the replicas", || {
                let linked = |list, field, value: &str| {
                    let all: Vec<HashMap<String, String>> =
                        sentinel.query(&["SENTINEL", list, service]);
                    all.iter().filter(|peer| peer[field] == value).count()
                };
                linked("SENTINELS", "flags", "sentinel") == 2
                    && linked("REPLICAS", "master-link-status", "ok") == replicas
            });
        }
        Self { sentinels, servers }
    }

    /// Makes the Sentinels give up on a server after a second from now on.
    pub fn grow_impatient(&self) {
        for sentinel in &self.sentinels {
            sentinel.run(&["SENTINEL", "SET", Self::SERVICE, "down-after-milliseconds", "1000"]);
        }
    }

    /// The URL that lists the Sentinels.
    pub fn url(&self) -> String {
        let credentials = self.servers[0].credentials();
        format!("redis+sentinel://{credentials}{}/{}", hosts(&self.sentinels), Self::SERVICE)
    }

    /// The index of the server that a Sentinel takes for the primary.
    fn primary_of(&self, sentinel: &Server) -> usize {
        let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Self::SERVICE];
        let (_, port): (String, u16) = sentinel.query(&question);
        self.servers.iter().position(|server| server.port() == port).expect("an unknown primary")
    }

    /// Forces a failover, and returns the index of the new primary.
    pub fn fail_over(&self) -> usize {
        let leader = &self.sentinels[0];
        let old = self.primary_of(leader);
        // An attempt that times out is given up, and one that is under way refuses the next.
        wait_until("the Sentinel has failed over", || {
            let _ = leader.try_query::<()>(&["SENTINEL", "FAILOVER", Self::SERVICE]);
            self.primary_of(leader) != old
        });
        self.primary_of(leader)
    }

    /// Waits until any Sentinel names a primary other than `old`. All must be running.
    pub fn await_successor(&self, old: usize) {
        wait_until("there is a new primary", || {
            self.sentinels.iter().any(|sentinel| self.primary_of(sentinel) != old)
        });
    }
}
