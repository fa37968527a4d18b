use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::says;
use crate::Secret;
use crate::jaas::{self, Module};
use crate::sasl::scram::{Client, Hash, Opening};
use crate::sasl::{Denied, bearer, plain};
use crate::server::PrincipalRules;

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";

#[test]
fn jaas_is_read_as_people_paste_it() {
    for (text, user, password) in [
        (r#"* required username="a" password="b";"#, "a", "b"),
        ("* required username='a' password='x;y \"z' ;", "a", "x;y \"z"),
        (
            r#"* required username="$ConnectionString" password="E=sb://a/;K=b=""#,
            "$ConnectionString",
            "E=sb://a/;K=b=",
        ),
        ("* REQUIRED \\\r\n\tusername = a /* c */\n// d\n password=b/+=;", "a", "b/+="),
        (r#""* required username='a' password='b';""#, "a", "b"),
        (r#"kafkashaded.* required username="a" password="b\"\\";"#, "a", "b\"\\"),
    ] {
        let read = jaas::parse(&text.replacen('*', PLAIN, 1)).unwrap();
        let found = (read.module, read.options.get("username"), read.options.get("password"));
        assert_eq!(found, (Module::Plain, Some(user), Some(password)), "{text}");
    }
}

#[test]
fn bad_jaas_is_explained_without_being_repeated() {
    for (text, words) in [
        ("hunter2", "must start with"),
        ("* password=\"hunter2\";", "`required` must follow"),
        ("* required password=\"hunter2;", "not closed"),
        ("* required password=a hunter2;", "option number 2"),
        ("* required password=\u{201c}hunter2\u{201d};", "typographic"),
        ("* required; * required password=hunter2;", "one login module"),
        ("com.sun.security.auth.module.Krb5LoginModule required;", "Kerberos"),
        ("software.amazon.msk.auth.iam.IAMLoginModule required;", "token source"),
        ("com.example.PlainLoginModule required;", "cannot be loaded"),
    ] {
        says(jaas::parse(&text.replace('*', PLAIN)).unwrap_err(), words);
    }
}

#[test]
fn the_first_rule_that_matches_a_whole_subject_names_the_user() {
    let rules = r"RULE:^CN=(.*?),OU=Robots$/$1/U, RULE:CN=([^,]*),O=(a\/b)/$1@$2\/$3/L ,DEFAULT";
    let rules = PrincipalRules::parse(rules).unwrap();
    for (subject, name) in [
        ("CN=r2,OU=Robots", "R2"),
        ("CN=Ann,O=a/b", "ann@a/b/$3"),
        ("CN=Ann,O=a/b,C=X", "CN=Ann,O=a/b,C=X"),
    ] {
        assert_eq!(rules.apply(subject).as_deref(), Some(name));
    }
    assert_eq!(PrincipalRules::parse("RULE:CN=a/a/").unwrap().apply("CN=ab"), None);
    for bad in ["RULE:a", "RULE:a)|(b/c/", "DEFAULT DEFAULT", "default"] {
        assert!(PrincipalRules::parse(bad).is_err(), "{bad}");
    }
}

/// The exchange in RFC 7677.
#[test]
fn scram_gives_the_standards_messages() {
    let (password, salt) = ("pencil".into(), STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap());
    let salted = Hash::Sha256.salt(&password, &salt, 4096);
    let exchange = || {
        let (client, first) = Client::start("user", "rOprNGfwEbeRWgbNEkqO".into());
        let known = salted.credential(salt.clone(), 4096);
        let (server, reply) = Opening::read(&first).unwrap().answer(
            Hash::Sha256,
            "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0",
            known,
        );
        let (proved, last) = client.challenge(&reply).unwrap().prove(&salted);
        (server, proved, String::from_utf8(last).unwrap())
    };
    let (server, proved, last) = exchange();
    assert!(last.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="), "{last}");
    let (user, reply) = server.finish(last.as_bytes()).unwrap();
    assert_eq!((&*user, &*reply), ("user", &b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="[..]));
    proved.finish(&reply).unwrap();

    for (old, new) in [("p=dHz", "p=dHy"), ("k0,", "k1,"), ("biws", "eSws"), ("VQ=", "VQA")] {
        assert!(exchange().0.finish(last.replace(old, new).as_bytes()).is_err(), "{new}");
    }
    assert!(exchange().1.finish(b"v=AAAA").is_err());
    for reply in
        ["r=ab,s=AAAA,i=1", "r=ab,s=AAAA,i=2000000", "r=b,s=AAAA,i=4096", "r=a,s=AAAA,i=4096"]
    {
        assert!(Client::start("u", "a".into()).0.challenge(reply.as_bytes()).is_err(), "{reply}");
    }
}

#[test]
fn nobody_logs_in_as_another_or_with_nothing() {
    let password = Secret::from("b");
    let verify = |message: &[u8]| plain::verify(message, |user| (user == "a").then_some(&password));
    assert_eq!(verify(b"a\0a\0b").as_deref(), Ok("a"));
    assert_eq!(verify(b"root\0a\0b"), Err(Denied::OtherIdentity));
    assert_eq!(verify(b"\0a\0bb"), Err(Denied::WrongPassword));
    assert_eq!(verify(b"\0c\0b"), Err(Denied::UnknownUser));
    for malformed in [&b"\0c\0"[..], b"\0a\0b\0", b"", b"\0a\0\xff"] {
        assert!(matches!(verify(malformed), Err(Denied::Malformed(_))));
    }
    assert!(bearer::message(&"a\x01b".into(), &[]).is_err());
    assert!(bearer::message(&"a".into(), &[("auth".into(), "Bearer b".into())]).is_err());
    assert!(bearer::read(b"n,,\x01auth=Bearer \x01\x01").is_err());
}
