use klamm::config::OffsetReset;

use super::*;

const RESET: &str = "streams-reset --application-id app";

impl Bench {
    fn with_application() -> Bench {
        let (bench, internal) = (Bench::with_records(), ["app-a-changelog", "app-b-repartition"]);
        let (admin, others) = (bench.client.admin(), ["app-output", "app-v2-a-changelog"]);
        admin
            .create_topics(internal.iter().chain(&others).map(NewTopic::new))
            .wait()
            .all()
            .unwrap();
        for group in ["app", "app-v2"] {
            admin.alter_group_offsets(group, [(("t", 0), 4), (("t", 1), 4)]).wait().all().unwrap();
        }
        bench.until("topics --list", |listed| listed.matches("app-").count() == 4);
        bench
    }

    fn resumes_at(&self) -> Vec<i64> {
        let offsets = self.client.admin().list_group_offsets(["app"]).wait().all().unwrap();
        offsets[0].values().map(|offset| offset.offset()).collect()
    }
}

#[test]
fn it_rewinds_the_inputs_and_deletes_only_its_own_internal_topics() {
    let bench = Bench::with_application();
    let planned = bench.run(&format!("{RESET} --input-topics t --dry-run")).ok();
    assert!(planned.starts_with("Would set t-0 to offset 0.\n"), "{planned}");
    assert_eq!(bench.resumes_at(), [4, 4]);

    let ran = bench.run(&format!("{RESET} --input-topics t"));
    assert!(ran.stderr.contains(r#"app-v2-a-changelog stays, since it may belong to "app-v2""#));
    assert_eq!(ran.ok(), planned.replace("Would set", "Set").replace("Would delete", "Deleted"));
    assert_eq!(bench.resumes_at(), [0, 0]);
    bench.until("topics --list --exclude-internal", |it| {
        it == "app-output\napp-v2-a-changelog\nt\n"
    });
}

#[test]
fn it_goes_where_the_flags_say() {
    let bench = Bench::with_application();
    bench.write("plan.csv", utf16("t,0,1\nt,1,2\n"));
    for (flags, offsets) in [
        ("--input-topics t --shift-by -1", [3, 3]),
        ("--input-topics t --to-offset 9", [5, 5]),
        ("--input-topics t --from-file plan.csv", [1, 2]),
        ("--input-topics t --to-latest", [5, 5]),
        ("--input-topics t --to-datetime 1970-01-01T00:00:02.500", [2, 2]),
        ("--input-topics t --by-duration PT1H", [5, 5]),
        ("--input-topics t --to-earliest", [0, 0]),
        ("--intermediate-topics t", [5, 5]),
    ] {
        bench.run(&format!("{RESET} {flags}")).ok();
        assert_eq!(bench.resumes_at(), offsets, "{flags}");
        bench.until("topics --list", |listed| listed.matches("app-").count() == 2);
    }
}

#[test]
fn a_mistake_or_a_member_changes_nothing() {
    let bench = Bench::with_application();
    bench.write("plan.csv", "t,0,1");
    for (flags, saying) in [
        ("t,tt", r#"the topics ["tt"] do not exist"#),
        ("t --from-file plan.csv", "the file has no offset for t-1"),
        ("t --internal-topics app-output", "are not among its internal topics"),
    ] {
        bench.run(&format!("{RESET} --input-topics {flags}")).fails(saying);
    }
    // A static member that closes stays in its group, like a process that was killed.
    let member = bench.client.consumer("app").group_instance_id("gone").enable_auto_commit(false);
    let member =
        member.session_timeout(Duration::from_mins(10)).auto_offset_reset(OffsetReset::Earliest);
    let mut member = member.subscribe(["t"]).unwrap();
    member.recv().wait_timeout(PATIENCE).unwrap().unwrap();
    member.close(PATIENCE).wait().unwrap();
    bench.run(&format!("{RESET} --input-topics t")).fails("still has the members");
    assert_eq!(bench.resumes_at(), [4, 4]);

    let forced =
        bench.run(&format!("{RESET} --input-topics t --force --internal-topics app-a-changelog"));
    assert!(forced.ok().ends_with("0.\nDeleted the internal topic app-a-changelog.\nDone.\n"));
    assert_eq!(bench.resumes_at(), [0, 0]);
}
