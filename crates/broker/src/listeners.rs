//! Opening a node's listeners, and what to advertise for them.

use std::fmt;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;

use klamm_cluster::metadata::Endpoint;
use klamm_cluster::settings::{self, BrokerSettings};
use klamm_net::{ListenOptions, Listener, Network};
use tokio::runtime::Handle;

use crate::StartError;

/// Where a node takes connections.
#[derive(Clone, Debug)]
pub struct Listening {
    pub name: String,
    pub address: SocketAddr,
    /// Where it tells clients to connect.
    pub advertised: Endpoint,
}

impl fmt::Display for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.name, self.address)
    }
}

/// Opens a listener, whose connections belong to `runtime`.
pub(crate) async fn listen(
    network: &dyn Network,
    runtime: &Handle,
    wanted: &settings::Listener,
    settings: &BrokerSettings,
) -> Result<(Listening, Box<dyn Listener>), StartError> {
    let host = wanted.host.as_deref().unwrap_or_default();
    let listener = open(network, runtime, host, wanted.port, settings).await?;
    let address = listener.address();
    let advertised = Endpoint {
        host: wanted.advertised_host.clone().unwrap_or_else(host_name),
        port: if wanted.advertised_port == 0 { address.port() } else { wanted.advertised_port },
    };
    Ok((Listening { name: wanted.name.clone(), address, advertised }, listener))
}

/// What a node with these settings asks of each of its listeners' sockets.
pub fn listen_options(settings: &BrokerSettings) -> ListenOptions {
    ListenOptions {
        backlog: settings.socket_listen_backlog_size,
        send_buffer_bytes: settings.socket_send_buffer_bytes,
        receive_buffer_bytes: settings.socket_receive_buffer_bytes,
        large_buffers: settings.socket_max_large_buffers,
    }
}

pub(crate) async fn open(
    network: &dyn Network,
    runtime: &Handle,
    host: &str,
    port: u16,
    settings: &BrokerSettings,
) -> Result<Box<dyn Listener>, StartError> {
    let mut opening = network.listen(host, port, listen_options(settings));
    let opened = poll_fn(|cx| {
        let _runtime = runtime.enter();
        opening.as_mut().poll(cx)
    });
    opened.await.map_err(|cause| {
        let address =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        match cause.kind() {
            ErrorKind::AddrInUse => StartError::PortTaken { address },
            _ => StartError::Listen { address, cause },
        }
    })
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
