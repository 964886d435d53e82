//! The `format` of a source or a sink.

use super::fields::Fields;
use super::{Reader, not_built, unknown_word};
use crate::codec::Format;
use crate::config::{Fault, keys};
use crate::plan::spec::{Span, Spanned};

impl Reader<'_> {
    /// The default has the span of `owner`.
    pub(super) fn source_format(&mut self, fields: &Fields, owner: &Span) -> Spanned<Format> {
        self.format(fields, owner)
    }

    pub(super) fn sink_format(&mut self, fields: &Fields, owner: &Span) -> Spanned<Format> {
        self.format(fields, owner)
    }

    fn format(&mut self, fields: &Fields, owner: &Span) -> Spanned<Format> {
        let written = match fields.node("format") {
            Some(node) if node.entries().is_some() => {
                self.report(&node.span, Fault::new("a format with options is not built yet", "write `format: json`"));
                None
            }
            _ => self.optional(fields, "format", |text| match text {
                "json" => Ok(Format::Json),
                _ if keys::FORMATS_NOT_BUILT.contains(&text) => {
                    Err(Fault { fix: "use `json`".to_owned(), ..not_built(&format!("the format `{text}`"), text) })
                }
                _ => Err(unknown_word(text, &["json"])),
            }),
        };
        written.unwrap_or(Spanned { value: Format::Json, span: owner.clone() })
    }
}
