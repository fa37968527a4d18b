//! Cutting blocks into lines. As in Java, a line ends at LF, CR LF or CR.

/// The next line is longer than the limit.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TooLong;

#[derive(Debug)]
pub(super) struct Lines {
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// There is no line end between `start` and here.
    searched: usize,
    /// The last line ended in CR, so an LF now is the rest of that end.
    is_after_return: bool,
    has_ended: bool,
    max_bytes: usize,
}

impl Lines {
    pub(super) fn new(max_bytes: usize) -> Lines {
        let (buffer, start, searched, is_after_return, has_ended) = Default::default();
        Lines { buffer, start, searched, is_after_return, has_ended, max_bytes }
    }

    pub(super) fn push(&mut self, block: &[u8]) {
        self.buffer.drain(..self.start);
        (self.start, self.searched) = (0, self.searched - self.start);
        self.buffer.extend_from_slice(block);
    }

    /// What follows the last line end is now a line too.
    pub(super) fn end(&mut self) {
        self.has_ended = true;
    }

    /// None until more is pushed.
    #[inline]
    pub(super) fn next_line(&mut self) -> Result<Option<&[u8]>, TooLong> {
        if self.is_after_return && self.start < self.buffer.len() {
            self.start += usize::from(self.buffer[self.start] == b'\n');
            (self.searched, self.is_after_return) = (self.start, false);
        }
        let (start, all) = (self.start, self.buffer.len());
        let found = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]);
        let end = found.map_or(all, |at| self.searched + at);
        if end - start > self.max_bytes {
            return Err(TooLong);
        }
        if found.is_none() && !(self.has_ended && start < all) {
            self.searched = all;
            return Ok(None);
        }
        self.is_after_return = self.buffer.get(end) == Some(&b'\r');
        self.start = all.min(end + 1);
        self.searched = self.start;
        Ok(Some(&self.buffer[start..end]))
    }
}
