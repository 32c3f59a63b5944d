//! `difc-host agent`.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use difc_mcp::{DEFAULT_AGENT, HookEvent, StoredAgent, forget_server};
use difc_owners::RightsCache;
use difc_policy::{Bindings, Placeholder};
use difc_store::Store;

use super::acting;
use crate::{Error, Policy};

const MAX_HOOK_BYTES: u64 = 64 << 20;
const EXAMPLES: &str = "\
Examples:
  difc-host agent show policy.toml                  What has it read?
  difc-host agent reset policy.toml                 Once it has begun a new conversation
  difc-host agent token policy.toml --user alice    For /_difc/mcp";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub(super) enum Command {
    /// Print the agent's label, and what it has read, as JSON
    Show(Whose),
    /// Give the agent the label of a new conversation. It must remember nothing of the last
    Reset(Whose),
    /// Take a client's hook event from stdin: a new conversation, or the user's words
    Hook(Whose),
    /// Make the agent's token for HTTP, and print it once. It ends any earlier one
    Token(Whose),
    /// End the agent's token
    Revoke(Whose),
    /// Say that an MCP server keeps nothing that it has been sent
    Forget {
        /// The policy file
        policy: PathBuf,
        /// The NAME of its [mcp.server.NAME]
        server: String,
    },
}

#[derive(clap::Args)]
pub(super) struct Whose {
    /// The policy file
    pub(super) policy: PathBuf,
    /// The agent's name. Each has a label of its own
    #[arg(long, default_value = DEFAULT_AGENT)]
    pub(super) agent: String,
    /// The agent's user, if the policy has [auth]
    #[arg(long)]
    user: Option<String>,
    /// A group of that user, if the host does not keep the accounts
    #[arg(long, value_name = "GROUP", requires = "user")]
    member_of: Vec<String>,
    /// The value of a `{var.K}` in the policy
    #[arg(long = "var", value_name = "K=V")]
    vars: Vec<String>,
}

pub(super) fn run(command: &Command) -> Result<(), Error> {
    use Command::{Forget, Hook, Reset, Revoke, Show, Token};
    let whose = match command {
        Forget { policy, server } => return forget(&Policy::load(policy)?, server),
        Show(whose) | Reset(whose) | Hook(whose) | Token(whose) | Revoke(whose) => whose,
    };
    let policy = Arc::new(Policy::load(&whose.policy)?);
    policy.require_mcp()?;
    let store = Store::open(&policy)?;
    let (mut user, (monitor, audit)) = (whose.user(&policy, &store)?, acting::monitor(&policy)?);
    let said = super::block_on(async {
        if policy.auth.is_some() {
            Arc::<RightsCache>::default()
                .attach(&policy, &store, &mut user)
                .await?;
        }
        let agent = StoredAgent::new(&policy, &monitor, &store, user, &whose.agent)?;
        match command {
            Show(_) => return Ok(format!("{:#}\n", serde_json::json!(agent.view().await?))),
            Token(_) => return Ok(agent.make_token(&policy).await? + "\n"),
            Reset(_) => agent.reset().await?,
            Hook(_) => agent.hear_hook(HookEvent::parse(&read_event()?)?).await?,
            Revoke(_) => agent.revoke_token().await?,
            Forget { .. } => {}
        }
        // A client gives a hook's output to its model.
        Ok(String::new())
    });
    audit.flush();
    super::print(&said?)
}

impl Whose {
    /// Blocks.
    pub(super) fn user(&self, policy: &Policy, store: &Store) -> Result<Bindings, Error> {
        let mut user = match (
            &policy.auth,
            self.user.clone().filter(|name| !name.is_empty()),
        ) {
            (Some(_), Some(name)) => acting::login(policy, store, name, self.member_of.clone())?,
            (None, None) => Bindings::default(),
            (Some(_), None) => {
                return Err(Error::invalid(
                    "the policy has [auth], so name the agent's user with `--user`",
                ));
            }
            (None, Some(_)) => return Err(Error::invalid("`--user` needs a policy with [auth]")),
        };
        let values = policy
            .bind_vars(&super::vars(&self.vars)?)
            .map_err(Error::invalid)?;
        for var in policy
            .vars
            .iter()
            .map(|var| Placeholder::Var(var.name.clone()))
        {
            (values.get(&var).into_iter()).for_each(|value| user.bind(var.clone(), value.clone()));
        }
        Ok(user)
    }
}

fn forget(policy: &Policy, server: &str) -> Result<(), Error> {
    if !policy
        .require_mcp()?
        .servers
        .iter()
        .any(|own| own.name == server)
    {
        return Err(Error::invalid(format!(
            "{} has no [mcp.server.{server}]",
            policy.name()
        )));
    }
    let store = Store::open(policy)?;
    super::print(&match super::block_on(forget_server(&store, server))? {
        none if none.is_empty() => "It had been sent no tag.\n".to_owned(),
        tags => format!("Its answers no longer carry {tags}.\n"),
    })
}

fn read_event() -> Result<Vec<u8>, Error> {
    let mut event = Vec::new();
    let read = std::io::stdin()
        .take(MAX_HOOK_BYTES)
        .read_to_end(&mut event);
    read.map_err(|cause| Error::failed(format!("cannot read stdin: {cause}")))?;
    Ok(event)
}
