//! The host as a library: calls, functions, changing domains, and audit events.

use std::sync::{Arc, Mutex};

use difc_host::{AuditKind, Call, Caller, Error, ErrorKind, Host, Policy, Table, Tag, Value};

use crate::support::embedded::*;
use crate::support::*;

fn call(host: &Host, domain: &str) -> Call {
    host.call(domain, "test:script/script#run")
}

fn tenant(name: &str) -> Tag {
    Tag::member("tenant", name).unwrap()
}

async fn run(call: Call, script: &str) -> String {
    call.typed((script,)).await.unwrap()
}

async fn failure(call: Call, script: &str) -> (ErrorKind, String) {
    let error = call.typed::<String>((script,)).await.unwrap_err();
    (error.kind(), error.to_string())
}

#[test]
fn the_host_and_its_futures_can_move_between_threads() {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    shared::<Host>();
    shared::<difc_host::Service>();
    block_on(async {
        let (policy, _folder) = policy();
        let host = quietly(policy.named("domain", "app", domain("probe")))
            .start()
            .await
            .unwrap();
        let calls = (0..32)
            .map(|n| tokio::spawn(call(&host, "app").typed::<String>((format!("say {n}"),))));
        for (n, call) in calls.collect::<Vec<_>>().into_iter().enumerate() {
            assert_eq!(call.await.unwrap().unwrap(), n.to_string());
        }
    });
}

#[test]
fn each_tenant_has_its_own_instance_and_its_own_entries() {
    block_on(async {
        let (policy, _folder) = policy();
        let app = domain("probe")
            .set("buckets", ["default"])
            .set("reuse", "label");
        let host = quietly(policy.named("domain", "app", app))
            .start()
            .await
            .unwrap();
        let as_tenant = |name| call(&host, "app").label(tenant(name));
        assert_eq!(
            run(as_tenant("acme"), "kv set default k hers; count").await,
            "ok|1"
        );
        assert_eq!(
            run(as_tenant("*"), "kv get default k; count").await,
            "none|1"
        );
        assert_eq!(
            run(as_tenant("acme"), "kv get default k; count").await,
            "hers|2"
        );
    });
}

#[test]
fn vars_fill_placeholders_and_the_call_must_accept_what_results() {
    block_on(async {
        let (policy, _folder) = policy();
        let policy = policy
            .table(
                "vars",
                Table::new()
                    .table("tenant", Table::new())
                    .set("plan", "free"),
            )
            .named(
                "domain",
                "app",
                domain("aware").set("secrecy", ["tenant:{var.tenant}", "tenant:{var.plan}"]),
            );
        let host = quietly(policy).start().await.unwrap();
        let acme = call(&host, "app").var("tenant", "acme");
        let accepting = acme.clone().accepts(tenant("acme")).accepts(tenant("free"));
        assert_eq!(
            run(accepting, "difc label").await,
            "{tenant:acme, tenant:free}"
        );

        let (kind, message) = failure(acme.clone().accepts(tenant("free")), "difc label").await;
        assert_eq!(kind, ErrorKind::Denied);
        assert_has(&message, "add tenant:acme to the call's `accepts`");
        assert_has(
            &failure(call(&host, "app"), "say x").await.1,
            "gives no value for `{var.tenant}`",
        );
        assert_has(
            &failure(acme.clone().var("tenent", "x"), "say x").await.1,
            "[vars] has no `tenent`",
        );
        assert_has(
            &failure(acme.label("typo".parse::<Tag>().unwrap()), "say x")
                .await
                .1,
            "`typo` is not declared",
        );
        assert_has(
            &failure(call(&host, "nobody"), "say x").await.1,
            "there is no domain `nobody`",
        );
    });
}

