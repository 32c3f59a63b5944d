//! The URL, the environment, the password file and the service file.

use super::Client;
use crate::support::*;

fn without_password(postgres: &Postgres) -> String {
    format!("postgres://difc@{}/postgres", postgres.address)
}

#[test]
fn ordinary_parameters_are_taken() {
    let (postgres, client) = (Postgres::start(), Client::new());
    for parameters in [
        "gssencmode=disable&client_encoding=UTF8",
        "gssencmode=prefer&client_encoding=LATIN1&krbsrvname=postgres&gsslib=gssapi",
        "keepalives=1&keepalives_idle=9&keepalives_interval=3&keepalives_count=2",
        "connect_timeout=10&tcp_user_timeout=9000&fallback_application_name=x&replication=off",
        "connect_timeout=0&keepalives=0&channel_binding=disable&requiressl=0",
        "sslcompression=0&sslsni=0&sslpassword=x&ssl_min_protocol_version=TLSv1&sslcert=&sslkey=",
        "target_session_attrs=primary&requirepeer=only-for-sockets",
        "sslmode=require&sslmode=disable&",
    ] {
        client.both_connect(&format!("{}?{parameters}", postgres.url()));
    }
    // Only later versions of `psql` have these.
    client.host_connects(&format!(
        "{}?load_balance_hosts=random&sslcertmode=allow&sslnegotiation=postgres&gssdelegation=0\
         &min_protocol_version=3.0&max_protocol_version=latest",
        postgres.url()
    ));
}

#[test]
fn what_the_host_cannot_honour_is_refused_by_name() {
    let (postgres, client) = (Postgres::start(), Client::new());
    let url = |parameters: &str| format!("{}?{parameters}", postgres.url());
    for (name, refused, allowed) in [
        ("gssencmode", "require", "prefer"),
        ("require_auth", "scram-sha-256", ""),
        ("sslcertmode", "require", "disable"),
        ("replication", "database", "false"),
        ("target_session_attrs", "standby", "read-write"),
        ("min_protocol_version", "3.2", "3.0"),
        ("ssl_max_protocol_version", "TLSv1.1", "TLSv1.2"),
        ("sslmode", "verify_full", "allow"),
        ("connect_timeout", "soon", "30"),
        ("hostaddr", "db.test", ""),
    ] {
        client.host_refuses(&url(&format!("{name}={refused}")), &format!("`{name}` "));
        client.host_connects(&url(&format!("{name}={allowed}")));
    }
    client.both_refuse(&url("ssl_mode=disable"), "did you mean `sslmode`?");
    client.both_refuse(&url("sslmode"), "has no `=`");
    client.both_refuse(&url("options=%00"), "`%` escape");
    client.both_refuse(&url("port=1,2"), "one for each host");
    for asks_for_tls in ["ssl=true", "requiressl=1", "channel_binding=require"] {
        client.both_refuse(&url(asks_for_tls), "does not support TLS");
    }
    for (variable, value, cause, overridden) in [
        (
            "PGGSSENCMODE",
            "require",
            "PGGSSENCMODE must be",
            "gssencmode=disable",
        ),
        (
            "PGSSLMODE",
            "require",
            "does not support TLS",
            "sslmode=prefer",
        ),
        (
            "PGREQUIRESSL",
            "1",
            "does not support TLS",
            "sslmode=prefer",
        ),
    ] {
        let client = client.with(variable, value);
        client.both_refuse(&postgres.url(), cause);
        client.both_connect(&url(overridden));
    }
}

#[test]
fn check_refuses_a_bad_parameter_in_the_policy() {
    let check = |parameters: &str| {
        let store = format!("[store]\nurl = 'postgres://db.test/app?{parameters}'");
        lone_site("probe.wasm", &store).check()
    };
    let refused = check("gssencmode=require");
    assert_ne!(refused.status, 0);
    assert_has(
        &refused.stderr,
        "`gssencmode` must be `disable` or `prefer`",
    );
    check("gssencmode=disable").ok();
}

