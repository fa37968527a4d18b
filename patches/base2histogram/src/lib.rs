//! openraft always makes a few histograms. The first use of base2histogram 0.2 fills look-up tables
//! for every precision, 26 MiB in all, which is three times the rest of an idle node. Its 0.1 has
//! what openraft calls, and fills only the one table that is used.

pub use lean::*;
