//! Passes that yield a sample for each of several rows.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result, anyhow};

use super::figures::{Sample, Subject};
use super::stage::Stage;

/// A pass, which of its figures, and whose.
type Key = (&'static str, usize, Subject);

/// Samples that wait for their row. A failure waits too, so that its pass is not tried again.
#[derive(Default)]
pub(super) struct Passes {
    waiting: BTreeMap<Key, VecDeque<Result<Sample, String>>>,
    turns: usize,
}

impl Passes {
    fn take(&mut self, name: &'static str, index: usize, of: Subject) -> Option<Result<Sample>> {
        let next = self.waiting.get_mut(&(name, index, of))?.pop_front()?;
        Some(next.map_err(|failure| anyhow!(failure)))
    }
}

/// The next sample at `index` of the pass called `name`, which is run if none waits. The rows of
/// a pass have the same number of practice rounds.
pub(super) fn share<const N: usize>(
    stage: &mut Stage,
    (name, index): (&'static str, usize),
    subject: Subject,
    pass: impl FnOnce(&mut Stage) -> Result<[Sample; N]>,
) -> Result<Sample> {
    if let Some(sample) = stage.passes.take(name, index, subject) {
        return sample;
    }
    let samples = pass(stage).map_err(|failure| format!("{failure:#}"));
    for at in 0..N {
        let sample = samples.clone().map(|samples| samples[at]);
        stage.passes.waiting.entry((name, at, subject)).or_default().push_back(sample);
    }
    stage.passes.take(name, index, subject).context("the pass yields no such sample")?
}

/// Measures each case, starting with another one each time. The results are in the cases' order.
pub(super) fn in_turn<C: Copy, T, const N: usize>(
    stage: &mut Stage,
    cases: [C; N],
    mut measure: impl FnMut(&mut Stage, C) -> Result<T>,
) -> Result<[T; N]> {
    stage.passes.turns += 1;
    let first = stage.passes.turns;
    let mut results = [const { None }; N];
    for at in (first..first + N).map(|turn| turn % N) {
        results[at] = Some(measure(stage, cases[at])?);
    }
    Ok(results.map(|result| result.expect("every case had its turn")))
}
