//! Tests that need a `TestCluster`, for its faults, restarts, counts or settings. A run against
//! another broker leaves them out with `--skip faults::`.

mod acls;
mod admin;
mod cluster;
mod consumer;
mod consumer_endings;
mod consumer_protocol;
mod failover;
mod listener;
mod logins;
mod producer;
mod refusals;
mod rules;
mod several_brokers;
mod streams;
mod template;
mod transactional_listener;
mod transactions;
