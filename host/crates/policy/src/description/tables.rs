//! One struct for each table of a policy, and one field for each key. A field is None if the policy
//! does not write its key. Editors show these comments to the policy's author.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::{Mcp, Tool};
use super::values::{ComponentBytes, List, Map, Number, Size, Spanned, Text, TextOr, Time};

pub(crate) const VERSION: u64 = 1;
/// The most messages that may wait in a mailbox.
pub const MAX_CAPACITY: u64 = 1 << 16;
/// None of these has a shared secret, so no public key can be taken for one.
pub(crate) const JWT_ALGORITHMS: [&str; 9] = [
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA",
];

/// Which components run, what they may reach, and who may see each tag. Paths are relative to this file.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "difc-host policy", extend("required" = ["version"]))]
pub(crate) struct Description {
    /// The format of this file.
    pub(crate) version: Option<Number<VERSION, VERSION>>,
    /// Each key declares a tag, or a family such as "user:*". Its value says what the tag protects.
    pub(crate) tags: Map<String>,
    /// Where the host listens, and its limits on clients.
    pub(crate) server: Spanned<Server>,
    /// Where data is kept.
    pub(crate) store: Spanned<Store>,
    /// What the terminal may show. It is an exit.
    pub(crate) terminal: Spanned<Terminal>,
    /// The log of denials and of uses of privilege.
    pub(crate) audit: Audit,
    /// Who a client is, and what it may be sent.
    pub(crate) auth: Option<Spanned<Auth>>,
    /// Roles, by name.
    pub(crate) role: Map<Spanned<Role>>,
    /// Families whose members users make, own and share, by the family's name.
    pub(crate) share: Map<Spanned<Share>>,
    /// Routes. The most specific one that matches wins.
    pub(crate) route: Vec<Spanned<Route>>,
    /// Other sites whose pages may call routes, by name.
    pub(crate) origin: Map<Spanned<WebOrigin>>,
    /// Domains, by name.
    pub(crate) domain: Map<Spanned<Domain>>,
    /// Mounts, by name.
    pub(crate) mount: Map<Spanned<Mount>>,
    /// Networks, by name.
    pub(crate) network: Map<Spanned<Network>>,
    /// Buckets, by name.
    pub(crate) bucket: Map<Spanned<Bucket>>,
    /// Databases, by name.
    pub(crate) database: Map<Spanned<Database>>,
    /// Mailboxes, by name.
    pub(crate) mailbox: Map<Spanned<Mailbox>>,
    /// Functions of the embedding program, by name.
    pub(crate) function: Map<Spanned<Function>>,
    /// Offers tools to an agent, which is an exit.
    pub(crate) mcp: Option<Spanned<Mcp>>,
    /// What each tool accepts and returns, by its domain or server and then by its name.
    pub(crate) tool: Map<Map<Spanned<Tool>>>,
    /// Each key declares a placeholder {var.NAME}. Its value is the default, or {} for none.
    pub(crate) vars: Map<Spanned<TextOr<Var>>>,
    /// Domains that run at set times.
    pub(crate) schedule: Vec<Spanned<Schedule>>,
    /// Flows that the policy must not allow.
    pub(crate) assert: Vec<Spanned<Assertion>>,
}

