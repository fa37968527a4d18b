//! Requests about settings.

use klamm_cluster::acl::Operation::{self, AlterConfigs, DescribeConfigs};
use klamm_cluster::acl::Resource;
use klamm_protocol::config_resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use klamm_protocol::messages::describe_configs::{DescribeConfigsResource, DescribeConfigsResult};
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, Refusal};

use super::verdict::Place;
use super::{Access, Gate, Screen, Verdict};

fn check(access: &Access<'_>, wanted: Operation, kind: i8, name: &str) -> Result<(), Refusal> {
    match kind {
        TOPIC => access.explain(wanted, Resource::Topic(name)),
        GROUP => access.explain(wanted, Resource::Group(name)),
        BROKER | BROKER_LOGGER | CLIENT_METRICS => access.explain(wanted, Resource::Cluster),
        _ => Err(ErrorCode::INVALID_REQUEST.because("Nothing of this type has settings.")),
    }
}

impl Screen for DescribeConfigsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DescribeConfigsResponse> {
        let refuse = |it: &DescribeConfigsResource| {
            let refusal =
                check(access, DescribeConfigs, it.resource_type, &it.resource_name).err()?;
            Some(DescribeConfigsResult {
                error_code: refusal.code,
                error_message: Some(refusal.message),
                resource_type: it.resource_type,
                resource_name: it.resource_name.clone(),
                configs: Vec::new(),
            })
        };
        Verdict::each(&mut self.resources, refuse, (Place::Last, |it| &mut it.results))
    }
}

/// Two modules have messages of the same shape.
macro_rules! screen_changes {
    ($($module:ident::$request:ident),*) => {$(
        impl Screen for $request {
            fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<Self::Response> {
                let refuse = |it: &$module::AlterConfigsResource| {
                    let allowed = check(access, AlterConfigs, it.resource_type, &it.resource_name);
                    let refusal = allowed.err()?;
                    Some($module::AlterConfigsResourceResponse {
                        error_code: refusal.code,
                        error_message: Some(refusal.message),
                        resource_type: it.resource_type,
                        resource_name: it.resource_name.clone(),
                    })
                };
                Verdict::each(&mut self.resources, refuse, (Place::AsAsked, |it| &mut it.responses))
            }
        }
    )*};
}

screen_changes!(
    alter_configs::AlterConfigsRequest,
    incremental_alter_configs::IncrementalAlterConfigsRequest
);

impl Gate for ListConfigResourcesRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<ListConfigResourcesResponse> {
        let error_code = access.require(DescribeConfigs, Resource::Cluster).err()?;
        Some(ListConfigResourcesResponse { error_code, ..Default::default() })
    }
}
