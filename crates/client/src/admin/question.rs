//! Calls that are one request with one outcome.

use klamm_protocol::Request;

use super::Admin;
use super::operation::{Answers, Fault, Operation, Response, Route};
use crate::Error;

pub(super) type Reply<Q> = <<Q as Question>::Request as Request>::Response;

/// An [`Operation`] without items. Its methods mean the same.
pub(super) trait Question: Send + Sync + 'static {
    type Request: Request<Response: Send> + Send;
    type Answer: Clone + Send;

    const ROUTE: Route<'static>;

    fn what(&self) -> String;

    fn check(&self) -> Result<(), &'static str> {
        Ok(())
    }

    fn min_version(&self) -> i16 {
        0
    }

    fn request(&self, timeout_ms: i32) -> Self::Request;

    fn throttle_time_ms(reply: &Reply<Self>) -> i32;

    fn read(&self, reply: Reply<Self>) -> Result<Self::Answer, Fault>;
}

impl Admin {
    pub(super) async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer, Error> {
        self.perform(Single(question), vec![()]).await.0.remove(0).1
    }
}

struct Single<Q>(Q);

impl<Q: Question> Operation for Single<Q> {
    type Item = ();
    type Key = ();
    type Output = Q::Answer;
    type Request = Q::Request;

    fn key((): &()) {}

    fn what(&self, (): &()) -> String {
        self.0.what()
    }

    fn check(&self, (): &()) -> Result<(), &'static str> {
        self.0.check()
    }

    fn route(&self, (): &()) -> Route<'_> {
        Q::ROUTE
    }

    fn min_version(&self, _: &[&()]) -> i16 {
        self.0.min_version()
    }

    fn request(&self, _: &[&()], timeout_ms: i32) -> Q::Request {
        self.0.request(timeout_ms)
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        Q::throttle_time_ms(response)
    }

    fn read(&self, _: &[&()], response: Response<Self>) -> Answers<Self> {
        Ok(vec![((), self.0.read(response))])
    }
}
