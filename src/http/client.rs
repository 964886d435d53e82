//! How one instance asks another. It follows no redirect and uses no proxy.

use crate::runtime::Address;
use axum::body::Bytes;
use axum::http::header::HOST;
use axum::http::{Request, Response};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use std::error::Error;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

#[derive(Clone)]
pub struct Client {
    /// For the whole exchange.
    pub patience: Duration,
    /// Of an answer's body.
    pub max_bytes: usize,
}

impl Default for Client {
    /// It waits for longer than the other instance lets a query wait for its turn.
    fn default() -> Client {
        Client { patience: Duration::from_secs(8), max_bytes: 32 << 20 }
    }
}

pub enum Unanswered {
    TimedOut,
    TooLarge,
    Failed(String),
}

impl Client {
    pub async fn get(
        &self,
        address: &Address,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Response<Bytes>, Unanswered> {
        match tokio::time::timeout(self.patience, self.exchange(address, path, headers)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Unanswered::TooLarge),
            Ok(Err(error)) => Err(Unanswered::Failed(error.to_string())),
            Err(_) => Err(Unanswered::TimedOut),
        }
    }

    async fn exchange(
        &self,
        address: &Address,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Response<Bytes>, Box<dyn Error + Send + Sync>> {
        let request = Request::get(path).header(HOST, address.as_str());
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let stream = TcpStream::connect(address.as_str()).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        // Dropping this closes the connection.
        let _connection = JoinSet::from_iter([connection]);
        let (head, body) = sender.send_request(request.body(Empty::<Bytes>::new())?).await?.into_parts();
        Ok(Response::from_parts(head, Limited::new(body, self.max_bytes).collect().await?.to_bytes()))
    }
}
