use std::fs;

use futures_executor::block_on;
use seshen_file::{FileStore, OpenError};

use crate::rig::*;

#[test]
fn files_that_are_not_ours_stay_and_our_drafts_go() {
    let (_guard, dir) = scratch();
    drop(Rig::open(&dir));
    let id = key(0xab).id.to_string();
    let foreign = [
        "notes.txt".to_owned(),
        "notes.seshen.draft".to_owned(),
        format!("session.seshen.{id}"),
        format!("session.seshen.{id}.seshen.bak"),
        format!("session.seshen.{}.seshen", id.to_uppercase()),
        format!("cart.seshen.{id}.seshen"),
    ];
    foreign.iter().for_each(|name| fs::write(dir.join(name), name).unwrap());
    fs::create_dir(file(&dir, 1)).unwrap();
    let before = names(&dir);
    fs::write(file(&dir, 2).with_extension("seshen.draft"), "half a reco").unwrap();

    let store = Rig::open(&dir);
    assert_eq!(store.due(u64::MAX), [0; 0]);
    assert!(store.load(1).unwrap_err().to_string().contains("not a regular file"));
    assert_eq!(store.get(2), None);
    assert_eq!(names(&dir), before);
    foreign.iter().for_each(|name| assert_eq!(&fs::read_to_string(dir.join(name)).unwrap(), name));
}

#[test]
fn a_path_that_is_a_file_is_named_in_the_error() {
    let (_guard, dir) = scratch();
    fs::write(&dir, "mine").unwrap();
    let error = block_on(FileStore::open(&dir)).unwrap_err();
    assert!(matches!(error, OpenError::Io { .. }) && error.to_string().contains("sessions"));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::Path;

    use seshen_core::store::Urgency;

    use super::*;

    #[test]
    fn everything_is_private_to_the_user() {
        let (_guard, parent) = scratch();
        let dir = parent.join("nested");
        Rig::open(&dir).put(1, 1, b"data");
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&parent), mode(&dir)], [0o700; 2]);
        assert_eq!(names(&dir).iter().map(|n| mode(&dir.join(n))).collect::<Vec<_>>(), [0o600; 3]);
    }

    #[test]
    fn a_directory_that_anyone_may_write_to_is_refused() {
        let (_guard, dir) = scratch();
        fs::create_dir(&dir).unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o1777)).unwrap();
        assert!(matches!(block_on(FileStore::open(&dir)), Err(OpenError::WorldWritable { .. })));
        assert!(names(&dir).is_empty());
    }

    #[test]
    fn a_directory_that_goes_away_is_an_outage_and_not_an_empty_store() {
        use seshen_core::store::Failure;
        let (guard, dir) = scratch();
        let (store, away) = (Rig::open(&dir), guard.path().join("away"));
        store.put(1, 1, b"data");
        fs::rename(&dir, &away).unwrap();
        assert_eq!(store.load(1).unwrap_err().failure(), Failure::Unavailable);
        // As an empty mount point looks.
        fs::create_dir(&dir).unwrap();
        assert_eq!(store.load(1).unwrap_err().failure(), Failure::Unavailable);
        fs::rename(&away, &dir).unwrap();
        assert!(store.get(1).is_some());
    }

    #[test]
    fn a_link_under_our_name_is_neither_followed_nor_replaced() {
        let (guard, dir) = scratch();
        let store = Rig::open(&dir);
        let target = guard.path().join("target");
        fs::write(&target, "mine").unwrap();
        symlink(&target, file(&dir, 1)).unwrap();
        store.swap(1, step(1, b"x", Urgency::Ordinary)).unwrap_err();
        assert_eq!(fs::read_to_string(file(&dir, 1)).unwrap(), "mine");
    }
}
