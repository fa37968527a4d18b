//! Bad bytes cost their sender the connection or an error, and nobody else anything.

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::record::{BatchHeader, Compression, MAX_DECOMPRESSED_BYTES};
use klamm_tests::records::{compressed, filler};
use klamm_tests::{Trouble, requests};

use crate::rig::{Rig, refused, waits};

fn framed(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

#[tokio::test(start_paused = true)]
async fn bytes_that_are_no_request_cost_only_their_connection() {
    let (rig, mut client) = Rig::new(&[("socket.request.max.bytes", "1000")], &[]).await;
    let before = rig.disk.fingerprint();
    for (what, bytes) in [
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("TLS", b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03".to_vec()),
        ("a negative size", vec![0xff; 4]),
        ("an oversized frame", 1001u32.to_be_bytes().to_vec()),
        ("an empty frame", framed(b"")),
        ("half a header", framed(b"\0\x03\0")),
        ("an unknown key", framed(b"\x7f\0\0\0\0\0\0\x01\xff\xff")),
        ("an unknown version", framed(b"\0\x03\0\x63\0\0\0\x01\xff\xff\0")),
        ("a missing body", framed(b"\0\x03\0\x01\0\0\0\x01\xff\xff")),
        ("a huge count", framed(b"\0\x03\0\x01\0\0\0\x01\xff\xff\x7f\xff\xff\xff")),
        ("a huge compact count", framed(b"\0\x03\0\x0c\0\0\0\x01\xff\xff\0\xff\xff\xff\xff\x07")),
        ("a huge string", framed(b"\0\x03\0\x01\0\0\0\x01\x7f\xff")),
    ] {
        let mut sender = rig.connect();
        sender.send(&requests::fetch("t", [(0, 0)])).await.unwrap();
        sender.write(&mut &bytes[..]).await.unwrap();
        assert_eq!(sender.fetched().await, Ok(Bytes::new()), "the reply before {what}");
        assert!(!waits(sender.read_frame()).await, "{what} is refused at once");
        assert_eq!(sender.read_frame().await, Err(Trouble::Closed), "{what}");
        assert_eq!(client.ping().await, Ok(()), "after {what}");
    }
    assert_eq!(rig.disk.fingerprint(), before);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_stalls_or_trickles_mid_frame_is_closed() {
    let (rig, mut client) = Rig::new(&[("request.timeout.ms", "2500")], &[]).await;
    for bytes_per_second in [0, 1] {
        let mut slow = rig.connect();
        let mut frame = slow.frame(&requests::produce("t", [(0, filler(100))]));
        slow.write(&mut frame.split_to(20)).await.unwrap();
        for second in 1..=3 {
            slow.write(&mut frame.split_to(bytes_per_second)).await.unwrap();
            assert_eq!(waits(slow.read_frame()).await, second < 3);
        }
        assert_eq!(client.end_offset("t", 0).await, Ok(0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_crc_an_oversized_batch_or_an_illegal_name_writes_nothing() {
    let (rig, mut client) = Rig::new(&[], &[("max.message.bytes", "1000")]).await;
    let before = rig.disk.fingerprint();
    let mut flipped = filler(10).to_vec();
    flipped[70] ^= 1;
    assert_eq!(client.produce("t", 0, flipped.into()).await, refused(ErrorCode::CORRUPT_MESSAGE));
    assert_eq!(client.produce("t", 0, filler(1000)).await, refused(ErrorCode::MESSAGE_TOO_LARGE));
    for name in ["", ".", "..", "../t", "a b", "\u{e9}", &"x".repeat(250)] {
        let created = client.create(name, 1, &[]).await;
        assert_eq!(created, refused(ErrorCode::INVALID_TOPIC_EXCEPTION), "{name:?}");
        assert!(matches!(client.produce(name, 0, filler(1)).await, Err(Trouble::Refused(_))));
    }
    assert_eq!(rig.disk.fingerprint(), before);
    assert_eq!(client.produce("t", 0, filler(10)).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_compression_bomb_is_refused() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    // A zstd frame of blocks that each repeat one byte 128 KiB times, and a last, empty one.
    let blocks = b"\x02\x00\x10\x00".repeat(8 * (MAX_DECOMPRESSED_BYTES >> 17));
    let body = [&b"\x28\xb5\x2f\xfd\x00\x38"[..], &blocks, b"\x01\0\0"].concat();
    let mut header = BatchHeader::parse(&compressed(&["x"], Compression::Zstd)).unwrap();
    header.seal(&body);
    let bomb = [&header.encode()[..], &body].concat().into();
    let reply = client.call(&requests::produce("t", [(0, bomb)])).await.unwrap();
    let answer = &reply.responses[0].partition_responses[0];
    assert!(answer.error_message.as_ref().unwrap().contains("once decompressed"), "{answer:?}");
    assert_eq!(client.produce("t", 0, filler(10)).await, Ok(0));
}