#[test]
fn the_environment_fills_in_what_the_url_leaves_out() {
    let (postgres, client) = (Postgres::start(), Client::new());
    let url = without_password(&postgres);
    client.both_refuse(&url, "in PGPASSWORD");
    client.with("PGPASSWORD", PASSWORD).both_connect(&url);
    let wrong = client.with("PGPASSWORD", "wrong");
    wrong.both_refuse(&url, "password authentication failed");
    wrong.both_connect(&postgres.url());

    let all = (client.with("PGHOST", &postgres.address.ip().to_string()))
        .with("PGPORT", &postgres.address.port().to_string())
        .with("PGUSER", "difc")
        .with("PGPASSWORD", PASSWORD);
    all.both_refuse("postgres://", "database \"difc\" does not exist");
    let all = all.with("PGDATABASE", "postgres");
    all.both_connect("postgres://");
    (all.with("PGOPTIONS", "-c no_such_setting=1")).both_refuse("postgres://", "no_such_setting");

    let host = all.with("PGAPPNAME", "notes").site("postgres://").serve();
    assert_eq!(host.last(ANONYMOUS, "/", "kv add default n 1"), "1");
    let named = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'notes'";
    assert_ne!(postgres.query(named), "0");
}

#[test]
fn a_password_may_hold_any_character() {
    let (postgres, client) = (Postgres::start(), Client::new());
    postgres.query(r"CREATE ROLE odd SUPERUSER LOGIN PASSWORD 'a:b\c/é'");
    let url = |password: &str| format!("postgres://odd{password}@{}/postgres", postgres.address);
    client.both_connect(&url(":a%3Ab%5Cc%2F%C3%A9"));
    client.host_connects(&url(r":a:b\c/é"));
    client.write(".pgpass", r"*:*:*:odd:a\:b\\c/é:a comment", 0o600);
    client.both_connect(&url(""));
    client.host_refuses(&url(&format!(":{PASSWORD}/?x")), "URL is not valid");
}

#[test]
fn the_first_matching_line_of_a_private_password_file_is_used() {
    let (postgres, client) = (Postgres::start(), Client::new());
    let (url, address) = (without_password(&postgres), postgres.address);
    let others =
        "#*:*:*:*:no\ndb.test:*:*:*:no\n*:1:*:*:no\n*:*:app:*:no\n*:*:*:bob:no\n\\*:*:*:*:no\n";
    client.write(".pgpass", others, 0o600);
    client.both_refuse(&url, &format!("has no line for `{address}:postgres:difc`"));
    let lines = format!("{others}{address}:*:difc:{PASSWORD}\r\n*:*:*:*:no\n");
    client.write(".pgpass", &lines, 0o600);
    client.both_connect(&url);
    (client.with("PGPASSWORD", "wrong")).both_refuse(&url, "authentication failed");

    client.chmod(".pgpass", 0o640);
    client.both_refuse(&url, "other users have access to it");
    client.write("elsewhere", &lines, 0o600);
    client.both_connect(&format!("{url}?passfile=elsewhere"));
    client.with("PGPASSFILE", "elsewhere").both_connect(&url);
}

#[test]
fn a_running_host_reads_a_changed_password_file() {
    let (postgres, client) = (Postgres::start(), Client::new());
    postgres.query("CREATE ROLE app SUPERUSER LOGIN PASSWORD 'old'");
    client.write(".pgpass", "*:*:*:app:old", 0o600);
    let url = format!("postgres://app@{}/postgres", postgres.address);
    let host = client.site(&url).serve();
    client.write(".pgpass", "*:*:*:app:new", 0o600);
    postgres.query("ALTER ROLE app PASSWORD 'new'");
    postgres.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'");
    eventually("a new login", || {
        host.last(ANONYMOUS, "/", "kv add default n 0") == "0"
    });
}

