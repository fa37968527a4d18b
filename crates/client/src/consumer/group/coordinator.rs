//! Requests to the group's coordinator. Each is one attempt, on the I/O thread.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::offset_fetch::OffsetFetchRequestTopic;
use klamm_protocol::messages::{OffsetCommitRequest, OffsetFetchRequest};
use klamm_protocol::{ApiKey, ErrorCode, Request};

use super::{Identity, TopicIds};
use crate::cluster::find_coordinator;
use crate::consumer::Offset;
use crate::consumer::shared::{Offsets, Shared};
use crate::net::Links;
use crate::remedy::{Remedy, remedy};
use crate::{Error, ErrorKind, TopicPartition};

/// Every supported broker has these. Later ones add only batching, or name topics by id.
const LAST_FETCH_FOR_ONE_GROUP: i16 = 7;
const LAST_COMMIT_BY_NAME: i16 = 9;

pub(super) async fn call<R: Request>(
    shared: &Shared,
    links: &Links,
    request: &R,
    timeout: Duration,
) -> Result<R::Response, Error> {
    call_with::<R, _>(shared, links, i16::MAX, timeout, || request).await
}

/// As [`call`], at no version above `newest`. The request is made once there is a connection.
pub(super) async fn call_with<R: Request, B: Borrow<R>>(
    shared: &Shared,
    links: &Links,
    newest: i16,
    timeout: Duration,
    request: impl FnOnce() -> B,
) -> Result<R::Response, Error> {
    let send = async {
        let known = shared.lock().coordinator.clone();
        let address = match known {
            Some(address) => address,
            None => {
                find_coordinator(&shared.links, &shared.core.metadata, shared.group_id()?).await?
            }
        };
        shared.lock().coordinator = Some(address.clone());
        let connection = links.connect(&address).await?;
        let version = connection.version_up_to::<R>(newest)?;
        let answer = connection.send(request().borrow(), version, timeout);
        Ok(answer.await?)
    };
    let result: Result<R::Response, Error> = send.await;
    let mut state = shared.lock();
    state.last_obstacle = result.as_ref().err().cloned();
    state.coordinator.take_if(|_| result.is_err());
    result
}

/// Turns a code into an error, and forgets a coordinator that says it is none.
pub(super) fn check(
    shared: &Shared,
    key: ApiKey,
    what: &str,
    code: ErrorCode,
) -> Result<(), Error> {
    check_said(shared, key, what, code, None)
}

/// As [`check`], with the coordinator's own words.
pub(super) fn check_said(
    shared: &Shared,
    key: ApiKey,
    what: &str,
    code: ErrorCode,
    said: Option<&str>,
) -> Result<(), Error> {
    if !code.is_error() {
        return Ok(());
    }
    if remedy(key, code) == Remedy::FindCoordinator {
        shared.lock().coordinator = None;
    }
    Err(Error::refused(format_args!("{what} group {:?}", shared.group_id()?), code, said))
}

/// The committed offset of each of `partitions`, in their order.
pub(crate) async fn fetch_committed(
    shared: &Shared,
    partitions: &[TopicPartition],
) -> Result<Vec<Result<Option<Offset>, Error>>, Error> {
    let topics =
        partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| OffsetFetchRequestTopic {
            name: run[0].topic().to_owned(),
            partition_indexes: run.iter().map(TopicPartition::partition).collect(),
        });
    let request = OffsetFetchRequest {
        group_id: shared.group_id()?.to_owned(),
        topics: Some(topics.collect()),
        require_stable: true,
        ..Default::default()
    };
    let timeout = shared.config.client.request_timeout;
    let (links, newest) = (&shared.links, LAST_FETCH_FOR_ONE_GROUP);
    let response =
        call_with::<OffsetFetchRequest, _>(shared, links, newest, timeout, || request).await?;
    check(shared, ApiKey::OffsetFetch, "loading the offsets of", response.error_code)?;
    let mut answers = BTreeMap::new();
    for topic in &response.topics {
        answers.extend(topic.partitions.iter().map(|p| ((&*topic.name, p.partition_index), p)));
    }
    let committed = |name: &TopicPartition| {
        let answer = answers.get(&(name.topic(), name.partition)).ok_or_else(|| left_out(name))?;
        let what = format!("loading the offset of {name} for");
        check(shared, ApiKey::OffsetFetch, &what, answer.error_code)?;
        let offset = Offset::new(answer.committed_offset)
            .with_leader_epoch(answer.committed_leader_epoch)
            .with_metadata(answer.metadata.clone().unwrap_or_default());
        Ok(Some(offset).filter(|offset| offset.offset >= 0))
    };
    Ok(partitions.iter().map(committed).collect())
}

/// Commits as `sender`, and gives the outcome for each of `offsets`, in their order. With
/// `ids`, a topic that has been created again does not get the offsets of the old one.
pub(crate) async fn send_commit(
    shared: &Shared,
    sender: &Identity,
    offsets: &Offsets,
    ids: &TopicIds,
) -> Result<Vec<Result<(), Error>>, Error> {
    let all: Vec<_> = offsets.iter().collect();
    let id_of = |name: &TopicPartition| ids.get(&name.topic).copied().unwrap_or_default();
    let partition = |&(name, offset): &(&TopicPartition, &Offset)| OffsetCommitRequestPartition {
        partition_index: name.partition,
        committed_offset: offset.offset,
        committed_leader_epoch: offset.leader_epoch.unwrap_or(-1),
        committed_metadata: Some(offset.metadata.clone()),
    };
    let topics = all.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| OffsetCommitRequestTopic {
        name: run[0].0.topic().to_owned(),
        topic_id: id_of(run[0].0),
        partitions: run.iter().map(partition).collect(),
    });
    let request = OffsetCommitRequest {
        group_id: shared.group_id()?.to_owned(),
        generation_id_or_member_epoch: sender.generation.unwrap_or(-1),
        member_id: sender.member_id.clone(),
        group_instance_id: sender.generation.and(shared.config.group_instance_id.clone()),
        topics: topics.collect(),
        ..Default::default()
    };
    let timeout = shared.config.client.request_timeout;
    let has_ids = offsets.keys().all(|name| ids.contains_key(&name.topic));
    let (links, newest) = (&shared.links, if has_ids { i16::MAX } else { LAST_COMMIT_BY_NAME });
    let response =
        call_with::<OffsetCommitRequest, _>(shared, links, newest, timeout, || request).await?;
    let names: BTreeMap<_, _> = ids.iter().map(|(name, id)| (id, &**name)).collect();
    let mut codes = BTreeMap::new();
    for topic in &response.topics {
        let name = names.get(&topic.topic_id).copied().unwrap_or(&topic.name);
        codes.extend(topic.partitions.iter().map(|p| ((name, p.partition_index), p.error_code)));
    }
    let outcome = |name: &TopicPartition| {
        let code = codes.get(&(name.topic(), name.partition)).ok_or_else(|| left_out(name))?;
        check(shared, ApiKey::OffsetCommit, &format!("committing {name} for"), *code)
    };
    Ok(offsets.keys().map(outcome).collect())
}

fn left_out(partition: &TopicPartition) -> Error {
    Error::new(ErrorKind::Protocol, format!("the coordinator left {partition} out of its answer"))
}
