//! Random faults. `KLAMM_QUORUM_SEEDS=0..1000` runs more of them.

use std::collections::BTreeMap;

use klamm_cluster::metadata::Image;
use parking_lot::Mutex;
use rand::RngExt;
use tokio::time::sleep;

use super::cluster::*;
use super::*;

const HOSTS: [i32; 4] = [1, 2, 3, 4];

#[derive(Default)]
struct History {
    /// In the order of their replies.
    acknowledged: Vec<i64>,
    images: BTreeMap<i64, Arc<Image>>,
}

fn count_in_background(quorum: Quorum, history: Arc<Mutex<History>>) {
    tokio::spawn(async move {
        let before = history.lock().acknowledged.iter().max().copied();
        if let Ok(count) = count_at(&quorum, 3 * SECOND).await {
            // A lost change would show as a count that is given again.
            let is_new = Some(count) > before && !history.lock().acknowledged.contains(&count);
            history.lock().acknowledged.push(if is_new { count } else { -count });
        }
    });
}

async fn strike(cluster: &mut Cluster) {
    let (host, other) = (cluster.rng.random_range(1..=4), cluster.rng.random_range(1..=4));
    let host = cluster.active().first().copied().filter(|_| cluster.rng.random()).unwrap_or(host);
    let millis = Duration::from_millis(cluster.rng.random_range(1..600));
    match cluster.rng.random_range(0..20) {
        0 | 1 => cluster.crash(host),
        2 if cluster.outcome(host).is_some()
            && cluster.machine(host).disk_delay.borrow().is_zero() =>
        {
            cluster.stop(host).await
        }
        // The quorum can bear one lost log at a time.
        3 if cluster.running().len() == 4 && is_whole(cluster) => cluster.wipe(host),
        4 => cluster.wires.isolate(host),
        5 | 6 => cluster.wires.cut(host, other),
        7 => cluster.wires.faults.send_modify(|it| it.delays.extend([((host, other), millis)])),
        8 => cluster.wires.faults.send_modify(|faults| faults.resets += 1),
        9 => drop(cluster.machine(host).disk_delay.send_replace(millis * 2)),
        10 => {
            let disk = &cluster.machine(host).disk;
            disk.set_capacity(Some(disk.used_bytes()).filter(|&used| used > 0));
        }
        11 => tokio::time::advance(millis * 5).await,
        12 | 13 => {
            for host in cluster.active() {
                let quorum = cluster.quorum(host);
                tokio::spawn(async move { quorum.run(note(3 * LARGE)).await });
            }
        }
        _ => mend(cluster),
    }
}

/// Whether every controller's own log makes the three of them the voters.
fn is_whole(cluster: &Cluster) -> bool {
    let members = |host| cluster.quorum(host).0.node.member().unwrap().members();
    cluster.voters() == Some(vec![1, 2, 3])
        && [2, 3].iter().all(|&host| members(host) == members(1))
}

fn mend(cluster: &mut Cluster) {
    cluster.wires.heal();
    for host in HOSTS {
        cluster.machine(host).disk_delay.send_replace(Duration::ZERO);
        cluster.machine(host).disk.set_capacity(None);
        if !cluster.is_launched(host) {
            cluster.launch(host);
        }
    }
}

async fn run(seed: u64) -> (Vec<i64>, Vec<u64>) {
    let list =
        if seed.is_multiple_of(2) { voter_list(&[1, 2, 3]) } else { server_list(&[1, 2, 3]) };
    let (mut cluster, history) =
        (Cluster::new(seed, list), Arc::new(Mutex::new(History::default())));
    cluster.make_broker(4);
    mend(&mut cluster);
    for _ in 0..40 {
        strike(&mut cluster).await;
        for _ in 0..cluster.rng.random_range(0..6) {
            let pause = Duration::from_millis(1 << cluster.rng.random_range(0..11));
            for host in cluster.running() {
                let image = cluster.image(host);
                let first =
                    history.lock().images.entry(image.offset()).or_insert(image.clone()).clone();
                assert_eq!(image, first);
                if cluster.rng.random() {
                    count_in_background(cluster.quorum(host), history.clone());
                }
            }
            sleep(pause).await;
        }
    }
    mend(&mut cluster);
    sleep(8 * SECOND).await;
    cluster.until("all run", |it| it.running().len() == 4).await;
    cluster.until_voters(&[1, 2, 3]).await;
    let last = cluster.count(4).await;
    cluster.converge().await;
    let acknowledged = history.lock().acknowledged.clone();
    assert!(acknowledged.iter().all(|count| (1..last).contains(count)), "{last}: {acknowledged:?}");
    (acknowledged, cluster.machines.values().map(|machine| machine.disk.fingerprint()).collect())
}

fn simulate(seed: u64) -> (Vec<i64>, Vec<u64>) {
    println!("seed {seed}");
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_be_bytes()));
    runtime.enable_time().start_paused(true).build().unwrap().block_on(run(seed))
}

#[test]
fn random_faults_lose_nothing_and_the_quorum_recovers() {
    let seeds = std::env::var("KLAMM_QUORUM_SEEDS").unwrap_or("0..6".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert!(seeds.map(|seed| simulate(seed).0.len()).sum::<usize>() > 0);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(1), simulate(1));
}
