//! Bytes to rows, and rows to messages.

pub mod csv;
mod encode;
mod format;
mod json;
mod time;

pub use encode::{Encoder, Envelope, Message, Shape, SinkRow};
pub use format::Format;
pub use json::{JsonDecoder, MAX_RECORD_BYTES, parse_json};
pub use time::{TimeFormat, TimeReader, time_patterns};

/// The start of a user's text, short enough for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(48) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// JSON text without the byte-order mark that some writers put first.
#[inline]
fn without_byte_order_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
