//! What each request requires of its caller, and what a caller gets who lacks it.
//!
//! The dispatch takes only requests that implement [`Gate`] or [`Screen`], and neither has a
//! default. A refusal never tells whether what was named exists, nor a topic's name for its id.

mod cluster;
mod configs;
mod groups;
mod offsets;
mod records;
mod topics;
mod transactions;
mod verdict;

use klamm_cluster::acl::{Operation, Resource, Rights};
use klamm_cluster::metadata::Image;
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, Refusal, Request, Uuid};

pub(crate) use self::records::{Reading, Writing};
pub(crate) use self::verdict::Verdict;
use crate::server::Peer;
use crate::view::View;

/// A request that is served whole or not at all.
pub(crate) trait Gate: Request {
    /// The reply to a caller who lacks what it requires. Not asked if there is no authorizer.
    fn refusal(&self, access: &Access<'_>, version: i16) -> Option<Self::Response>;
}

/// A request that may be served in part.
pub(crate) trait Screen: Request {
    /// Takes out what the caller may not ask. Not asked if there is no authorizer.
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<Self::Response>;
}

impl<R: Gate> Screen for R {
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<R::Response> {
        self.refusal(access, version).map_or(Verdict::Allowed, Verdict::Refused)
    }
}

/// Declares that a request as such requires nothing.
macro_rules! open {
    ($($request:ty),*) => {$(
        impl $crate::access::Gate for $request {
            fn refusal(&self, _: &$crate::access::Access<'_>, _: i16) -> Option<Self::Response> {
                None
            }
        }
    )*};
}
use open;

/// A caller's rights, with the metadata that they come from.
#[derive(Debug)]
pub(crate) struct Access<'a> {
    pub(crate) rights: Rights,
    image: &'a Image,
}

impl<'a> Access<'a> {
    pub(crate) fn new(view: &'a View, peer: &Peer) -> Access<'a> {
        let rights = view.settings.authorizer.as_ref().map(|authorizer| {
            authorizer.rights(view.image.acls(), peer.principal(), peer.address.ip())
        });
        Access { rights: rights.unwrap_or_default(), image: &view.image }
    }

    /// For what the caller has asked for. A denial is logged.
    pub(crate) fn require(&self, wanted: Operation, of: Resource<'_>) -> Result<(), ErrorCode> {
        static DENIALS: LogThrottle = LogThrottle::new();
        self.rights.check(wanted, of).map_err(|denial| {
            DENIALS.warn(format_args!("{denial}"));
            of.type_and_name().0.error_code()
        })
    }

    /// As [`require`](Self::require), for a reply that has room for a message.
    fn explain(&self, wanted: Operation, of: Resource<'_>) -> Result<(), Refusal> {
        self.require(wanted, of).map_err(|code| {
            let what = match of {
                Resource::Cluster => "cluster",
                Resource::Topic(_) => "topic",
                Resource::Group(_) => "group",
                Resource::TransactionalId(_) => "transactional id",
            };
            code.because(format!("The ACLs do not allow {wanted:?} on this {what}."))
        })
    }

    /// For a topic that is given by its id, if the request's version has ids, and else by its name.
    ///
    /// An unknown id is refused here: the handler may come to know it, and would then serve it.
    fn require_of_topic(
        &self,
        wanted: Operation,
        name: &str,
        id: Option<Uuid>,
    ) -> Result<(), ErrorCode> {
        let name = match id {
            Some(id) => &self.image.topic_by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?.name,
            None => name,
        };
        self.require(wanted, Resource::Topic(name))
    }

    /// For a reply's field of authorized operations.
    pub(crate) fn operations(&self, are_wanted: bool, of: Resource<'_>) -> i32 {
        match of {
            _ if !are_wanted => i32::MIN,
            Resource::Cluster if !self.rights.allow(Operation::Describe, of) => 0,
            _ => self.rights.operations(of),
        }
    }

    /// Creating a topic takes Create on it, or on the cluster.
    pub(crate) fn require_to_create(&self, topic: &str) -> Result<(), Refusal> {
        match self.rights.allow(Operation::Create, Resource::Cluster) {
            true => Ok(()),
            false => self.explain(Operation::Create, Resource::Topic(topic)),
        }
    }
}
