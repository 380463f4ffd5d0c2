//! HTTP on port 80, at the address that QEMU's user network forwards to.

use embassy_executor::Spawner;
use embassy_net::{Ipv4Address, Ipv4Cidr, Runner, Stack, StackResources, StaticConfigV4};
use picoserve::routing::PathRouter;
use picoserve::{Router, Server};
use rand_core::TryRng;
use static_cell::{ConstStaticCell, StaticCell};

use crate::board::{Entropy, Ethernet, halt};

/// There is no backlog, so one socket must listen while another closes.
pub const SOCKETS: usize = 2;

/// The memory of one socket.
pub struct Buffers {
    receive: [u8; 1024],
    transmit: [u8; 1024],
    /// A request's head must fit, and a browser's is long.
    http: [u8; 1536],
}

/// Starts the network.
pub fn connect(spawner: Spawner) -> Stack<'static> {
    static ETHERNET: ConstStaticCell<Ethernet> = ConstStaticCell::new(Ethernet::NEW);
    static RESOURCES: StaticCell<StackResources<SOCKETS>> = StaticCell::new();
    let ethernet = ETHERNET.take();
    ethernet.start();
    let config = embassy_net::Config::ipv4_static(StaticConfigV4 {
        address: Ipv4Cidr::new(Ipv4Address::new(10, 0, 2, 15), 24),
        gateway: None,
        dns_servers: Default::default(),
    });
    let seed = Entropy.try_next_u64().unwrap_or_else(|_| halt(&"the host gives no entropy"));
    let resources = RESOURCES.init_with(StackResources::new);
    let (stack, runner) = embassy_net::new(ethernet, config, resources, seed);
    spawner.spawn(network(runner).expect("the network is started once"));
    semihosting::println!("listening");
    stack
}

#[embassy_executor::task]
async fn network(mut runner: Runner<'static, &'static mut Ethernet>) {
    runner.run().await
}

/// The memory of each socket.
pub fn buffers() -> &'static mut [Buffers; SOCKETS] {
    const EMPTY: Buffers = Buffers { receive: [0; _], transmit: [0; _], http: [0; _] };
    static BUFFERS: ConstStaticCell<[Buffers; SOCKETS]> = ConstStaticCell::new([EMPTY; _]);
    BUFFERS.take()
}

/// Answers requests on one socket, for ever.
pub fn serve(
    stack: Stack<'static>,
    app: &Router<impl PathRouter>,
    Buffers { receive, transmit, http }: &'static mut Buffers,
) -> impl Future {
    static CONFIG: picoserve::Config = picoserve::Config::const_default().keep_connection_alive();
    Server::new(app, &CONFIG, http).listen_and_serve("", stack, 80, receive, transmit)
}
