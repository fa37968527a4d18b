//! `klamm acls`.

mod args;
mod plan;

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use klamm::admin::{Acl, AclFilter, Admin};
use klamm::{Blocking, Error};
use serde_json::json;

pub(crate) use self::args::Args;
use self::args::Naming;
use self::plan::Resource;
use super::{joined, refusal};
use crate::output::{Output, Reported, note, plain};

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.bootstrap_controller.is_none(),
        "--bootstrap-controller cannot work: tools speak to brokers. Use --bootstrap-server"
    );
    ensure!(
        !args.add || matches!(args.resource_pattern_type, Naming::Literal | Naming::Prefixed),
        "with --add, --resource-pattern-type must be literal or prefixed"
    );
    let changes = if args.list { Vec::new() } else { plan::changes(args)? };
    let admin = args.connect.client()?.admin();
    Output::with(|out| {
        let mut tool = Tool { admin, args, out };
        let done = match args.list {
            true => tool.list(),
            false if args.add => changes.into_iter().try_for_each(|(it, acls)| tool.add(&it, acls)),
            false => changes.into_iter().try_for_each(|(it, acls)| tool.remove(&it, &acls)),
        };
        match done.as_ref().err().and_then(|error| error.downcast_ref::<Error>()) {
            Some(error) if !args.format.json => {
                let why = refusal::exception(error);
                let printed = out.line(format_args!("Error while executing ACL command: {why}"));
                Reported::unless(false, printed.map_err(Into::into))
            }
            _ => done,
        }
    })
}

struct Tool<'a> {
    admin: Admin,
    args: &'a Args,
    out: &'a mut Output,
}

impl Tool<'_> {
    fn list(&mut self) -> Result<()> {
        let mut filters = Vec::from_iter(plan::resources(self.args).iter().map(Resource::filter));
        if filters.is_empty() {
            filters.push(AclFilter::all());
        }
        let mut acls = BTreeSet::new();
        for filter in filters {
            acls.extend(self.admin.describe_acls(filter).wait()?);
        }
        if self.args.principal.is_empty() {
            return Ok(self.print(&Vec::from_iter(acls))?);
        }
        for principal in BTreeSet::from_iter(&self.args.principal) {
            self.say(format_args!("ACLs for principal `{}`", plain(principal)))?;
            let own = acls.iter().filter(|acl| acl.principal() == principal);
            self.print(&Vec::from_iter(own.cloned()))?;
        }
        Ok(())
    }

    fn print(&mut self, acls: &[Acl]) -> io::Result<()> {
        for acls in acls.chunk_by(|a, b| a.pattern() == b.pattern()) {
            let resource = Resource::from(acls[0].pattern());
            self.say(format_args!("Current ACLs for resource `{resource}`:\n{}\n", entries(acls)))?;
        }
        self.json(acls)
    }

    fn add(&mut self, resource: &Resource, mut acls: BTreeSet<Acl>) -> Result<()> {
        for old in self.admin.describe_acls(resource.filter()).wait()? {
            if acls.remove(&old) {
                let entry = entry(&old);
                self.say(format_args!("Acl (pattern={resource}, entry={entry}) already exists."))?;
            }
        }
        if acls.is_empty() {
            return Ok(());
        }
        self.say(format_args!("Adding ACLs for resource `{resource}`: \n {}\n", entries(&acls)))?;
        self.admin.create_acls(acls.clone()).wait().all()?;
        Ok(self.json(&acls)?)
    }

    fn remove(&mut self, resource: &Resource, acls: &BTreeSet<Acl>) -> Result<()> {
        let exactly = |acl: &Acl| {
            let filter = resource.filter().principal(acl.principal()).host(acl.host());
            filter.operation(acl.operation()).permission(acl.permission())
        };
        let (question, filters) = match acls.is_empty() {
            true => ("delete all ACLs for".to_owned(), vec![resource.filter()]),
            false => (
                format!("remove ACLs: \n {} \n from", entries(acls)),
                acls.iter().map(exactly).collect(),
            ),
        };
        let question = format!("Are you sure you want to {question} resource filter `{resource}`?");
        if !self.args.force && !self.confirm(&question)? {
            return Ok(());
        }
        let removed = self.admin.delete_acls(filters).wait().all()?.concat();
        if removed.is_empty() {
            note(format_args!("warning: no such ACL exists for {resource}"));
        }
        Ok(self.json(&removed)?)
    }

    fn confirm(&mut self, question: &str) -> Result<bool> {
        match self.args.format.json {
            true => note(format_args!("{question} (y/n)")),
            false => self.say(format_args!("{question} (y/n)"))?,
        }
        let mut answer = String::new();
        ensure!(io::stdin().read_line(&mut answer)? > 0, "nobody answers: use --force");
        Ok(answer.trim().eq_ignore_ascii_case("y"))
    }

    /// One of the lines of Kafka's tool.
    fn say(&mut self, line: std::fmt::Arguments<'_>) -> io::Result<()> {
        if !self.args.format.json {
            self.out.line(line)?;
        }
        if self.args.remove { self.out.flush() } else { Ok(()) }
    }

    fn json<'a>(&mut self, acls: impl IntoIterator<Item = &'a Acl>) -> io::Result<()> {
        acls.into_iter().filter(|_| self.args.format.json).try_for_each(|acl| {
            self.out.json(&json!({
                "resource_type": acl.pattern().resource_type().to_string(),
                "name": acl.pattern().name(),
                "pattern_type": acl.pattern().pattern_type().to_string(),
                "principal": acl.principal(),
                "host": acl.host(),
                "operation": acl.operation().to_string(),
                "permission": acl.permission().to_string(),
            }))
        })
    }
}

fn entry(acl: &Acl) -> String {
    let (principal, host) = (plain(acl.principal()), plain(acl.host()));
    let (operation, permission) = (acl.operation(), acl.permission());
    format!(
        "(principal={principal}, host={host}, operation={operation}, permissionType={permission})"
    )
}

fn entries<'a>(acls: impl IntoIterator<Item = &'a Acl>) -> String {
    joined(acls.into_iter().map(|acl| format!("\t{}", entry(acl))), "\n")
}
