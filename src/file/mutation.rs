//! Seeded mutations of good files. `TIDEPANE_TEST_FUZZ_SECONDS` makes each test go on for so long.

use super::{Columns, Records};
use crate::codec::csv::Splitter;
use crate::codec::{TimeFormat, TimeReader, parse_json, time_patterns};
use crate::model::Value;
use fastrand::Rng;
use std::time::Instant;

const ROUNDS: u64 = 1500;
const PIECES: [&str; 24] = [
    "\"",
    "\"\"",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    " ",
    "\u{feff}",
    "\u{a0}",
    "é",
    "\u{308}",
    "−",
    ".",
    "0",
    "e",
    "{",
    "}",
    "[",
    "]",
    "\\",
    "sep=",
    "Total",
    "9999999999999999999999",
];

fn for_each_seed(test: impl Fn(&mut Rng)) {
    let seconds = std::env::var("TIDEPANE_TEST_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (started, mut seed) = (Instant::now(), 0);
    while seed < ROUNDS || started.elapsed().as_secs() < seconds {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "seed {seed} failed");
        seed += 1;
    }
    println!("{seed} seeds");
}

fn mutated(random: &mut Rng, samples: &[&str]) -> Vec<u8> {
    let mut bytes = random.choice(samples).unwrap().as_bytes().to_vec();
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        match random.u8(..10) {
            0 => bytes.truncate(start),
            1 => bytes.insert(start, random.u8(..)),
            2 | 3 => _ = bytes.drain(start..end),
            4 => _ = bytes.splice(start..start, bytes[start..end].repeat(random.usize(..40))),
            _ => _ = bytes.splice(start..start, random.choice(PIECES).unwrap().bytes()),
        }
    }
    bytes
}

/// Reads to the end or to an error, and shows `check` each record that is given as sound.
fn read(file: &[u8], name: &str, columns: &Columns, check: impl Fn(&[u8])) {
    let Ok(mut records) = Records::new(Box::new(file), name, columns) else { return };
    let (mut text, mut last_line, mut count) = (Vec::new(), 0, 0);
    while let Ok(Some(found)) = records.next(&mut text) {
        count += 1;
        assert!(found.line >= last_line && count <= file.len() && text.len() <= 16 * file.len());
        if found.rejection().is_none() {
            check(&text);
        }
        last_line = found.line;
        text.clear();
    }
    assert!(records.remarks().iter().all(|remark| remark.len() < 1000));
}

#[test]
fn a_damaged_csv_file_gives_objects_or_an_error() {
    let samples = [
        "ts,shop,amount\n2026-01-13T12:00:10Z,\"a, \"\"b\"\"\nc\",1219.90\n2026-01-13,Süd,\"1,234.5\"\nTotal,,2454.4\n",
        "sep=;\r\nTitle;;\r\nTS;Shop;Amount;\r\n13.01.2026;[1, {}];1.234,5;\r\n;;;\r\n007; true ;-1,2E+3;\r\n",
    ];
    for_each_seed(|random| {
        let required = ["amount", "shop"][..random.usize(..3)].iter().map(|name| name.to_string()).collect();
        let (file, columns) = (mutated(random, &samples), Columns { required, ..Columns::default() });
        read(&file, "f.csv", &columns, |text| {
            let Err(why) = parse_json(text).map(|row| assert!(columns.names().all(|name| row.field(name).is_some())))
            else {
                return;
            };
            assert!(why.detail.contains("nested more than"), "{}", why.detail);
        });
    });
}

#[test]
fn a_damaged_json_file_gives_parts_of_itself_or_an_error() {
    let samples =
        ["{\"a\":\"x\\\"]\"}\r\n{\"A\":[1,{}]}\n", "[\n {\"a\": [1]},\n {\"b\": \"}\"}\n]\n", "{\n \"a\": 1\n}\n{\n}"];
    for_each_seed(|random| {
        let (file, columns) = (mutated(random, &samples), Columns { required: vec!["a".into()], ..Columns::default() });
        read(&file, "f.json", &columns, |text| assert!(memchr::memmem::find(&file, text).is_some()));
        read(&file, "standard input", &columns, |text| assert!(!text.is_empty()));
    });
}

#[test]
fn quoted_cells_come_back_as_they_were() {
    for_each_seed(|random| {
        let cell = |random: &mut Rng| format!("<{}>", String::from_utf8_lossy(&mutated(random, &["a", ""])));
        let cells: Vec<String> = (0..random.usize(1..5)).map(|_| cell(random)).collect();
        let row: Vec<_> = cells.iter().map(|cell| format!(" \"{}\"", cell.replace('"', "\"\""))).collect();
        let mut splitter = Splitter::new(b';');
        splitter.split(&row.join(";")).unwrap();
        assert!(splitter.cells().eq(cells.iter().map(String::as_str)));
    });
}

#[test]
fn a_damaged_time_is_read_or_refused() {
    let samples =
        ["2026-01-13T12:00:10.5+01:00", "13 Jan 2026 12:00 UTC", "1/13/2026 1:00:10 PM", "2026/01/13", "1768305610"];
    let reader = TimeReader { format: TimeFormat::Auto, zone: Some(jiff::tz::TimeZone::UTC) };
    for_each_seed(|random| {
        let text = String::from_utf8_lossy(&mutated(random, &samples)).into_owned();
        assert!(reader.read(&Value::text(&text)).map_or_else(|why| why.detail.len() < 1000, |time| time.is_finite()));
        assert!(time_patterns(&text).iter().all(|pattern| TimeFormat::parse(pattern).is_ok()), "{text}");
    });
}
