//! Runs the code in the README and the manual. Each page has a module, whose tests hold its blocks
//! between their set-up and their assertions. `copies` keeps the two the same.

mod admin;
mod client;
mod client_settings;
mod consumer;
mod copies;
mod exactly_once;
mod harness;
mod listeners;
#[path = "../suite/patience.rs"]
mod patience;
mod producer;
mod readme;
mod security;
mod spout;
mod spring;
mod streams;
mod template;
mod testing;