#[test]
fn each_way_to_fail_has_its_kind_and_shows_only_what_the_call_accepts() {
    block_on(async {
        let (policy, _folder) = policy();
        let app = domain("aware")
            .set("clearance", ["t"])
            .set("declassify", ["t"])
            .table("limits", Table::new().set("timeout", "300ms"));
        let host = quietly(policy.named("domain", "app", app))
            .start()
            .await
            .unwrap();
        let app = || call(&host, "app");
        assert_eq!(failure(app(), "spin").await.0, ErrorKind::TimedOut);
        assert_eq!(failure(app(), "difc raise t").await.0, ErrorKind::Denied);
        let (kind, message) = failure(app(), "difc raise t; trap").await;
        assert_eq!(kind, ErrorKind::Trapped);
        assert_lacks(&message, "unreachable");
        assert_has(
            &failure(
                app().accepts("t".parse::<Tag>().unwrap()),
                "difc raise t; trap",
            )
            .await
            .1,
            "unreachable",
        );
    });
}

#[test]
fn dropping_a_call_frees_its_instance() {
    block_on(async {
        let (policy, _folder) = policy();
        let policy = policy
            .named("domain", "app", domain("caller").set("calls", ["callee"]))
            .named("domain", "callee", domain("probe"));
        let host = quietly(policy).start().await.unwrap();
        let hanging = ["call [spin]", "call [sleep 99000]"].repeat(2).into_iter();
        let hanging: Vec<_> = hanging
            .map(|script| tokio::spawn(call(&host, "app").typed::<String>((script,))))
            .collect();
        while call(&host, "callee")
            .typed::<String>(("say x",))
            .await
            .is_ok()
        {}
        assert_eq!(
            failure(call(&host, "callee"), "say x").await.0,
            ErrorKind::Overloaded
        );
        for task in hanging {
            task.abort();
            assert!(task.await.is_err());
        }
        assert_eq!(run(call(&host, "app"), "call [say free]").await, "free");
    });
}

fn with_function(function: Table, plugin: Table) -> (difc_host::HostBuilder, tempfile::TempDir) {
    let (policy, folder) = policy();
    let policy = policy
        .table("vars", Table::new().set("plan", "free"))
        .named("function", "ask", function);
    (
        quietly(policy.named("domain", "app", plugin.set("functions", ["ask"]))),
        folder,
    )
}

#[test]
fn a_function_is_an_exit_and_knows_who_calls_it() {
    block_on(async {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let (builder, _folder) = with_function(
            Table::new().set("accepts", ["tenant:acme"]),
            domain("plugin"),
        );
        let ask = move |caller: Caller, (question,): (String,)| {
            log.lock().unwrap().push(question.clone());
            async move {
                tokio::task::yield_now().await;
                Ok::<_, Error>(format!(
                    "{question} {} {} {}",
                    caller.domain(),
                    caller.label(),
                    caller.var("plan").unwrap()
                ))
            }
        };
        let host = builder.function("ask", ask).start().await.unwrap();
        assert_eq!(
            run(call(&host, "app").label(tenant("acme")), "ask hello").await,
            "hello app {tenant:acme} free"
        );
        let (kind, message) = failure(call(&host, "app").label(tenant("other")), "ask leak").await;
        assert_eq!(kind, ErrorKind::Trapped);
        assert_has(
            &message,
            "may not call [function.ask]: the function does not accept tenant:other (rule 1)",
        );
        assert_eq!(*heard.lock().unwrap(), ["hello"]);
    });
}

#[test]
fn a_function_is_called_only_with_the_integrity_that_it_requires() {
    block_on(async {
        let (builder, _folder) = with_function(
            Table::new()
                .set("requires", ["t"])
                .set("response_integrity", ["t"]),
            domain("plugin"),
        );
        let ask = async |_, (question,): (String,)| Ok::<_, Error>(question);
        let host = builder.function("ask", ask).start().await.unwrap();
        let trusted = difc_host::Label::new(Default::default(), "t".parse().unwrap());
        assert_eq!(
            run(call(&host, "app").label(trusted), "ask hello").await,
            "hello"
        );
        let refused = failure(call(&host, "app"), "ask hello").await;
        assert_has(&refused.1, "the function requires the integrity t");
    });
}

