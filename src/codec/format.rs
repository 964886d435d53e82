//! How a topic's messages are encoded.

#[derive(Clone, Debug)]
pub enum Format {
    Json,
}
