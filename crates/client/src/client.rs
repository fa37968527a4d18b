use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::ApiKey;

use crate::cluster::fetch_metadata;
use crate::config::{ClientConfig, Properties};
use crate::remedy::retry;
use crate::security::{TokenFn, connector};
use crate::shared::{Core, Surroundings};
use crate::{BearerToken, BoxError, ClientMetrics, Error};

/// A Kafka cluster, as this process sees it: the source of producers, consumers and admin clients.
///
/// A client has one I/O thread, so its futures work on any executor, and a busy application cannot
/// starve its heartbeats. Clones share that thread. It ends when the last clone, and everything
/// made from one, has been dropped.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) core: Arc<Core>,
}

impl Client {
    /// Connects with default settings. `bootstrap_servers` is one `host:port`, or several with
    /// commas between them. See [`ClientBuilder::connect`].
    ///
    /// # Cancel safety
    ///
    /// Cancelling leaves nothing behind.
    pub async fn connect(bootstrap_servers: impl AsRef<str>) -> Result<Client, Error> {
        Client::builder().bootstrap_servers(bootstrap_servers).connect().await
    }

    /// Starts from Java's defaults.
    pub fn builder() -> ClientBuilder {
        Client::with_properties(Properties::new())
    }

    /// Starts from named settings, such as those of a `.properties` file. They also apply to each
    /// producer and consumer that the client makes.
    pub fn with_properties(properties: impl Into<Properties>) -> ClientBuilder {
        ClientBuilder { properties: properties.into(), tokens: None }
    }

    /// The settings that it was made with, from which its producers and consumers start.
    pub fn properties(&self) -> &Properties {
        &self.core.properties
    }

    /// Its connections and requests so far.
    pub fn metrics(&self) -> ClientMetrics {
        self.core.network.metrics()
    }
}

/// The settings of a new [`Client`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    properties: Properties,
    tokens: Option<TokenFn>,
}

impl ClientBuilder {
    /// `bootstrap.servers`: one `host:port`, or several with commas between them.
    pub fn bootstrap_servers(mut self, servers: impl AsRef<str>) -> Self {
        self.properties.put("bootstrap.servers", servers.as_ref());
        self
    }

    /// `client.id`: the name that brokers show in their logs and count quotas by.
    pub fn client_id(mut self, id: impl AsRef<str>) -> Self {
        self.properties.put("client.id", id.as_ref());
        self
    }

    /// `request.timeout.ms`: how long one request may wait for its response.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.properties.put_duration("request.timeout.ms", timeout);
        self
    }

    /// `default.api.timeout.ms`: how long a look-up, a commit or an admin call keeps trying.
    pub fn default_api_timeout(mut self, timeout: Duration) -> Self {
        self.properties.put_duration("default.api.timeout.ms", timeout);
        self
    }

    /// `metadata.max.age.ms`: how soon new partitions and topics are noticed.
    pub fn metadata_max_age(mut self, age: Duration) -> Self {
        self.properties.put_duration("metadata.max.age.ms", age);
        self
    }

    /// Logs in by OAUTHBEARER with the tokens that `source` gives. `security.protocol` must be
    /// `SASL_SSL` or `SASL_PLAINTEXT`, and any Java class in the `sasl.` settings is passed over.
    ///
    /// `source` is called when a login needs a token and none is fresh, one call at a time. It runs
    /// on a thread of its own with a Tokio runtime, and is cancelled if it outlasts
    /// `socket.connection.setup.timeout.ms`. A failure counts as a passing one, like a broker that
    /// is down.
    ///
    /// ```no_run
    /// use std::time::Duration;
    ///
    /// # use klamm_client::{BearerToken, Client};
    /// let client = Client::builder()
    ///     .bootstrap_servers("kafka.example.com:9093")
    ///     .set("security.protocol", "SASL_SSL")
    ///     .token_source(|| async {
    ///         let token = std::fs::read_to_string("/run/secrets/token")?;
    ///         Ok(BearerToken::new(token.trim()).expires_in(Duration::from_secs(60)))
    ///     })
    ///     .build()?;
    /// # Ok::<(), klamm_client::Error>(())
    /// ```
    pub fn token_source<F>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<BearerToken, BoxError>> + Send + 'static,
    {
        self.properties.put("sasl.mechanism", "OAUTHBEARER");
        self.tokens = Some(TokenFn(Arc::new(move || Box::pin(source()))));
        self
    }

    /// Any setting, by its name.
    pub fn set(mut self, key: impl AsRef<str>, value: impl Display) -> Self {
        self.properties.set(key, value);
        self
    }

    /// Makes the client without touching the network. It connects when it first has to, and keeps
    /// trying while the cluster is down. It reads the files that TLS settings name.
    pub fn build(self) -> Result<Client, Error> {
        let config = ClientConfig::resolve(&self.properties)?;
        let around = Surroundings::real(connector(&config.security, self.tokens)?)?;
        Ok(Client { core: Arc::new(Core::new(self.properties, config, around)) })
    }

    /// Makes the client, and checks that a bootstrap server answers. Each is tried once; if none
    /// answers, the error says how far each connection got.
    ///
    /// # Cancel safety
    ///
    /// Cancelling leaves nothing behind.
    pub async fn connect(self) -> Result<Client, Error> {
        let client = self.build()?;
        let (links, metadata) =
            (client.core.links(&client.core.config), client.core.metadata.clone());
        let look = async move {
            links.connect_any(Vec::new()).await?;
            let (what, patience) =
                ("asking for the cluster's brokers", links.config().default_api_timeout);
            let ask = || fetch_metadata(&links, &metadata, Some(&[]));
            metadata.seed(retry(&links, ApiKey::Metadata, what, patience, ask).await?);
            Ok::<_, Error>(())
        };
        client.core.run(look).await?;
        Ok(client)
    }
}
