//! `--entity-name` and `--entity-default`, whose order pairs them with the `--entity-type`s.

use clap::{Arg, ArgAction, ArgMatches, Command, Error};

pub(super) const IDS: [&str; 2] = ["entity_name", "entity_default"];

/// In the order given. The default has no name.
#[derive(Debug)]
pub(super) struct Names(pub(super) Vec<Option<String>>);

impl clap::Args for Names {
    fn augment_args(command: Command) -> Command {
        let [name, default] = IDS.map(|id| Arg::new(id).action(ArgAction::Append));
        let name = name.long("entity-name").value_name("NAME");
        let default = default.long("entity-default").num_args(0).default_missing_value("");
        command.arg(name.help("The topic's name, the broker's id, and so on")).arg(
            default
                .help("For brokers, users and clients: what each takes that has none of its own"),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Names::augment_args(command)
    }
}

impl clap::FromArgMatches for Names {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Names, Error> {
        let [named, defaults] = IDS.map(|id| matches.indices_of(id).into_iter().flatten());
        let names = matches.get_many::<String>(IDS[0]).into_iter().flatten().cloned().map(Some);
        let mut all = Vec::from_iter(named.zip(names).chain(defaults.map(|at| (at, None))));
        all.sort();
        Ok(Names(all.into_iter().map(|(_, name)| name).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Names::from_arg_matches(matches).map(|names| *self = names)
    }
}
