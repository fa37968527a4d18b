//! Commands on their way from any node to the active controller, and their replies on the way back.

mod layouts;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages as kafka;
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire};
use klamm_protocol::{ErrorCode, Refusal, wire_structs};

use super::acls::{CreateAcls, DeleteAcls};
use super::scram::AlterScramUsers;
use super::{
    AllocateProducerIds, AlterConfigs, AlterPartitions, AlterQuotas, AlterReassignments, Command,
    Context, CreatePartitions, CreateTopics, Decision, DeleteTopics, ElectLeaders, Heartbeat,
    IncrementalAlterConfigs, ListReassignments, RegisterBroker, ReplicasOffline, ReportLogEnds,
    Resign, StopBroker, UnregisterBroker,
};

/// A command that another node can decide.
pub trait Portable: Command {
    fn forward(&self) -> Forwarded;

    /// Reads what the [`Forwarded`] command replied.
    fn read_reply(bytes: &Bytes) -> Result<Self::Reply, Refusal>;
}

wire_structs! {
    /// Any [`Portable`] command. A controller refuses a kind or version that it does not know.
    Forwarded(0..=0, flexible 0) {
        kind: i16 [0..],
        version: i16 [0..],
        bytes: Bytes [0..],
    }
}

/// A command or a reply, as the message that carries it.
trait Carried: Sized {
    type Message: Message;

    fn pack(&self) -> Self::Message;

    fn unpack(message: Self::Message, version: i16) -> Self;

    /// The version that a command travels in.
    fn version(&self) -> i16 {
        *Self::Message::VERSIONS.end()
    }
}

/// The kinds are part of the protocol between nodes: add, never alter.
macro_rules! portable {
    ($($kind:literal => $command:ident, $essential:literal;)*) => {
        $(impl Portable for $command {
            fn forward(&self) -> Forwarded {
                let (version, mut bytes) = (self.version(), BytesMut::new());
                self.pack().encode(version, &mut bytes);
                Forwarded { kind: $kind, version, bytes: bytes.freeze() }
            }

            fn read_reply(bytes: &Bytes) -> Result<Self::Reply, Refusal> {
                read_reply(bytes).map_err(|cause| {
                    let message = format!("The controller's reply cannot be read: {cause}.");
                    ErrorCode::UNKNOWN_SERVER_ERROR.because(message)
                })
            }
        })*

        impl Command for Forwarded {
            type Reply = Result<Bytes, Refusal>;

            fn is_essential(&self) -> bool {
                match self.kind {
                    $($kind => $essential,)*
                    _ => false,
                }
            }

            fn decide(self, context: &mut Context<'_>) -> Decision<Result<Bytes, Refusal>> {
                match self.kind {
                    $($kind => self.decide_as::<$command>(context),)*
                    _ => Decision::only(Err(self.unknown())),
                }
            }
        }
    };
}

// With each, whether it is essential.
portable! {
    0 => RegisterBroker, true;
    1 => Heartbeat, true;
    2 => StopBroker, true;
    3 => AlterPartitions, true;
    4 => Resign, true;
    5 => ReportLogEnds, true;
    6 => ReplicasOffline, true;
    7 => AllocateProducerIds, false;
    8 => CreateTopics, false;
    9 => DeleteTopics, true;
    10 => CreatePartitions, false;
    11 => AlterConfigs, false;
    12 => IncrementalAlterConfigs, false;
    13 => ElectLeaders, false;
    14 => AlterReassignments, false;
    15 => UnregisterBroker, false;
    16 => ListReassignments, false;
    40 => AlterScramUsers, false;
    45 => CreateAcls, false;
    46 => DeleteAcls, true;
    50 => AlterQuotas, false;
}

impl Forwarded {
    /// The reply is in the command's version, which stands before it.
    fn decide_as<C>(self, context: &mut Context<'_>) -> Decision<Result<Bytes, Refusal>>
    where
        C: Carried + Command<Reply: Carried>,
    {
        let command = match C::Message::decode(&self.bytes, self.version) {
            Ok(message) => C::unpack(message, self.version),
            Err(DecodeError::Version(_)) => return Decision::only(Err(self.unknown())),
            Err(cause) => {
                let message = format!("The controller cannot read the request: {cause}.");
                return Decision::only(Err(ErrorCode::INVALID_REQUEST.because(message)));
            }
        };
        let Decision { records, reply } = command.decide(context);
        let mut bytes = BytesMut::new();
        bytes.put_i16(self.version);
        reply.pack().encode(self.version, &mut bytes);
        Decision { records, reply: Ok(bytes.freeze()) }
    }

    fn unknown(&self) -> Refusal {
        let Forwarded { kind, version, .. } = self;
        ErrorCode::UNSUPPORTED_VERSION.because(format!(
            "The controller's release does not know commands of kind {kind}, version {version}."
        ))
    }
}

fn read_reply<R: Carried>(bytes: &Bytes) -> Result<R, DecodeError> {
    let mut reader = Reader::new(bytes);
    let version = i16::read(&mut reader)?;
    Ok(R::unpack(R::Message::decode_from(&mut reader, version)?, version))
}

macro_rules! carried_as_they_are {
    ($($message:ty),*) => {$(
        impl Carried for $message {
            type Message = $message;

            fn pack(&self) -> $message {
                self.clone()
            }

            fn unpack(message: $message, _: i16) -> $message {
                message
            }
        }
    )*};
}

carried_as_they_are!(
    Heartbeat,
    StopBroker,
    AllocateProducerIds,
    AlterScramUsers,
    kafka::AlterUserScramCredentialsResponse,
    kafka::CreateAclsResponse,
    kafka::DeleteAclsResponse,
    kafka::CreateTopicsResponse,
    kafka::DeleteTopicsResponse,
    kafka::CreatePartitionsResponse,
    kafka::AlterConfigsResponse,
    kafka::AlterClientQuotasResponse,
    kafka::IncrementalAlterConfigsResponse,
    kafka::ElectLeadersResponse,
    kafka::AlterPartitionReassignmentsResponse,
    kafka::ListPartitionReassignmentsResponse,
    kafka::UnregisterBrokerResponse
);

/// Commands that wrap one of Kafka's requests. Those that know the client's version travel in it.
macro_rules! carried_as_requests {
    ($($command:ident($request:ident),)* ; $($versioned:ident { $asked:ident },)*) => {
        $(impl Carried for $command {
            type Message = kafka::$request;

            fn pack(&self) -> kafka::$request {
                self.0.clone()
            }

            fn unpack(request: kafka::$request, _: i16) -> $command {
                $command(request)
            }
        })*

        $(impl Carried for $versioned {
            type Message = kafka::$asked;

            fn pack(&self) -> kafka::$asked {
                self.request.clone()
            }

            fn unpack(request: kafka::$asked, version: i16) -> $versioned {
                $versioned { request, version }
            }

            fn version(&self) -> i16 {
                self.version
            }
        })*
    };
}

carried_as_requests! {
    CreateAcls(CreateAclsRequest),
    DeleteAcls(DeleteAclsRequest),
    CreatePartitions(CreatePartitionsRequest),
    AlterConfigs(AlterConfigsRequest),
    AlterQuotas(AlterClientQuotasRequest),
    IncrementalAlterConfigs(IncrementalAlterConfigsRequest),
    ListReassignments(ListPartitionReassignmentsRequest),
    UnregisterBroker(UnregisterBrokerRequest),
    ;
    CreateTopics { CreateTopicsRequest },
    DeleteTopics { DeleteTopicsRequest },
    ElectLeaders { ElectLeadersRequest },
    AlterReassignments { AlterPartitionReassignmentsRequest },
}
