//! Signing, and requiring a signature.

use ptobc::ErrorKind;
use ptobc::bundle::Bundle;
use ptobc::signature::PublicKey;

use crate::program::TestDirectory;
use crate::read_testdata;

fn create_directory_with_keys() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.expect_success("pack model -o all");
    for name in ["example.key", "example.pub", "encrypted.key", "other.pub"] {
        directory.write_file(name, read_testdata(&format!("keys/{name}")));
    }
    directory
}

#[test]
fn a_signature_from_the_stock_tool_opens_only_the_signed_bytes() {
    let file = read_testdata("frozen/bundle-metadata/release.ptobundle");
    let signature = read_testdata("frozen/bundle-metadata/release.ptobundle.minisig");
    let key_text = String::from_utf8(read_testdata("keys/example.pub")).unwrap();
    let key_line = key_text.lines().nth(1).unwrap();
    for text in [key_text.clone(), key_line.into(), format!("\u{feff}{}\r\n", key_text.replace('\n', "\r\n"))] {
        let bundle = Bundle::open_signed(&file, &signature, &PublicKey::parse(text.as_bytes()).unwrap()).unwrap();
        assert_eq!(bundle.get_metadata()["version"], "1.2");
    }
    let key = PublicKey::parse(key_line.as_bytes()).unwrap();
    assert_eq!(key.verify_signature(&file, &signature).unwrap(), "release 1.2");
    let get_error_kind =
        |file: &[u8], signature: &[u8]| Bundle::open_signed(file, signature, &key).err().map(|error| error.kind());
    for offset in [0, 30, file.len() - 1] {
        let mut modified = file.clone();
        modified[offset] ^= 1;
        assert_eq!(get_error_kind(&modified, &signature), Some(ErrorKind::Signature));
    }
    let changed_comment = String::from_utf8(signature.clone()).unwrap().replace("release 1.2", "release 1.3");
    for signature in [changed_comment.as_bytes(), &signature[..100], b"", b"\xff\n\xff"] {
        assert_eq!(get_error_kind(&file, signature), Some(ErrorKind::Signature));
    }
    for text in ["", "RWQ", &key_text.repeat(2), str::from_utf8(&read_testdata("keys/example.key")).unwrap()] {
        assert_eq!(PublicKey::parse(text.as_bytes()).unwrap_err().kind(), ErrorKind::Signature);
    }
}

#[test]
fn commands_reject_a_missing_stale_or_foreign_signature() {
    for command in ["verify all", "list all", "unpack all -o out"] {
        let directory = create_directory_with_keys();
        let checked_command = format!("{command} --public-key example.pub");
        directory.expect_failure(&checked_command, "a signature is required, but all.minisig does not exist");
        directory.expect_success("sign all --secret-key example.key");
        directory.expect_success("pack model -o all");
        directory.expect_failure(&format!("{command} --public-key other.pub"), "key mismatch");
        directory.expect_exit_code("remove all add", 0, "warning: the bundle has changed; sign it again");
        directory.expect_failure(&checked_command, "signature mismatch");
        assert!(!directory.has_file("out"));
        directory.expect_success("sign all --secret-key example.key");
        directory.expect_success(&checked_command);
    }
}

#[test]
fn kernels_and_piped_bundles_are_signed() {
    let directory = create_directory_with_keys();
    directory.expect_success("sign model/add.pto --secret-key example.key --trusted-comment v1");
    assert!(str::from_utf8(&directory.read_file("model/add.pto.minisig")).unwrap().contains("\ntrusted comment: v1\n"));
    directory.expect_success("verify model/add.pto --public-key example.pub");
    let output = directory.expect_failure("verify model --public-key example.pub", "model/nested.pto.minisig");
    assert_eq!(output.lines().count(), 2, "{output}");

    let file = directory.read_file("all");
    directory.write_file("piped", directory.run_ptobc("sign - --secret-key example.key", &file).stdout);
    assert!(directory.run_ptobc("verify - --public-key example.pub --signature piped", &file).status.success());
    directory.expect_failure("verify - --public-key example.pub", "`--signature` does not name its file");
    directory.expect_exit_code("verify all --signature piped", 2, "--public-key");
}

#[test]
fn an_encrypted_key_takes_its_password_from_a_file_or_a_pipe() {
    let directory = create_directory_with_keys();
    directory.write_file("password", "wrong\n");
    directory.expect_failure("sign all --secret-key encrypted.key --password-file password", "Wrong password");
    assert!(!directory.has_file("all.minisig"));
    directory.write_file("password", "example password\r\n");
    directory.expect_success("sign all --secret-key encrypted.key --password-file password");
    directory.expect_success("verify all --public-key example.pub");
    let output =
        directory.run_ptobc("sign all --secret-key encrypted.key --password-file - -o piped", b"example password");
    assert!(output.status.success());
    directory.expect_success("verify all --public-key example.pub --signature piped");
}

#[test]
fn sign_rejects_invalid_inputs() {
    let directory = create_directory_with_keys();
    directory.write_file("broken.pto", "func.func");
    directory.write_file("empty", "");
    for (arguments, expected_error) in [
        ("broken.pto --secret-key example.key", "broken.pto:1:10"),
        ("all --secret-key example.pub", "cannot load the minisign secret key"),
        ("all --secret-key empty", "cannot load the minisign secret key"),
        ("all --secret-key missing", "no such file"),
        ("all --secret-key example.key -o all", "would be overwritten"),
        ("all --secret-key example.key -o example.key", "would be overwritten"),
        ("all --secret-key example.key --trusted-comment a\nb", "cannot sign"),
        ("- --secret-key -", "can be standard input"),
    ] {
        directory.expect_failure(&format!("sign {arguments}"), expected_error);
    }
    assert!(!directory.has_file("all.minisig"));
}
