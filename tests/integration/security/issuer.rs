//! A token endpoint on loopback. Its tokens are unsigned, which a broker without a validator of its own accepts.

use super::guarded::PASSWORD;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const LIFETIME_SECONDS: i64 = 6;
const FORM: &str = "grant_type=client_credentials";

pub struct Issuer {
    pub url: String,
    issued: Arc<AtomicUsize>,
}

impl Issuer {
    pub fn start() -> Issuer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = Issuer { url: format!("http://{}/token", listener.local_addr().unwrap()), issued: Arc::default() };
        let issued = issuer.issued.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = answer(&stream, &issued)));
        issuer
    }

    pub fn issued(&self) -> usize {
        self.issued.load(Ordering::Relaxed)
    }
}

fn answer(mut stream: &TcpStream, issued: &AtomicUsize) -> std::io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request)? > 0 {}
    reader.take(FORM.len() as u64).read_to_string(&mut request)?;
    let (status, body) =
        if request.ends_with(FORM) && request.contains(&BASE64_STANDARD.encode(format!("root:{PASSWORD}"))) {
            issued.fetch_add(1, Ordering::Relaxed);
            let claims = json!({"sub": "root", "exp": jiff::Timestamp::now().as_second() + LIFETIME_SECONDS});
            let [header, claims] =
                [json!({"alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
            ("200 OK", json!({"access_token": format!("{header}.{claims}."), "expires_in": LIFETIME_SECONDS}))
        } else {
            ("401 Unauthorized", json!({"error": "invalid_client"}))
        };
    let body = body.to_string();
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
