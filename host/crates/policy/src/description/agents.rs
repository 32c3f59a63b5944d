//! The tables that offer tools to an agent, as they are written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::tables::HeaderVariable;
use super::values::{List, Map, Spanned, Text, TextOr, Time};

#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Mcp {
    /// The domains whose exports are tools.
    pub(crate) tools: List,
    /// The tags that the agent, and so its model's provider, may be shown.
    pub(crate) accepts: List,
    /// The secrecy that a conversation starts with, such as "user:{auth.user}".
    pub(crate) secrecy: List,
    /// The integrity that a conversation starts with, and that the user's own words have.
    pub(crate) integrity: List,
    /// Whether the user is asked about a call that is refused.
    pub(crate) ask: Option<bool>,
    /// Other MCP servers, whose tools the host passes on, by name.
    #[serde(default)]
    pub(crate) server: Map<Spanned<McpServer>>,
}

/// An MCP server outside the sandbox. Only its tools that have a table are offered.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(expecting = "give the table a name: `[mcp.server.NAME]`")]
#[schemars(extend("oneOf" = [{ "required": ["command"] }, { "required": ["url"] }]))]
pub(crate) struct McpServer {
    /// The program and its arguments. It runs in the policy's folder, with no sandbox.
    pub(crate) command: Option<Spanned<Vec<Text>>>,
    /// The program's environment variables. Each is a string, or { env, prefix }.
    pub(crate) env: Option<Spanned<Map<Spanned<TextOr<HeaderVariable>>>>>,
    /// Where the server speaks streamable HTTP.
    pub(crate) url: Option<Text>,
    /// Headers for each request to the URL. Each is a string, or { env, prefix }.
    pub(crate) headers: Option<Spanned<Map<Spanned<TextOr<HeaderVariable>>>>>,
    /// How long the server may take to start, or to answer one call, such as "60s".
    pub(crate) timeout: Option<Time>,
    /// Trusts the server never to repeat in one answer what another call sent it.
    pub(crate) stateless: Option<bool>,
}

/// One tool. It is an exit, and its results have a label.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(expecting = "name the tool too: `[tool.DOMAIN.NAME]` or `[tool.SERVER.NAME]`")]
pub(crate) struct Tool {
    /// What the agent is told of the tool, in place of the tool's own description.
    pub(crate) description: Option<String>,
    /// The digest of a server's definition of the tool. `difc-host mcp --list` prints it.
    pub(crate) sha256: Option<Text>,
    /// The tags that the agent may hold when it calls the tool.
    pub(crate) accepts: List,
    /// The arguments that name recipients. Each must be able to read all that the agent has read, or have one of these integrity tags.
    pub(crate) to: Option<Map<List>>,
    /// The integrity that the agent needs to call the tool.
    pub(crate) requires: List,
    /// The arguments that steer a call. An agent that lacks what the tool requires may call it if each has one of these integrity tags.
    pub(crate) steers: Option<Map<List>>,
    /// The secrecy of the tool's results.
    pub(crate) response_secrecy: List,
    /// The integrity of the tool's results. The agent loses all other integrity.
    pub(crate) response_integrity: List,
    /// The fields of a result that name those who can already read it.
    pub(crate) readers: List,
    /// The fields of a result whose values have these integrity tags, for later arguments.
    pub(crate) vouches: Option<Map<List>>,
}
