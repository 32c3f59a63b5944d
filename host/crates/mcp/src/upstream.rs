//! An MCP server outside the sandbox. The host only calls its tools: it passes on none of the server's
//! questions, prompts, resources or notices.

use std::error::Error as StdError;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_policy::{McpServer, Policy, Reached};
use difc_system::tls;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, JsonObject, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use tokio::process::Command;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use crate::definition::Definition;

/// The host's other variables may hold its own credentials.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER SSL_CERT_FILE \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";
const RETRY_AFTER: Duration = Duration::from_secs(5);
const MAX_CALLS_AT_ONCE: usize = 64;

type Failed = Box<dyn StdError + Send + Sync>;
type Opened = Result<Arc<Connection>, String>;

pub(crate) struct Upstream {
    pub(crate) server: Arc<McpServer>,
    last: Mutex<Option<(Opened, Instant)>>,
    running: parking_lot::Mutex<Weak<Connection>>,
}

pub(crate) struct Connection {
    service: RunningService<RoleClient, ()>,
    /// As they were when the server started.
    pub(crate) tools: Vec<Definition>,
    calls: Semaphore,
    timeout: Duration,
}

impl Upstream {
    pub(crate) fn new(server: Arc<McpServer>) -> Self {
        let (last, running) = Default::default();
        Self {
            server,
            last,
            running,
        }
    }

    /// It starts nothing, since a call that is then refused must not reach the server.
    pub(crate) fn running(&self) -> Option<Arc<Connection>> {
        self.running.lock().upgrade()
    }

    /// Starts the server if it is not running. `on_start` hears how that went. The error may quote the
    /// server.
    pub(crate) async fn connect(
        &self,
        policy: &Policy,
        on_start: impl FnOnce(Result<&Connection, &str>),
    ) -> Opened {
        let mut last = self.last.lock().await;
        match &*last {
            Some((Ok(open), _)) if !open.service.is_transport_closed() => return Ok(open.clone()),
            Some((Err(why), when)) if when.elapsed() < RETRY_AFTER => return Err(why.clone()),
            _ => {}
        }
        let opened = Connection::open(policy, &self.server).await.map(Arc::new);
        on_start(opened.as_deref().map_err(String::as_str));
        *self.running.lock() = opened.as_ref().map(Arc::downgrade).unwrap_or_default();
        *last = Some((opened.clone(), Instant::now()));
        opened
    }

    /// A server that is in the middle of a call sees its stdin close when the host ends.
    pub(crate) async fn stop(&self) {
        let last = self.last.lock().await.take();
        if let Some(open) = last.and_then(|(opened, _)| Arc::into_inner(opened.ok()?)) {
            let _ = open.service.cancel().await;
        }
    }
}

impl Connection {
    /// The error may quote the server.
    pub(crate) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, String> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let call = async {
            let _turn = self.calls.acquire().await;
            self.service.peer().call_tool_once(request).await
        };
        match timeout(self.timeout, call).await {
            Ok(Ok(CallToolResponse::Complete(result))) => Ok(result),
            Ok(Ok(_)) => Err("it asked a question, and the host passes none on".to_owned()),
            Ok(Err(cause)) => Err(cause.to_string()),
            Err(_) => Err(format!("it gave no answer in {:?}", self.timeout)),
        }
    }

    async fn open(policy: &Policy, server: &McpServer) -> Result<Self, String> {
        let open = async {
            // A server that knows only the newest revision refuses the older greeting.
            let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
            let service = match start(policy, server, ClientLifecycleMode::Initialize).await {
                Ok(service) => service,
                Err(first) => (start(
                    policy,
                    server,
                    ClientLifecycleMode::Discover { preferred_versions },
                )
                .await)
                    .map_err(|_| first)?,
            };
            let tools = service.list_all_tools().await?;
            Ok::<_, Failed>(Self {
                tools: tools.into_iter().map(Definition::new).collect(),
                calls: Semaphore::new(MAX_CALLS_AT_ONCE),
                timeout: server.timeout,
                service,
            })
        };
        let late = |_| format!("it did not start in {:?}", server.timeout);
        (timeout(server.timeout, open).await.map_err(late)?).map_err(|cause| cause.to_string())
    }
}

/// Starts `server`, and stops it once it has listed its tools.
pub async fn tools_of_server(
    policy: &Policy,
    server: &McpServer,
) -> Result<Vec<Definition>, Error> {
    let Connection { service, tools, .. } = Connection::open(policy, server)
        .await
        .map_err(Error::failed)?;
    let _ = service.cancel().await;
    Ok(tools)
}

/// Whether the terminal may show what `server` says, which can be anything that it reads or is sent.
pub(crate) fn may_print(policy: &Policy, server: &McpServer) -> bool {
    let shown = policy.terminal_accepts();
    let tools = policy.mcp.iter().flat_map(|mcp| mcp.tools_of(&server.name));
    let mut lists = tools.flat_map(|tool| tool.accepts.iter().chain([&tool.response_secrecy]));
    lists.all(|tags| tags.at_widest().is_subset(&shown))
}

async fn start(
    policy: &Policy,
    server: &McpServer,
    lifecycle: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, ()>, Failed> {
    let refusal = |problem| policy.refusal(&problem).to_string();
    Ok(match &server.reached {
        Reached::ByCommand {
            program,
            arguments,
            env,
        } => {
            let mut command = Command::new(program);
            command
                .args(arguments)
                .current_dir(policy.folder())
                .env_clear()
                .kill_on_drop(true);
            command.envs(
                INHERITED
                    .split(' ')
                    .filter_map(|name| Some((name, std::env::var_os(name)?))),
            );
            for (name, value) in env {
                command.env(name, value.read(&format!("`{name}`")).map_err(refusal)?);
            }
            let stderr = if may_print(policy, server) {
                Stdio::inherit()
            } else {
                Stdio::null()
            };
            let child = TokioChildProcess::builder(command).stderr(stderr).spawn();
            let (child, _) =
                child.map_err(|cause| format!("cannot run {}: {cause}", program.display()))?;
            serve_client_with_lifecycle((), child, lifecycle).await?
        }
        Reached::ByUrl { url, headers } => {
            let headers = headers
                .iter()
                .map(|own| Ok((own.header.clone(), own.value().map_err(refusal)?)));
            // A redirect would take the arguments to a peer that the policy does not name.
            let mut client = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .default_headers(headers.collect::<Result<_, String>>()?)
                .tls_backend_preconfigured(tls::client(tls::system_roots())?)
                .no_proxy();
            let proxies = difc_system::proxy::Proxies::from_environment();
            if let Some(proxy) =
                proxies.route(url.scheme() == "https", url.host_str().unwrap_or_default())?
            {
                let own = reqwest::Proxy::all(proxy.uri().to_string())?;
                client = client.proxy(
                    proxy
                        .login()
                        .cloned()
                        .into_iter()
                        .fold(own, reqwest::Proxy::custom_http_auth),
                );
            }
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .max_concurrent_requests(MAX_CALLS_AT_ONCE);
            let transport = StreamableHttpClientTransport::with_client(client.build()?, config);
            serve_client_with_lifecycle((), transport, lifecycle).await?
        }
    })
}