/// A domain that runs at set times, on one of the hosts.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["domain", "cron"]))]
pub(crate) struct Schedule {
    /// The domain to run.
    pub(crate) domain: Option<Text>,
    /// The minute, hour, day, month and weekday in UTC, such as "30 3 * * *". Seconds may come first.
    pub(crate) cron: Option<Text>,
    /// A family, such as "user:*". The domain runs once for each member that has data, at that member's label.
    pub(crate) each: Option<Text>,
    /// The path to which the host sends a POST. Without it, the domain runs as a command.
    pub(crate) path: Option<Text>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Server {
    /// Where to listen: an IP address and a port.
    pub(crate) addr: Option<Text>,
    /// The tags that any client may be sent, with a login or without.
    pub(crate) accepts: List,
    /// The largest request body: a size such as "64MiB", or a number of bytes.
    pub(crate) max_body: Option<Size<0, { u64::MAX }>>,
    /// How many instances may be live at once.
    pub(crate) max_instances: Option<Number<1, 10_000>>,
    /// The memory of all live instances together, such as "4GiB". The default is half of the machine's, or of the cgroup's.
    pub(crate) max_memory: Option<Size<{ 1 << 20 }, { 1 << 50 }>>,
    /// The memory that compiling one component may take. The default is a quarter of the machine's, or of the cgroup's.
    pub(crate) compile_memory: Option<Size<{ 1 << 20 }, { 1 << 50 }>>,
    /// How long compiling one component may take, such as "10m".
    pub(crate) compile_timeout: Option<Time>,
    /// How many requests one user, or else one address, may have running.
    pub(crate) max_per_client: Option<Number<1, 10_000>>,
    /// How long a request waits for room before it gets 503, such as "5s".
    pub(crate) queue_timeout: Option<Time>,
    /// How many kept instances stay live between requests. The rest are parked.
    pub(crate) warm_instances: Option<Number<0, 10_000>>,
    /// Parked instances go to disk past this much memory: a size such as "1GiB", or a number of bytes.
    pub(crate) parked_memory: Option<Size<0, { 1 << 50 }>>,
    /// Serves HTTPS.
    pub(crate) tls: Option<Spanned<Tls>>,
    /// Where to serve health and metrics. That address has no login.
    pub(crate) admin_addr: Option<Text>,
    /// The second origin in which confined pages run, such as `https://frames.example.com`. Localhost needs none.
    pub(crate) frame_origin: Option<Text>,
    /// A second place to listen, for a `frame_origin` that differs only by its port.
    pub(crate) frame_addr: Option<Text>,
    /// Writes a line to stdout for each request.
    pub(crate) access_log: Option<LogFormat>,
    /// Addresses or ranges whose X-Forwarded-For is believed.
    pub(crate) proxies: List,
    /// How long a client may keep the host waiting, such as "75s".
    pub(crate) client_timeout: Option<Time>,
    /// How many connections may be open. A new one then takes the place of another, or waits.
    pub(crate) max_connections: Option<Number<1, 10_000_000>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tls {
    /// A PEM file of the certificate chain.
    pub(crate) cert: Text,
    /// A PEM file of the certificate's key.
    pub(crate) key: Text,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Store {
    /// "sqlite:PATH", "postgres://...", or { env = "NAME" }.
    pub(crate) url: Option<Spanned<TextOr<UrlVariable>>>,
    /// The domains and mounts of which each host on one PostgreSQL is meant to have its own state,
    /// such as `["domain.cache", "mount.tmp"]`, or `["*"]` for all.
    pub(crate) per_host: List,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(expecting = "write a URL in quotes, or `{ env = \"DATABASE_URL\" }`")]
pub(crate) struct UrlVariable {
    /// The environment variable that holds a PostgreSQL URL.
    pub(crate) env: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Terminal {
    /// The tags that the terminal may show. `["*"]` shows all guest output.
    pub(crate) accepts: List,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Audit {
    /// The audit log's file.
    pub(crate) path: Option<Text>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Auth {
    /// Who checks logins: a proxy ("header"), the host ("accounts"), an OpenID provider ("oidc"), an issuer of tokens ("jwt") or the embedding program ("embedded").
    pub(crate) kind: Option<AuthKind>,
    /// The tags that a logged-in client may be sent, such as "user:{auth.user}".
    pub(crate) accepts: List,
    /// The integrity that a logged-in client's requests may carry.
    pub(crate) vouches: List,
    /// The tags that a logged-in client may release, and consent for, such as "user:{auth.user}".
    pub(crate) owns: List,
    /// A login's cookies, which guests can neither read nor set. A final * matches any ending.
    pub(crate) strip_cookies: List,
    /// Cookies that guests see though no guest set them. A final * matches any ending.
    pub(crate) pass_cookies: List,
    /// Headers that guests see though they look like a login's.
    pub(crate) pass_headers: List,
    /// The header, or the token's claim, that names the user. A name must never pass to another person.
    pub(crate) user: Option<Text>,
    /// The header that lists groups with commas, or the token's claim that lists them. The claim "a.b" looks inside a.
    pub(crate) groups: Option<Text>,
    /// Each key declares a placeholder {claim.NAME}. Its value is the header or the token's claim, or for "embedded" what it means.
    pub(crate) claims: Option<Map<Text>>,
    /// The proxy's addresses or ranges. Identity headers from anywhere else are ignored.
    pub(crate) proxies: Option<Spanned<Vec<Text>>>,
    /// Whether anyone may make an account.
    pub(crate) signup: Option<bool>,
    /// How long a login lasts, such as "168h".
    pub(crate) expiry: Option<Time>,
    /// What a token's iss must be. For "oidc" it is also the URL at which the provider is discovered.
    pub(crate) issuer: Option<Text>,
    /// What a token's aud must hold, or its client_id if it has no aud. Of a list, any one will do.
    pub(crate) audience: Option<Spanned<TextOr<Vec<Text>>>>,
    /// The host's name at the OpenID provider.
    pub(crate) client_id: Option<Text>,
    /// The host's secret at the OpenID provider, or { env = "NAME" }. A public client has none.
    pub(crate) client_secret: Option<Spanned<TextOr<SecretVariable>>>,
    /// The scopes to ask the OpenID provider for, besides "openid".
    pub(crate) scopes: List,
    /// The issuer's keys: a file, or an HTTPS URL.
    pub(crate) jwks: Option<Text>,
    /// The kinds of signature that are believed.
    #[schemars(extend("items" = { "type": "string", "enum": JWT_ALGORITHMS }))]
    pub(crate) algorithms: List,
    /// A cookie that may hold the token.
    pub(crate) cookie: Option<String>,
    /// The header that holds the token, in place of Authorization.
    pub(crate) header: Option<Text>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "write the secret in quotes, or `{ env = \"CLIENT_SECRET\" }`")]
pub(crate) struct SecretVariable {
    /// The environment variable that holds the secret.
    pub(crate) env: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AuthKind {
    Header,
    Accounts,
    Jwt,
    Oidc,
    Embedded,
}

/// Clients who may be sent more, or may vouch for more, than `[auth]` says.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[role.NAME]`")]
pub(crate) struct Role {
    /// The users who are in the role.
    pub(crate) users: List,
    /// The groups whose members are in the role.
    pub(crate) groups: List,
    /// The tags that its members may also be sent.
    pub(crate) accepts: List,
    /// The integrity that its members' requests may also carry.
    pub(crate) vouches: List,
    /// The tags that its members may also release, and consent for.
    pub(crate) owns: List,
}

/// A family of tags. Each member is a document that a user makes, and shares as they like.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table its family's name: `[share.doc]`")]
pub(crate) struct Share {
    /// Only members of these roles may make one. Without this key, any login may.
    pub(crate) roles: List,
}

/// Which domain or folder answers a request, and the request's label.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [{ "required": ["domain"] }, { "required": ["dir"] }]))]
pub(crate) struct Route {
    /// Such as /a/{name}/...: literal segments, named ones, and /... for all below.
    pub(crate) path: Text,
    /// The route matches only this Host header.
    pub(crate) hostname: Option<Text>,
    /// The domain that answers.
    pub(crate) domain: Option<Text>,
    /// A folder that the host serves. The path must end in /...
    pub(crate) dir: Option<Text>,
    /// The request's secrecy. The client must accept all of it.
    pub(crate) secrecy: List,
    /// The request's integrity. The client must vouch for all of it.
    pub(crate) integrity: List,
    /// The client must be logged in, even if nothing else asks for that.
    pub(crate) login: Option<bool>,
    /// The client must be in one of these roles.
    pub(crate) roles: List,
    /// The guest sees only the part of the path that /... matched.
    pub(crate) strip_prefix: Option<bool>,
    /// The host answers 202, and the guest owes no reply.
    pub(crate) one_way: Option<bool>,
    /// The route takes forms from higher pages, once the owner of their tags has seen one and agreed.
    pub(crate) releases: Option<bool>,
    /// What the route's pages may do. Under confined their scripts run, and cannot leak. Under scripts or unconfined they are trusted with all that their origin serves.
    pub(crate) browser: Option<Browser>,
    /// Exact addresses that labelled pages may link to without a question, such as /products/{number}.
    pub(crate) links: List,
    /// The other sites whose pages may call the route, by name.
    pub(crate) origins: List,
}

/// A site whose pages may call routes. It is an exit, and vouches for nothing.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[origin.NAME]`")]
pub(crate) struct WebOrigin {
    /// Such as `https://app.example.com`, or "*" for every site.
    pub(crate) url: Text,
    /// The tags that its pages may be sent, if their user accepts them too.
    pub(crate) accepts: List,
}

/// What a route's pages may do in the browser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Browser {
    Strict,
    Confined,
    Scripts,
    Unconfined,
}

/// A component with its starting label, privileges and grants.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[domain.NAME]`")]
pub(crate) struct Domain {
    /// The .wasm or .wat file: a component, or a WASI 0.1 module.
    pub(crate) component: Text,
    /// The component itself, if the embedding program gave that in place of a file.
    #[serde(skip)]
    pub(crate) component_bytes: Option<ComponentBytes>,
    /// The digest that the file must have, in hexadecimal.
    pub(crate) sha256: Option<Text>,
    /// The component's WIT file or folder, whose comments describe its tools to an agent.
    pub(crate) wit: Option<Text>,
    /// A shell command that builds the component. Only --build runs it, in the policy's folder.
    pub(crate) build: Option<String>,
    /// Which requests may share an instance, and so its memory.
    pub(crate) reuse: Option<Reuse>,
    /// A kept instance ends after this long unused, such as "1h".
    pub(crate) idle: Option<Time>,
    /// A path or an export to run once, before all instances.
    pub(crate) init: Option<Text>,
    /// Lets instances start from a checkpoint that was taken after the guest drew random numbers, which they all then repeat.
    pub(crate) repeat_random: Option<bool>,
    /// Runs the component as a command, and restarts it.
    pub(crate) start: Option<bool>,
    /// Secrecy tags that every instance starts with.
    pub(crate) secrecy: List,
    /// The most integrity that an instance starts with. Without this key it keeps its caller's.
    pub(crate) integrity: List,
    /// Secrecy tags that an instance may take on by reading.
    pub(crate) clearance: List,
    /// Secrecy tags that an instance may drop by asking. This trusts the component with them.
    pub(crate) declassify: List,
    /// Secrecy tags that are dropped from the domain's replies. This trusts the component with them.
    pub(crate) declassify_replies: List,
    /// Integrity tags that an instance may add by asking. This trusts the component with them.
    pub(crate) endorse: List,
    /// Integrity tags that are added to whatever an instance reads or is called with. This trusts the component with them.
    pub(crate) endorse_inputs: List,
    /// Integrity tags that an instance may lose, by reading or by asking.
    pub(crate) demote: List,
    /// The mounts that the domain may use, by name.
    pub(crate) mounts: List,
    /// The networks that the domain may use, by name.
    pub(crate) networks: List,
    /// The buckets that the domain may use, by name. A bucket with no table has a view for each label.
    pub(crate) buckets: List,
    /// The databases that the domain may use, by name.
    pub(crate) databases: List,
    /// The domains that this one may call. A caller's label rises with its callee's.
    pub(crate) calls: List,
    /// The domains that this one may start as children.
    pub(crate) spawns: List,
    /// The mailboxes that the domain may send to.
    pub(crate) sends: List,
    /// The mailboxes that the domain may receive from.
    pub(crate) receives: List,
    /// The embedding program's functions that the domain may call, by name.
    pub(crate) functions: List,
    /// The guest's environment variables. They have no placeholders.
    pub(crate) env: Option<Map<String>>,
    /// The guest's wasi:config. The values have no placeholders.
    pub(crate) config: Option<Map<String>>,
    /// How much memory, time and storage the domain may use.
    pub(crate) limits: Option<Limits>,
}

/// Which activations may share an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reuse {
    Request,
    Connection,
    Label,
    Singleton,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Limits {
    /// An instance's memories and tables together: a size such as "128MiB", or a number of bytes.
    pub(crate) memory: Option<Size<{ 1 << 16 }, { 1 << 32 }>>,
    /// The call stack of compiled code: a size such as "512KiB", or a number of bytes. Every domain gets the largest that any has.
    pub(crate) stack: Option<Size<{ 1 << 19 }, { 1 << 26 }>>,
    /// The wall-clock time of one activation, such as "30s".
    pub(crate) timeout: Option<Time>,
    /// How long a reply of server-sent events may stay open, such as "1h".
    pub(crate) stream: Option<Time>,
    /// What the host buffers for one request to a peer whose pace the guest may not see or set: a size such as "16MiB", or a number of bytes.
    pub(crate) drain: Option<Size<0, { 1 << 32 }>>,
    /// How many handles an instance may have open.
    pub(crate) handles: Option<Number<16, 1_000_000>>,
    /// What one label may keep in one bucket, database or mount's folder: a size such as "1GiB", or a number of bytes.
    pub(crate) storage: Option<Size<0, { 1 << 50 }>>,
    /// How many children one activation may have, counting their children.
    pub(crate) children: Option<Number<0, 10_000>>,
    /// The step in which the guest's clocks move, such as "100ms". A larger step narrows timing channels.
    pub(crate) clock: Option<Time>,
}

/// A folder of the host, and the label of what is in it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[mount.NAME]`")]
pub(crate) struct Mount {
    /// The folder. A whole segment may be a placeholder.
    pub(crate) host: Text,
    /// The absolute path under which the guest sees the folder, or ".".
    pub(crate) guest: Text,
    /// The secrecy of what is in the folder.
    pub(crate) secrecy: List,
    /// The integrity of what is in the folder.
    pub(crate) integrity: List,
    /// With "mode", a file has the integrity only if its permission bits say so.
    pub(crate) integrity_from: Option<Spanned<IntegrityFrom>>,
    /// Each file may carry a higher label of its own.
    pub(crate) file_labels: Option<Spanned<bool>>,
    /// Whether a guest with the folder's secrecy may write to it.
    pub(crate) writable: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IntegrityFrom {
    Mode,
}

/// Peers that a domain may reach, or be reached by. A network is an exit.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[network.NAME]`")]
#[schemars(extend("anyOf" = [
    { "required": ["urls"] },
    { "required": ["listen"], "properties": { "listen": { "minItems": 1 } } }
]))]
pub(crate) struct Network {
    /// Each is `http://`, `https://`, `tcp://` or `udp://`, a host and a port. `https://*` is any public host.
    pub(crate) urls: List,
    /// The tags that may be sent to these peers.
    pub(crate) accepts: List,
    /// The integrity that a guest needs to send to these peers.
    pub(crate) requires: List,
    /// A tag goes to these peers only once one of its owners has agreed.
    pub(crate) consent: Option<Spanned<bool>>,
    /// Why the peers get the data, in words that the owner is shown.
    pub(crate) purpose: Option<Text>,
    /// Methods and paths, such as "GET /v1/...". Without this key, all are allowed.
    pub(crate) allow: Option<Spanned<Vec<Text>>>,
    /// Headers that the host sets and the guest never holds. Each is a string, or { env, prefix }.
    pub(crate) headers: Option<Spanned<Map<Spanned<TextOr<HeaderVariable>>>>>,
    /// The secrecy of the peers' answers.
    pub(crate) response_secrecy: List,
    /// The integrity of the peers' answers.
    pub(crate) response_integrity: List,
    /// Where a command may listen: `tcp://` or `udp://`, an IP address and a port.
    pub(crate) listen: List,
    /// Lets a name in urls resolve to a private, loopback or link-local address.
    pub(crate) private: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct HeaderVariable {
    /// The environment variable that holds the header's value.
    pub(crate) env: String,
    /// What goes before that value, such as "Bearer ".
    pub(crate) prefix: Option<String>,
}

/// A wasi:keyvalue store. With neither secrecy nor integrity, it has a view for each label.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[bucket.NAME]`")]
pub(crate) struct Bucket {
    /// The name under which the guest opens the bucket.
    pub(crate) name: Option<String>,
    /// Whether guests may write to the bucket.
    pub(crate) writable: Option<bool>,
    /// A fixed secrecy, which makes the bucket one object.
    pub(crate) secrecy: List,
    /// A fixed integrity, which makes the bucket one object.
    pub(crate) integrity: List,
}

/// SQL tables in which each row has its writer's label.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[database.NAME]`")]
pub(crate) struct Database {
    /// A folder of SQL files.
    pub(crate) migrations: Text,
    /// How long new migrations may run on one label's rows, such as "5m".
    pub(crate) migration_timeout: Option<Time>,
    /// Tables in which a guest may change a lower label's row. The change shows only at its own label.
    pub(crate) private_copies: List,
    /// Tables that a guest with the public label may not write.
    pub(crate) closed_to_public: List,
    /// Keep generated row ids below 2^31. Two users may then get the same id.
    #[serde(default)]
    pub(crate) small_ids: bool,
    /// The name under which the guest opens the database.
    pub(crate) name: Option<String>,
}

/// A queue of messages with a fixed label.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[mailbox.NAME]`")]
pub(crate) struct Mailbox {
    /// The mailbox's secrecy. With a placeholder, there is a mailbox for each value.
    pub(crate) secrecy: List,
    /// The integrity that each message must have.
    pub(crate) integrity: List,
    /// How many messages may wait.
    pub(crate) capacity: Option<Number<1, MAX_CAPACITY>>,
}

/// A function that the embedding program offers. It is an exit.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[function.NAME]`")]
pub(crate) struct Function {
    /// What the guest imports: function in any interface, or interface#function.
    pub(crate) name: Option<String>,
    /// The tags that the function's arguments may hold.
    pub(crate) accepts: List,
    /// The integrity that a guest needs to call the function.
    pub(crate) requires: List,
    /// The secrecy of the function's results.
    pub(crate) response_secrecy: List,
    /// The integrity of the function's results.
    pub(crate) response_integrity: List,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Var {
    /// The placeholder's value if the embedding program gives none.
    pub(crate) default: Option<Text>,
}

/// The policy is refused if this does not hold.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [{ "required": ["tag", "never"] }, { "required": ["never_mix"] }]))]
pub(crate) struct Assertion {
    /// A tag or a family.
    pub(crate) tag: Option<Text>,
    /// The exits that the tag must not reach: network.NAME, function.NAME, origin.NAME, role.NAME, tool.SERVER.NAME, each also with *, or agent, program, terminal, anonymous, login, browser.
    pub(crate) never: Option<Spanned<TextOr<Vec<Text>>>>,
    /// Paths through these domains are allowed. With "owner", so are those that a tag's owner agrees to.
    pub(crate) except_via: List,
    /// Families of which no instance may hold two members.
    pub(crate) never_mix: List,
}

impl Browser {
    /// Whether the host trusts the pages with all that their origin serves.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Scripts | Self::Unconfined)
    }

    /// A confined route is a strict one to every client but its pages' frames.
    pub fn outside_frame(self) -> Self {
        match self {
            Self::Confined => Self::Strict,
            other => other,
        }
    }
}

impl AuthKind {
    pub(super) const ALL: [Self; 5] = [
        Self::Header,
        Self::Accounts,
        Self::Jwt,
        Self::Oidc,
        Self::Embedded,
    ];

    /// The keys that an `[auth]` of this kind may have.
    pub(super) fn keys(self) -> Vec<&'static str> {
        let common = "kind accepts vouches owns strip_cookies pass_cookies pass_headers";
        let own = match self {
            Self::Header => "user groups claims proxies",
            Self::Accounts => "signup expiry",
            Self::Jwt => "issuer audience jwks algorithms user groups claims cookie header",
            Self::Oidc => {
                "issuer client_id client_secret scopes user groups claims expiry audience"
            }
            Self::Embedded => "claims",
        };
        common.split(' ').chain(own.split(' ')).collect()
    }

    pub(super) fn required_keys(self) -> &'static [&'static str] {
        match self {
            Self::Header => &["kind", "proxies"],
            Self::Jwt => &["kind", "issuer", "audience", "jwks"],
            Self::Oidc => &["kind", "issuer", "client_id"],
            Self::Accounts | Self::Embedded => &["kind"],
        }
    }
}
