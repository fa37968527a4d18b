use super::*;

/// One transaction that spans three segments, with two short ones inside it.
fn nested() -> Rig {
    let mut rig = Rig::new(LogConfig { index_interval_bytes: 0, ..segments_of(4) });
    rig.write(1, "a");
    rig.fill(4);
    for _ in 0..2 {
        rig.write(2, "b");
        rig.end(2, Abort);
    }
    rig.end(1, Abort);
    rig.fill(1);
    rig
}

fn check_nested(rig: &Rig) {
    assert_eq!(rig.aborted(0, 1), [(1, 0)]);
    assert_eq!(rig.aborted(5, 1), [(2, 5), (1, 0)]);
    assert_eq!(rig.aborted(7, 1000), [(2, 7), (1, 0)]);
    assert_eq!(rig.aborted(10, 1000), []);
    assert_eq!(rig.committed(), [1, 2, 3, 4, 10]);
}

#[test]
fn a_read_names_the_aborted_transactions_that_reach_into_it_in_the_order_of_their_markers() {
    let mut rig = nested();
    check_nested(&rig);
    rig.restart();
    check_nested(&rig);
    rig.checkpoint();
    check_nested(&rig);
    rig.restart();
    assert_eq!(rig.log.recovery(), &Recovery::default());
    check_nested(&rig);
}

#[test]
fn many_aborts_are_found_across_the_file_and_memory() {
    let mut rig = Rig::new(LogConfig::default());
    for round in 0..400 {
        rig.write(1, "k");
        rig.end(1, Abort);
        if round == 99 {
            rig.checkpoint();
        }
    }
    for from in [0, 50, 100, 399] {
        let expected: Vec<_> = (from..400).map(|round| (1, 2 * round)).collect();
        assert_eq!(rig.aborted(2 * from, 1 << 20), expected);
    }
}

#[test]
fn an_abort_costs_one_write_and_no_sync() {
    let mut rig = Rig::new(LogConfig::default());
    rig.write(1, "k");
    assert_eq!(rig.count(|rig| rig.end(1, Abort)), rig.count(|rig| rig.fill(1)));
}

#[test]
fn a_missing_short_or_damaged_aborted_index_is_rebuilt() {
    let harms: [fn(&Rig, &Path); 4] = [
        |rig, path| rig.disk.remove_file(path).unwrap(),
        |rig, path| rig.edit(path, |bytes| bytes.truncate(bytes.len() - 1)),
        |rig, path| rig.edit(path, |bytes| bytes[17] ^= 1),
        |rig, _| rig.disk.remove_file(&checkpoint_file()).unwrap(),
    ];
    for harm in harms {
        let (mut rig, path) = (nested(), file(7, "aborted"));
        rig.checkpoint();
        let sound = rig.bytes(&path);
        harm(&rig, &path);
        rig.restart();
        check_nested(&rig);
        rig.checkpoint();
        assert_eq!(rig.bytes(&path), sound);
    }
}

#[test]
fn damage_to_the_aborted_index_of_an_open_log_is_an_error_and_never_a_short_list() {
    let mut rig = nested();
    rig.checkpoint();
    rig.edit(&file(7, "aborted"), |bytes| bytes[17] ^= 1);
    let error = rig.log.reader().read_committed(request(7)).unwrap_err();
    assert!(matches!(error, ReadError::Storage(LogError::Damaged { .. })), "{error}");
}

#[test]
fn an_aborted_index_of_a_newer_version_is_refused() {
    let mut rig = nested();
    rig.checkpoint();
    rig.edit(&file(7, "aborted"), |bytes| {
        bytes[1] = 1;
        let crc = crc_fast::crc32_iscsi(&bytes[..34]);
        bytes[34..38].copy_from_slice(&crc.to_be_bytes());
    });
    assert!(matches!(rig.try_reopen(), Err(LogError::NewerFormat { found: 1, .. })));
}
