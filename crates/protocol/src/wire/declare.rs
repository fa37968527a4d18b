/// Declares structs together with their layout on the wire.
///
/// A field is `name: Type [versions]`, then optionally `null [versions]` (the type is then an
/// `Option`), `tag N` and `= default`. Tagged fields must stand in the order of their tags.
/// A struct that is a whole [`Message`](crate::wire::Message) says which versions it has.
///
/// ```
/// use klamm_protocol::{wire::Message, wire_structs};
///
/// wire_structs! {
///     /// A greeting.
///     Hello(0..=1, flexible 1) {
///         name: Option<String> [0..] null [1..],
///         times: i32 [1..] tag 0 = 1,
///     }
/// }
///
/// let hello = Hello { name: Some("you".into()), times: 3 };
/// let mut bytes = bytes::BytesMut::new();
/// hello.encode(0, &mut bytes);
/// assert_eq!(Hello::decode(&bytes.freeze(), 0), Ok(Hello { times: 1, ..hello }));
/// ```
#[macro_export]
macro_rules! wire_structs {
    ($(
        $(#[$meta:meta])*
        $name:ident $(($known:expr, flexible $flexible:expr))? {$(
            $(#[$field_meta:meta])*
            $field:ident: $ty:ty [$versions:pat]
                $(null [$nullable:pat])? $(tag $tag:literal)? $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::wire_structs!(@or $($default,)? Default::default(),),)* }
            }
        }

        $(impl $crate::wire::Message for $name {
            const VERSIONS: ::std::ops::RangeInclusive<i16> = $known;
            const FLEXIBLE_FROM: i16 = $flexible;
        })?

        #[allow(unused_mut, unused_variables, reason = "a struct may have no tagged fields")]
        impl $crate::wire::Wire for $name {
            fn read(
                reader: &mut $crate::wire::Reader<'_>,
            ) -> Result<Self, $crate::wire::DecodeError> {
                let version = reader.version();
                let mut this = Self::default();
                $(if $crate::wire_structs!(@untagged $($tag)?) && matches!(version, $versions) {
                    let nullable = $crate::wire_structs!(@or $(matches!(version, $nullable),)? false,);
                    this.$field = $crate::wire::Field::read_field(reader, nullable)?;
                })*
                reader.tagged_fields(|tag, reader| {
                    $($crate::wire_structs!(@if_tagged $($tag)? {
                        if $(tag == $tag &&)? matches!(version, $versions) {
                            this.$field = $crate::wire::Field::read_field(reader, true)?;
                        }
                    });)*
                    Ok(())
                })?;
                Ok(this)
            }

            fn write(&self, writer: &mut $crate::wire::Writer<'_>) {
                let version = writer.version();
                $(if $crate::wire_structs!(@untagged $($tag)?) && matches!(version, $versions) {
                    let nullable = $crate::wire_structs!(@or $(matches!(version, $nullable),)? false,);
                    $crate::wire::Field::write_field(&self.$field, writer, nullable);
                })*
                if !writer.is_flexible() {
                    return;
                }
                // A tagged field is written only if it differs from its default.
                let mut count = 0;
                $($crate::wire_structs!(@if_tagged $($tag)? {
                    let default: $ty = $crate::wire_structs!(@or $($default,)? Default::default(),);
                    let $field = matches!(version, $versions) && self.$field != default;
                    count += u32::from($field);
                });)*
                writer.varint(count);
                $($(if $field {
                    writer.tagged_field($tag, &self.$field);
                })?)*
            }
        }
    )*};
    (@or $first:expr, $($rest:expr,)*) => { $first };
    (@untagged) => { true };
    (@untagged $tag:literal) => { false };
    (@if_tagged { $($code:tt)* }) => {};
    (@if_tagged $tag:literal { $($code:tt)* }) => { $($code)* };
}
