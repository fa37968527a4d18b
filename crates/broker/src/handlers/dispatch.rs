//! The only ways from a request's bytes to a handler. Each goes through [`crate::access`].

use klamm_cluster::acl::{Operation, Resource};
use klamm_protocol::messages::NodeResponse;
use klamm_protocol::wire::Reader;
use klamm_protocol::{Request, RequestHeader};

use super::{Call, Fault, Handler, Outcome};
use crate::access::{Access, Gate, Screen, Verdict};
use crate::server::Reply;

/// What follows a request's header. Only this module can read it.
pub(super) struct Body<'a>(Reader<'a>);

impl<'a> Body<'a> {
    pub(super) fn new(reader: Reader<'a>) -> Body<'a> {
        Body(reader)
    }

    fn decode<R: Request>(mut self, version: i16) -> Result<R, Fault> {
        R::decode_from(&mut self.0, version).map_err(|cause| Fault::Malformed(R::KEY, cause))
    }
}

impl Call {
    /// Starts a handler that decides for itself how to reply.
    pub(super) fn run<R: Gate, F: Future<Output = Result<Outcome, Fault>> + Send + 'static>(
        self,
        body: Body<'_>,
        handler: impl FnOnce(Call, R) -> F,
    ) -> Result<Handler, Fault> {
        let request: R = body.decode(self.version())?;
        match self.if_limited(|access| request.refusal(access, self.version())).flatten() {
            Some(refusal) => Ok(at_once(self.reply(&refusal))),
            None => Ok(Box::pin(handler(self, request))),
        }
    }

    /// Starts a handler that always has a response.
    pub(super) fn answer<R, F>(
        self,
        body: Body<'_>,
        handler: fn(Call, R) -> F,
    ) -> Result<Handler, Fault>
    where
        R: Screen + Send + 'static,
        F: Future<Output = R::Response> + Send + 'static,
    {
        let mut request: R = body.decode(self.version())?;
        let amend = match self.if_limited(|access| request.screen(access, self.version())) {
            None | Some(Verdict::Allowed) => None,
            Some(Verdict::Amended(amend)) => Some(amend),
            Some(Verdict::Refused(refusal)) => return Ok(at_once(self.reply(&refusal))),
        };
        Ok(Box::pin(async move {
            let header = RequestHeader { client_id: None, ..self.header };
            let mut response = handler(self, request).await;
            if let Some(amend) = amend {
                amend(&mut response);
            }
            Ok(Outcome::Now(Reply::new(&header, &response)))
        }))
    }

    /// Starts the handler of what nodes say only to each other, all of which takes ClusterAction.
    pub(super) fn private(
        self,
        mut body: Body<'_>,
        handler: impl FnOnce(Call, &mut Reader<'_>) -> Result<Handler, Fault>,
    ) -> Result<Handler, Fault> {
        match self.if_limited(|access| access.require(Operation::ClusterAction, Resource::Cluster))
        {
            Some(Err(error_code)) => {
                let error_message = Some("The ACLs do not allow this node ClusterAction.".into());
                Ok(at_once(self.reply(&NodeResponse { error_code, error_message })))
            }
            Some(Ok(())) | None => handler(self, &mut body.0),
        }
    }

    /// Runs `check` unless the caller may do everything.
    pub(super) fn if_limited<T>(&self, check: impl FnOnce(&Access<'_>) -> T) -> Option<T> {
        let view = self.node.has_authorizer.then(|| self.node.view())?;
        let access = Access::new(&view, &self.peer);
        (!access.rights.are_unlimited()).then(|| check(&access))
    }
}

fn at_once(outcome: Outcome) -> Handler {
    Box::pin(async { Ok(outcome) })
}
