//! Choosing ACLs to describe or delete.

use std::sync::Arc;

use klamm_protocol::Refusal;
use klamm_protocol::messages::delete_acls::DeleteAclsFilter;
use klamm_protocol::messages::describe_acls::{AclDescription, DescribeAclsResource};
use klamm_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::store::{Entries, of_principal};
use super::{Acl, Acls, Entry, Operation, Pattern, PatternType, Permission, ResourceType};

/// In place of any of an ACL's numbers.
const ANY: i8 = 1;
/// In place of a pattern type: the patterns that cover the named resource.
const MATCH: i8 = 2;

/// `None` stands for any value. Texts are compared as they are: `*` chooses only `*`.
#[derive(Clone, Debug)]
pub struct Filter {
    resource_type: Option<ResourceType>,
    pattern_type: Option<PatternType>,
    name: Option<String>,
    /// Whether `name` is a resource's, rather than a pattern's.
    is_resource: bool,
    principal: Option<String>,
    host: Option<String>,
    operation: Option<Operation>,
    permission: Option<Permission>,
}

impl TryFrom<DeleteAclsFilter> for Filter {
    type Error = Refusal;

    fn try_from(asked: DeleteAclsFilter) -> Result<Filter, Refusal> {
        let given = |code: i8| (code != ANY).then_some(code);
        let pattern_type = given(asked.pattern_type_filter).filter(|&code| code != MATCH);
        Ok(Filter {
            resource_type: given(asked.resource_type_filter)
                .map(ResourceType::from_wire)
                .transpose()?,
            pattern_type: pattern_type.map(PatternType::from_wire).transpose()?,
            name: asked.resource_name_filter,
            is_resource: asked.pattern_type_filter == MATCH,
            principal: asked.principal_filter,
            host: asked.host_filter,
            operation: given(asked.operation).map(Operation::from_wire).transpose()?,
            permission: given(asked.permission_type).map(Permission::from_wire).transpose()?,
        })
    }
}

impl Filter {
    /// The ACLs that it chooses, in order of pattern, and how many it had to look at.
    pub(crate) fn choose(&self, acls: &Acls) -> (Vec<Acl>, usize) {
        let (mut chosen, mut looked_at) = (Vec::new(), 0);
        for (resource_type, pattern_type) in acls.kinds() {
            if !is_or_any(self.resource_type, resource_type)
                || !is_or_any(self.pattern_type, pattern_type)
            {
                continue;
            }
            let visit = |(name, entries): (&Arc<str>, &Entries)| {
                let entries =
                    self.principal.as_ref().map_or(&entries[..], |it| of_principal(entries, it));
                looked_at += entries.len().max(1);
                chosen.extend(entries.iter().filter(|it| self.chooses(it)).map(|entry| Acl {
                    pattern: Pattern { resource_type, pattern_type, name: name.clone() },
                    entry: entry.clone(),
                }));
            };
            let names = acls.names(resource_type, pattern_type);
            match self.name.as_deref() {
                None => names.iter().for_each(visit),
                Some(name) if self.is_resource => {
                    acls.covering(resource_type, pattern_type, name).for_each(visit);
                }
                Some(name) => names.get_key_value(name).into_iter().for_each(visit),
            }
        }
        (chosen, looked_at)
    }

    fn chooses(&self, entry: &Entry) -> bool {
        is_or_any(self.host.as_deref(), &entry.host)
            && is_or_any(self.operation, entry.operation)
            && is_or_any(self.permission, entry.permission)
    }
}

fn is_or_any<T: PartialEq>(wanted: Option<T>, found: T) -> bool {
    wanted.is_none_or(|wanted| wanted == found)
}

/// Answers DescribeAcls.
pub fn describe(acls: &Acls, request: DescribeAclsRequest) -> DescribeAclsResponse {
    let filter = Filter::try_from(DeleteAclsFilter {
        resource_type_filter: request.resource_type_filter,
        resource_name_filter: request.resource_name_filter,
        pattern_type_filter: request.pattern_type_filter,
        principal_filter: request.principal_filter,
        host_filter: request.host_filter,
        operation: request.operation,
        permission_type: request.permission_type,
    });
    let chosen = match filter {
        Ok(filter) => filter.choose(acls).0,
        Err(Refusal { code: error_code, message }) => {
            let error_message = Some(message);
            return DescribeAclsResponse { error_code, error_message, ..Default::default() };
        }
    };
    let description = |Acl { entry, .. }: &Acl| AclDescription {
        principal: entry.principal.to_string(),
        host: entry.host.to_string(),
        operation: entry.operation as i8,
        permission_type: entry.permission as i8,
    };
    let resources = chosen.chunk_by(|a, b| a.pattern == b.pattern).map(|acls| {
        let pattern = &acls[0].pattern;
        DescribeAclsResource {
            resource_type: pattern.resource_type as i8,
            resource_name: pattern.name.to_string(),
            pattern_type: pattern.pattern_type as i8,
            acls: acls.iter().map(description).collect(),
        }
    });
    DescribeAclsResponse { resources: resources.collect(), ..Default::default() }
}
