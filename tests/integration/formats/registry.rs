//! A stand-in for a schema registry, which gives the answers that a real one gave for the samples.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

const ANSWERS: [&str; 2] = [
    include_str!("../../formats/samples/registry.json"),
    include_str!("../../formats/samples/registry-guid-mock.json"),
];

pub struct MockRegistry {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By path.
    pub answers: Map<String, Value>,
    /// The status with which it answers everything, if it is out of order.
    pub failure: Option<u16>,
    /// Each subject and schema that was posted, with the id 100 for the first. A subject takes only one schema.
    pub registered: Vec<(String, String)>,
}

impl MockRegistry {
    pub fn start() -> MockRegistry {
        let answers = ANSWERS.iter().flat_map(|text| serde_json::from_str::<Map<_, _>>(text).unwrap()).collect();
        let state = Arc::new(Mutex::new(State { answers, ..State::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), state.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(&stream, &shared)));
        MockRegistry { url, state }
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (status, answer) = state.lock().answer(path, serde_json::from_slice(&body).unwrap_or_default());
    let answer = answer.to_string();
    write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}", answer.len())
}

impl State {
    fn answer(&mut self, path: &str, posted: Value) -> (u16, Value) {
        let not_there = (404, json!({"error_code": 40403, "message": "not found"}));
        if let Some(status) = self.failure {
            return (status, json!("out of order"));
        }
        let Some(schema) = posted["schema"].as_str() else {
            return self.answers.get(path).map_or(not_there, |answer| (200, answer.clone()));
        };
        let subject = path.split('/').nth(2).unwrap();
        match (self.registered.iter().position(|(known, _)| known == subject), path.ends_with("/versions")) {
            (Some(at), _) if self.registered[at].1 == schema => (200, json!({"id": 100 + at})),
            (_, false) => not_there,
            (Some(_), true) => (409, json!({"error_code": 409, "message": "incompatible with an earlier schema"})),
            (None, true) => {
                let id = 100 + self.registered.len();
                self.registered.push((subject.into(), schema.into()));
                self.answers.insert(format!("/schemas/ids/{id}"), json!({"schema": schema}));
                (200, json!({"id": id}))
            }
        }
    }
}
