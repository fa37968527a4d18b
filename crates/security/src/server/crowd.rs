//! Room for peers that cannot be trusted to leave.
//!
//! If newcomers had to wait, or were turned away, peers that stall could keep everybody out. So a
//! newcomer always gets in, and whoever has stayed longest makes way.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Places whose weights have a limit together. They come in groups, such as by their address, and
/// it is the heaviest group that loses its oldest.
#[derive(Debug)]
pub struct Crowd<G> {
    limit: usize,
    taken: Mutex<Taken<G>>,
}

#[derive(Debug)]
struct Taken<G> {
    groups: BTreeMap<G, Group>,
    weight: usize,
    next_id: u64,
}

#[derive(Debug, Default)]
struct Group {
    places: BTreeMap<u64, (usize, Arc<Notify>)>,
    weight: usize,
}

/// Dropping it leaves the crowd.
#[derive(Debug)]
pub struct Place<G: Ord + Copy> {
    crowd: Arc<Crowd<G>>,
    group: G,
    id: u64,
    displaced: Arc<Notify>,
}

impl<G: Ord + Copy> Crowd<G> {
    pub fn new(limit: usize) -> Arc<Crowd<G>> {
        let taken = Mutex::new(Taken { groups: BTreeMap::new(), weight: 0, next_id: 0 });
        Arc::new(Crowd { limit, taken })
    }

    pub fn enter(self: &Arc<Self>, group: G, weight: usize) -> Place<G> {
        let (displaced, mut taken) = (Arc::new(Notify::new()), self.taken.lock());
        taken.next_id += 1;
        let id = taken.next_id;
        taken.groups.entry(group).or_default().places.insert(id, (0, displaced.clone()));
        drop(taken);
        let place = Place { crowd: self.clone(), group, id, displaced };
        place.grow(weight);
        place
    }
}

impl<G: Ord + Copy> Taken<G> {
    fn remove(&mut self, key: G, id: u64) -> Option<Arc<Notify>> {
        let group = self.groups.get_mut(&key)?;
        let (weight, displaced) = group.places.remove(&id)?;
        group.weight -= weight;
        self.weight -= weight;
        if group.places.is_empty() {
            self.groups.remove(&key);
        }
        Some(displaced)
    }

    fn displace_one(&mut self) -> Option<()> {
        let oldest = self.groups.iter().filter_map(|(key, group)| {
            let (id, _) = group.places.iter().find(|(_, (weight, _))| *weight > 0)?;
            Some((std::cmp::Reverse(group.weight), *id, *key))
        });
        let (_, id, key) = oldest.min()?;
        self.remove(key, id).map(|displaced| displaced.notify_one())
    }
}

impl<G: Ord + Copy> Place<G> {
    pub fn grow(&self, weight: usize) {
        let taken = &mut *self.crowd.taken.lock();
        let Some(group) = taken.groups.get_mut(&self.group) else { return };
        let Some((own, _)) = group.places.get_mut(&self.id) else { return };
        *own += weight;
        group.weight += weight;
        taken.weight += weight;
        while taken.weight > self.crowd.limit && taken.displace_one().is_some() {}
    }

    /// Runs `work`, unless this place is lost first. Safe to cancel if `work` is.
    pub async fn keep<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.displaced.notified() => {
                // It stays lost.
                self.displaced.notify_one();
                None
            }
            done = work => Some(done),
        }
    }
}

impl<G: Ord + Copy> Drop for Place<G> {
    fn drop(&mut self) {
        self.crowd.taken.lock().remove(self.group, self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_heaviest_group_loses_its_oldest() {
        let crowd = Crowd::new(3);
        let places = ['a', 'b', 'b', 'b', 'c'].map(|group| crowd.enter(group, 1));
        for (place, is_kept) in places.iter().zip([true, false, false, true, true]) {
            assert_eq!(place.keep(async {}).await.is_some(), is_kept);
        }
        drop(places);
        let taken = crowd.taken.lock();
        assert_eq!((taken.weight, taken.groups.len()), (0, 0));
    }
}
