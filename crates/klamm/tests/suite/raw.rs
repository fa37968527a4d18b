//! Requests made by hand, on a blocking connection that owes nothing to the client under test.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};

use bytes::{Bytes, BytesMut};
use klamm_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{ListOffsetsRequest, MetadataRequest, MetadataResponse};
use klamm_protocol::{Request, RequestHeader, decode_response};

use crate::harness::PATIENCE;

pub(crate) struct Raw {
    stream: TcpStream,
    client_id: String,
    sent: i32,
    unanswered: VecDeque<RequestHeader>,
}

impl Raw {
    pub(crate) fn connect(address: impl ToSocketAddrs, client_id: &str) -> Raw {
        let stream = TcpStream::connect(address).expect("connecting to the broker");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Raw { stream, client_id: client_id.to_owned(), sent: 0, unanswered: VecDeque::new() }
    }

    pub(crate) fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        self.send(version, request);
        self.receive::<R>().expect("the broker closed the connection")
    }

    /// If the connection has closed, [`Raw::receive`] will say so.
    pub(crate) fn send<R: Request>(&mut self, version: i16, request: &R) {
        self.sent += 1;
        let client_id = Some(self.client_id.clone());
        let header = RequestHeader { key: R::KEY, version, correlation_id: self.sent, client_id };
        let mut frame = BytesMut::new();
        header.encode_request(request, &mut frame);
        let _ = self.stream.write_all(&frame);
        self.unanswered.push_back(header);
    }

    /// The reply to the oldest request; none if the connection closes first.
    pub(crate) fn receive<R: Request>(&mut self) -> Option<R::Response> {
        self.receive_in::<R>(self.unanswered[0].version)
    }

    /// As [`Raw::receive`], for a reply in another version than its request.
    pub(crate) fn receive_in<R: Request>(&mut self, version: i16) -> Option<R::Response> {
        let header = self.unanswered.pop_front().expect("a request to be answered");
        let size = u32::from_be_bytes(self.read(4)?.try_into().unwrap());
        let content = Bytes::from(self.read(size as usize)?);
        let (correlation_id, response) = decode_response::<R>(&content, version).unwrap();
        assert_eq!(correlation_id, header.correlation_id);
        Some(response)
    }

    /// Does not create the topic.
    pub(crate) fn metadata(&mut self, topic: &str) -> MetadataResponse {
        self.call(11, &metadata_of(topic))
    }

    fn read(&mut self, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        match self.stream.read_exact(&mut bytes).map_err(|error| error.kind()) {
            Ok(()) => Some(bytes),
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => panic!("no reply in {PATIENCE:?}"),
            Err(_) => None,
        }
    }
}

pub(crate) fn metadata_of(topic: &str) -> MetadataRequest {
    let topic = MetadataRequestTopic { name: Some(topic.to_owned()), ..Default::default() };
    let topics = Some(vec![topic]);
    MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() }
}

pub(crate) fn latest_offset(topic: &str, partition_index: i32) -> ListOffsetsRequest {
    let partition = ListOffsetsPartition { partition_index, timestamp: -1, ..Default::default() };
    let topic = ListOffsetsTopic { name: topic.to_owned(), partitions: vec![partition] };
    ListOffsetsRequest { replica_id: -1, topics: vec![topic], ..Default::default() }
}
