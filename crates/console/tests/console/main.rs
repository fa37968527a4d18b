//! The console's HTTP side, on real clusters. `interop/python/console` tests its pages.

mod actions;
mod bench;
mod guards;
mod health;
mod records;
mod secured;
