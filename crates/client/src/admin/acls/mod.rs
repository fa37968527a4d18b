//! Creating, describing and deleting ACLs.

mod acl;
mod filter;
mod terms;

use klamm_protocol::messages::create_acls::AclCreation;
use klamm_protocol::messages::delete_acls::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use klamm_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};

pub use self::acl::{Acl, AclPattern};
pub use self::filter::AclFilter;
pub use self::terms::{AclOperation, AclPatternType, AclPermission, AclResourceType};
use super::operation::{Answers, Fault, Operation, Response, Route, accepted};
use super::question::{Question, Reply};
use super::{Admin, Results};
use crate::Error;

impl Admin {
    /// Creates ACLs. One that exists already is no error. A cluster without an authorizer refuses
    /// this, and the other calls for ACLs, with `SECURITY_DISABLED`.
    ///
    /// ```no_run
    /// # use klamm_client::admin::{Acl, AclOperation, AclPattern};
    /// # async fn example(admin: klamm_client::admin::Admin) -> Result<(), klamm_client::Error> {
    /// let read = |pattern| Acl::allow("User:billing", AclOperation::Read, pattern);
    /// let acls = [read(AclPattern::topic("orders.").prefixed()), read(AclPattern::group("billing"))];
    /// admin.create_acls(acls).await.all()?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the ACLs may still be created.
    pub async fn create_acls(&self, acls: impl IntoIterator<Item = Acl>) -> Results<Acl, ()> {
        self.perform(Create, Vec::from_iter(acls)).await
    }

    /// The ACLs that `filter` chooses, in order of resource and then of principal.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_acls(&self, filter: impl Into<AclFilter>) -> Result<Vec<Acl>, Error> {
        self.ask(Describe(filter.into())).await
    }

    /// Deletes the ACLs that each filter chooses, and gives them. If a response was lost and the
    /// request sent again, those that the first attempt deleted are not among them.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the ACLs may still be deleted.
    pub async fn delete_acls(
        &self,
        filters: impl IntoIterator<Item = impl Into<AclFilter>>,
    ) -> Results<AclFilter, Vec<Acl>> {
        self.perform(Delete, filters.into_iter().map(Into::into).collect()).await
    }
}

struct Create;

impl Operation for Create {
    type Item = Acl;
    type Key = Acl;
    type Output = ();
    type Request = CreateAclsRequest;

    fn key(acl: &Acl) -> Acl {
        acl.clone()
    }

    fn what(&self, acl: &Acl) -> String {
        format!("creating an ACL of {:?} for {:?}", acl.pattern().name(), acl.principal())
    }

    fn check(&self, acl: &Acl) -> Result<(), &'static str> {
        AclFilter::from(acl.clone()).check()
    }

    fn route(&self, _: &Acl) -> Route<'_> {
        Route::Any
    }

    fn request(&self, acls: &[&Acl], _: i32) -> CreateAclsRequest {
        CreateAclsRequest { creations: acls.iter().map(|acl| acl.to_wire()).collect() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, acls: &[&Acl], response: Response<Self>) -> Answers<Self> {
        let results = response.results.into_iter();
        let outcomes = results.map(|result| accepted(result.error_code, result.error_message));
        Ok(acls.iter().map(|&acl| acl.clone()).zip(outcomes).collect())
    }
}

struct Describe(AclFilter);

impl Question for Describe {
    type Request = DescribeAclsRequest;
    type Answer = Vec<Acl>;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        format!("describing {}", self.0.subject())
    }

    fn check(&self) -> Result<(), &'static str> {
        self.0.check()
    }

    fn request(&self, _: i32) -> DescribeAclsRequest {
        let filter = self.0.to_wire();
        DescribeAclsRequest {
            resource_type_filter: filter.resource_type_filter,
            resource_name_filter: filter.resource_name_filter,
            pattern_type_filter: filter.pattern_type_filter,
            principal_filter: filter.principal_filter,
            host_filter: filter.host_filter,
            operation: filter.operation,
            permission_type: filter.permission_type,
        }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Vec<Acl>, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        let mut acls = Vec::new();
        for resource in reply.resources {
            acls.extend(resource.acls.into_iter().map(|entry| {
                Acl::from_wire(AclCreation {
                    resource_type: resource.resource_type,
                    resource_name: resource.resource_name.clone(),
                    resource_pattern_type: resource.pattern_type,
                    principal: entry.principal,
                    host: entry.host,
                    operation: entry.operation,
                    permission_type: entry.permission_type,
                })
            }));
        }
        acls.sort();
        Ok(acls)
    }
}

struct Delete;

impl Operation for Delete {
    type Item = AclFilter;
    type Key = AclFilter;
    type Output = Vec<Acl>;
    type Request = DeleteAclsRequest;

    fn key(filter: &AclFilter) -> AclFilter {
        filter.clone()
    }

    fn what(&self, filter: &AclFilter) -> String {
        format!("deleting {}", filter.subject())
    }

    fn check(&self, filter: &AclFilter) -> Result<(), &'static str> {
        filter.check()
    }

    fn route(&self, _: &AclFilter) -> Route<'_> {
        Route::Any
    }

    fn request(&self, filters: &[&AclFilter], _: i32) -> DeleteAclsRequest {
        DeleteAclsRequest { filters: filters.iter().map(|filter| filter.to_wire()).collect() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, filters: &[&AclFilter], response: Response<Self>) -> Answers<Self> {
        let outcomes = response.filter_results.into_iter().map(deleted);
        Ok(filters.iter().map(|&filter| filter.clone()).zip(outcomes).collect())
    }
}

fn deleted(result: DeleteAclsFilterResult) -> Result<Vec<Acl>, Fault> {
    accepted(result.error_code, result.error_message)?;
    let read = |it: DeleteAclsMatchingAcl| {
        accepted(it.error_code, it.error_message)?;
        Ok(Acl::from_wire(AclCreation {
            resource_type: it.resource_type,
            resource_name: it.resource_name,
            resource_pattern_type: it.pattern_type,
            principal: it.principal,
            host: it.host,
            operation: it.operation,
            permission_type: it.permission_type,
        }))
    };
    let mut acls = result.matching_acls.into_iter().map(read).collect::<Result<Vec<_>, Fault>>()?;
    acls.sort();
    Ok(acls)
}
