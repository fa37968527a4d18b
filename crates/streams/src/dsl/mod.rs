//! Streams, tables and their operators. Each operator's results are those of Kafka Streams.

mod edges;
mod grouped;
mod keeper;
mod regrouped;
mod sessions;
mod stream;
mod stream_join;
mod suppress;
mod table;
mod table_join;
mod windowed;

pub use grouped::GroupedStream;
pub use regrouped::GroupedTable;
pub use sessions::SessionStream;
pub use stream::Stream;
pub use table::{GlobalTable, Table};
pub use windowed::WindowedStream;

/// Makes a handle `Copy` and `Debug` whatever its types are.
macro_rules! handle {
    ($name:ident<$($lifetime:lifetime,)? K, V>) => {
        impl<$($lifetime,)? K, V> Clone for $name<$($lifetime,)? K, V> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($lifetime,)? K, V> Copy for $name<$($lifetime,)? K, V> {}

        impl<$($lifetime,)? K, V> std::fmt::Debug for $name<$($lifetime,)? K, V> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use handle;
