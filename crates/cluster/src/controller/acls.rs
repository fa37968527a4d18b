//! CreateAcls and DeleteAcls.

use std::collections::BTreeSet;

use klamm_protocol::messages::create_acls::AclCreationResult;
use klamm_protocol::messages::delete_acls::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use klamm_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse,
};
use klamm_protocol::{ErrorCode, Refusal};

use super::{Command, Context, Decision, code_and_message};
use crate::acl::{Acl, Filter, MAX_ACLS};
use crate::metadata::record::{AclEntry, AclsRecord};

/// The most ACLs that one request creates or deletes, and the most filters that it has.
pub const MAX_ACLS_PER_REQUEST: usize = 10_000;
/// The most that one request's filters look at together. The controller does nothing else meanwhile.
const MAX_LOOKED_AT: usize = 20 * MAX_ACLS;

/// Adds ACLs. Each succeeds or fails by itself, and one that exists already is no error.
#[derive(Clone, Debug)]
pub struct CreateAcls(pub CreateAclsRequest);

impl CreateAcls {
    /// The reply to a request of `count` ACLs that says only `refusal`.
    pub fn refuse(count: usize, refusal: Refusal) -> CreateAclsResponse {
        let (error_code, error_message) = (refusal.code, Some(refusal.message));
        let results = vec![AclCreationResult { error_code, error_message }; count];
        CreateAclsResponse { results, ..Default::default() }
    }
}

impl Command for CreateAcls {
    type Reply = CreateAclsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<CreateAclsResponse> {
        let (acls, count) = (context.image.acls(), self.0.creations.len());
        if count > MAX_ACLS_PER_REQUEST {
            return Decision::only(CreateAcls::refuse(count, too_many("create", "ACLs")));
        }
        let mut added = BTreeSet::new();
        let mut add = |acl: Acl| {
            if acls.contains(&acl) || added.contains(&acl) {
                return Ok(());
            } else if acls.count() + added.len() >= MAX_ACLS {
                let why = format!("A cluster may have {MAX_ACLS} ACLs.");
                return Err(ErrorCode::POLICY_VIOLATION.because(why));
            }
            added.insert(acl);
            Ok(())
        };
        let results = self.0.creations.into_iter().map(|asked| {
            let (error_code, error_message) =
                code_and_message(Acl::check(asked).and_then(&mut add));
            AclCreationResult { error_code, error_message }
        });
        let reply = CreateAclsResponse { results: results.collect(), ..Default::default() };
        let record = AclsRecord { added: stored(&added), removed: Vec::new() };
        Decision::unless(added.is_empty(), vec![record.into()], reply)
    }
}

/// Removes the ACLs that filters choose. Each filter succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct DeleteAcls(pub DeleteAclsRequest);

impl DeleteAcls {
    /// The reply to a request of `count` filters that says only `refusal`.
    pub fn refuse(count: usize, refusal: Refusal) -> DeleteAclsResponse {
        DeleteAclsResponse { filter_results: vec![refused(refusal); count], ..Default::default() }
    }
}

impl Command for DeleteAcls {
    type Reply = DeleteAclsResponse;

    /// A full disk must not keep anybody from being locked out.
    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<DeleteAclsResponse> {
        let count = self.0.filters.len();
        if count > MAX_ACLS_PER_REQUEST {
            return Decision::only(DeleteAcls::refuse(count, too_many("have", "filters")));
        }
        let (mut removed, mut chosen_count, mut looked_at) = (BTreeSet::new(), 0, 0);
        let mut remove = |filter: Filter| {
            if looked_at >= MAX_LOOKED_AT {
                let why = "The request has too many filters that name no resource.";
                return Err(ErrorCode::INVALID_REQUEST.because(why));
            }
            let (chosen, cost) = filter.choose(context.image.acls());
            looked_at += cost;
            if chosen_count + chosen.len() > MAX_ACLS_PER_REQUEST {
                return Err(too_many("delete", "ACLs"));
            }
            chosen_count += chosen.len();
            let matching_acls = chosen.iter().map(deleted).collect();
            removed.extend(chosen);
            Ok(DeleteAclsFilterResult { matching_acls, ..Default::default() })
        };
        let results = (self.0.filters.into_iter())
            .map(|asked| Filter::try_from(asked).and_then(&mut remove).unwrap_or_else(refused));
        let reply = DeleteAclsResponse { filter_results: results.collect(), ..Default::default() };
        let record = AclsRecord { added: Vec::new(), removed: stored(&removed) };
        Decision::unless(removed.is_empty(), vec![record.into()], reply)
    }
}

fn too_many(verb: &str, things: &str) -> Refusal {
    let why = format!("One request may {verb} {MAX_ACLS_PER_REQUEST} {things}.");
    ErrorCode::INVALID_REQUEST.because(why)
}

fn stored(acls: &BTreeSet<Acl>) -> Vec<AclEntry> {
    acls.iter().map(AclEntry::from).collect()
}

fn refused(refusal: Refusal) -> DeleteAclsFilterResult {
    let (error_code, error_message) = (refusal.code, Some(refusal.message));
    DeleteAclsFilterResult { error_code, error_message, matching_acls: Vec::new() }
}

fn deleted(acl: &Acl) -> DeleteAclsMatchingAcl {
    let acl = AclEntry::from(acl);
    DeleteAclsMatchingAcl {
        resource_type: acl.resource_type,
        resource_name: acl.name,
        pattern_type: acl.pattern_type,
        principal: acl.principal,
        host: acl.host,
        operation: acl.operation,
        permission_type: acl.permission,
        ..Default::default()
    }
}
