//! Opening a node's listeners, and what to advertise for them.

use std::fmt;
use std::io::ErrorKind;
use std::net::SocketAddr;

use klamm_cluster::metadata::Endpoint;
use klamm_cluster::settings::BrokerSettings;
use klamm_net::{ListenOptions, Listener, Network};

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

pub(crate) async fn listen(
    network: &dyn Network,
    settings: &BrokerSettings,
) -> Result<Vec<(Listening, Box<dyn Listener>)>, StartError> {
    let options = ListenOptions {
        backlog: settings.socket_listen_backlog_size,
        send_buffer_bytes: settings.socket_send_buffer_bytes,
        receive_buffer_bytes: settings.socket_receive_buffer_bytes,
    };
    let mut open = Vec::new();
    for wanted in &settings.client_listeners {
        let (host, port) = (wanted.host.as_deref().unwrap_or_default(), wanted.port);
        let listener = network.listen(host, port, options).await.map_err(|cause| {
            let address = if host.contains(':') {
                format!("[{host}]:{port}")
            } else {
                format!("{host}:{port}")
            };
            match cause.kind() {
                ErrorKind::AddrInUse => StartError::PortTaken { address },
                _ => StartError::Listen { address, cause },
            }
        })?;
        let address = listener.address();
        let advertised = Endpoint {
            host: wanted.advertised_host.clone().unwrap_or_else(host_name),
            port: if wanted.advertised_port == 0 { address.port() } else { wanted.advertised_port },
        };
        open.push((Listening { name: wanted.name.clone(), address, advertised }, listener));
    }
    Ok(open)
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
