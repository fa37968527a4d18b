//! What every disk must do, checked on the real one and on the simulated one alike.

use std::io::ErrorKind::{self, *};

use super::*;

fn on_both(check: fn(&dyn Disk, &Path)) {
    check(&OsDisk, tempfile::tempdir().unwrap().path());
    let disk = SimDisk::new(0);
    disk.create_dir(Path::new("/data")).unwrap();
    check(&disk, Path::new("/data"));
}

fn kind<T>(result: io::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

fn read(disk: &dyn Disk, path: &Path) -> Vec<u8> {
    read_file(disk, path, 1 << 20).unwrap()
}

#[test]
fn open_modes_create_keep_or_empty() {
    on_both(|disk, root| {
        let path = root.join("a");
        assert_eq!(kind(disk.open(&path, OpenMode::Existing)), Some(NotFound));
        assert_eq!(kind(disk.open(&path.join("b"), OpenMode::Create)), Some(NotFound));
        replace_file(disk, &path, b"abc").unwrap();
        assert_eq!(kind(read_file(disk, &path, 2)), Some(FileTooLarge));
        assert_eq!(disk.open(&path, OpenMode::Create).unwrap().size().unwrap(), 3);
        assert_eq!(disk.open(&path, OpenMode::Overwrite).unwrap().size().unwrap(), 0);
        assert_eq!(kind(disk.open(root, OpenMode::Existing)), Some(IsADirectory));
        disk.open(&root.join("x".repeat(255)), OpenMode::Create).unwrap();
        let too_long = root.join("x".repeat(256));
        assert_eq!(kind(disk.open(&too_long, OpenMode::Create)), Some(InvalidFilename));
    });
}

#[test]
fn bytes_are_read_where_they_were_written() {
    on_both(|disk, root| {
        let path = root.join("a");
        let file = disk.open(&path, OpenMode::Create).unwrap();
        file.write_at(&[b"ab", &b""[..], b"cd"].map(IoSlice::new), 2).unwrap();
        file.write_at(&[IoSlice::new(b"X")], 3).unwrap();
        file.write_at(&[], 99).unwrap();
        assert_eq!(read(disk, &path), b"\0\0aXcd");
        let mut buffer = [0; 3];
        file.read_cached_at(&mut buffer, 3).unwrap();
        assert_eq!(&buffer, b"Xcd");
        assert_eq!(kind(file.read_at(&mut buffer, 4)), Some(UnexpectedEof));
        assert_eq!(kind(file.read_cached_at(&mut buffer, 4)), Some(UnexpectedEof));
        file.set_size(3).unwrap();
        file.set_size(4).unwrap();
        file.allocate(5).unwrap();
        file.allocate(1).unwrap();
        write_zeros(&*file, 6).unwrap();
        file.sync().unwrap();
        assert_eq!(read(disk, &path), b"\0\0a\0\0\0");
    });
}

#[test]
fn a_write_may_have_more_slices_than_one_system_call_takes() {
    on_both(|disk, root| {
        let bytes: Vec<u8> = (0..9000).map(|n| (n % 251) as u8).collect();
        let slices: Vec<_> = bytes.chunks(3).map(IoSlice::new).collect();
        disk.open(&root.join("a"), OpenMode::Create).unwrap().write_at(&slices, 0).unwrap();
        assert_eq!(read(disk, &root.join("a")), bytes);
    });
}

#[test]
fn handles_and_mappings_outlive_the_name() {
    on_both(|disk, root| {
        let path = root.join("a");
        replace_file(disk, &path, b"old").unwrap();
        let file = disk.open(&path, OpenMode::Existing).unwrap();
        replace_file(disk, &path, b"newer").unwrap();
        assert_eq!(read(disk, &path), b"newer");
        disk.remove_file(&path).unwrap();
        assert_eq!(kind(disk.remove_file(&path)), Some(NotFound));
        assert_eq!(kind(file.map(4)), Some(UnexpectedEof));
        let (empty, mapping) = (file.map(0).unwrap(), file.map(2).unwrap());
        drop(file);
        assert_eq!(((*empty).as_ref(), (*mapping).as_ref()), (&b""[..], &b"ol"[..]));
    });
}

#[test]
fn directories_are_listed_moved_and_removed_whole() {
    on_both(|disk, root| {
        let (a, b) = (root.join("a"), root.join("b"));
        disk.create_dir(&a.join("z/deep")).unwrap();
        disk.create_dir(&a).unwrap();
        replace_file(disk, &a.join("f"), b"abc").unwrap();
        assert_eq!(kind(disk.create_dir(&a.join("f"))), Some(AlreadyExists));
        assert_eq!(kind(disk.list(&a.join("f"))), Some(NotADirectory));
        disk.rename(&a, &b).unwrap();
        disk.sync_many(&[b.join("f")], &[b.clone(), root.into()]).unwrap();
        let entry = |name: &str, size| Entry { name: name.into(), size };
        assert_eq!(disk.list(&b).unwrap(), [entry("f", Some(3)), entry("z", None)]);
        assert_eq!(kind(disk.rename(&a, &b)), Some(NotFound));
        assert_eq!(kind(disk.sync_dir(&a)), Some(NotFound));
        disk.create_dir(&a).unwrap();
        assert!(matches!(kind(disk.rename(&a, &b)), Some(DirectoryNotEmpty | AlreadyExists)));
        disk.remove_dir(&b).unwrap();
        assert_eq!(kind(disk.remove_dir(&b)), Some(NotFound));
        assert_eq!(disk.list(root).unwrap(), [entry("a", None)]);
        let space = disk.space(root).unwrap();
        assert!(0 < space.usable_bytes && space.usable_bytes <= space.total_bytes);
    });
}

#[test]
fn a_great_many_files_are_synced_at_once() {
    on_both(|disk, root| {
        let file = root.join("f");
        disk.open(&file, OpenMode::Create).unwrap();
        disk.sync_many(&vec![file; 600], &[root.into()]).unwrap();
        assert_eq!(kind(disk.sync_many(&vec![root.join("missing"); 600], &[])), Some(NotFound));
    });
}

#[test]
fn a_lock_has_one_holder() {
    on_both(|disk, root| {
        let lock = disk.lock(&root.join("lock")).unwrap();
        assert_eq!(kind(disk.lock(&root.join("lock"))), Some(WouldBlock));
        drop(lock);
        disk.lock(&root.join("lock")).unwrap();
    });
}
