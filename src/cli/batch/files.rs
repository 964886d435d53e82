//! Opens a batch's files, and sees that it overwrites nothing that it reads.

use super::wiring::{Wiring, is_standard};
use crate::batch::{Input, Outputs};
use crate::cli::Failure;
use crate::file::Columns;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// No file is emptied until all have been opened and found to differ.
pub fn open(
    wiring: &Wiring,
    pipeline: &Path,
    progress: &ProgressBar,
) -> Result<(Vec<Input<'static>>, Outputs<'static>), Failure> {
    let mut taken = Vec::from_iter(fs::metadata(pipeline).map(|metadata| (metadata, "the pipeline's file")));
    let (mut inputs, mut length) = (Vec::new(), Some(0));
    for &(source, path) in &wiring.inputs {
        let name = name_of(path, "standard input");
        let (file, metadata) =
            open_input(path).map_err(|error| Failure::Failed(format!("cannot read {name}: {error}")))?;
        length = length.filter(|_| metadata.is_file()).map(|length| length + metadata.len());
        taken.push((metadata, "an input"));
        inputs.push(Input {
            source,
            name: name.into(),
            bytes: Box::new(progress.wrap_read(file)),
            columns: Columns::default(),
        });
    }

    let (mut writers, mut to_empty) = (Vec::new(), Vec::new());
    for path in wiring.outputs() {
        let name = name_of(path, "standard output");
        let (file, metadata) = open_output(path).map_err(|error| Failure::failed(cannot_write(&name, &error)))?;
        let is_same = |other: &Metadata| (other.dev(), other.ino()) == (metadata.dev(), metadata.ino());
        if let Some((_, role)) = taken.iter().find(|(other, _)| metadata.is_file() && is_same(other)) {
            return Err(Failure::Usage(format!("{name} is an output and also {role}. Write to another file")));
        }
        to_empty.push(metadata.is_file() && !is_standard(path));
        taken.push((metadata, "another output"));
        let covers = file.is_terminal().then(|| progress.clone());
        writers.push(Writer { file, name, covers, is_only_one: wiring.outputs().count() == 1 });
    }
    for (writer, _) in writers.iter().zip(to_empty).filter(|(_, to_empty)| *to_empty) {
        writer.file.set_len(0).map_err(|error| Failure::failed(cannot_write(&writer.name, &error)))?;
    }
    show(progress, length);

    let mut sinks: Vec<_> = writers.into_iter().map(|writer| Box::new(writer) as Box<dyn Write>).collect();
    let dead_letters = wiring.dead_letters.and_then(|_| sinks.pop()).unwrap_or(Box::new(io::sink()));
    Ok((inputs, Outputs { sinks, dead_letters }))
}

fn name_of(path: &Path, standard: &str) -> String {
    if is_standard(path) { standard.into() } else { path.display().to_string() }
}

fn open_input(path: &Path) -> io::Result<(File, Metadata)> {
    let file = if is_standard(path) { io::stdin().as_fd().try_clone_to_owned()?.into() } else { File::open(path)? };
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder. Give an `--input` for each of its files"));
    }
    Ok((file, metadata))
}

fn open_output(path: &Path) -> io::Result<(File, Metadata)> {
    let file = match is_standard(path) {
        true => io::stdout().as_fd().try_clone_to_owned()?.into(),
        false => File::options().write(true).create(true).truncate(false).open(path)?,
    };
    file.metadata().map(|metadata| (file, metadata))
}

/// indicatif draws only on a terminal.
fn show(progress: &ProgressBar, length: Option<u64>) {
    let template = match length {
        Some(length) => {
            progress.set_length(length);
            "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"
        }
        None => "{spinner} {bytes}, {bytes_per_sec}",
    };
    progress.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    progress.set_draw_target(ProgressDrawTarget::stderr());
}

fn cannot_write(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}

/// An output whose errors name it.
struct Writer {
    file: File,
    name: String,
    /// The progress bar, if it shares the terminal and must make way for the first line.
    covers: Option<ProgressBar>,
    is_only_one: bool,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(progress) = self.covers.take() {
            progress.finish_and_clear();
            progress.set_draw_target(ProgressDrawTarget::hidden());
        }
        match self.file.write(bytes) {
            // `| head` must not leave the other outputs cut short.
            Err(error) if error.kind() == ErrorKind::BrokenPipe && !self.is_only_one => Ok(bytes.len()),
            written => written.map_err(|error| cannot_write(&self.name, &error)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
