//! A row in a flow, and where it came from.

use crate::engine::keyed::Unpacked;
use crate::engine::parcel::{PackedHeaders, Parcel, Wrapper};
use crate::model::{Headers, Origin, PaneInfo, Record, Time, Value, Weight, Window};
use crate::plan::Windowing;

/// All of a row but its fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub time: Time,
    pub weight: Weight,
    /// The watermark by which it is late or not.
    pub watermark: Time,
    /// That watermark, had idleness not raised it.
    pub earned_watermark: Time,
    pub origin: Origin,
    /// It is a bundle of its own.
    pub alone: bool,
    pub provenance: Provenance<'a>,
}

#[derive(Clone, Copy)]
pub enum Provenance<'a> {
    Record(&'a Record<'a>),
    Pane(&'a Windowing, Window, PaneInfo),
    Keyed(&'a Unpacked<'a>),
}

impl<'a> Row<'a> {
    #[inline]
    pub fn pane(&self) -> Option<(Window, PaneInfo)> {
        match self.provenance {
            Provenance::Record(_) => None,
            Provenance::Pane(_, window, pane) => Some((window, pane)),
            Provenance::Keyed(unpacked) => unpacked.passes_on()?.pane,
        }
    }

    /// The key and the value of its record.
    #[inline]
    pub fn message(&self) -> (Option<&'a [u8]>, Option<&'a [u8]>) {
        match self.provenance {
            Provenance::Record(record) => (record.key, record.value),
            Provenance::Pane(..) => (None, None),
            Provenance::Keyed(unpacked) => (
                unpacked.parcel().and_then(|parcel| parcel.record?.key),
                unpacked.passes_on().map(|parcel| parcel.fields).filter(|fields| !fields.is_empty()),
            ),
        }
    }

    /// It as a parcel, as yet without columns. `topic` is the one that the task reads.
    #[inline]
    pub fn parcel(&self, topic: &'a str, pack: impl FnOnce(&dyn Headers) -> PackedHeaders<'a>) -> Parcel<'a> {
        let record = match self.provenance {
            Provenance::Record(&Record { timestamp, key, headers, .. }) => {
                Some(Wrapper { topic, timestamp, key, headers: pack(headers) })
            }
            Provenance::Pane(..) => None,
            Provenance::Keyed(unpacked) => unpacked.parcel().and_then(|parcel| parcel.record),
        };
        let fields = self.message().1.unwrap_or_default();
        Parcel { time: self.time, origin: self.origin, record, pane: self.pane(), fields, columns: &[] }
    }

    /// The row as it entered its flow.
    pub fn json(&self, slots: &[Value]) -> Vec<u8> {
        match self.provenance {
            Provenance::Record(record) => record.value.unwrap_or_default().to_vec(),
            Provenance::Keyed(unpacked) => unpacked.json(slots),
            Provenance::Pane(windowing, ..) => {
                let names = windowing.key_names.iter().chain(&windowing.value_names).map(String::as_str);
                let fields = names.chain(["window_start", "window_end"]).zip(slots);
                let retraction = (self.weight == Weight::Retract).then_some(("_retraction", &Value::Bool(true)));
                let mut json = Vec::new();
                Value::write_json_object(fields.chain(retraction), &mut json);
                json
            }
        }
    }
}
