//! The keys that say how messages are encoded.

use super::Form;

pub const SOURCE_FORMAT: Form = Form::Words(&["json"]);
pub const SINK_FORMAT: Form = Form::Words(&["json"]);
pub const FORMATS_NOT_BUILT: [&str; 5] = ["csv", "avro", "protobuf", "debezium", "text"];
