//! An identity in a file.

use std::{fs, thread};

use tickwright_net::Identity;

#[test]
fn servers_that_start_together_or_later_get_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/identity.pem");
    let load = || Identity::load_or_create(&path).unwrap().fingerprint();
    let together = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(load))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(together, [load(); 4]);
    assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn only_its_owner_and_its_group_may_have_access() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("identity.pem");
    Identity::load_or_create(&path).unwrap();
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    for mode in [0o400, 0o440, 0o660] {
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        assert!(Identity::load_or_create(&path).is_ok(), "{mode:o}");
    }
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(
        Identity::load_or_create(&path)
            .unwrap_err()
            .to_string()
            .contains("chmod 600")
    );
}

#[test]
fn it_reads_however_it_was_saved_and_a_bad_one_is_named_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let [path, other] = ["identity.pem", "other.pem"].map(|name| folder.path().join(name));
    let fingerprint = Identity::load_or_create(&path).unwrap().fingerprint();
    Identity::load_or_create(&other).unwrap();
    let [text, other] = [&path, &other].map(|path| fs::read_to_string(path).unwrap());
    let key_at = |text: &str| text.find("-----BEGIN PRIVATE").unwrap();
    let (certificate, key) = text.split_at(key_at(&text));
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let loaded = Identity::load_or_create(&path).map(|it| it.fingerprint());
        assert!(fs::read(&path).unwrap() == bytes);
        loaded.map_err(|error| error.to_string())
    };

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let reordered = format!("Our server\n{key}\n\n{}", certificate.trim_end());
    for saved in [windows.as_bytes(), &utf16, reordered.as_bytes()] {
        assert_eq!(load(saved), Ok(fingerprint));
    }
    let bad = [
        (String::new(), "no certificate"),
        (certificate.to_owned(), "no private key"),
        (text[..text.len() - 40].to_owned(), "damaged"),
        (
            format!("{certificate}{}", &other[key_at(&other)..]),
            "certificate of that key",
        ),
        (" ".repeat(2 << 20), "over 1 MiB"),
    ];
    for (saved, cause) in bad {
        let error = load(saved.as_bytes()).unwrap_err();
        assert!(
            error.contains("identity.pem") && error.contains(cause),
            "{error}"
        );
    }
}
