//! From `.proto` files, as text or as descriptors, to their resolved types.

use crate::codec::excerpt;
use crate::codec::schema::SchemaText;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::prost::Message;
use protox::prost_reflect::FileDescriptor;
use protox::prost_reflect::prost_types::FileDescriptorProto;
use protox::{Compiler, Error};

/// The parser recurses for each.
const MAX_BRACKETS: usize = 64;
/// The name of a schema that has none.
const MAIN: &str = "the-schema.proto";

/// Files that Confluent's clients import without listing them as references, as they do Google's well-known ones.
const IMPLIED: [(&str, &str); 7] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    ("confluent/type/decimal.proto", DECIMAL),
    ("confluent/types/decimal.proto", DECIMAL),
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("google/type/latlng.proto", "package google.type; message LatLng { double latitude = 1; double longitude = 2; }"),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
        message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];
const DECIMAL: &str =
    "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }";

struct Files(Vec<SchemaText>);

pub fn resolve(text: &str, references: &[SchemaText]) -> Result<FileDescriptor, String> {
    let main = SchemaText { name: MAIN.into(), text: text.into() };
    let mut compiler = Compiler::with_file_resolver(Files([main].into_iter().chain(references.to_vec()).collect()));
    compiler.open_file(MAIN).map_err(explain)?;
    compiler.descriptor_pool().get_file_by_name(MAIN).ok_or_else(|| "it holds no file".into())
}

/// The names of the files that a schema imports.
pub fn imports(text: &str) -> Result<Vec<String>, String> {
    open(MAIN, text).map(|file| file.file_descriptor_proto().dependency.clone()).map_err(explain)
}

/// The debug form is the one that has the line and column.
fn explain(error: Error) -> String {
    let mut cause = format!("{error:?}").replace(&format!("{MAIN}:"), "at ").trim_matches('"').to_owned();
    cause.truncate(cause.floor_char_boundary(240));
    cause
}

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        if let Some(file) = self.0.iter().find(|file| file.name == name) {
            return open(name, &file.text);
        }
        match IMPLIED.iter().find(|(implied, _)| *implied == name) {
            Some((_, text)) => File::from_source(name, &format!("syntax = \"proto3\"; {text}")),
            None => GoogleFileResolver::new().open_file(name),
        }
    }
}

/// A registry gives a schema back as it was registered. Text has spaces or semicolons, so it is never base64.
fn open(name: &str, text: &str) -> Result<File, Error> {
    if let Ok(bytes) = BASE64_STANDARD.decode(text) {
        let descriptor = FileDescriptorProto::decode(&bytes[..]);
        let descriptor = descriptor.map_err(|error| Error::new(format!("it is base64, but no descriptor: {error}")))?;
        return Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.into()), ..descriptor }));
    }
    if deepest_bracket(text) > MAX_BRACKETS {
        return Err(Error::new(format!("`{}` is nested more than {MAX_BRACKETS} levels deep", excerpt(name))));
    }
    File::from_source(name, text)
}

/// Of those outside strings and comments.
fn deepest_bracket(text: &str) -> usize {
    let (mut depth, mut deepest, mut rest) = (0_usize, 0, text.as_bytes());
    let after = |rest: &'_ [u8], end: &[u8]| memchr::memmem::find(rest, end).map_or(rest.len(), |at| at + end.len());
    while let Some(byte) = rest.split_off_first() {
        match (byte, rest.first()) {
            (b'{' | b'[' | b'<', _) => depth += 1,
            (b'}' | b']' | b'>', _) => depth = depth.saturating_sub(1),
            (b'/', Some(b'/')) => rest = &rest[after(rest, b"\n")..],
            (b'/', Some(b'*')) => rest = &rest[1 + after(&rest[1..], b"*/")..],
            (b'"' | b'\'', _) => {
                while let Some(inner) = rest.split_off_first().filter(|inner| *inner != byte && **inner != b'\n') {
                    if *inner == b'\\' {
                        rest.split_off_first();
                    }
                }
            }
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
