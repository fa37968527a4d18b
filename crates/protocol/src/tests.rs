//! Property tests over every message, at every version.

use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::messages::{MetadataRequest, check_every_message};
use crate::wire::{DecodeError, Float, Message, Reader, Records};
use crate::{ApiKey, ErrorCode, RequestHeader, Uuid};

/// Makes a random value that `version` can carry whole.
pub(crate) trait Sample {
    fn sample(rng: &mut TestRng, version: i16, nullable: bool) -> Self;
}

pub(crate) trait Check {
    fn message<M: Message + Sample + Debug + PartialEq>(&mut self);
}

macro_rules! samples {
    ($($name:ident $(($($message:tt)*))? {$(
        $field:ident: $ty:ty [$versions:pat]
            $(null [$nullable:pat])? $(tag $tag:literal)? $(= $default:expr)?,
    )*})*) => {$(
        impl $crate::tests::Sample for $name {
            fn sample(rng: &mut proptest::test_runner::TestRng, version: i16, _: bool) -> Self {
                let mut this = Self::default();
                $(if matches!(version, $versions) {
                    let nullable = false $(|| matches!(version, $nullable))?;
                    this.$field = $crate::tests::Sample::sample(rng, version, nullable);
                })*
                this
            }
        }
    )*};
}
pub(crate) use samples;

macro_rules! sample_by {
    ($rng:ident: $($ty:ty => $make:expr,)*) => {$(
        impl Sample for $ty {
            fn sample($rng: &mut TestRng, _: i16, _: bool) -> Self {
                $make
            }
        }
    )*};
}

sample_by! { rng:
    bool => rng.random(),
    i8 => rng.random(),
    i16 => rng.random(),
    u16 => rng.random(),
    i32 => rng.random(),
    i64 => rng.random(),
    Float => Float(rng.random()),
    Uuid => Uuid(rng.random()),
    ErrorCode => ErrorCode(rng.random()),
    String => "aé€".repeat(rng.random_range(0..30)),
    Bytes => (0..rng.random_range(0..200)).map(|_| rng.random::<u8>()).collect(),
    Records => Records::Bytes(Bytes::sample(rng, 0, false)),
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(rng: &mut TestRng, version: i16, _: bool) -> Self {
        (0..rng.random_range(0..3)).map(|_| T::sample(rng, version, false)).collect()
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample(rng: &mut TestRng, version: i16, nullable: bool) -> Self {
        (!nullable || rng.random()).then(|| T::sample(rng, version, false))
    }
}

#[derive(Clone, Copy)]
enum Property {
    RoundTrip,
    Cut,
    Damage,
}

impl Check for Property {
    fn message<M: Message + Sample + Debug + PartialEq>(&mut self) {
        for (version, seed) in M::VERSIONS.flat_map(|v| (0..40).map(move |seed| (v, seed))) {
            let rng = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
            let message = M::sample(rng, version, false);
            let mut bytes = BytesMut::new();
            message.encode(version, &mut bytes);
            let case = format!("{} v{version}, seed {seed}", std::any::type_name::<M>());
            match self {
                Property::RoundTrip => {
                    assert_eq!(M::decode(&bytes.freeze(), version), Ok(message), "{case}");
                }
                _ if bytes.is_empty() => {}
                Property::Cut => {
                    bytes.truncate(rng.random_range(0..bytes.len()));
                    assert!(M::decode(&bytes.freeze(), version).is_err(), "{case}");
                }
                Property::Damage => {
                    let at = rng.random_range(0..bytes.len());
                    bytes[at] = [0, 0x7f, 0x80, 0xff, rng.random()][rng.random_range(0..5)];
                    if let Ok(read) = M::decode(&bytes.freeze(), version) {
                        let mut again = BytesMut::new();
                        read.encode(version, &mut again);
                        assert_eq!(M::decode(&again.freeze(), version), Ok(read), "{case}");
                    }
                }
            }
        }
    }
}

#[test]
fn every_message_reads_back_as_written() {
    check_every_message(&mut Property::RoundTrip);
}

#[test]
fn a_message_that_is_cut_short_is_an_error() {
    check_every_message(&mut Property::Cut);
}

#[test]
fn a_damaged_message_is_an_error_or_another_whole_message() {
    check_every_message(&mut Property::Damage);
}

#[test]
fn a_huge_count_is_refused_before_allocating() {
    let bytes = Bytes::from_static(&[0x7f, 0xff, 0xff, 0xff]);
    let expected = DecodeError::Count { count: i32::MAX as usize, remaining: 0 };
    assert_eq!(MetadataRequest::decode(&bytes, 1), Err(expected));
}

#[test]
fn many_tiny_elements_are_refused_before_allocating() {
    let count = 4_000_000;
    let mut bytes = i32::to_be_bytes(count).to_vec();
    bytes.resize(4 + 2 * count as usize, 0);
    let expected = DecodeError::TooLarge(Reader::ARRAY_LIMIT_BYTES);
    assert_eq!(MetadataRequest::decode(&bytes.into(), 1), Err(expected));
}

#[test]
fn a_flexible_request_has_kafkas_layout() {
    let header = RequestHeader {
        key: ApiKey::Metadata,
        version: 12,
        correlation_id: 7,
        client_id: Some("c".into()),
    };
    let mut frame = BytesMut::new();
    header.encode_request(&MetadataRequest::default(), &mut frame);
    assert_eq!(&frame[..], b"\0\0\0\x10\0\x03\0\x0c\0\0\0\x07\0\x01c\0\0\x01\0\0");
    assert_eq!(RequestHeader::decode(&mut Reader::new(&frame.freeze().slice(4..))), Ok(header));
}

#[test]
fn unknown_tagged_fields_are_skipped() {
    let bytes = Bytes::from_static(b"\0\x01\0\x01\x09\x02ab");
    assert_eq!(MetadataRequest::decode(&bytes, 12), Ok(MetadataRequest::default()));
}