#[test]
fn an_audit_event_offers_an_edit_of_a_policy_in_code_and_that_allows_the_call() {
    block_on(async {
        let start = async |function| {
            let (builder, folder) = with_function(function, domain("plugin"));
            let ask = async |_, (question,): (String,)| Ok::<_, Error>(question);
            (builder.function("ask", ask).start().await.unwrap(), folder)
        };
        let (host, _folder) = start(Table::new()).await;
        let mut events = host.audit_events();
        failure(call(&host, "app").label(tenant("acme")), "ask hello").await;
        assert_has(
            &events.next().await.unwrap().to_string(),
            "in [function.ask] set accepts = [\"tenant:acme\"] # Opens: tenant:* can reach function.ask",
        );
        let (host, _folder) = start(Table::new().set("accepts", ["tenant:acme"])).await;
        assert_eq!(
            run(call(&host, "app").label(tenant("acme")), "ask hello").await,
            "hello"
        );
    });
}

#[test]
fn a_functions_result_raises_the_guest() {
    block_on(async {
        let function = Table::new()
            .set("name", "test:script/program#ask")
            .set("response_secrecy", ["t"]);
        let (builder, _folder) = with_function(function, domain("plugin").set("clearance", ["t"]));
        let ask = async |_, arguments: Vec<Value>| match &arguments[..] {
            [Value::String(text)] if text == "number" => Ok(Value::U8(1)),
            [Value::String(text)] if text == "fail" => Err("no such thing"),
            _ => Ok("secret".into()),
        };
        let host = builder.dynamic_function("ask", ask).start().await.unwrap();
        let accepting = || call(&host, "app").accepts("t".parse::<Tag>().unwrap());
        assert_eq!(run(accepting(), "ask x").await, "secret");
        assert_has(
            &failure(accepting(), "ask x; ask again").await.1,
            "the function does not accept t",
        );
        assert_has(
            &failure(call(&host, "app"), "ask x").await.1,
            "the embedding program that it must answer does not accept t",
        );
        assert_has(
            &failure(accepting(), "ask fail").await.1,
            "[function.ask] failed: no such thing",
        );
        assert_has(
            &failure(accepting(), "ask number").await.1,
            "the result of [function.ask] does not fit: expected string",
        );
    });
}

#[test]
fn the_program_and_the_policy_must_name_the_same_functions() {
    block_on(async {
        let unoffered = with_function(Table::new(), domain("plugin"))
            .0
            .start()
            .await;
        assert_has(
            &unoffered.unwrap_err().to_string(),
            "nothing offers [function.ask]",
        );
        let nothing = async |_, (): ()| Ok::<_, Error>(());
        let builder = with_function(Table::new(), domain("plugin"))
            .0
            .function("ask", nothing)
            .function("aks", nothing);
        assert_has(
            &builder.start().await.unwrap_err().to_string(),
            "the policy has no [function.aks]",
        );
    });
}

