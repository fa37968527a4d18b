use crate::Error;

/// A result for each item of a call, in the order asked. `K` names the item.
///
/// Some items can succeed while others fail. Iterate to see each, or use [`all`](Results::all).
#[derive(Clone, Debug)]
#[must_use = "any of the items may have failed"]
pub struct Results<K, T>(pub(super) Vec<(K, Result<T, Error>)>);

impl<K, T> Results<K, T> {
    /// Every item's value in order, or the error of the first that failed.
    pub fn all(self) -> Result<Vec<T>, Error> {
        self.0.into_iter().map(|(_, result)| result).collect()
    }

    /// Each item's name and result, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, (K, Result<T, Error>)> {
        self.0.iter()
    }
}

impl<K, T> IntoIterator for Results<K, T> {
    type Item = (K, Result<T, Error>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, K, T> IntoIterator for &'a Results<K, T> {
    type Item = &'a (K, Result<T, Error>);
    type IntoIter = std::slice::Iter<'a, (K, Result<T, Error>)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