#[test]
fn a_service_comes_after_the_url_and_before_the_environment() {
    let (postgres, client) = (Postgres::start(), Client::new());
    let (ip, port) = (postgres.address.ip(), postgres.address.port());
    let services = format!(
        "[other]\nuser=bob\n[app]\n# The store.\nhost={ip}\nport={port}\n\nuser=difc\n\
         password={PASSWORD}\ndbname=postgres\n[typo]\nssl_mode=require\n[broken]\nhost\n"
    );
    let url = "postgres://?service=app";
    client.both_refuse(url, "no service file has the service `app`");
    client.write("services", &services, 0o600);
    let named = client.with("PGSERVICEFILE", "services");
    named.with("PGSERVICE", "app").both_connect("postgres://");
    for file in ["pg_service.conf", ".pg_service.conf"] {
        client.write(file, &services, 0o600);
        client.with("PGUSER", "bob").both_connect(url);
        client.write(file, "", 0o600);
    }
    named.both_refuse(
        "postgres:///absent?service=app",
        "\"absent\" does not exist",
    );
    named.both_refuse("postgres://?service=typo", "no parameter `ssl_mode`");
    named.both_refuse("postgres://?service=broken", "line 14 has no `=`");
}

#[test]
fn each_server_of_a_list_is_tried_until_one_can_write() {
    let (postgres, mut reader, client) = (Postgres::start(), Postgres::start(), Client::new());
    reader.restart_with("default_transaction_read_only = on", Postgres::BY_PASSWORD);
    let (down, reader, writer) = (free_address(), reader.address, postgres.address);
    let lines = format!("{reader}:*:*:{PASSWORD}\n{writer}:*:*:{PASSWORD}");
    client.write(".pgpass", &lines, 0o600);
    let url = |servers: &str| {
        format!("postgres://difc@{servers}/postgres?target_session_attrs=read-write")
    };
    client.both_connect(&url(&format!("{down},{reader},{writer}")));
    client.both_refuse(
        &url(&format!("{down},{reader}")),
        &format!("at {reader}, error connecting to server: database does not allow writes"),
    );
}

#[test]
fn a_unix_socket_needs_no_tls() {
    let (mut postgres, client) = (Postgres::start(), Client::new());
    let (folder, port) = (postgres.folder().to_owned(), postgres.address.port());
    let folder = folder.to_str().unwrap();
    let sockets = format!("unix_socket_directories = '{folder},@{folder}'");
    postgres.restart_with(
        &sockets,
        &format!("local all all trust\n{}", Postgres::BY_PASSWORD),
    );
    let encoded = folder.replace('/', "%2F");
    client.both_connect(&format!("postgres://difc@{encoded}:{port}/postgres"));
    let url = format!("postgres:///postgres?user=difc&port={port}");
    client.both_connect(&format!("{url}&host={folder}&sslmode=verify-full"));
    client.both_connect(&format!("{url}&host=@{folder}"));
    client.both_refuse(
        &format!("{url}&host={folder}&requirepeer=bob"),
        "`requirepeer`",
    );
}

#[test]
fn no_mount_may_hold_the_stores_login_or_replace_its_certificates() {
    let check = |parameter: &str, is_writable: bool| {
        let tables = format!(
            "mounts = ['files']\n[mount.files]\nhost = 'files'\nguest = '/'\nwritable = {is_writable}\n\
             [store]\nurl = 'postgres://db.test/app?{parameter}'"
        );
        let site = lone_site("probe.wasm", &tables);
        site.write("files/a", "");
        site.check()
    };
    for name in ["passfile", "sslkey"] {
        let refused = check(&format!("{name}=files/a"), false);
        assert_has(&refused.stderr, "[mount.files] holds the store's login");
        check(&format!("{name}=a"), false).ok();
    }
    let refused = check("sslrootcert=files/a", true);
    assert_has(&refused.stderr, "holds the store's certificates");
    check("sslrootcert=files/a", false).ok();
}