#[test]
fn domains_come_and_go_while_the_others_keep_their_state() {
    block_on(async {
        let (policy, _folder) = policy();
        let host = quietly(policy).start().await.unwrap();
        let version = |name| {
            domain("probe")
                .set("reuse", "label")
                .set("buckets", ["default"])
                .table("env", Table::new().set("V", name))
        };
        host.set_domain("callee", version("1")).await.unwrap();
        let bytes = std::fs::read(guests().join("caller.wasm")).unwrap();
        host.set_domain(
            "app",
            Table::new()
                .component_bytes(bytes)
                .set("calls", ["callee"])
                .set("reuse", "label"),
        )
        .await
        .unwrap();
        let script = "count; call [count; env V; kv add default n 1]";
        assert_eq!(run(call(&host, "app"), script).await, "1|1|1|1");

        let begun = call(&host, "callee");
        host.set_domain("callee", version("2")).await.unwrap();
        assert_eq!(run(call(&host, "app"), script).await, "2|1|2|2");
        assert_eq!(run(begun, "env V").await, "1");

        for (refused, cause) in [
            (
                host.set_domain("callee", domain("echo")).await,
                "imports `test:script/script`",
            ),
            (
                host.set_domain("callee", domain("probe").set("secrecy", ["typo"]))
                    .await,
                "`typo` is not declared",
            ),
            (
                host.set_domain("callee", Table::new().component_bytes("junk"))
                    .await,
                "is not a WebAssembly component",
            ),
            (
                host.remove_domain("callee").await,
                "there is no [domain.callee]",
            ),
            (
                host.remove_domain("nobody").await,
                "there is no domain `nobody`",
            ),
        ] {
            assert_has(&refused.unwrap_err().to_string(), cause);
        }
        assert_eq!(run(call(&host, "app"), script).await, "3|2|2|3");
        host.remove_domain("app").await.unwrap();
        assert_eq!(
            failure(call(&host, "app"), "say x").await.0,
            ErrorKind::Invalid
        );
    });
}

#[test]
fn a_domain_can_be_added_to_a_policy_from_a_file() {
    let site = town(&[("old", "probe", CLEARED)], "");
    block_on(async {
        let host = Host::builder(Policy::load(site.path("policy.toml")).unwrap())
            .terminal(std::io::sink(), std::io::sink())
            .start()
            .await
            .unwrap();
        host.set_domain(
            "new",
            Table::new()
                .set("component", "probe.wasm")
                .set("mounts", ["open"]),
        )
        .await
        .unwrap();
        assert_eq!(
            run(call(&host, "new"), "file write /open/f shared").await,
            "ok"
        );
        assert_eq!(run(call(&host, "old"), "file read /open/f").await, "shared");
    });
}

#[test]
fn a_command_stops_when_it_is_removed() {
    block_on(async {
        let (policy, _folder) = policy();
        let policy = policy.named("mailbox", "m", Table::new()).named(
            "domain",
            "app",
            domain("aware").set("receives", ["m"]),
        );
        let host = quietly(policy).start().await.unwrap();
        let script = Table::new().set(
            "SCRIPT",
            "difc sender m; repeat 99999 [difc send m beat; sleep 5]",
        );
        host.set_domain(
            "worker",
            domain("aware")
                .set("start", true)
                .set("sends", ["m"])
                .table("env", script),
        )
        .await
        .unwrap();
        assert_eq!(
            run(call(&host, "app"), "difc receiver m; difc wait m.in").await,
            "ok|beat"
        );
        host.remove_domain("worker").await.unwrap();
        let drained = run(
            call(&host, "app"),
            "difc receiver m; sleep 100; do [repeat 300 [difc receive m.in]]; difc wait m.in 200",
        )
        .await;
        assert_eq!(drained, "ok|ok|none|none");
    });
}

#[test]
fn audit_events_arrive_without_labelled_text_and_end_with_the_host() {
    block_on(async {
        let (policy, _folder) = policy();
        let host = quietly(policy.named("domain", "app", domain("probe")))
            .start()
            .await
            .unwrap();
        let mut events = host.audit_events();
        run(
            call(&host, "app").label(tenant("acme")),
            "http GET http://example.test/hers",
        )
        .await;
        let event = events.next().await.unwrap();
        assert_eq!(
            (event.kind(), event.domain(), event.rule()),
            (AuditKind::Denial, "app", Some(2))
        );
        assert_eq!(*event.label(), tenant("acme").into());
        assert_lacks(&format!("{event} {event:?}"), "hers");
        assert_has(&event.explain(&tenant("acme").into()), "/hers");

        run(call(&host, "app"), "open-buckets 1100").await;
        events.next().await.unwrap();
        assert_eq!(events.missed(), 76);
        drop(host);
        let ended = async { while events.next().await.is_some() {} };
        tokio::time::timeout(PATIENCE, ended).await.unwrap();
    });
}
