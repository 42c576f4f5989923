//! Detached signatures in the format of [minisign](https://jedisct1.github.io/minisign/), whose tool makes the keys.
//!
//! [`Bundle::open_signed`](crate::bundle::Bundle::open_signed) opens a bundle only if its signature matches. `SecretKey`
//! needs the feature `signing`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind};

/// Where the signature of the file at `path` is by default: `.minisig` is appended to its name.
pub fn get_signature_path(path: &Path) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(".minisig");
    path.into()
}

#[derive(Clone, Debug)]
pub struct PublicKey(minisign_verify::PublicKey);

impl PublicKey {
    /// Parses the content of a public key file, or only its second line, which is the key in Base64.
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        let text = decode_text(content);
        let mut lines = text.lines().filter(|line| !line.starts_with("untrusted comment:"));
        let key = match (lines.next(), lines.next()) {
            (Some(line), None) => minisign_verify::PublicKey::from_base64(line).ok(),
            _ => None,
        };
        key.map(Self).ok_or_else(|| {
            make_error("invalid public key: expected one minisign public key, which is 56 characters of Base64")
        })
    }

    /// Checks that `signature`, the content of a `.minisig` file, is this key's for `file`. Returns its trusted comment.
    pub fn verify_signature(&self, file: &[u8], signature: &[u8]) -> Result<String, Error> {
        let signature = minisign_verify::Signature::decode(&String::from_utf8_lossy(signature))
            .map_err(|_| make_error("invalid signature: expected the content of a `.minisig` file"))?;
        match self.0.verify(file, &signature, false) {
            Ok(()) => Ok(signature.trusted_comment().into()),
            Err(minisign_verify::Error::UnexpectedKeyId) => {
                Err(make_error("key mismatch: the signature was made with another key than the required one"))
            }
            Err(minisign_verify::Error::UnexpectedAlgorithm) => Err(make_error(
                "algorithm mismatch: the signature is in minisign's legacy format, or from another type of key",
            )),
            Err(_) => Err(make_error("signature mismatch: the file or its signature has changed since it was signed")),
        }
    }
}

#[cfg(feature = "signing")]
#[derive(Debug)]
pub struct SecretKey(minisign::SecretKey);

#[cfg(feature = "signing")]
impl SecretKey {
    /// Parses the content of a secret key file. `get_password` is called only if the key is encrypted.
    pub fn parse(content: &[u8], get_password: impl FnOnce() -> std::io::Result<String>) -> Result<Self, Error> {
        let key_box = minisign::SecretKeyBox::from(decode_text(content));
        let key = match key_box.clone().into_unencrypted_secret_key() {
            // The crate reports an encrypted key with this kind, and a malformed key line with others.
            Err(error) if matches!(error.kind(), minisign::ErrorKind::Io) && key_box.to_bytes().contains(&b'\n') => {
                let password = get_password()
                    .map_err(|error| make_error(format_args!("cannot read the password of the secret key: {error}")))?;
                key_box.into_secret_key(Some(password))
            }
            result => result,
        };
        key.map(Self).map_err(|error| make_error(format_args!("cannot load the minisign secret key: {error}")))
    }

    /// Returns the content of the `.minisig` file for `file`. The signature also covers `trusted_comment`, which is by
    /// default the current time.
    pub fn sign_file(&self, file: &[u8], trusted_comment: Option<&str>) -> Result<String, Error> {
        let signature = minisign::sign(None, &self.0, file, trusted_comment, Some("signature from ptobc"));
        signature.map(String::from).map_err(|error| make_error(format_args!("cannot sign: {error}")))
    }
}

/// The text of a key file, without a byte-order mark and surrounding whitespace.
fn decode_text(content: &[u8]) -> String {
    String::from_utf8_lossy(content).trim_start_matches('\u{feff}').trim().into()
}

fn make_error(message: impl Display) -> Error {
    Error::new(ErrorKind::Signature, None, message.to_string())
}
