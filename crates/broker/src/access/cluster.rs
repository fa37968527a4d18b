//! Requests about the cluster as a whole.

use std::collections::BTreeSet;

use klamm_cluster::acl::Operation::{Alter, AlterConfigs, Describe, DescribeConfigs};
use klamm_cluster::acl::Resource::Cluster;
use klamm_cluster::controller::{AlterQuotas, CreateAcls, DeleteAcls, ElectLeaders};
use klamm_protocol::messages::alter_partition_reassignments::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use klamm_protocol::messages::alter_user_scram_credentials::AlterUserScramCredentialsResult;
use klamm_protocol::messages::describe_user_scram_credentials::DescribeUserScramCredentialsResult;
use klamm_protocol::messages::list_partition_reassignments::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use klamm_protocol::messages::*;

use super::{Access, Gate, open};

// They come before anybody is known.
open!(ApiVersionsRequest, SaslHandshakeRequest, SaslAuthenticateRequest);
// Every client needs the brokers' addresses.
open!(DescribeClusterRequest);

/// Requests that take one operation on the cluster, and whose refusal is a code and a message.
macro_rules! of_the_cluster {
    ($($request:ident: $operation:ident, $response:ident;)*) => {$(
        impl Gate for $request {
            fn refusal(&self, access: &Access<'_>, _: i16) -> Option<$response> {
                let refusal = access.explain($operation, Cluster).err()?;
                let (error_code, error_message) = (refusal.code, Some(refusal.message));
                Some($response { error_code, error_message, ..Default::default() })
            }
        }
    )*};
}

of_the_cluster! {
    DescribeAclsRequest: Describe, DescribeAclsResponse;
    DescribeQuorumRequest: Describe, DescribeQuorumResponse;
    DescribeClientQuotasRequest: DescribeConfigs, DescribeClientQuotasResponse;
    UnregisterBrokerRequest: Alter, UnregisterBrokerResponse;
    AddRaftVoterRequest: Alter, AddRaftVoterResponse;
    RemoveRaftVoterRequest: Alter, RemoveRaftVoterResponse;
}

impl Gate for CreateAclsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<CreateAclsResponse> {
        Some(CreateAcls::refuse(self.creations.len(), access.explain(Alter, Cluster).err()?))
    }
}

impl Gate for DeleteAclsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<DeleteAclsResponse> {
        Some(DeleteAcls::refuse(self.filters.len(), access.explain(Alter, Cluster).err()?))
    }
}

impl Gate for DescribeLogDirsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<DescribeLogDirsResponse> {
        let error_code = access.require(Describe, Cluster).err()?;
        Some(DescribeLogDirsResponse { error_code, ..Default::default() })
    }
}

impl Gate for ElectLeadersRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<ElectLeadersResponse> {
        Some(ElectLeaders::refuse(self, &access.explain(Alter, Cluster).err()?))
    }
}

impl Gate for AlterPartitionReassignmentsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<Self::Response> {
        let refusal = access.explain(Alter, Cluster).err()?;
        let error_code = refusal.code;
        let responses = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| ReassignablePartitionResponse {
                partition_index: it.partition_index,
                error_code,
                error_message: None,
            });
            ReassignableTopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
        });
        Some(AlterPartitionReassignmentsResponse {
            error_code,
            error_message: Some(refusal.message),
            responses: responses.collect(),
            ..Default::default()
        })
    }
}

impl Gate for ListPartitionReassignmentsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<Self::Response> {
        let refusal = access.explain(Describe, Cluster).err()?;
        let topics = self.topics.iter().flatten().map(|topic| {
            let partitions = (topic.partition_indexes.iter()).map(|&partition_index| {
                OngoingPartitionReassignment { partition_index, ..Default::default() }
            });
            OngoingTopicReassignment { name: topic.name.clone(), partitions: partitions.collect() }
        });
        Some(ListPartitionReassignmentsResponse {
            error_code: refusal.code,
            error_message: Some(refusal.message),
            topics: topics.collect(),
            ..Default::default()
        })
    }
}

impl Gate for AlterClientQuotasRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<AlterClientQuotasResponse> {
        Some(AlterQuotas::refuse(self, &access.explain(AlterConfigs, Cluster).err()?))
    }
}

impl Gate for DescribeUserScramCredentialsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<Self::Response> {
        let refusal = access.explain(Describe, Cluster).err()?;
        let error_code = refusal.code;
        let result = DescribeUserScramCredentialsResult { error_code, ..Default::default() };
        Some(DescribeUserScramCredentialsResponse {
            error_code,
            error_message: Some(refusal.message),
            results: vec![result; self.users.as_ref().map_or(0, Vec::len)],
            ..Default::default()
        })
    }
}

impl Gate for AlterUserScramCredentialsRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<Self::Response> {
        let refusal = access.explain(Alter, Cluster).err()?;
        let deleted = self.deletions.iter().map(|it| &it.name);
        let users: BTreeSet<_> = deleted.chain(self.upsertions.iter().map(|it| &it.name)).collect();
        let results = users.into_iter().map(|user| AlterUserScramCredentialsResult {
            user: user.clone(),
            error_code: refusal.code,
            error_message: Some(refusal.message.clone()),
        });
        Some(AlterUserScramCredentialsResponse { results: results.collect(), ..Default::default() })
    }
}
