use klamm_protocol::config_resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use klamm_protocol::messages::ListConfigResourcesRequest;

use super::ConfigResource;
use crate::Error;
use crate::admin::Admin;
use crate::admin::operation::{Fault, Route, accepted};
use crate::admin::question::{Question, Reply};

/// A kind of [`ConfigResource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConfigResourceType {
    /// Topics.
    Topic,
    /// Running brokers.
    Broker,
    /// The loggers of running brokers.
    BrokerLogger,
    /// Subscriptions to clients' metrics.
    ClientMetrics,
    /// Groups that have been given a config.
    Group,
}

impl Admin {
    /// The resources of these types in order, or of every type if none is named. That needs
    /// Kafka 4.1, but for [`ConfigResourceType::ClientMetrics`] alone.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_config_resources(
        &self,
        types: impl IntoIterator<Item = ConfigResourceType>,
    ) -> Result<Vec<ConfigResource>, Error> {
        let types = types.into_iter().map(|kind| match kind {
            ConfigResourceType::Topic => TOPIC,
            ConfigResourceType::Broker => BROKER,
            ConfigResourceType::BrokerLogger => BROKER_LOGGER,
            ConfigResourceType::ClientMetrics => CLIENT_METRICS,
            ConfigResourceType::Group => GROUP,
        });
        self.ask(List(types.collect())).await
    }
}

struct List(Vec<i8>);

impl Question for List {
    type Request = ListConfigResourcesRequest;
    type Answer = Vec<ConfigResource>;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        "listing what has configs".to_owned()
    }

    /// Version 0 lists subscriptions, whatever it is asked for.
    fn min_version(&self) -> i16 {
        if self.0 == [CLIENT_METRICS] { 0 } else { 1 }
    }

    fn request(&self, _: i32) -> ListConfigResourcesRequest {
        ListConfigResourcesRequest { resource_types: self.0.clone() }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Vec<ConfigResource>, Fault> {
        accepted(reply.error_code, None)?;
        let listed = reply.config_resources.into_iter();
        let known =
            listed.filter_map(|r| ConfigResource::from_wire(r.resource_type, r.resource_name));
        let mut resources = Vec::from_iter(known);
        resources.sort();
        resources.dedup();
        Ok(resources)
    }
}
