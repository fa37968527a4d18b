use std::fmt::{self, Display};

use klamm_protocol::messages::IncrementalAlterConfigsRequest;
use klamm_protocol::messages::incremental_alter_configs::{AlterConfigsResource, AlterableConfig};

use super::ConfigResource;
use crate::admin::operation::{Answers, Operation, Response, Route, accepted, fits};
use crate::admin::{Admin, Results};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// Changes to one resource's configs, which are made together or not at all. Each config may be
/// named once. The others stay as they are.
#[derive(Clone, PartialEq)]
#[must_use]
pub struct ConfigChanges {
    resource: ConfigResource,
    changes: Vec<AlterableConfig>,
    validate_only: bool,
}

impl ConfigChanges {
    /// No changes yet.
    pub fn new(resource: ConfigResource) -> ConfigChanges {
        ConfigChanges { resource, changes: Vec::new(), validate_only: false }
    }

    /// Gives a config a value.
    pub fn set(self, name: impl AsRef<str>, value: impl Display) -> ConfigChanges {
        self.with(name.as_ref(), SET, Some(value.to_string()))
    }

    /// Takes a config's value away, so that its next synonym counts.
    pub fn delete(self, name: impl AsRef<str>) -> ConfigChanges {
        self.with(name.as_ref(), DELETE, None)
    }

    /// Adds to a list, such as `cleanup.policy`.
    pub fn append(self, name: impl AsRef<str>, value: impl Display) -> ConfigChanges {
        self.with(name.as_ref(), APPEND, Some(value.to_string()))
    }

    /// Removes from a list.
    pub fn subtract(self, name: impl AsRef<str>, value: impl Display) -> ConfigChanges {
        self.with(name.as_ref(), SUBTRACT, Some(value.to_string()))
    }

    /// Whether only to ask if the changes could be made.
    pub fn validate_only(self, validate_only: bool) -> ConfigChanges {
        ConfigChanges { validate_only, ..self }
    }

    fn with(mut self, name: &str, config_operation: i8, value: Option<String>) -> ConfigChanges {
        self.changes.push(AlterableConfig { name: name.to_owned(), config_operation, value });
        self
    }
}

/// Leaves out the values, which may be passwords.
impl fmt::Debug for ConfigChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigChanges")
            .field("resource", &self.resource)
            .field("names", &Vec::from_iter(self.changes.iter().map(|change| &change.name)))
            .field("validate_only", &self.validate_only)
            .finish()
    }
}

impl Admin {
    /// Changes resources' configs.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the resources may still change.
    pub async fn alter_configs(
        &self,
        changes: impl IntoIterator<Item = ConfigChanges>,
    ) -> Results<ConfigResource, ()> {
        self.perform(Alter, Vec::from_iter(changes)).await
    }
}

struct Alter;

impl Operation for Alter {
    type Item = ConfigChanges;
    type Key = ConfigResource;
    type Output = ();
    type Request = IncrementalAlterConfigsRequest;

    fn key(item: &ConfigChanges) -> ConfigResource {
        item.resource.clone()
    }

    fn what(&self, resource: &ConfigResource) -> String {
        format!("changing the configs of {resource}")
    }

    fn check(&self, item: &ConfigChanges) -> Result<(), &'static str> {
        for change in &item.changes {
            fits(&change.name).and(fits(change.value.as_deref().unwrap_or_default()))?;
        }
        item.resource.check()
    }

    fn route(&self, item: &ConfigChanges) -> Route<'_> {
        item.resource.route()
    }

    fn switch(item: &ConfigChanges) -> bool {
        item.validate_only
    }

    fn request(&self, items: &[&ConfigChanges], _: i32) -> IncrementalAlterConfigsRequest {
        let resources = items.iter().map(|item| {
            let (resource_type, resource_name) = item.resource.to_wire();
            AlterConfigsResource { resource_type, resource_name, configs: item.changes.clone() }
        });
        let validate_only = items[0].validate_only;
        IncrementalAlterConfigsRequest { resources: resources.collect(), validate_only }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&ConfigChanges], response: Response<Self>) -> Answers<Self> {
        let answers = response.responses.into_iter().filter_map(|result| {
            let resource = ConfigResource::from_wire(result.resource_type, result.resource_name)?;
            Some((resource, accepted(result.error_code, result.error_message)))
        });
        Ok(answers.collect())
    }
}
