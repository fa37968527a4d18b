//! Sharing tasks among the threads of all processes: evenly, and otherwise where their state is.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use klamm_client::consumer::assignor::{Assignment, Assignor, Group, Member};
use klamm_client::{BoxError, TopicPartition};

use super::shared::Shared;

/// The first line of what a member tells the leader. Each other is a store, a partition that it
/// has, and that one's checkpoint.
const VERSION: &str = "0";

/// Weak, since a consumer that has been closed may linger, and must not keep the state open.
pub(super) struct TaskAssignor(pub(super) Weak<Shared>);

impl TaskAssignor {
    fn shared(&self) -> Result<Arc<Shared>, BoxError> {
        Ok(self.0.upgrade().ok_or("the application has stopped")?)
    }
}

/// A task as the leader sees it. The numbers are places in the group's members.
#[derive(Clone, Debug, Default)]
struct Work {
    part: usize,
    /// Those that subscribe to all its topics.
    able: Vec<usize>,
    /// Those that say that they run it, the latest generation first.
    owners: Vec<usize>,
    /// Those whose process has its state on disk.
    warm: Vec<usize>,
    /// Of those, the ones with the least to restore.
    warmest: Vec<usize>,
}

impl Assignor for TaskAssignor {
    fn name(&self) -> &str {
        "klamm-streams"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn user_data(&mut self, _: &[String]) -> Result<Option<Bytes>, BoxError> {
        let mut text = VERSION.to_owned();
        if let Some(disk) = &self.shared()?.directory.disk {
            for (store, number, checkpoint) in disk.holdings()? {
                text += &format!("\n{store} {number} {}", checkpoint.offsets.first().unwrap_or(&0));
            }
        }
        Ok(Some(text.into()))
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        let (shared, members) = (self.shared()?, group.members());
        let Shared { blueprint, layout, .. } = &*shared;
        let holdings: Vec<_> = members.iter().map(holdings).collect();
        // The leader's metadata may not have a topic that has just been created.
        let count = |topic: usize| {
            group.partition_count(&blueprint.topics[topic]).unwrap_or(0).max(layout.counts[topic])
        };
        let (mut works, mut inputs) = (Vec::new(), Vec::new());
        for (index, part) in blueprint.parts.iter().enumerate().filter(|(_, part)| !part.is_global)
        {
            for number in 0..part.sources.iter().map(|&topic| count(topic)).max().unwrap_or(0) {
                let topics = part.sources.iter().filter(|&&topic| number < count(topic));
                let names: Vec<_> = topics.map(|&topic| shared.partition(topic, number)).collect();
                let those = |test: &dyn Fn(usize) -> bool| {
                    (0..members.len()).filter(|&m| test(m)).collect()
                };
                let reads = |m: usize, name: &TopicPartition| {
                    members[m].topics().iter().any(|it| it == name.topic())
                };
                let owns = |m: usize, name| members[m].owned().binary_search(name).is_ok();
                let held = |m: usize| {
                    let names =
                        part.stores.iter().map(|&store| &*blueprint.graph.stores[store].name);
                    names
                        .filter_map(|name| holdings[m].get(&(name, number)).copied())
                        .reduce(i64::saturating_add)
                };
                let most = (0..members.len()).filter_map(held).max();
                let mut work = Work {
                    part: index,
                    able: those(&|m| names.iter().all(|name| reads(m, name))),
                    owners: those(&|m| names.iter().any(|name| owns(m, name))),
                    warm: those(&|m| held(m).is_some()),
                    warmest: those(&|m| most.is_some() && held(m) == most),
                };
                work.owners.sort_by_key(|&m| Reverse(members[m].generation()));
                works.push(work);
                inputs.push(names);
            }
        }
        let mut shares = vec![Vec::new(); members.len()];
        for (place, names) in share(&works, members.len()).into_iter().zip(inputs) {
            place.into_iter().for_each(|member| shares[member].extend(names.clone()));
        }
        let ids = members.iter().map(|member| member.id().to_owned());
        Ok(ids.zip(shares.into_iter().map(Assignment::new)).collect())
    }
}

/// Only a hint, so what a later version says is passed over.
fn holdings(member: &Member) -> BTreeMap<(&str, i32), i64> {
    let text = member.user_data().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default();
    let mut lines = text.lines();
    if lines.next() != Some(VERSION) {
        return BTreeMap::new();
    }
    let fields = lines.map(|line| line.split(' '));
    fields
        .filter_map(|mut it| {
            Some(((it.next()?, it.next()?.parse().ok()?), it.next()?.parse().ok()?))
        })
        .collect()
}

/// Who gets each task now. One that is to move goes to nobody until its owner has let it go.
fn share(works: &[Work], members: usize) -> Vec<Option<usize>> {
    let (least, mut spare) = (works.len() / members.max(1), works.len() % members.max(1));
    let (mut places, mut loads) = (vec![None; works.len()], vec![0; members]);
    // Of each part, how many tasks each member has. Parts differ in weight, so each is spread.
    let mut of_part: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    let wishes: [fn(&Work) -> &[usize]; 4] = [
        |work| &work.owners[..work.owners.len().min(1)],
        |work| &work.warmest,
        |work| &work.warm,
        |work| &work.able,
    ];
    for (round, wish) in wishes.iter().enumerate() {
        let is_last = round == wishes.len() - 1;
        // Where a member cannot keep all, it keeps a like number of each part's.
        let mut ranks: BTreeMap<(usize, Option<usize>), usize> = BTreeMap::new();
        let mut order: Vec<(usize, usize)> = Vec::new();
        for (index, work) in works.iter().enumerate().filter(|&(index, _)| places[index].is_none())
        {
            let rank = ranks.entry((work.part, wish(work).first().copied())).or_default();
            *rank += usize::from(!is_last);
            order.push((*rank, index));
        }
        order.sort_unstable();
        for (_, index) in order {
            let work = &works[index];
            let has_room = |m: usize| loads[m] < least || (loads[m] == least && spare > 0);
            let wished = wish(work).iter().copied().filter(|m| work.able.binary_search(m).is_ok());
            let best = wished.filter(|&m| is_last || has_room(m)).min_by_key(|&m| {
                (!has_room(m), of_part.get(&(m, work.part)).copied().unwrap_or(0), loads[m])
            });
            let Some(member) = best else { continue };
            spare = spare.saturating_sub(usize::from(loads[member] == least));
            loads[member] += 1;
            *of_part.entry((member, work.part)).or_default() += 1;
            places[index] = Some(member);
        }
    }
    let is_free =
        |work: &Work, member: usize| work.owners.first().is_none_or(|&owner| owner == member);
    places.into_iter().zip(works).map(|(place, work)| place.filter(|&m| is_free(work, m))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn works(parts: &[usize], members: usize) -> Vec<Work> {
        parts
            .iter()
            .map(|&part| Work { part, able: (0..members).collect(), ..Work::default() })
            .collect()
    }

    fn rebalance(works: &mut [Work], members: usize) -> Vec<Option<usize>> {
        let places = share(works, members);
        works
            .iter_mut()
            .zip(&places)
            .for_each(|(work, place)| work.owners = Vec::from_iter(*place));
        places
    }

    #[test]
    fn a_newcomer_gets_some_of_each_part() {
        let mut works = works(&[0, 0, 0, 0, 1, 1, 1, 1], 2);
        works.iter_mut().for_each(|work| work.owners = vec![0]);
        let (kept, moved) = (Some(0), Some(1));
        assert_eq!(rebalance(&mut works, 2), [kept, kept, None, None, kept, kept, None, None]);
        assert_eq!(rebalance(&mut works, 2), [kept, kept, moved, moved, kept, kept, moved, moved]);
    }

    #[test]
    fn tasks_without_owners_return_to_their_state() {
        let mut works = works(&[0; 4], 2);
        for (work, warm) in works.iter_mut().zip([1, 1, 0, 0]) {
            work.warm = vec![warm];
        }
        assert_eq!(share(&works, 2), [1, 1, 0, 0].map(Some));
        for (work, warmest) in works.iter_mut().zip([1, 0, 0, 1]) {
            (work.warm, work.warmest) = (vec![0, 1], vec![warmest]);
        }
        assert_eq!(share(&works, 2), [1, 0, 0, 1].map(Some));
    }

    #[test]
    fn a_task_goes_only_to_a_member_that_reads_its_topics() {
        let mut works = works(&[0, 0, 0, 1], 2);
        works[..3].iter_mut().for_each(|work| work.able = vec![1]);
        works[3].able.clear();
        assert_eq!(share(&works, 2), [Some(1), Some(1), Some(1), None]);
    }

    proptest! {
        #[test]
        fn two_rebalances_give_an_even_share_with_the_fewest_moves(
            tasks in prop::collection::vec((0..3_usize, 0..8_usize, 0..8_usize), 1..40),
            members in 1..7_usize,
        ) {
            let mut works = works(&tasks.iter().map(|task| task.0).collect::<Vec<_>>(), members);
            for (work, &(_, owner, warm)) in works.iter_mut().zip(&tasks) {
                [work.owners, work.warm] = [owner, warm].map(|m| Vec::from_iter((m < members).then_some(m)));
            }
            let owned = |m: usize| tasks.iter().filter(|task| task.1 == m).count();
            let least = tasks.len() / members;
            let over = (0..members).filter(|&m| owned(m) > least).count().min(tasks.len() % members);
            let keepable = (0..members).map(|m| owned(m).min(least)).sum::<usize>() + over;

            for (place, task) in rebalance(&mut works, members).iter().zip(&tasks) {
                prop_assert!(task.1 >= members || place.is_none_or(|m| m == task.1), "it has two owners");
            }
            let places = rebalance(&mut works, members);
            prop_assert!(places.iter().all(Option::is_some));
            let kept = places.iter().zip(&tasks).filter(|(place, task)| **place == Some(task.1)).count();
            prop_assert_eq!(kept, keepable);
            for member in 0..members {
                let load = places.iter().filter(|&&place| place == Some(member)).count();
                prop_assert!(load == least || load == least + 1);
            }
            prop_assert_eq!(rebalance(&mut works, members), places);
        }
    }
}
