//! Listing and describing topics.

use std::collections::BTreeMap;

use klamm_protocol::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsResponseTopic, TopicRequest,
};
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{DescribeTopicPartitionsRequest, MetadataRequest};
use klamm_protocol::{ErrorCode, Uuid};

use super::call::is_unsupported;
use super::operation::{Answers, Fault, Operation, Response, Route, accepted, fits};
use super::{Admin, Results, owned};
use crate::{Cluster, Error, ErrorKind, TopicMetadata};

impl Admin {
    /// Every topic that the client may see, internal ones included, in the order of their names.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_topics(&self) -> Result<Vec<TopicMetadata>, Error> {
        Ok(self.cluster("listing topics", None).await?.topics().cloned().collect())
    }

    /// Each topic's partitions, with their leaders and replicas. It never creates a topic: a
    /// missing one is refused with `UNKNOWN_TOPIC_OR_PARTITION`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_topics(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, TopicMetadata> {
        self.perform_either((InPages(self.page_size), FromMetadata), is_unsupported, owned(names))
            .await
    }
}

/// With the most partitions on one page.
struct InPages(i32);

impl Operation for InPages {
    type Item = String;
    type Key = String;
    type Output = TopicMetadata;
    type Request = DescribeTopicPartitionsRequest;

    fn key(name: &String) -> String {
        name.clone()
    }

    fn what(&self, name: &String) -> String {
        format!("describing topic {name:?}")
    }

    fn check(&self, name: &String) -> Result<(), &'static str> {
        fits(name)
    }

    fn route(&self, _: &String) -> Route<'_> {
        Route::Any
    }

    fn request(&self, names: &[&String], _: i32) -> DescribeTopicPartitionsRequest {
        let topics = owned(names).into_iter().map(|name| TopicRequest { name }).collect();
        DescribeTopicPartitionsRequest { topics, response_partition_limit: self.0, cursor: None }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn turn_page(request: &mut DescribeTopicPartitionsRequest, so_far: &Response<Self>) -> bool {
        let Some(next) = &so_far.next_cursor else { return false };
        let place = |cursor: &Cursor| (cursor.topic_name.clone(), cursor.partition_index);
        let advances = request.cursor.as_ref().is_none_or(|last| place(last) < place(next));
        request.cursor = Some(next.clone());
        advances
    }

    fn add_page(so_far: &mut Response<Self>, page: Response<Self>) {
        so_far.topics.extend(page.topics);
        so_far.next_cursor = page.next_cursor;
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        if response.next_cursor.is_some() {
            let message = "a broker's pages of partitions do not come to an end";
            return Err(Fault::Other(Error::new(ErrorKind::Protocol, message)));
        }
        let mut pieces = BTreeMap::<String, Vec<_>>::new();
        for mut piece in response.topics {
            pieces.entry(piece.name.take().unwrap_or_default()).or_default().push(piece);
        }
        Ok(pieces.into_iter().map(|(name, pieces)| (name.clone(), join(&name, pieces))).collect())
    }
}

/// Makes one topic of what several pages said of it.
fn join(
    name: &str,
    pieces: Vec<DescribeTopicPartitionsResponseTopic>,
) -> Result<TopicMetadata, Fault> {
    pieces.iter().try_for_each(|piece| accepted(piece.error_code, None))?;
    if pieces.iter().any(|piece| piece.topic_id != pieces[0].topic_id) {
        let why = "it was re-created between two pages".to_owned();
        return Err(Fault::Refused(ErrorCode::INCONSISTENT_TOPIC_ID, Some(why)));
    }
    let whole = pieces.into_iter().reduce(|mut whole, piece| {
        whole.partitions.extend(piece.partitions);
        whole
    });
    let whole = whole.filter(|topic| !topic.partitions.is_empty());
    let whole = whole.ok_or(Fault::Refused(ErrorCode::LEADER_NOT_AVAILABLE, None))?;
    TopicMetadata::from_description(name.into(), whole).map_err(Fault::Other)
}

/// For brokers before Kafka 3.8, which tell no eligible leader replicas.
struct FromMetadata;

impl Operation for FromMetadata {
    type Item = String;
    type Key = String;
    type Output = TopicMetadata;
    type Request = MetadataRequest;

    fn key(name: &String) -> String {
        name.clone()
    }

    fn what(&self, name: &String) -> String {
        format!("describing topic {name:?}")
    }

    fn check(&self, name: &String) -> Result<(), &'static str> {
        fits(name)
    }

    fn route(&self, _: &String) -> Route<'_> {
        Route::Any
    }

    fn request(&self, names: &[&String], _: i32) -> MetadataRequest {
        let topic = |name| MetadataRequestTopic { name: Some(name), topic_id: Uuid::ZERO };
        let topics = Some(owned(names).into_iter().map(topic).collect());
        MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, names: &[&String], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let cluster = Cluster::from_wire(response).map_err(Fault::Other)?;
        let answers = owned(names).into_iter().filter_map(|name| {
            let topic = cluster.answer(&name)?.map(|topic| TopicMetadata::clone(topic));
            Some((name, topic.map_err(|code| Fault::Refused(code, None))))
        });
        Ok(answers.collect())
    }
}
