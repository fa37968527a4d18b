use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use klamm_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use super::Call;

pub(super) async fn describe_log_dirs(
    call: Call,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    let view = call.node.view();
    let asked: Option<BTreeSet<_>> = request.topics.as_ref().map(|topics| {
        let known = topics.iter().flat_map(|topic| {
            topic.partitions.iter().filter_map(|&index| view.partition(&topic.topic, index).ok())
        });
        known.map(|partition| (partition.topic_id, partition.index)).collect()
    });

    let mut response = DescribeLogDirsResponse::default();
    for directory in &call.node.directories {
        let path = directory.data.path();
        let log_dir = std::path::absolute(path).as_deref().unwrap_or(path).display().to_string();
        let mut result = DescribeLogDirsResult { log_dir, ..Default::default() };
        let data = directory.data.clone();
        match directory.reads.run(move || data.space()).await {
            Ok(space) if !directory.is_offline() => {
                result.total_bytes = i64::try_from(space.total_bytes).unwrap_or(i64::MAX);
                result.usable_bytes = i64::try_from(space.usable_bytes).unwrap_or(i64::MAX);
            }
            _ => result.error_code = ErrorCode::KAFKA_STORAGE_ERROR,
        }

        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for partition in view.partitions().filter(|p| Arc::ptr_eq(&p.directory, directory)) {
            let key = (partition.topic_id, partition.index);
            if let Ok(reader) = partition.reader()
                && asked.as_ref().is_none_or(|asked| asked.contains(&key))
            {
                topics.entry(&partition.topic).or_default().push(DescribeLogDirsPartition {
                    partition_index: partition.index.0,
                    partition_size: reader.size_bytes() as i64,
                    ..Default::default()
                });
            }
        }
        result.topics = (topics.into_iter())
            .map(|(name, partitions)| DescribeLogDirsTopic { name: name.to_string(), partitions })
            .collect();
        response.results.push(result);
    }
    response
}
