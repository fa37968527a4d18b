//! The client suite. `docs/testing.md` says how to run it against another broker.

mod admin_groups;
mod admin_records;
mod admin_topics;
mod apache_kafka;
mod consumer_offsets;
mod consumer_protocol;
mod consumer_records;
mod consuming;
mod faults;
mod group_members;
mod harness;
mod listener;
mod patience;
mod producer;
mod producer_stages;
mod quotas;
mod raw;
mod spout;
mod spring;
mod stored;
mod streams;
mod template;
mod threads;
mod topics_for_tests;
mod transactions;
