//! Feeds a pipeline while it is killed again and again.

use super::Pipeline;
use super::events::Event;
use std::time::{Duration, Instant};

const CHUNKS_TO_A_LIFE: usize = 20;

/// How one life of the process ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Kill,
    /// Killed, and killed again while it starts.
    KillTwice,
    /// A clean stop, which fills the local store.
    Terminate,
    KillAndDamageStore,
    KillAndDeleteState,
}

#[derive(Default)]
pub struct Report {
    kills: usize,
    /// Those that left input uncommitted.
    in_mid_run: usize,
    in_transaction: usize,
    /// From the start after a kill, with the directory kept, to a commit of input that came after the kill.
    restarts: Vec<Duration>,
}

/// Gives each life an equal share of the events, and drains the pipeline after the last.
///
/// `written` are topics, by suffix, in which an open transaction shows that a commit is under way.
pub fn run(pipeline: &Pipeline, events: &[Event], ends: &[End], written: &[&str], seed: u64) -> Report {
    let (mut random, mut report) = (fastrand::Rng::with_seed(seed), Report::default());
    let in_transaction = || written.iter().any(|topic| pipeline.kafka.has_open_transaction(&pipeline.topic(topic)));
    let mut chunks = events.chunks(events.len().div_ceil(CHUNKS_TO_A_LIFE * (ends.len() + 1)));
    let (mut fed, mut previous) = (0, None);
    let mut feed = || {
        let chunk = chunks.next().unwrap();
        pipeline.feed(chunk);
        chunk.len()
    };
    for (life, &end) in ends.iter().enumerate() {
        let fed_before = fed;
        fed += feed();
        let (started, mut service) = (Instant::now(), pipeline.start());
        pipeline.until_committed(&mut service, fed_before + 1);
        if matches!(previous, Some(End::Kill | End::KillTwice)) {
            report.restarts.push(started.elapsed());
        }
        for _ in 0..random.usize(CHUNKS_TO_A_LIFE / 2..CHUNKS_TO_A_LIFE) {
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            fed += feed();
        }
        previous = Some(end);
        if end == End::Terminate {
            service.terminate();
            continue;
        }
        // Every other kill waits for a commit to be under way, which chance alone would seldom hit.
        let aimed = Instant::now();
        while life % 2 == 0 && aimed.elapsed() < Duration::from_secs(2) && !in_transaction() {}
        service.kill();
        report.kills += 1;
        report.in_transaction += usize::from(in_transaction());
        report.in_mid_run += usize::from(pipeline.committed() < fed);
        harm(pipeline, end, &mut random);
    }
    pipeline.feed(&events[fed..]);
    pipeline.drain();
    assert!(report.in_mid_run > 0, "no kill landed in mid-run");
    report
}

fn harm(pipeline: &Pipeline, end: End, random: &mut fastrand::Rng) {
    let state = pipeline.state_dir("first");
    match end {
        End::Kill | End::Terminate => {}
        End::KillTwice => {
            let service = pipeline.start();
            std::thread::sleep(Duration::from_millis(random.u64(..700)));
            service.kill();
        }
        End::KillAndDeleteState => std::fs::remove_dir_all(state).unwrap(),
        End::KillAndDamageStore => assert!(pipeline.damage_store("first", random), "the store holds nothing"),
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Report { kills, in_mid_run, in_transaction, restarts } = self;
        let seconds: Vec<_> = restarts.iter().map(|took| format!("{:.2}", took.as_secs_f64())).collect();
        write!(
            f,
            "{kills} kills, {in_mid_run} with input uncommitted, {in_transaction} inside a transaction; \
             seconds from restart to a new commit: {}",
            seconds.join(" ")
        )
    }
}
