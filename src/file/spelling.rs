//! Names in another letter case. A JSON record's are taken as they are, as on a topic, so these would read as null.

use super::Columns;
use crate::codec::{excerpt, parse_json};
use crate::model::Value;
use unicode_normalization::UnicodeNormalization;

const RECORDS_LOOKED_AT: usize = 100;

/// The same for all spellings of a name.
pub fn folded(name: &str) -> String {
    name.nfc().flat_map(char::to_lowercase).collect()
}

pub struct Spelling {
    /// Each name that no record has had yet, and another spelling that one had.
    unseen: Vec<(String, Option<String>)>,
    records: usize,
}

impl Spelling {
    pub fn new(columns: &Columns) -> Spelling {
        Spelling { unseen: columns.names().map(|name| (name.to_owned(), None)).collect(), records: 0 }
    }

    #[inline]
    pub fn look_at(&mut self, json: &[u8]) {
        if self.records < RECORDS_LOOKED_AT && !self.unseen.is_empty() {
            self.records += 1;
            if let Ok(record) = parse_json(json) {
                self.note(&record);
            }
        }
    }

    fn note(&mut self, record: &Value) {
        let Value::Object(fields) = record else { return };
        self.unseen.retain(|(name, _)| record.field(name).is_none());
        for (name, other) in self.unseen.iter_mut().filter(|(_, other)| other.is_none()) {
            let wanted = folded(name);
            *other = fields.iter().find(|(found, _)| folded(found) == wanted).map(|(found, _)| excerpt(found));
        }
    }

    pub fn remarks(&self) -> Vec<String> {
        let remark = |(name, other): &(String, Option<String>)| {
            Some(format!(
                "its first records have `{}`, and not the `{name}` that the pipeline reads, which is null for them. \
                 Spell both alike",
                other.as_ref()?
            ))
        };
        self.unseen.iter().filter_map(remark).collect()
    }
}
