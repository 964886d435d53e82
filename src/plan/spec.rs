//! A pipeline as it was written: well-formed piece by piece, but not yet checked as a whole.

use super::{Emission, OnError, Start};
use crate::codec::{Envelope, Format, TimeReader};
use crate::model::{Millis, Mode};
use crate::trigger::Trigger;
use crate::watermark::WatermarkPolicy;
use crate::window::WindowFn;
use std::ops::Range;

/// Bytes of the pipeline's file.
pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// One fault in a pipeline's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub span: Span,
    /// For an expression: the bytes at fault in the text of the value at `span`.
    pub within: Option<Range<usize>>,
    pub message: String,
    pub fix: String,
}

#[derive(Clone, Debug)]
pub struct PipelineSpec {
    pub name: Spanned<String>,
    pub sources: Vec<SourceSpec>,
    pub steps: Vec<StepSpec>,
    pub sinks: Vec<SinkSpec>,
    pub dead_letter_topic: Option<Spanned<String>>,
}

/// Defaults are filled in, with the span of the source's name.
#[derive(Clone, Debug)]
pub struct SourceSpec {
    pub name: Spanned<String>,
    pub topics: Vec<Spanned<String>>,
    pub format: Spanned<Format>,
    pub start: Start,
    pub time: Spanned<String>,
    pub time_reader: TimeReader,
    pub watermark: WatermarkPolicy,
    pub on_error: OnError,
}

/// Named expressions, in the order written.
pub type Columns = Vec<(Spanned<String>, Spanned<String>)>;

#[derive(Clone, Debug)]
pub struct StepSpec {
    pub name: Spanned<String>,
    /// Part of it could not be read, and that has been reported. Checks that would only echo that are skipped.
    pub incomplete: bool,
    pub from: Vec<Spanned<String>>,
    pub filter: Option<Spanned<String>>,
    /// A key written as a list has no names; each is named by the last part of its field.
    pub key: Vec<(Option<Spanned<String>>, Spanned<String>)>,
    pub window: Option<Spanned<WindowFn>>,
    pub gap_by: Option<Spanned<String>>,
    pub trigger: Option<Spanned<Trigger>>,
    pub allowed_lateness: Option<Spanned<Millis>>,
    pub mode: Option<Spanned<Mode>>,
    pub on_time: Option<Spanned<Emission>>,
    pub on_close: Option<Spanned<Emission>>,
    pub emit_empty: Option<Spanned<Millis>>,
    pub retain: Option<Spanned<Millis>>,
    pub partitioned: Option<Spanned<bool>>,
    pub aggregate: Columns,
    pub having: Option<Spanned<String>>,
    pub select: Option<Columns>,
}

#[derive(Clone, Debug)]
pub struct SinkSpec {
    pub name: Spanned<String>,
    /// Part of it could not be read, and that has been reported.
    pub incomplete: bool,
    pub from: Vec<Spanned<String>>,
    pub topic: Spanned<String>,
    pub format: Spanned<Format>,
    pub envelope: Option<Spanned<Envelope>>,
}

impl SinkSpec {
    /// Whether a fault may hide its envelope. Checks that would only echo that are skipped.
    pub fn hides_its_envelope(&self) -> bool {
        self.incomplete && self.envelope.is_none()
    }
}
