//! Whom to trust, and how to prove who this is.

use super::Secret;
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// The certificates to trust, as PEM. None means the system's.
    pub authorities: Option<String>,
    pub identity: Option<Identity>,
}

/// What a client shows for mutual TLS.
#[derive(Clone, Debug)]
pub struct Identity {
    /// As PEM, its own first.
    pub certificates: String,
    /// As PKCS #8 in PEM, not encrypted.
    pub key: Secret,
}

#[derive(Clone, Debug)]
pub enum Sasl {
    Password { mechanism: &'static str, username: String, password: Secret },
    Bearer { tokens: TokenSource, extensions: Vec<(String, String)> },
}

#[derive(Clone, Debug)]
pub enum TokenSource {
    /// The endpoint's credentials are the client's id and secret.
    Oidc { endpoint: Endpoint, scope: Option<String>, audience: Option<String> },
    /// Something else keeps it fresh.
    File(PathBuf),
}

/// An HTTP service.
#[derive(Clone)]
pub struct Endpoint {
    /// Without credentials.
    pub url: String,
    pub credentials: Option<Credentials>,
    pub tls: Tls,
}

#[derive(Clone, Debug)]
pub enum Credentials {
    Basic { username: String, password: Secret },
    Bearer(Secret),
}

impl Endpoint {
    pub fn plain(url: &str) -> Endpoint {
        Endpoint { url: url.to_owned(), credentials: None, tls: Tls::default() }
    }
}

/// Without its query, which may hold a key.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.split_once('?').map_or(&self.url, |(place, _)| place))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
