//! `--merge-junit`: joins the shards' reports, and checks that each is there once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use quick_xml::Reader;
use quick_xml::events::Event;

use super::files::cannot_write;
use super::junit::shard_in_comment;
use crate::suite::shard::Shard;
use crate::support::atomic;

/// One input.
struct InputReport<'a> {
    file: &'a Path,
    /// Its `testsuite` elements, as they stand.
    suites: String,
    shard: Option<Shard>,
}

/// Writes the joined report, and returns what is wrong with the set of shards.
pub(crate) fn merge(output: &Path, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let parts: Vec<InputReport<'_>> = inputs
        .iter()
        .map(|file| read(file))
        .collect::<Result<_>>()?;
    let suites: String = parts.iter().map(|part| part.suites.as_str()).collect();
    let merged = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites>\n{suites}</testsuites>\n"
    );
    // With OUT forgotten, the first shard would be overwritten.
    if output.is_file() && read(output).is_ok_and(|old| old.shard.is_some()) {
        bail!(
            "{} is a shard's report; name the merged file first, then the shards",
            output.display()
        );
    }
    atomic::write(output, merged.as_bytes()).with_context(|| cannot_write(output))?;
    Ok(complaints(&parts))
}

fn read(file: &Path) -> Result<InputReport<'_>> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(text);
    let mut part = InputReport {
        file,
        suites: String::new(),
        shard: None,
    };
    copy_suites(&mut reader, text, &mut part).map_err(|error| {
        let read_so_far = text.bytes().take(reader.buffer_position() as usize);
        let line = 1 + read_so_far.filter(|byte| *byte == b'\n').count();
        anyhow!(
            "{}:{line}: not a whole JUnit report: {error}",
            file.display()
        )
    })?;
    Ok(part)
}

fn copy_suites(reader: &mut Reader<&[u8]>, text: &str, part: &mut InputReport<'_>) -> Result<()> {
    let mut is_complete = false;
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Start(tag) if tag.name().as_ref() == b"testsuite" => {
                reader.read_to_end(tag.name())?;
                part.suites
                    .extend([&text[start..reader.buffer_position() as usize], "\n"]);
            }
            Event::Start(tag) if tag.name().as_ref() != b"testsuites" => {
                bail!(
                    "unexpected <{}>",
                    String::from_utf8_lossy(tag.name().as_ref())
                );
            }
            Event::Empty(tag) => is_complete |= tag.name().as_ref() == b"testsuites",
            Event::End(_) => is_complete = true,
            Event::Comment(comment) => {
                part.shard = part
                    .shard
                    .or(shard_in_comment(&String::from_utf8_lossy(&comment)))
            }
            Event::Eof if is_complete => return Ok(()),
            Event::Eof => bail!("expected </testsuites>"),
            _ => {}
        }
    }
}

fn complaints(parts: &[InputReport<'_>]) -> Vec<String> {
    let Some((first_file, first)) = parts.iter().find_map(|part| Some((part.file, part.shard?)))
    else {
        return Vec::new();
    };
    let mut complaints = Vec::new();
    let mut seen = BTreeMap::new();
    for part in parts {
        let file = part.file.display();
        let Some(shard) = part.shard else {
            complaints.push(format!("{file} is not a shard's report"));
            continue;
        };
        if (shard.count, shard.digest) != (first.count, first.digest) {
            complaints.push(format!(
                "{file} and {} split the tests differently; give every shard the same paths, filters, \
                 --num-shards and --shard-times",
                first_file.display()
            ));
        }
        if let Some(other) = seen.insert(shard.index, part.file) {
            complaints.push(format!(
                "shard {} of {} is repeated: {} and {file}",
                shard.index,
                shard.count,
                other.display()
            ));
        }
    }
    let missing = (1..=first.count)
        .filter(|index| !seen.contains_key(index))
        .take(100);
    complaints.extend(missing.map(|index| format!("shard {index} of {} is missing", first.count)));
    complaints
}
